package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/policies"
)

// reports is the memory of the commands that have something to say of every object.
func (b *bench) reports() {
	fmt.Println("\nA report on every object")
	const namespace = "reported"
	objects := 10 * b.objects
	b.fillSmall(namespace, objects)
	repo := sandbox.NewRepo(b.t)
	repo.Commit(map[string]string{"p.yaml": sandbox.Policies("kinds: cm", "require: {labels: app}")})
	repo.Git("tag", "base")
	repo.Commit(map[string]string{"p.yaml": sandbox.Policies("kinds: cm", teamPolicy("a"))})
	for _, format := range []string{"text", "json"} {
		r := b.process(b.program, "plan", repo.Dir, "--base", "base", "-n", namespace, "-o", format)
		row("plan -o "+format, objects, r)
		atMost("its MiB", r.peakMiB, 200)
	}
	r := b.process(b.program, "sync", b.policies(teamPolicy("a")+", suspend: true"), "-n", namespace, "-o", "json")
	row("sync -o json, with a finding for each", objects, r)
	atMost("its MiB", r.peakMiB, 200)
}

// history asks a full ledger about one object.
func (b *bench) history() {
	fmt.Println("\nOne object's history in a full ledger")
	const namespace, batch = "full", 2000
	b.fill(namespace, 1, metav1.ObjectMeta{})
	l, err := ledger.New(b.Config, "metadrift", ledger.Place{Namespace: namespace}, clock.RealClock{})
	sandbox.Must(b.t, err)
	total := 0
	for ; ; total += batch {
		entries := make([]ledger.Entry, batch)
		for i := range entries {
			entries[i] = ledger.Entry{
				Revision: "full", Policy: "p0", APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: name(total + i), UID: uuid.NewUUID(),
				ResourceVersion: "1", Field: policies.Labels, Key: "team", Old: new(rand.Text()), New: new(rand.Text()), Managers: []string{"creator"},
			}
		}
		_, err := l.Record(b.ctx, entries, slices.Values([]ledger.Entry{}))
		if errors.Is(err, ledger.ErrFull) {
			break
		}
		sandbox.Must(b.t, err)
	}
	r := b.medians(func() result {
		return b.process(b.program, "history", "cm/"+name(0), "-n", namespace, "--state-namespace", namespace)
	})[0]
	row("metadrift history", total, r)
	atMost("its MiB", r.peakMiB, 100)
}
