package daemon

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/policies"
)

// driftedObjects are those that are drifted right now, as far as sweeps and events have shown.
type driftedObjects struct {
	mu    sync.Mutex
	kinds map[schema.GroupKind]map[types.NamespacedName]driftedObject
	sweep int // counts them
}

type driftedObject struct {
	policies []string
	sweep    int // the last that had begun when it was seen
}

// isDrift also counts a key that is only waiting for its turn. A paused one is meant to stay as it is.
func isDrift(f drift.Finding, hold reconcile.Hold) bool {
	waiting := hold.Reason == reconcile.LeftForSweep || hold.Reason == reconcile.KindNotCounted || hold.Reason == reconcile.EditNotCounted
	return f.Result != drift.Done && (f.IsDrift() || waiting)
}

func (d *driftedObjects) set(id reconcile.ObjectID, findings []drift.Finding, holds map[policies.Key]reconcile.Hold) {
	var names []string
	for _, f := range findings {
		if isDrift(f, holds[f.ID()]) && !slices.Contains(names, f.Policy) {
			names = append(names, f.Policy)
		}
	}
	name := types.NamespacedName{Namespace: id.Namespace, Name: id.Name}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(names) == 0 {
		delete(d.kinds[id.Kind], name)
		return
	}
	if d.kinds == nil {
		d.kinds = map[schema.GroupKind]map[types.NamespacedName]driftedObject{}
	}
	if d.kinds[id.Kind] == nil {
		d.kinds[id.Kind] = map[types.NamespacedName]driftedObject{}
	}
	d.kinds[id.Kind][name] = driftedObject{names, d.sweep}
}

func (d *driftedObjects) beginSweep() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sweep++
}

// endSweep drops the objects that the sweep would have come across, and did not.
// Of a kind that it could not read, what was last known stands.
func (d *driftedObjects) endSweep(b *reconcile.Binding, scanned []*reconcile.Target) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for kind, objects := range d.kinds {
		t := b.Target(kind)
		if t == nil && len(b.Errors) == 0 { // With errors, the kind may only be unavailable.
			delete(d.kinds, kind)
		}
		if !slices.Contains(scanned, t) {
			continue
		}
		kept := map[types.NamespacedName]driftedObject{} // A map never gives back the room that a back-fill took.
		for name, o := range objects {
			if o.sweep == d.sweep {
				kept[name] = o
			}
		}
		d.kinds[kind] = kept
	}
}

func (d *driftedObjects) clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kinds = nil
}

func (d *driftedObjects) count() (n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, objects := range d.kinds {
		n += len(objects)
	}
	return n
}

// byPolicy counts the objects of each of a revision's policies, and under "" those with orphans to prune.
func (d *driftedObjects) byPolicy(revision *reconcile.Revision) map[string]int {
	counts := map[string]int{}
	for _, p := range revision.Set.Policies() {
		counts[p.Name()] = 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, objects := range d.kinds {
		for _, o := range objects {
			for _, policy := range o.policies {
				if _, current := counts[policy]; current || policy == "" {
					counts[policy]++
				}
			}
		}
	}
	return counts
}
