package caps

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/metadrift/metadrift/internal/object"
)

// NoteEdit holds the destructive changes to the objects that an edit reaches, if those are more than limit, until they are counted.
// It reports whether CountEdits has to be called for that; otherwise an earlier call will see to it.
func (h *Holder) NoteEdit(id object.ID, limit int, reach func() map[object.ID]bool, now time.Time) bool {
	h.noting.Lock()
	defer h.noting.Unlock()
	reached := reach()
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(reached) <= limit && h.edits[id] == nil {
		return false
	}
	waiting, counting := h.counting[id]
	for other := range reached {
		if !waiting[other] {
			h.uncounted[other]++
		}
	}
	maps.Copy(reached, waiting)
	h.counting[id], h.edited[id] = reached, now
	return !counting
}

// CountEdits counts until there has been no edit of an object since the last count began. What it has not counted when ctx ends stays held.
func (h *Holder) CountEdits(ctx context.Context, id object.ID, count func(reached []object.ID) Count) {
	for reached := h.takeReached(id); reached != nil; reached = h.takeReached(id) {
		c := count(slices.Collect(maps.Keys(reached)))
		if ctx.Err() != nil {
			return
		}
		h.reviewEdit(id, reached, c)
	}
}

func (h *Holder) takeReached(id object.ID) map[object.ID]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	reached := h.counting[id]
	if h.counting[id] = nil; reached == nil {
		delete(h.counting, id)
	}
	return reached
}

// reviewEdit holds what an edit would overwrite or remove if that is past the cap, and otherwise lets it go.
func (h *Holder) reviewEdit(id object.ID, reached map[object.ID]bool, c Count) {
	h.mu.Lock()
	defer h.mu.Unlock()
	objects := only(c.Objects, func(change Change) bool { return !h.passes(c, change.ID) })
	delete(h.edits, id)
	for other, held := range h.edits { // This edit may have undone changes that are held in another object's name.
		if !slices.ContainsFunc(held.Objects, func(o object.ID) bool { return !reached[o] }) {
			h.narrow(other, c, objects)
		}
	}
	objects = only(objects, func(change Change) bool { return h.holder(change.ID, nil) == nil })
	if held := heldByEdit(id, c, objects); held != nil {
		h.edits[id] = held
	}
	for other := range reached {
		if h.uncounted[other]--; h.uncounted[other] == 0 {
			delete(h.uncounted, other)
		}
	}
}
