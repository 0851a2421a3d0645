package caps

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// count is a finished scan, or a count of what an edit reaches.
type count struct {
	revision    *Revision
	objects     []countedObject
	started     time.Time
	inForce     bool
	newerIsHeld bool // so the revision in force is only counted, and not swept
	complete    bool // everything could be read
}

// review returns the caps that a scan has gone past, and holds what it counted. What has been approved,
// or is held because of an edit, does not count.
func (h *heldChanges) review(c count) Caps {
	h.mu.Lock()
	defer h.unlockAndTell()
	h.reviewed = true
	objects := h.withoutApproved(c)
	if c.inForce {
		h.inForceReviewed = true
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
		held.Reason = strings.Join(caps.Counts(), ", and ")
	}
	switch {
	case c.newerIsHeld:
		h.sweep = held
	case c.inForce:
		h.revision, h.sweep = nil, held
	default:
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
		return !h.passes(c, change.id)
	})
	maps.DeleteFunc(h.used, func(_ changeID, written time.Time) bool { return written.Before(c.started.Add(-time.Minute)) })
	if !c.complete {
		found = approved
	}
	if c.inForce && !c.newerIsHeld {
		clear(h.approved)
	}
	h.approved[c.revision.ID] = found
	return objects
}

// reviewEdits finds, among a sweep's changes, those that rest on one related object and are past the cap by
// themselves. So an edit is held apart from the rest of the sweep, also one that no watch of ours has seen.
func (h *heldChanges) reviewEdits(c count, objects []countedObject) {
	maps.DeleteFunc(h.edited, func(_ ObjectID, at time.Time) bool { return at.Before(c.started) })
	if c.revision.Settings.MaxChanges == NoCap {
		clear(h.edits)
		return
	}
	wasHeld := slices.AppendSeq(h.heldBefore, maps.Keys(h.edits))
	h.heldBefore = nil
	for id := range h.edits {
		// An edit's own count knows better than a scan that began before it.
		if _, newer := h.edited[id]; c.complete && !newer {
			h.narrow(id, c.revision, objects)
		}
	}
	readers := map[ObjectID][]countedObject{}
	for _, o := range only(objects, func(change countedChange) bool { return change.destructive }) {
		for _, related := range o.reads {
			readers[related.id] = append(readers[related.id], o)
		}
	}
	maps.DeleteFunc(readers, func(id ObjectID, objects []countedObject) bool {
		_, newer := h.edited[id]
		return newer || !c.complete && h.edits[id] != nil || len(objects) <= c.revision.Settings.MaxChanges
	})
	for _, id := range likeliestEdits(readers, wasHeld) {
		free := only(readers[id], func(change countedChange) bool {
			holder := h.holder(change.id, h.sweep)
			return holder == nil || holder == h.edits[id]
		})
		if held := heldByEdit(id, c.revision, free); held != nil {
			h.edits[id] = held
		}
	}
}

// likeliestEdits orders related objects, on which the same changes may rest, by how likely each is to be the cause:
// one that was held before, then the one with the most changes, then the one that was written last.
func likeliestEdits(readers map[ObjectID][]countedObject, wasHeld []ObjectID) []ObjectID {
	rank := func(id ObjectID) int {
		if slices.Contains(wasHeld, id) {
			return math.MaxInt
		}
		return len(readers[id])
	}
	version := func(id ObjectID) string {
		if o, _ := readers[id][0].read(id); o != nil {
			return o.ResourceVersion
		}
		return ""
	}
	return slices.SortedFunc(maps.Keys(readers), func(a, b ObjectID) int {
		later, _ := resourceversion.CompareResourceVersion(version(b), version(a)) // It is 0 if they cannot be compared.
		return cmp.Or(cmp.Compare(rank(b), rank(a)), later, a.Compare(b))
	})
}

// narrow keeps of a held edit only the changes that are still wanted, and lets it go if those are within the cap.
func (h *heldChanges) narrow(id ObjectID, revision *Revision, wanted []countedObject) {
	before := h.edits[id]
	delete(h.edits, id)
	if held := heldByEdit(id, revision, only(wanted, func(c countedChange) bool { return before.changes.has(c.id) })); held != nil {
		h.edits[id] = held
	}
}
