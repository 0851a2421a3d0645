package caps

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/object"
)

// Holder knows what the daemon's caps hold, and what has been approved. It is safe for concurrent use.
type Holder struct {
	// noting is locked while the objects that an edit reaches are being found. The cache has the edit already.
	noting sync.RWMutex

	mu sync.RWMutex
	// reviewed is set once any scan has been counted, and inForceReviewed once one of the revision in force has.
	// Until then there may be an edit past the cap that nobody has seen, and every destructive change waits.
	reviewed, inForceReviewed bool
	// heldBefore are the objects whose edits the last leader held.
	heldBefore              []object.ID
	window, revision, sweep *Held
	edits                   map[object.ID]*Held
	// edited has when each related object with more dependents than the cap was last edited.
	edited map[object.ID]time.Time
	// counting has an entry for each object whose edits are being counted, with what the edits since then have reached.
	counting map[object.ID]map[object.ID]bool
	// uncounted has the objects that edits reach which are yet to be counted, and by how many.
	uncounted map[object.ID]int
	approved  map[string]changeSet // by revision
	// admitted is a revision that has been approved, and is not in force yet.
	admitted string
	// used has when each approved change was written. A count that began before then may still have it.
	used map[ChangeID]time.Time
}

// NewHolder takes the objects whose edits the last leader held, so that the same changes are held in their name again.
func NewHolder(heldBefore []object.ID) *Holder {
	return &Holder{
		heldBefore: heldBefore, edits: map[object.ID]*Held{}, edited: map[object.ID]time.Time{}, counting: map[object.ID]map[object.ID]bool{},
		uncounted: map[object.ID]int{}, approved: map[string]changeSet{}, used: map[ChangeID]time.Time{},
	}
}

// Holds returns what holds a destructive change to an object, or else whether a count that may hold it is still to come.
func (h *Holder) Holds(o object.ID, change ChangeID) (held *Held, uncounted bool) {
	h.noting.RLock()
	defer h.noting.RUnlock()
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.holder(change, nil), h.uncounted[o] > 0 || !h.inForceReviewed
}

// holder returns what holds a destructive change, leaving one aside, or nil.
func (h *Holder) holder(id ChangeID, aside *Held) *Held {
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

// List returns what is held. It reports false until a scan has been counted.
func (h *Holder) List() (held []*Held, known bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	// While a revision is held the one in force is not swept, so there is nothing to approve of its last sweep.
	held = slices.DeleteFunc([]*Held{h.window, cmp.Or(h.revision, h.sweep)}, func(one *Held) bool { return one == nil })
	for _, id := range slices.SortedFunc(maps.Keys(h.edits), object.ID.Compare) {
		held = append(held, h.edits[id])
	}
	return held, h.reviewed
}

// HoldForWindow holds all that a revision would change, so that an approval can let it through a closed window.
func (h *Holder) HoldForWindow(c Count) {
	held := newHeld(ByWindow, c, c.Objects)
	held.Reason = "the window for new revisions is closed, and this one would change " + hint.Count(held.Count, "object")
	if !c.Complete {
		held.Reason += " among those that could be read"
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.admitted != c.Revision {
		h.window = held
	}
}

// EndWindow is for when no revision waits for one.
func (h *Holder) EndWindow() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.window = nil
}

// Admits reports whether the newest revision has been approved. The approval of any other ends.
func (h *Holder) Admits(newest string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.admitted != newest {
		h.admitted = ""
	}
	return h.admitted != ""
}

// Approve keeps the changes out of every count of their revision, until each is written or no longer wanted.
func (h *Holder) Approve(held *Held) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.approved[held.Revision] == nil {
		h.approved[held.Revision] = changeSet{}
	}
	maps.Copy(h.approved[held.Revision], held.changes)
	if held.Cause == ByRevision || held.Cause == ByWindow {
		h.admitted = held.Revision
	}
	maps.DeleteFunc(h.edits, func(_ object.ID, other *Held) bool { return other.ID == held.ID })
	for _, slot := range []**Held{&h.window, &h.revision, &h.sweep} {
		if *slot != nil && (*slot).ID == held.ID {
			*slot = nil
		}
	}
}

// Wrote uses up the approval of the changes that were written.
func (h *Holder) Wrote(revision string, changes iter.Seq[ChangeID], now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	approved := h.approved[revision]
	if len(approved) == 0 {
		return
	}
	for id := range changes {
		if approved.has(id) {
			delete(approved, id)
			h.used[id] = now
		}
	}
}

// passes reports whether a count is to leave a change out because of an approval.
func (h *Holder) passes(c Count, id ChangeID) bool {
	written, isUsed := h.used[id]
	return h.approved[c.Revision].has(id) || isUsed && !written.Before(c.Started)
}
