package caps

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

var (
	shop     = ObjectID{Kind: namespaceKind, Name: "shop"}
	scanTime = time.Unix(1000, 0)
)

func capped(id string) *Revision {
	return &Revision{ID: id, Settings: Settings{MaxChanges: 2, MaxRemovals: NoCap}}
}

// overwrite is a change to the label "team" of the nth object.
func overwrite(revision *Revision, n int, value string) Planned {
	o := &policies.Object{}
	o.Name = fmt.Sprint("o", n)
	o.UID = types.UID(o.Name)
	f := drift.Finding{Field: policies.Labels, Key: "team", Have: new("old"), Want: &value, Action: drift.Set, Result: drift.Planned}
	return Planned{ObjectID{Name: o.Name}, o, f, revision}
}

// overwrites counts that change for the objects from first up to last.
func overwrites(revision *Revision, first, last int, value string, reads ...ObjectID) (objects []countedObject) {
	for n := first; n <= last; n++ {
		p := overwrite(revision, n, value)
		v := Verdict{Decision: drift.Decision{Findings: []drift.Finding{p.Finding}, Change: drift.Change{Object: p.Object}}}
		for _, id := range reads {
			v.reads = append(v.reads, relatedObject{id: id})
		}
		objects = append(objects, *countObject(p.ID, v, &revision.Settings, false))
	}
	return objects
}

func (h *heldChanges) swept(revision *Revision, objects ...[]countedObject) Caps {
	return h.review(count{revision: revision, objects: slices.Concat(objects...), started: scanTime, inForce: true, complete: true})
}

func (h *heldChanges) wantHeld(t *testing.T, want string) []*HeldChange {
	t.Helper()
	held, _ := h.list()
	var got []string
	for _, one := range held {
		got = append(got, fmt.Sprint(one.Cause, " ", one.Count))
	}
	if fmt.Sprint(got) != want {
		t.Fatalf("held: %v, want %s", got, want)
	}
	return held
}

