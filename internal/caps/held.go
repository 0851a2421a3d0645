package caps

import (
	"cmp"
	"maps"
	"slices"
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
	// reviewed is set once any scan has been counted, and inForceReviewed once one of the revision in force has.
	// Until then there may be an edit past the cap that nobody has seen, and every destructive change waits.
	reviewed, inForceReviewed bool
	// heldBefore are the objects whose edits the last leader held.
	heldBefore      []ObjectID
	revision, sweep *HeldChange
	edits           map[ObjectID]*HeldChange
	// edited has when each related object with more dependents than the cap was last edited.
	edited map[ObjectID]time.Time
	// uncounted has the objects that edits reach which are yet to be counted, and by how many.
	uncounted map[ObjectID]int
	approved  map[string]changeSet // by revision
	// used has when each approved change was written. A count that began before then may still have it.
	used map[changeID]time.Time
}

func newHeldChanges(changed func()) *heldChanges {
	return &heldChanges{
		changed: changed, edits: map[ObjectID]*HeldChange{}, edited: map[ObjectID]time.Time{},
		uncounted: map[ObjectID]int{}, approved: map[string]changeSet{}, used: map[changeID]time.Time{},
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
	if h.uncounted[p.ID] > 0 || !h.inForceReviewed {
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
	for _, id := range slices.SortedFunc(maps.Keys(h.edits), ObjectID.Compare) {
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
func (h *heldChanges) wrote(revision string, uid types.UID, findings []drift.Finding, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	approved := h.approved[revision]
	for _, f := range findings {
		if len(approved) == 0 || f.Result != drift.Done {
			continue
		}
		if id := newChangeID(uid, f); approved.has(id) {
			delete(approved, id)
			h.used[id] = now
		}
	}
}

// passes reports whether a count is to leave a change out because of an approval.
func (h *heldChanges) passes(c count, id changeID) bool {
	written, isUsed := h.used[id]
	return h.approved[c.revision.ID].has(id) || isUsed && !written.Before(c.started)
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
func (h *heldChanges) countEdit(id ObjectID, reached []ObjectID, c count) {
	h.mu.Lock()
	defer h.unlockAndTell()
	objects := only(c.objects, func(change countedChange) bool { return !h.passes(c, change.id) })
	delete(h.edits, id)
	// This edit may have undone changes that are held in another object's name.
	isReached := map[ObjectID]bool{}
	for _, other := range reached {
		isReached[other] = true
	}
	for other, held := range h.edits {
		if !slices.ContainsFunc(held.objects, func(o ObjectID) bool { return !isReached[o] }) {
			h.narrow(other, c.revision, objects)
		}
	}
	objects = only(objects, func(change countedChange) bool { return h.holder(change.id, nil) == nil })
	if held := heldByEdit(id, c.revision, objects); held != nil {
		h.edits[id] = held
	}
	for _, other := range reached {
		h.uncounted[other]--
		if h.uncounted[other] == 0 {
			delete(h.uncounted, other)
		}
	}
}
