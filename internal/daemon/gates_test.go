package daemon

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
)

func plannedFor(kind, name string) reconcile.Planned {
	return reconcile.Planned{Revision: &reconcile.Revision{}, ID: reconcile.ObjectID{Kind: schema.ParseGroupKind(kind), Namespace: "shop", Name: name}}
}

func TestTheLeaseGate(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	lease := &leaseClock{clock: clock, deadline: 10 * time.Second}
	gate := leaseGate(lease.expired)
	expect := func(held bool, when string) {
		t.Helper()
		if got := gate(reconcile.Planned{}); (got.Reason == reconcile.LeaseExpired) != held {
			t.Fatalf("%s, the answer is %q", when, got)
		}
	}
	expect(true, "before it is won")
	lease.renew(clock.Now())
	clock.Step(6 * time.Second)
	sent := clock.Now()
	clock.Step(3 * time.Second)
	lease.renew(sent)
	clock.Step(6 * time.Second)
	expect(false, "9 seconds after a renewal was sent")
	clock.Step(time.Second)
	expect(true, "10 seconds after it was sent, and 7 after its answer")
}

func TestARenewalAfterAFreezeDoesNotBringTheLeaseBack(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	lease := &leaseClock{clock: clock, deadline: 10 * time.Second}
	lease.renew(clock.Now())
	clock.Step(time.Hour)
	lease.renew(clock.Now())
	if !lease.expired() {
		t.Fatal("it holds, though another replica may have led meanwhile")
	}
}

func TestOnlyCountedKindsPass(t *testing.T) {
	target := func(kind string) *reconcile.Target {
		return &reconcile.Target{Query: cluster.Query{Kind: cluster.Kind{Name: kind}}}
	}
	b := &reconcile.Binding{Revision: &reconcile.Revision{ID: "a"}, Targets: []*reconcile.Target{target("Node"), target("Pod")}}
	var counted countedKinds
	expect := func(want [3]bool) {
		t.Helper()
		got := [3]bool{!counted.gate(plannedFor("Node", "x")).Held(), !counted.gate(plannedFor("Pod", "x")).Held(), counted.cover(b)}
		if got != want {
			t.Fatalf("Nodes pass, Pods pass, all are counted: %v, want %v", got, want)
		}
	}
	expect([3]bool{})
	counted.add("a", b.Targets[:1])
	expect([3]bool{true, false, false})
	counted.add("a", b.Targets[1:])
	expect([3]bool{true, true, true})
	counted.add("b", b.Targets[1:])
	expect([3]bool{false, true, false})
}