func TestASweepHoldsAnEditApartFromItsOtherChanges(t *testing.T) {
	h, r := newHeldChanges(nil), capped("a")
	settings := ObjectID{Name: "settings"}
	if caps := h.swept(r, overwrites(r, 1, 3, "b", shop, settings), overwrites(r, 4, 5, "b")); caps.Changes.Held() {
		t.Fatal("the edit holds the whole sweep")
	}
	h.wantHeld(t, "[edit 3]")
	for _, c := range []struct {
		n     int
		value string
		want  Reason
	}{{1, "b", AwaitsApproval}, {4, "b", 0}, {1, "c", 0}} {
		if got := h.gate(overwrite(r, c.n, c.value)).Reason; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
	lost := overwrite(r, 1, "b")
	lost.Finding.Have = nil
	if h.gate(lost).Held() {
		t.Error("a lost key waits")
	}

	h.review(count{revision: r, started: scanTime, inForce: true})
	h.wantHeld(t, "[edit 3]") // That scan could not read everything.
	h.swept(r)
	h.wantHeld(t, "[]")
}

func TestEditsOfTwoObjectsThatTheSameObjectsRead(t *testing.T) {
	h, r := newHeldChanges(nil), capped("a")
	settings := ObjectID{Name: "settings"}
	h.heldBefore = []ObjectID{shop}
	h.swept(r, overwrites(r, 1, 3, "b", settings, shop))
	if held := h.wantHeld(t, "[edit 3]"); held[0].Edited != shop {
		t.Fatalf("it is held in the name of %s", held[0].Edited)
	}
	reached := h.edits[shop].objects
	h.noteEdit(settings, reached, scanTime.Add(-time.Second))
	h.countEdit(settings, reached, count{revision: r, objects: overwrites(r, 1, 3, "c", settings, shop)})
	if held := h.wantHeld(t, "[edit 3]"); held[0].Edited != settings {
		t.Fatal("a change that is no longer wanted is still held")
	}
}

func TestAScanThatBeganBeforeAnEditDoesNotReleaseIt(t *testing.T) {
	h, r := newHeldChanges(nil), capped("a")
	reached := []ObjectID{overwrite(r, 1, "b").ID}
	h.noteEdit(shop, reached, scanTime.Add(time.Second))
	if hold := h.gate(overwrite(r, 1, "b")); hold.Reason != EditNotCounted || hold.RetryAfter == 0 {
		t.Fatalf("before the count: got %+v", hold)
	}
	h.countEdit(shop, reached, count{revision: r, objects: overwrites(r, 1, 9, "b", shop)})
	if h.swept(r, overwrites(r, 6, 9, "b", shop)).Changes.Held() {
		t.Error("the edit holds the whole sweep")
	}
	h.wantHeld(t, "[edit 9]")
}

func TestAnApprovalCoversExactlyWhatWasHeldOnce(t *testing.T) {
	a, b := capped("a"), capped("b")
	approved := func() *heldChanges {
		h := newHeldChanges(nil)
		h.swept(a, overwrites(a, 1, 3, "v"))
		h.approve(h.wantHeld(t, "[sweep 3]")[0])
		return h
	}
	for name, c := range map[string]struct {
		revision *Revision
		objects  []countedObject
		want     string
	}{
		"the same":         {a, overwrites(a, 1, 3, "v"), "[]"},
		"a few more":       {a, overwrites(a, 1, 5, "v"), "[]"},
		"many more":        {a, overwrites(a, 1, 7, "v"), "[sweep 4]"},
		"another value":    {a, overwrites(a, 1, 3, "w"), "[sweep 3]"},
		"other objects":    {a, overwrites(a, 4, 6, "v"), "[sweep 3]"},
		"another revision": {b, overwrites(b, 1, 3, "v"), "[sweep 3]"},
	} {
		t.Run(name, func(t *testing.T) {
			h := approved()
			h.swept(c.revision, c.objects)
			h.wantHeld(t, c.want)
		})
	}

	h := approved()
	for n := 1; n <= 3; n++ {
		p := overwrite(a, n, "v")
		p.Finding.Result = drift.Done
		h.wrote("a", p.Object.UID, []drift.Finding{p.Finding}, scanTime.Add(time.Second))
	}
	h.swept(a, overwrites(a, 1, 3, "v")) // It read them before they were written.
	h.wantHeld(t, "[]")
	h.review(count{revision: a, objects: overwrites(a, 1, 3, "v"), started: scanTime.Add(time.Minute), inForce: true, complete: true})
	h.wantHeld(t, "[sweep 3]")

	h = approved()
	h.swept(a) // It was undone before it was written.
	h.swept(a, overwrites(a, 1, 3, "v"))
	h.wantHeld(t, "[sweep 3]")
}

func TestTheIDOfAHeldChange(t *testing.T) {
	a := capped("a")
	id := func(r *Revision, objects []countedObject) string { return newHeldChange(BySweep, r, objects).ID }
	reversed := overwrites(a, 1, 3, "v")
	slices.Reverse(reversed)
	want := id(a, overwrites(a, 1, 3, "v"))
	if id(a, reversed) != want {
		t.Error("it depends on the order")
	}
	if slices.Contains([]string{id(capped("b"), reversed), id(a, overwrites(a, 1, 3, "w")), id(a, overwrites(a, 2, 4, "v"))}, want) {
		t.Error("it is the same for another revision, value or object")
	}
}

func TestNothingIsOverwrittenUntilTheRevisionInForceIsCounted(t *testing.T) {
	h, r := newHeldChanges(nil), capped("a")
	h.review(count{revision: capped("newer")})
	before := h.gate(overwrite(r, 1, "v"))
	h.swept(r)
	if after := h.gate(overwrite(r, 1, "v")); !before.Held() || after.Held() {
		t.Fatalf("got %+v, then %+v", before, after)
	}
}
