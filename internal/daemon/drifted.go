package daemon

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/reconcile"
)

// driftedObjects are those that are drifted right now, as far as sweeps and events have shown.
type driftedObjects struct {
	mu      sync.Mutex
	objects map[reconcile.ObjectID]driftedObject
}

type driftedObject struct {
	policies []string
	seen     time.Time
}

func (d *driftedObjects) set(id reconcile.ObjectID, findings []drift.Finding) {
	var policies []string
	for _, f := range findings {
		if f.Result != drift.Done && (f.IsDrift() || f.Reason == reasonNextSweep) && !slices.Contains(policies, f.Policy) {
			policies = append(policies, f.Policy)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.objects == nil {
		d.objects = map[reconcile.ObjectID]driftedObject{}
	}
	delete(d.objects, id)
	if len(policies) > 0 {
		d.objects[id] = driftedObject{policies, time.Now()}
	}
}

// endSweep drops the objects that the sweep did not come across, and counts the rest.
func (d *driftedObjects) endSweep(started time.Time) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	// A new map, since one never gives back the room that a back-fill took.
	kept := map[reconcile.ObjectID]driftedObject{}
	maps.Copy(kept, d.objects)
	maps.DeleteFunc(kept, func(_ reconcile.ObjectID, o driftedObject) bool { return o.seen.Before(started) })
	d.objects = kept
	return len(kept)
}

func (d *driftedObjects) countInto(byPolicy map[string]int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, o := range d.objects {
		for _, p := range o.policies {
			byPolicy[p]++
		}
	}
}
