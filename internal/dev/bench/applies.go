package main

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// helm repairs objects that look like a release's, where a second request makes each claim yield.
func (b *bench) helm() {
	fmt.Println("\nEvery object is Helm's, and needs a write")
	b.fill("helm", b.objects, metav1.ObjectMeta{Annotations: map[string]string{"meta.helm.sh/release-name": "shop"}})
	b.bareApplies("main")
	b.sync("helm", teamPolicy(b.nextValue()))
	r := b.medians(func() result { return b.bareApplies("main") }, func() result { return b.sync("helm", teamPolicy(b.nextValue())) })
	row("the limit: bare applies", b.objects, r[0])
	row("metadrift sync", b.objects, r[1])
	fmt.Println("  share of the limit:", ratio(r[0], r[1]))
}

// applies shows what each thing that a safe write needs costs the server.
func (b *bench) applies() {
	fmt.Println("\nThe server's CPU time for each part of a repair")
	b.bareApplies("main")
	r := b.mediansInOrder([]int{0, 1, 2, 3, 3, 2, 1, 0},
		func() result { return b.bareApplies("main") }, b.pinnedApplies,
		func() result { return b.syncWith("ledger: false", "main", teamPolicy(b.nextValue())) },
		func() result { return b.sync("main", teamPolicy(b.nextValue())) },
	)
	for i, what := range []string{"bare applies", "with a uid and a resourceVersion", "sync, ledger: false", "sync"} {
		row(what, b.objects, r[i])
	}
	row("a bare list", b.objects, b.medians(b.bareList)[0])
}

// pinnedApplies are bareApplies that fit only the objects as they were listed. The list is not timed.
func (b *bench) pinnedApplies() result {
	c, value := b.metadata("main"), b.nextValue()
	list, err := c.List(b.ctx, metav1.ListOptions{LabelSelector: "app"})
	sandbox.Must(b.t, err)
	options := metav1.PatchOptions{FieldManager: drift.DefaultManager, Force: new(true), FieldValidation: metav1.FieldValidationIgnore}
	return b.timed(func() float64 {
		b.inParallel(len(list.Items), func(i int) error {
			o := list.Items[i]
			body := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q,"uid":%q,"resourceVersion":%q,"labels":{"team":%q}}}`,
				o.Name, o.UID, o.ResourceVersion, value)
			_, err := c.Patch(b.ctx, o.Name, types.ApplyPatchType, body, options)
			return err
		})
		return 0
	})
}
