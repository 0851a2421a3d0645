package caps

import (
	"fmt"
	"slices"
	"testing"
	"time"
	"unique"

	"github.com/metadrift/metadrift/internal/object"
)

var (
	shop     = object.ID{Kind: "Namespace", Name: "shop"}
	scanTime = time.Unix(1000, 0)
)

func capped(revision string, objects ...[]Object) Count {
	return Count{Revision: revision, Limits: Limits{Removals: None, Changes: 2}, Objects: slices.Concat(objects...), Started: scanTime}
}

func nth(n int) object.ID { return object.ID{Name: fmt.Sprint("o", n)} }

// overwrites counts a change to one key of the objects from first up to last.
func overwrites(first, last int, value string, reads ...object.ID) (objects []Object) {
	for n := first; n <= last; n++ {
		o := Object{ID: nth(n), Changes: []Change{{ID: NewChangeID(nth(n).Name, value), Words: unique.Make(value), Destructive: true}}}
		for _, id := range reads {
			o.Reads = append(o.Reads, object.Related{ID: id})
		}
		objects = append(objects, o)
	}
	return objects
}

func (h *Holder) swept(revision string, objects ...[]Object) Exceeded {
	c := capped(revision, objects...)
	c.InForce, c.Complete = true, true
	return h.Review(c)
}

// ask says what becomes of that change to the nth object.
func (h *Holder) ask(n int, value string) string {
	switch held, uncounted := h.Holds(nth(n), NewChangeID(nth(n).Name, value)); {
	case held != nil:
		return "held"
	case uncounted:
		return "waits"
	}
	return "passes"
}

// edit notes one that reaches the first three objects, and returns what has it counted.
func (h *Holder) edit(t *testing.T, id object.ID, at time.Time) (count func([]Object)) {
	if !h.NoteEdit(id, 2, func() map[object.ID]bool { return map[object.ID]bool{nth(1): true, nth(2): true, nth(3): true} }, at) {
		t.Fatal("it is not to be counted")
	}
	return func(objects []Object) {
		h.CountEdits(t.Context(), id, func([]object.ID) Count { return capped("a", objects) })
	}
}

func (h *Holder) wantHeld(t *testing.T, want string) []*Held {
	t.Helper()
	held, _ := h.List()
	var got []string
	for _, one := range held {
		got = append(got, fmt.Sprint(one.Cause, " ", one.Count))
	}
	if fmt.Sprint(got) != want {
		t.Fatalf("held: %v, want %s", got, want)
	}
	return held
}

func TestCapsCountObjects(t *testing.T) {
	var count Tally
	for _, o := range [][2]bool{{}, {false, true}, {true, true}, {true, false}, {true, false}} {
		count.Add(o[0], o[1])
	}
	for _, c := range []struct {
		Limits
		removals, changes int
	}{
		{Limits{None, None}, 0, 0},
		{Limits{3, 4}, 0, 0},
		{Limits{3, 3}, 0, 4},
		{Limits{2, 2}, 3, 0}, // Held removals are not changes.
		{Limits{0, 1}, 3, 2},
	} {
		if got := count.Against(c.Limits); got.Removals.Count != c.removals || got.Changes.Count != c.changes {
			t.Errorf("%+v: got %q", c, got.Words(Excess.String))
		}
	}
}

func TestASweepHoldsAnEditApartFromItsOtherChanges(t *testing.T) {
	h := NewHolder(nil)
	if h.swept("a", overwrites(1, 3, "b", shop, object.ID{Name: "settings"}), overwrites(4, 5, "b")).Changes.Held() {
		t.Fatal("the edit holds the whole sweep")
	}
	h.wantHeld(t, "[edit 3]")
	if got := fmt.Sprintln(h.ask(1, "b"), h.ask(4, "b"), h.ask(1, "c")); got != "held passes passes\n" {
		t.Error(got)
	}
	incomplete := capped("a")
	incomplete.InForce = true
	h.Review(incomplete)
	h.wantHeld(t, "[edit 3]")
	h.swept("a")
	h.wantHeld(t, "[]")
}

