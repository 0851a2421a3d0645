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

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// changeID stands for one key of one object being given one value, or removed. It is the same on every replica.
type changeID uint64

func newChangeID(uid types.UID, f drift.Finding) changeID {
	text := strings.Join([]string{string(uid), string(f.Field), f.Key, string(f.Action), ptr.Deref(f.Value(), "")}, "\x00")
	sum := sha256.Sum256([]byte(text))
	return changeID(binary.BigEndian.Uint64(sum[:]))
}

type changeSet map[changeID]struct{}

func (s changeSet) has(id changeID) bool {
	_, ok := s[id]
	return ok
}

// changesValue reports whether a finding's action does more than change who owns the key.
func changesValue(f drift.Finding) bool {
	return f.Action == drift.Set || f.Action == drift.Remove || f.Action == drift.PutBack
}

// isDestructive reports whether a finding's action overwrites or removes a value that is there.
func isDestructive(f drift.Finding) bool { return changesValue(f) && f.Have != nil }

// isRemoval reports whether a finding's action counts as a removal. Giving an orphan its earlier value does.
func isRemoval(f drift.Finding) bool {
	return f.Action == drift.Remove || f.Action == drift.PutBack && f.Status == drift.Orphaned
}

// countedChange is a planned change, as the daemon keeps it while a cap may have to hold it.
type countedChange struct {
	id                   changeID
	words                unique.Handle[string]
	destructive, removal bool
}

// countedObject is one object's planned changes.
type countedObject struct {
	id      ObjectID
	changes []countedChange
	reads   []relatedObject // that its decision rests on, also through other objects
}

// relatedObject is one that a decision has read. object is nil if it does not exist.
type relatedObject struct {
	id     ObjectID
	object *policies.Object
}

// countObject returns all of a decision's changes, or those that the revision's caps can hold. It is nil if there are none.
func countObject(id ObjectID, v Verdict, s *Settings, all bool) *countedObject {
	var changes []countedChange
	for _, f := range v.Findings {
		removal := isRemoval(f)
		if f.Result == drift.Planned && (all || s.MaxChanges != NoCap || removal && s.MaxRemovals != NoCap) {
			changes = append(changes, countedChange{newChangeID(v.Change.Object.UID, f), unique.Make(describe(f)), isDestructive(f), removal})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return &countedObject{id, changes, v.reads}
}

func describe(f drift.Finding) string {
	key := report.Key(f.Field, f.Key)
	switch {
	case f.Action != drift.Set:
		return string(f.Action) + " " + key
	case f.Have != nil:
		return "overwrite " + key + " with " + report.Value(*f.Want)
	}
	return "set " + key + "=" + report.Value(*f.Want)
}

// only returns the objects with only the changes that pass a test, and without those that have none left.
func only(objects []countedObject, test func(countedChange) bool) (kept []countedObject) {
	fails := func(c countedChange) bool { return !test(c) }
	for _, o := range objects {
		if slices.ContainsFunc(o.changes, fails) {
			o.changes = slices.DeleteFunc(slices.Clone(o.changes), fails)
		}
		if len(o.changes) > 0 {
			kept = append(kept, o)
		}
	}
	return kept
}

func (o countedObject) read(id ObjectID) (object *policies.Object, found bool) {
	i := slices.IndexFunc(o.reads, func(r relatedObject) bool { return r.id == id })
	if i < 0 {
		return nil, false
	}
	return o.reads[i].object, true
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

// HeldChange is all that one count found past a cap. It is immutable.
type HeldChange struct {
	// ID is the same only for the same changes to the same objects, under the same revision.
	ID       string
	Cause    Cause
	Revision string
	// Edited is set with ByEdit. EditedObject is nil if that does not exist.
	Edited       ObjectID
	EditedObject *policies.Object
	Count        int // objects
	Reason       string
	Commonest    []CommonChange
	Examples     []ObjectID

	limit   int
	changes changeSet
	// destructive are those of its changes that a watch event must not make either, and objects has where they are.
	destructive changeSet
	objects     []ObjectID
}

// CommonChange is what would happen to one key of many objects.
type CommonChange struct {
	Words   string
	Objects int
}

const shownOfHeld = 5

func newHeldChange(cause Cause, revision *Revision, objects []countedObject) *HeldChange {
	h := &HeldChange{
		Cause: cause, Revision: revision.ID, Count: len(objects),
		limit: revision.Settings.MaxChanges, changes: changeSet{}, destructive: changeSet{},
	}
	var sum changeID
	counts := map[unique.Handle[string]]int{}
	for _, o := range objects {
		for _, c := range o.changes {
			sum += c.id
			counts[c.words]++
			h.changes[c.id] = struct{}{}
			if c.destructive && cause != ByRevision {
				h.destructive[c.id] = struct{}{}
			}
		}
		if cause == ByEdit {
			h.objects = append(h.objects, o.id)
		}
		at, _ := slices.BinarySearchFunc(h.Examples, o.id, ObjectID.Compare)
		h.Examples = slices.Insert(h.Examples, at, o.id)
		h.Examples = h.Examples[:min(len(h.Examples), shownOfHeld)]
	}
	h.ID = fmt.Sprintf("%.5x", sha256.Sum256(fmt.Append(nil, revision.ID, " ", len(objects), sum)))
	for _, words := range slices.SortedFunc(maps.Keys(counts), func(a, b unique.Handle[string]) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a.Value(), b.Value()))
	})[:min(len(counts), shownOfHeld)] {
		h.Commonest = append(h.Commonest, CommonChange{words.Value(), counts[words]})
	}
	return h
}

// heldByEdit returns the destructive changes that rest on one related object, or nil if they are within the cap.
func heldByEdit(edited ObjectID, revision *Revision, objects []countedObject) *HeldChange {
	var readers []countedObject
	var state *policies.Object
	for _, o := range objects {
		if object, found := o.read(edited); found {
			readers, state = append(readers, o), object
		}
	}
	readers = only(readers, func(c countedChange) bool { return c.destructive })
	if limit := revision.Settings.MaxChanges; limit == NoCap || len(readers) <= limit {
		return nil
	}
	h := newHeldChange(ByEdit, revision, readers)
	h.Edited, h.EditedObject = edited, state
	h.Reason = fmt.Sprintf("an edit of %s would overwrite or remove values on %s, past the cap of %d", edited, hint.Count(h.Count, "object"), h.limit)
	return h
}
