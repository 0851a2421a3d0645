package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// inventory counts objects that each have a value of their own, and then objects that each have a key of their own too.
func (b *bench) inventory() {
	fmt.Println("\nAn inventory")
	n := 10 * b.objects
	b.fillLike("own-values", n, func(i int) map[string]string { return map[string]string{"app": name(i), "team": fmt.Sprint("t", i%7)} })
	b.fillLike("own-keys", n, func(i int) map[string]string { return map[string]string{"app": name(i), name(i): name(i)} })
	for _, namespace := range []string{"own-values", "own-keys"} {
		r := b.medians(
			func() result { return b.bareListOf(namespace) },
			func() result {
				return b.process(b.program, "inventory", "configmaps", "-n", namespace, "--require", "team")
			},
		)
		row("the limit: a bare list", n, r[0])
		row("metadrift inventory, "+namespace, n, r[1])
		ratio(r[1], r[0]).atMost("times the bare list's time", 2)
		atMost("MiB", r[1].peakMiB, 128)
	}
}

// fillLike seeds a namespace with ConfigMaps that have these labels, and the managedFields that creating them would give.
func (b *bench) fillLike(namespace string, n int, labels func(i int) map[string]string) {
	b.fill(namespace, 0, metav1.ObjectMeta{})
	data := map[string]string{"data": strings.Repeat("x", 2048)}
	b.seed("configmaps", n, func(i int) sandbox.Seeded {
		m := &corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{Name: name(i), Namespace: namespace, Labels: labels(i)}, Data: data,
		}
		owned := `".":{}`
		for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
			owned += fmt.Sprintf(`,"f:%s":{}`, key)
		}
		m.ManagedFields = []metav1.ManagedFieldsEntry{{
			Manager: "creator", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", FieldsType: "FieldsV1",
			FieldsV1: metav1.NewFieldsV1(`{"f:data":{".":{},"f:data":{}},"f:metadata":{"f:labels":{` + owned + `}}}`),
		}}
		return m
	})
}
