package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/drift"
)

// countRetry is how soon a change is tried again that waits for a count.
const countRetry = 200 * time.Millisecond

// heldChanges knows what the daemon's caps hold, and what has been approved. None of it needs saving:
// a new leader's first sweep finds the same held changes, under the same ids.
type heldChanges struct {
	changed func() // may be nil; it must not block

	// noting is locked while the objects that an edit reaches are being found. The cache has the edit already.
	noting sync.RWMutex

	mu sync.RWMutex
	// reviewed is set once any scan has been counted. Until then, cautious holds every destructive change.
	reviewed, cautious bool
	revision, sweep    *HeldChange
	edits              map[ObjectID]*HeldChange
	// edited has when each related object with more dependents than the cap was last edited.
	edited map[ObjectID]time.Time
	// uncounted has the objects that edits reach which are yet to be counted, and by how many.
	uncounted map[ObjectID]int
	approved  map[string]changeSet // by revision
}

func newHeldChanges(changed func()) *heldChanges {
	return &heldChanges{
		changed: changed, edits: map[ObjectID]*HeldChange{}, edited: map[ObjectID]time.Time{},
		uncounted: map[ObjectID]int{}, approved: map[string]changeSet{},
	}
}

func (h *heldChanges) unlockAndTell() {
	h.mu.Unlock()
	if h.changed != nil {
		h.changed()
	}
}

// gate holds only destructive changes. A lost key is put back whatever is held.
func (h *heldChanges) gate(p Planned) Hold {
	if !isDestructive(p.Finding) || p.Revision.Settings.MaxChanges == NoCap {
		return Hold{}
	}
	id := newChangeID(p.Object.UID, p.Finding)
	h.noting.RLock()
	defer h.noting.RUnlock()
	h.mu.RLock()
	defer h.mu.RUnlock()
	if holder := h.holder(id, nil); holder != nil {
		return Hold{Reason: AwaitsApproval, Count: holder.Count, Limit: holder.limit}
	}
	if h.uncounted[p.ID] > 0 || h.cautious && !h.reviewed {
		return Hold{Reason: EditNotCounted, RetryAfter: countRetry}
	}
	return Hold{}
}

// holder returns what holds a destructive change, leaving one aside, or nil.
func (h *heldChanges) holder(id changeID, aside *HeldChange) *HeldChange {
	for _, held := range h.edits {
		if held != aside && held.destructive.has(id) {
			return held
		}
	}
	if h.sweep != nil && h.sweep != aside && h.sweep.destructive.has(id) {
		return h.sweep
	}
	return nil
}

// list reports false until a scan has been counted.
func (h *heldChanges) list() (held []*HeldChange, known bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	// While a revision is held the one in force is not swept, so there is nothing to approve of its last sweep.
	if first := cmp.Or(h.revision, h.sweep); first != nil {
		held = append(held, first)
	}
	for _, id := range slices.SortedFunc(maps.Keys(h.edits), ObjectID.compare) {
		held = append(held, h.edits[id])
	}
	return held, h.reviewed
}

// approve keeps the changes out of every count of their revision, until each is written or no longer wanted.
func (h *heldChanges) approve(held *HeldChange) {
	h.mu.Lock()
	defer h.unlockAndTell()
	if h.approved[held.Revision] == nil {
		h.approved[held.Revision] = changeSet{}
	}
	maps.Copy(h.approved[held.Revision], held.changes)
	maps.DeleteFunc(h.edits, func(_ ObjectID, other *HeldChange) bool { return other.ID == held.ID })
	for _, slot := range []**HeldChange{&h.revision, &h.sweep} {
		if *slot != nil && (*slot).ID == held.ID {
			*slot = nil
		}
	}
}

// wrote uses up the approval of what was written.
func (h *heldChanges) wrote(revision string, uid types.UID, findings []drift.Finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	approved := h.approved[revision]
	for _, f := range findings {
		if len(approved) > 0 && f.Result == drift.Done {
			delete(approved, newChangeID(uid, f))
		}
	}
}

// count is a finished scan.
type count struct {
	revision *Revision
	objects  []countedObject
	started  time.Time
	inForce  bool
	complete bool // everything could be read
}

