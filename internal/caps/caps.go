package caps

import (
	"fmt"

	"github.com/metadrift/metadrift/internal/hint"
)

// None turns a cap off.
const None = -1

// Limits are numbers of objects, or None.
type Limits struct{ Removals, Changes int }

// Excess is a count that went past its limit. The zero one stands for none.
type Excess struct {
	Count, Limit int
	removals     bool
}

// Held reports whether there is one.
func (e Excess) Held() bool { return e.Count > 0 }

// String words it for the daemon, which has an approval for it.
func (e Excess) String() string {
	verb := "change"
	if e.removals {
		verb = "remove keys from"
	}
	return fmt.Sprintf("the sweep would %s %s, past the cap of %d", verb, hint.Count(e.Count, "object"), e.Limit)
}

// WithAdvice words it for a single run.
func (e Excess) WithAdvice() string {
	flag, setting := "--max-changes", "maxChanges"
	if e.removals {
		flag, setting = "--max-removals", "maxRemovals"
	}
	return fmt.Sprintf("%s; if that is right, pass %s %d, or raise %s in the settings", e, flag, e.Count, setting)
}

// Exceeded says which caps a sweep went past.
type Exceeded struct{ Removals, Changes Excess }

// Words has a line for each.
func (e Exceeded) Words(word func(Excess) string) (words []string) {
	for _, excess := range []Excess{e.Removals, e.Changes} {
		if excess.Held() {
			words = append(words, word(excess))
		}
	}
	return words
}

// Tally counts the objects that a sweep would write to.
type Tally struct {
	changed     int
	removing    int // those that would lose a key
	removesOnly int // those to which nothing else would happen
}

// Add counts an object that would lose a key, or change in any other way, or both.
func (t *Tally) Add(removes, changes bool) {
	if removes || changes {
		t.changed++
	}
	if removes {
		t.removing++
	}
	if removes && !changes {
		t.removesOnly++
	}
}

// Against compares the counts with the limits. Removals that are held do not count as changes.
func (t Tally) Against(limits Limits) (e Exceeded) {
	changed := t.changed
	if limits.Removals != None && t.removing > limits.Removals {
		e.Removals = Excess{t.removing, limits.Removals, true}
		changed -= t.removesOnly
	}
	if limits.Changes != None && changed > limits.Changes {
		e.Changes = Excess{changed, limits.Changes, false}
	}
	return e
}
