package caps

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/policies"
)

// ChangeID stands for one key of one object being given one value, or removed. It is the same on every replica.
type ChangeID uint64

// NewChangeID takes all that tells one change from another.
func NewChangeID(parts ...string) ChangeID {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return ChangeID(binary.BigEndian.Uint64(sum[:]))
}

type changeSet map[ChangeID]struct{}

func (s changeSet) has(id ChangeID) bool {
	_, ok := s[id]
	return ok
}

// Change is one that is planned, as the daemon keeps it while a cap may have to hold it.
type Change struct {
	ID                   ChangeID
	Words                unique.Handle[string]
	Destructive, Removal bool
}

// Object is one object's planned changes.
type Object struct {
	ID      object.ID
	Changes []Change
	Reads   []object.Related // that its decision rests on, also through other objects
}

// only returns the objects with only the changes that pass a test, and without those that have none left.
func only(objects []Object, test func(Change) bool) (kept []Object) {
	fails := func(c Change) bool { return !test(c) }
	for _, o := range objects {
		if slices.ContainsFunc(o.Changes, fails) {
			o.Changes = slices.DeleteFunc(slices.Clone(o.Changes), fails)
		}
		if len(o.Changes) > 0 {
			kept = append(kept, o)
		}
	}
	return kept
}

func (o Object) read(id object.ID) (state *policies.Object, found bool) {
	i := slices.IndexFunc(o.Reads, func(r object.Related) bool { return r.ID == id })
	if i < 0 {
		return nil, false
	}
	return o.Reads[i].Object, true
}

// Cause is what a held change comes from.
type Cause string

// The causes.
const (
	ByRevision Cause = "revision" // that is not in force yet
	BySweep    Cause = "sweep"    // of the revision in force
	ByEdit     Cause = "edit"     // of an object that policies read
	ByWindow   Cause = "window"   // that is closed to a new revision
)

// Held is all that one count found past a cap. It is immutable.
type Held struct {
	// ID is the same only for the same changes to the same objects, under the same revision.
	ID       string
	Cause    Cause
	Revision string
	// Edited is set with ByEdit. EditedObject is nil if that does not exist.
	Edited       object.ID
	EditedObject *policies.Object
	Count        int // objects
	Reason       string
	Commonest    []CommonChange
	Examples     []object.ID
	// Objects are those that an edit's changes are to.
	Objects []object.ID
	Limit   int

	changes changeSet
	// destructive are those of its changes that a watch event must not make either.
	destructive changeSet
}

// CommonChange is what would happen to one key of many objects.
type CommonChange struct {
	Words   string
	Objects int
}

const shownOfHeld = 5

func newHeld(cause Cause, c Count, objects []Object) *Held {
	h := &Held{
		Cause: cause, Revision: c.Revision, Count: len(objects),
		Limit: c.Limits.Changes, changes: changeSet{}, destructive: changeSet{},
	}
	var sum ChangeID
	counts := map[unique.Handle[string]]int{}
	for _, o := range objects {
		for _, change := range o.Changes {
			sum += change.ID
			counts[change.Words]++
			h.changes[change.ID] = struct{}{}
			if change.Destructive && cause != ByRevision {
				h.destructive[change.ID] = struct{}{}
			}
		}
		if cause == ByEdit {
			h.Objects = append(h.Objects, o.ID)
		}
		at, _ := slices.BinarySearchFunc(h.Examples, o.ID, object.ID.Compare)
		h.Examples = slices.Insert(h.Examples, at, o.ID)
		h.Examples = h.Examples[:min(len(h.Examples), shownOfHeld)]
	}
	h.ID = fmt.Sprintf("%.5x", sha256.Sum256(fmt.Append(nil, c.Revision, " ", len(objects), sum)))
	for _, words := range slices.SortedFunc(maps.Keys(counts), func(a, b unique.Handle[string]) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a.Value(), b.Value()))
	})[:min(len(counts), shownOfHeld)] {
		h.Commonest = append(h.Commonest, CommonChange{words.Value(), counts[words]})
	}
	return h
}

// heldByEdit returns the destructive changes that rest on one related object, or nil if they are within the cap.
func heldByEdit(edited object.ID, c Count, objects []Object) *Held {
	var readers []Object
	var state *policies.Object
	for _, o := range objects {
		if read, found := o.read(edited); found {
			readers, state = append(readers, o), read
		}
	}
	readers = only(readers, func(c Change) bool { return c.Destructive })
	if limit := c.Limits.Changes; limit == None || len(readers) <= limit {
		return nil
	}
	h := newHeld(ByEdit, c, readers)
	h.Edited, h.EditedObject = edited, state
	h.Reason = fmt.Sprintf("an edit of %s would overwrite or remove values on %s, past the cap of %d", edited, hint.Count(h.Count, "object"), h.Limit)
	return h
}