// review returns the caps that a scan has gone past, and holds what it counted. What has been approved,
// or is held because of an edit, does not count.
func (h *heldChanges) review(c count) Caps {
	h.mu.Lock()
	defer h.unlockAndTell()
	h.reviewed = true
	objects := h.withoutApproved(c)
	if c.inForce {
		h.reviewEdits(c, objects)
	}
	objects = only(objects, func(change countedChange) bool { return h.holder(change.id, h.sweep) == nil })
	var sum tally
	for _, o := range objects {
		sum.add(slices.ContainsFunc(o.changes, func(c countedChange) bool { return c.removal }),
			slices.ContainsFunc(o.changes, func(c countedChange) bool { return !c.removal }))
	}
	caps := sum.caps(c.revision.Settings)
	var held *HeldChange
	switch {
	case caps.Changes.Held() && !c.inForce:
		held = newHeldChange(ByRevision, c.revision, objects)
	case caps.Changes.Held():
		held = newHeldChange(BySweep, c.revision, objects)
	case caps.Removals.Held() && c.inForce:
		held = newHeldChange(BySweep, c.revision, only(objects, func(c countedChange) bool { return c.removal }))
	}
	if held != nil {
		held.Reason = strings.Join(caps.counts(), ", and ")
	}
	if c.inForce {
		h.revision, h.sweep = nil, held
	} else {
		h.revision = held
	}
	return caps
}

// withoutApproved also ends the approval of what the scan no longer found, which must not pass some other day.
func (h *heldChanges) withoutApproved(c count) []countedObject {
	approved, found := h.approved[c.revision.ID], changeSet{}
	objects := only(c.objects, func(change countedChange) bool {
		if approved.has(change.id) {
			found[change.id] = struct{}{}
		}
		return !approved.has(change.id)
	})
	if !c.complete {
		found = approved
	}
	if c.inForce {
		clear(h.approved)
	}
	h.approved[c.revision.ID] = found
	return objects
}

// reviewEdits finds, among a sweep's changes, those that rest on one related object and are past the cap by
// themselves. So an edit is held apart from the rest of the sweep, also one that no watch of ours has seen.
func (h *heldChanges) reviewEdits(c count, objects []countedObject) {
	maps.DeleteFunc(h.edited, func(_ ObjectID, at time.Time) bool { return at.Before(c.started) })
	before := maps.Clone(h.edits)
	maps.DeleteFunc(h.edits, func(id ObjectID, _ *HeldChange) bool {
		_, newer := h.edited[id] // Its own count knows better than a scan that began before the edit.
		return c.revision.Settings.MaxChanges == NoCap || c.complete && !newer
	})
	if c.revision.Settings.MaxChanges == NoCap {
		return
	}
	readers := map[ObjectID][]countedObject{}
	for _, o := range only(objects, func(change countedChange) bool { return change.destructive }) {
		for _, related := range o.reads {
			readers[related.id] = append(readers[related.id], o)
		}
	}
	// The same changes can rest on several objects. The one that was held goes first, then the one with the most.
	rank := func(id ObjectID) int {
		if before[id] != nil {
			return len(objects) + 1
		}
		return len(readers[id])
	}
	for _, id := range slices.SortedFunc(maps.Keys(readers), func(a, b ObjectID) int { return cmp.Or(rank(b)-rank(a), a.compare(b)) }) {
		if _, newer := h.edited[id]; newer || h.edits[id] != nil || len(readers[id]) <= c.revision.Settings.MaxChanges {
			continue
		}
		free := only(readers[id], func(change countedChange) bool { return h.holder(change.id, h.sweep) == nil })
		if held := heldByEdit(id, c.revision, free); held != nil {
			h.edits[id] = held
		}
	}
}

// holdsEditOf reports whether a change is held because of this object.
func (h *heldChanges) holdsEditOf(id ObjectID) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.edits[id] != nil
}

// noteEdit holds the destructive changes to the objects that an edit reaches, until countEdit is given them.
func (h *heldChanges) noteEdit(id ObjectID, reached []ObjectID, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.edited[id] = now
	for _, other := range reached {
		h.uncounted[other]++
	}
}

// countEdit holds what an edit would overwrite or remove if that is past the cap, and otherwise lets it go.
func (h *heldChanges) countEdit(id ObjectID, reached []ObjectID, revision *Revision, objects []countedObject) {
	h.mu.Lock()
	defer h.unlockAndTell()
	approved := h.approved[revision.ID]
	objects = only(objects, func(c countedChange) bool { return !approved.has(c.id) && h.holder(c.id, h.edits[id]) == nil })
	delete(h.edits, id)
	if held := heldByEdit(id, revision, objects); held != nil {
		h.edits[id] = held
	}
	for _, other := range reached {
		h.uncounted[other]--
		if h.uncounted[other] == 0 {
			delete(h.uncounted, other)
		}
	}
}
