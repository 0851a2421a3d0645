package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// ledger overwrites a label with the ledger off and on, and undoes the second.
func (b *bench) ledger() {
	const namespace = "recorded"
	b.fill(namespace, b.objects, metav1.ObjectMeta{})
	b.sync(namespace, teamPolicy(b.nextValue()))
	updates := func() float64 { return b.requests(configMaps, `verb="PUT"`) } // Only the ledger is written by update.
	var ledgerWrites, recordedRuns float64
	recorded := func(spec func() string) func() result {
		return func() result {
			before := updates()
			r := b.sync(namespace, spec())
			ledgerWrites, recordedRuns = ledgerWrites+updates()-before, recordedRuns+1
			return r
		}
	}
	undo := func() result {
		out, err := exec.Command(b.program, "history", "-n", namespace, "-o", "json", "--kubeconfig", b.Kubeconfig).Output()
		var history struct{ Revisions []struct{ Revision string } }
		sandbox.Must(b.t, errors.Join(err, json.Unmarshal(out, &history)))
		last := history.Revisions[len(history.Revisions)-1].Revision
		return b.process(b.program, "undo", last, "-n", namespace, "--source", b.policies("require: {labels: app}"))
	}
	overwrite := func() string { return teamPolicy(b.nextValue()) }

	fmt.Println("\nA label is overwritten, with and without the ledger")
	r := b.mediansInOrder([]int{0, 1, 1, 2, 0}, func() result { return b.syncWith("ledger: false", namespace, overwrite()) }, recorded(overwrite), undo)
	row("metadrift sync, ledger: false", b.objects, r[0])
	row("the same with the ledger", b.objects, r[1])
	row("metadrift undo", b.objects, r[2])
	ratio(r[0], r[1]).atLeast("share of the rate without the ledger", 0.9)
	atMost("ledger writes for each 100 values", 100*ledgerWrites/recordedRuns/float64(b.objects), 1)
	atMost("undo's MiB", r[2].peakMiB, 100)
	ratio(r[1], r[2]).atLeast("undo's share of the rate of a recorded repair", 0.9)

	fmt.Println("\nA label is added, with and without the ledger")
	add := func() string { return "labels: {" + b.nextValue() + ": v}" }
	r = b.mediansInOrder([]int{0, 1, 1, 0}, func() result { return b.syncWith("ledger: false", namespace, add()) }, recorded(add))
	row("metadrift sync, ledger: false", b.objects, r[0])
	row("the same with the ledger", b.objects, r[1])
	ratio(r[0], r[1]).atLeast("share of the rate without the ledger", 0.9)
}
