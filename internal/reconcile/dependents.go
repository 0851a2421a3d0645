package reconcile

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

// dependents knows which objects' policies have read which other objects. A read is
// noted before it happens, so that no change can slip in between, and also when it
// finds nothing, so that an owner which arrives late wakes those who waited for it.
type dependents struct {
	mu      sync.Mutex
	readers map[ObjectID]map[ObjectID]struct{}
	reads   map[ObjectID][]ObjectID
}

func (d *dependents) add(reader, other ObjectID) {
	if other.Kind == namespaceKind && other.Name == reader.Namespace {
		return // The commonest by far, and the cache can tell what is in a namespace.
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.readers == nil {
		d.readers = map[ObjectID]map[ObjectID]struct{}{}
		d.reads = map[ObjectID][]ObjectID{}
	}
	if d.readers[other] == nil {
		d.readers[other] = map[ObjectID]struct{}{}
	}
	if _, known := d.readers[other][reader]; !known {
		d.readers[other][reader] = struct{}{}
		d.reads[reader] = append(d.reads[reader], other)
	}
}

func (d *dependents) of(other ObjectID) []ObjectID {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.readers[other]))
}

// keep forgets all that an object's policies have read but these. It comes after a decision and not
// before it, so that an edit finds its dependents at any moment.
func (d *dependents) keep(reader ObjectID, reads []relatedObject) {
	d.mu.Lock()
	defer d.mu.Unlock()
	kept := slices.DeleteFunc(d.reads[reader], func(other ObjectID) bool {
		if slices.ContainsFunc(reads, func(r relatedObject) bool { return r.id == other }) {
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
