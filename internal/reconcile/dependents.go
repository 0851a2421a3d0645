package reconcile

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
)

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

// dependents knows which objects' policies have read which other objects. A read is
// noted before it happens, so that no change can slip in between, and also when it
// finds nothing, so that an owner which arrives late wakes those who waited for it.
type dependents struct {
	mu      sync.Mutex
	readers map[object.ID]map[object.ID]struct{}
	reads   map[object.ID][]object.ID
}

func (d *dependents) add(reader, other object.ID) {
	if other.GroupKind() == namespaceKind && other.Name == reader.Namespace {
		return // The commonest by far, and the cache can tell what is in a namespace.
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.readers == nil {
		d.readers = map[object.ID]map[object.ID]struct{}{}
		d.reads = map[object.ID][]object.ID{}
	}
	if d.readers[other] == nil {
		d.readers[other] = map[object.ID]struct{}{}
	}
	if _, known := d.readers[other][reader]; !known {
		d.readers[other][reader] = struct{}{}
		d.reads[reader] = append(d.reads[reader], other)
	}
}

func (d *dependents) of(other object.ID) []object.ID {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.readers[other]))
}

// keep forgets all that an object's policies have read but these. It comes after a decision and not
// before it, so that an edit finds its dependents at any moment.
func (d *dependents) keep(reader object.ID, reads []object.Related) {
	d.mu.Lock()
	defer d.mu.Unlock()
	kept := slices.DeleteFunc(d.reads[reader], func(other object.ID) bool {
		if slices.ContainsFunc(reads, func(r object.Related) bool { return r.ID == other }) {
			return false
		}
		delete(d.readers[other], reader)
		if len(d.readers[other]) == 0 {
			delete(d.readers, other)
		}
		return true
	})
	if len(kept) == 0 {
		delete(d.reads, reader)
	} else {
		d.reads[reader] = kept
	}
}

// dependentsOf returns the objects whose policies read this one.
func (r *Reconciler) dependentsOf(b *revision.Binding, id object.ID) []object.ID {
	dependents := r.dependents.of(id)
	if id.GroupKind() != namespaceKind {
		return dependents
	}
	for _, t := range b.Targets {
		w := r.config.Reads.Watch(t.Kind)
		if w == nil || !t.Related {
			continue
		}
		for _, inside := range w.Names(id.Name) {
			dependents = append(dependents, object.NewID(t.Kind.ID(), id.Name, inside))
		}
	}
	return dependents
}

// reach returns the objects that depend on one, those that depend on them, and so on.
func (r *Reconciler) reach(b *revision.Binding, edited object.ID) map[object.ID]bool {
	reached := map[object.ID]bool{}
	for next := r.dependentsOf(b, edited); len(next) > 0; next = next[1:] {
		if id := next[0]; !reached[id] {
			reached[id] = true
			next = append(next, r.dependentsOf(b, id)...)
		}
	}
	return reached
}