func TestEditsOfTwoObjectsThatTheSameObjectsRead(t *testing.T) {
	h, settings := NewHolder([]object.ID{shop}), object.ID{Name: "settings"}
	h.swept("a", overwrites(1, 3, "b", settings, shop))
	if held := h.wantHeld(t, "[edit 3]"); held[0].Edited != shop {
		t.Fatalf("it is held in the name of %s", held[0].Edited)
	}
	h.edit(t, settings, scanTime.Add(-time.Second))(overwrites(1, 3, "c", settings, shop))
	if held := h.wantHeld(t, "[edit 3]"); held[0].Edited != settings {
		t.Fatal("a change that is no longer wanted is still held")
	}
}

func TestAScanThatBeganBeforeAnEditDoesNotReleaseIt(t *testing.T) {
	h := NewHolder(nil)
	h.swept("a")
	count := h.edit(t, shop, scanTime.Add(time.Second))
	if got := h.ask(1, "b"); got != "waits" {
		t.Fatalf("before the count it %s", got)
	}
	count(overwrites(1, 9, "b", shop))
	if h.swept("a", overwrites(6, 9, "b", shop)).Changes.Held() {
		t.Error("the edit holds the whole sweep")
	}
	h.wantHeld(t, "[edit 9]")
}

func TestAnApprovalCoversExactlyWhatWasHeldOnce(t *testing.T) {
	approved := func() *Holder {
		h := NewHolder(nil)
		h.swept("a", overwrites(1, 3, "v"))
		h.Approve(h.wantHeld(t, "[sweep 3]")[0])
		return h
	}
	for name, c := range map[string]struct {
		revision string
		objects  []Object
		want     string
	}{
		"the same":         {"a", overwrites(1, 3, "v"), "[]"},
		"a few more":       {"a", overwrites(1, 5, "v"), "[]"},
		"many more":        {"a", overwrites(1, 7, "v"), "[sweep 4]"},
		"another value":    {"a", overwrites(1, 3, "w"), "[sweep 3]"},
		"other objects":    {"a", overwrites(4, 6, "v"), "[sweep 3]"},
		"another revision": {"b", overwrites(1, 3, "v"), "[sweep 3]"},
	} {
		t.Run(name, func(t *testing.T) {
			h := approved()
			h.swept(c.revision, c.objects)
			h.wantHeld(t, c.want)
		})
	}

	h := approved()
	for _, o := range overwrites(1, 3, "v") {
		h.Wrote("a", slices.Values([]ChangeID{o.Changes[0].ID}), scanTime.Add(time.Second))
	}
	h.swept("a", overwrites(1, 3, "v")) // It read them before they were written.
	h.wantHeld(t, "[]")
	later := capped("a", overwrites(1, 3, "v"))
	later.Started, later.InForce, later.Complete = scanTime.Add(time.Minute), true, true
	h.Review(later)
	h.wantHeld(t, "[sweep 3]")

	h = approved()
	h.swept("a") // It was undone before it was written.
	h.swept("a", overwrites(1, 3, "v"))
	h.wantHeld(t, "[sweep 3]")
}

func TestTheApprovalOfARevisionLastsWhileItIsTheNewest(t *testing.T) {
	for newest, want := range map[string]string{"b": "[]", "c": "[revision 3]"} {
		h := NewHolder(nil)
		h.HoldForWindow(capped("b", overwrites(1, 3, "v")))
		h.Approve(h.wantHeld(t, "[window 3]")[0])
		if h.Admits(newest) != (newest == "b") {
			t.Errorf("the approval of b is wrong for %s", newest)
		}
		h.swept("a")
		h.Review(capped("b", overwrites(1, 3, "v")))
		h.wantHeld(t, want)
	}
}

func TestTheIDOfAHeldChange(t *testing.T) {
	id := func(revision string, objects []Object) string { return newHeld(BySweep, capped(revision), objects).ID }
	reversed := overwrites(1, 3, "v")
	slices.Reverse(reversed)
	want := id("a", overwrites(1, 3, "v"))
	if id("a", reversed) != want {
		t.Error("it depends on the order")
	}
	if slices.Contains([]string{id("b", reversed), id("a", overwrites(1, 3, "w")), id("a", overwrites(2, 4, "v"))}, want) {
		t.Error("it is the same for another revision, value or object")
	}
}

func TestNothingIsOverwrittenUntilTheRevisionInForceIsCounted(t *testing.T) {
	h := NewHolder(nil)
	h.Review(capped("newer"))
	before := h.ask(1, "v")
	h.swept("a")
	if after := h.ask(1, "v"); before != "waits" || after != "passes" {
		t.Fatalf("it %s, and then %s", before, after)
	}
}
