package reconcile

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/state"
)

func TestTheGatesOnRemovals(t *testing.T) {
	for action, want := range map[drift.Action][2]Reason{
		drift.Set:     {},
		drift.Adopt:   {},
		drift.Release: {LeftForSweep, 0},
		drift.Remove:  {LeftForSweep, RemovalCap},
	} {
		p := Planned{Finding: drift.Finding{Action: action}}
		if got := [2]Reason{new(repair).onlySweepsRemove(p).Reason, holdRemovals(Hold{Reason: RemovalCap})(p).Reason}; got != want {
			t.Errorf("%s: held for %v, want %v", action, got, want)
		}
	}
}

func TestThePauseGate(t *testing.T) {
	pauses := state.Pauses{Objects: []state.Object{{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "a"}}}
	gate := New(Config{Pauses: func() state.Pauses { return pauses }}).pauseGate(&Binding{Revision: &Revision{}})
	ask := func(kind, name string) Reason {
		return gate(Planned{ID: ObjectID{schema.ParseGroupKind(kind), "shop", name}}).Reason
	}
	reasons := func() [3]Reason {
		return [3]Reason{ask("Deployment.apps", "a"), ask("Deployment.apps", "b"), ask("Deployment.example.com", "a")}
	}
	if got := reasons(); got != [3]Reason{ObjectPaused} {
		t.Errorf("with one object paused: %v", got)
	}
	pauses.All = true
	if got := reasons(); got != [3]Reason{ObjectPaused, Paused, Paused} {
		t.Errorf("with everything paused: %v", got)
	}
}

func TestACountIncludesWhatIsHeldOnlyForNow(t *testing.T) {
	always := func(reason Reason) Gate { return func(Planned) Hold { return Hold{Reason: reason} } }
	forNow := gates{always(LeaseExpired), always(Paused), always(KindNotCounted)}
	if hold := forNow.forCounting().ask(Planned{}); hold.Held() {
		t.Errorf("a count leaves out what is held as %q", hold)
	}
	for _, reason := range []Reason{ObjectPaused, Contested, Excluded} {
		if hold := append(forNow, always(reason)).forCounting().ask(Planned{}); hold.Reason != reason {
			t.Errorf("a count includes what is held as %q", Hold{Reason: reason})
		}
	}
}

func TestEveryReasonHasWords(t *testing.T) {
	for reason := LeaseExpired; reason <= Excluded; reason++ {
		if (Hold{Reason: reason, Objection: &Objection{Effects: []impact.Effect{{}}}}).String() == "" {
			t.Errorf("reason %d has none", reason)
		}
	}
}

func TestCapsCountObjects(t *testing.T) {
	var count tally
	for _, e := range []*entry{{}, {changes: true}, {changes: true, removes: true}, {removes: true}, {removes: true}} {
		count.add(e.removes, e.changes)
	}
	for _, c := range []struct{ maxRemovals, maxChanges, removals, changes int }{
		{NoCap, NoCap, 0, 0},
		{3, 4, 0, 0},
		{3, 3, 0, 4},
		{2, 2, 3, 0}, // Held removals are not changes.
		{0, 1, 3, 2},
	} {
		caps := count.caps(Settings{MaxRemovals: c.maxRemovals, MaxChanges: c.maxChanges})
		if caps.Removals.Count != c.removals || caps.Changes.Count != c.changes {
			t.Errorf("%+v: got %q", c, caps.Reasons())
		}
	}
}
