package caps

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/metadrift/metadrift/internal/object"
)

// Count is a finished scan, or a count of what an edit reaches.
type Count struct {
	Revision    string
	Limits      Limits
	Objects     []Object
	Started     time.Time
	InForce     bool
	NewerIsHeld bool // so the revision in force is only counted, and not swept
	Complete    bool // everything could be read
}

// Review returns the caps that a scan has gone past, and holds what it counted. What has been approved,
// or is held because of an edit, does not count.
func (h *Holder) Review(c Count) Exceeded {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reviewed = true
	objects := h.withoutApproved(c)
	if c.InForce {
		h.inForceReviewed = true
		h.reviewEdits(c, objects)
	}
	objects = only(objects, func(change Change) bool { return h.holder(change.ID, h.sweep) == nil })
	var sum Tally
	for _, o := range objects {
		sum.Add(slices.ContainsFunc(o.Changes, func(c Change) bool { return c.Removal }),
			slices.ContainsFunc(o.Changes, func(c Change) bool { return !c.Removal }))
	}
	caps := sum.Against(c.Limits)
	var held *Held
	switch {
	case caps.Changes.Held() && !c.InForce:
		held = newHeld(ByRevision, c, objects)
	case caps.Changes.Held():
		held = newHeld(BySweep, c, objects)
	case caps.Removals.Held() && c.InForce:
		held = newHeld(BySweep, c, only(objects, func(c Change) bool { return c.Removal }))
	}
	if held != nil {
		held.Reason = strings.Join(caps.Words(Excess.String), ", and ")
	}
	switch {
	case c.NewerIsHeld:
		h.sweep = held
	case c.InForce:
		h.revision, h.sweep = nil, held
		if h.admitted == c.Revision {
			h.admitted = ""
		}
	default:
		h.revision = held
	}
	return caps
}

// withoutApproved also ends the approval of what the scan no longer found, which must not pass some other day.
func (h *Holder) withoutApproved(c Count) []Object {
	approved, found := h.approved[c.Revision], changeSet{}
	objects := only(c.Objects, func(change Change) bool {
		if approved.has(change.ID) {
			found[change.ID] = struct{}{}
		}
		return !h.passes(c, change.ID)
	})
	maps.DeleteFunc(h.used, func(_ ChangeID, written time.Time) bool { return written.Before(c.Started.Add(-time.Minute)) })
	if !c.Complete {
		found = approved
	}
	if c.InForce && !c.NewerIsHeld {
		maps.DeleteFunc(h.approved, func(revision string, _ changeSet) bool { return revision != h.admitted })
	}
	h.approved[c.Revision] = found
	return objects
}

// reviewEdits finds, among a sweep's changes, those that rest on one related object and are past the cap by
// themselves. So an edit is held apart from the rest of the sweep, also one that no watch of ours has seen.
func (h *Holder) reviewEdits(c Count, objects []Object) {
	maps.DeleteFunc(h.edited, func(_ object.ID, at time.Time) bool { return at.Before(c.Started) })
	if c.Limits.Changes == None {
		clear(h.edits)
		return
	}
	wasHeld := slices.AppendSeq(h.heldBefore, maps.Keys(h.edits))
	h.heldBefore = nil
	for id := range h.edits {
		// An edit's own count knows better than a scan that began before it.
		if _, newer := h.edited[id]; c.Complete && !newer {
			h.narrow(id, c, objects)
		}
	}
	readers := map[object.ID][]Object{}
	for _, o := range only(objects, func(change Change) bool { return change.Destructive }) {
		for _, related := range o.Reads {
			readers[related.ID] = append(readers[related.ID], o)
		}
	}
	maps.DeleteFunc(readers, func(id object.ID, objects []Object) bool {
		_, newer := h.edited[id]
		return newer || !c.Complete && h.edits[id] != nil || len(objects) <= c.Limits.Changes
	})
	for _, id := range likeliestEdits(readers, wasHeld) {
		free := only(readers[id], func(change Change) bool {
			holder := h.holder(change.ID, h.sweep)
			return holder == nil || holder == h.edits[id]
		})
		if held := heldByEdit(id, c, free); held != nil {
			h.edits[id] = held
		}
	}
}

// likeliestEdits orders related objects, on which the same changes may rest, by how likely each is to be the cause:
// one that was held before, then the one with the most changes, then the one that was written last.
func likeliestEdits(readers map[object.ID][]Object, wasHeld []object.ID) []object.ID {
	rank := func(id object.ID) int {
		if slices.Contains(wasHeld, id) {
			return math.MaxInt
		}
		return len(readers[id])
	}
	version := func(id object.ID) string {
		if o, _ := readers[id][0].read(id); o != nil {
			return o.ResourceVersion
		}
		return ""
	}
	return slices.SortedFunc(maps.Keys(readers), func(a, b object.ID) int {
		later, _ := resourceversion.CompareResourceVersion(version(b), version(a)) // It is 0 if they cannot be compared.
		return cmp.Or(cmp.Compare(rank(b), rank(a)), later, a.Compare(b))
	})
}

// narrow keeps of a held edit only the changes that are still wanted, and lets it go if those are within the cap.
func (h *Holder) narrow(id object.ID, c Count, wanted []Object) {
	before := h.edits[id]
	delete(h.edits, id)
	if held := heldByEdit(id, c, only(wanted, func(c Change) bool { return before.changes.has(c.ID) })); held != nil {
		h.edits[id] = held
	}
}
