package daemon

import (
	"slices"
	"strings"
	"sync"
	"unique"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// driftedObjects are those that are drifted right now, as far as sweeps and events have shown.
type driftedObjects struct {
	mu    sync.Mutex
	kinds map[schema.GroupKind]driftedOfKind
	sweep int32 // counts them
	// first has, in order, the first objects with findings that no repair is coming for.
	first []leftFindings
}

type leftFindings struct {
	id       object.ID
	findings []drift.Finding
}

// driftedOfKind is by namespace, then name.
type driftedOfKind map[string]map[string]driftedObject

func (k driftedOfKind) put(namespace, name string, o driftedObject) {
	if k[namespace] == nil {
		k[namespace] = map[string]driftedObject{}
	}
	k[namespace][name] = o
}

// driftedObject is small, because a back-fill has one for each object.
type driftedObject struct {
	policies unique.Handle[string] // their names, joined by policySeparator
	sweep    int32                 // the last that had begun when it was seen
	failures unique.Handle[string] // joined by failureSeparator
}

const policySeparator = "\x00"

// isDrift also counts a key that is only waiting for its turn. A paused one is meant to stay as it is.
func isDrift(f drift.Finding, verdict gate.Verdict) bool {
	return f.Result != drift.Done && (f.IsDrift() || verdict.Reason == gate.NotCounted)
}

func (d *driftedObjects) set(id object.ID, findings []drift.Finding, verdicts map[policies.Key]gate.Verdict) {
	var names []string
	var left []drift.Finding
	for _, f := range findings {
		if isDrift(f, verdicts[f.ID()]) && !slices.Contains(names, f.Policy) {
			names = append(names, f.Policy)
		}
		if f.IsDrift() && f.Result != drift.Planned && f.Result != drift.Done {
			left = append(left, f)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.noteLeft(id, left)
	if len(names) == 0 {
		delete(d.kinds[id.GroupKind()][id.Namespace], id.Name)
		return
	}
	if d.kinds == nil {
		d.kinds = map[schema.GroupKind]driftedOfKind{}
	}
	if d.kinds[id.GroupKind()] == nil {
		d.kinds[id.GroupKind()] = driftedOfKind{}
	}
	var failures []string
	for _, f := range left {
		if f.Result != drift.Reported {
			failures = append(failures, string(failureOf(f)))
		}
	}
	d.kinds[id.GroupKind()].put(id.Namespace, id.Name,
		driftedObject{unique.Make(strings.Join(names, policySeparator)), d.sweep, unique.Make(strings.Join(failures, failureSeparator))})
}

func (d *driftedObjects) each(visit func(object.ID, driftedObject)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for kind, namespaces := range d.kinds {
		for namespace, objects := range namespaces {
			for name, o := range objects {
				visit(object.NewID(kind, namespace, name), o)
			}
		}
	}
}

// eachFailing visits the objects with a key whose repair has failed or is blocked.
func (d *driftedObjects) eachFailing(visit func(id object.ID, failures string)) {
	d.each(func(id object.ID, o driftedObject) {
		if failures := o.failures.Value(); failures != "" {
			visit(id, failures)
		}
	})
}

func (d *driftedObjects) noteLeft(id object.ID, findings []drift.Finding) {
	at, found := slices.BinarySearchFunc(d.first, id, func(l leftFindings, id object.ID) int { return l.id.Compare(id) })
	if found {
		d.first = slices.Delete(d.first, at, at+1)
	}
	if len(findings) > 0 && at < state.Listed {
		d.first = slices.Insert(d.first, at, leftFindings{id, findings})
		d.first = d.first[:min(len(d.first), state.Listed)]
	}
}

// left returns the first findings that no repair is coming for.
// Where some of the first have been put right, the next take their place at the next sweep.
func (d *driftedObjects) left() (findings []drift.Finding) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.first = slices.DeleteFunc(d.first, func(l leftFindings) bool {
		_, drifted := d.kinds[l.id.GroupKind()][l.id.Namespace][l.id.Name]
		return !drifted
	})
	for _, l := range d.first {
		findings = append(findings, l.findings[:min(len(l.findings), state.Listed-len(findings))]...)
	}
	return findings
}

func (d *driftedObjects) beginSweep() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sweep++
}

// endSweep drops the objects that the sweep would have come across, and did not.
// Of a kind that it could not read, what was last known stands.
func (d *driftedObjects) endSweep(b *revision.Binding, scanned []*revision.Target) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for kind, namespaces := range d.kinds {
		t := b.Target(kind)
		if t == nil && len(b.Errors) == 0 { // With errors, the kind may only be unavailable.
			delete(d.kinds, kind)
		}
		if !slices.Contains(scanned, t) {
			continue
		}
		kept := driftedOfKind{} // A map never gives back the room that a back-fill took.
		for namespace, objects := range namespaces {
			for name, o := range objects {
				if o.sweep == d.sweep {
					kept.put(namespace, name, o)
				}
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
	for _, namespaces := range d.kinds {
		for _, objects := range namespaces {
			n += len(objects)
		}
	}
	return n
}

// byPolicy counts the objects of each of a revision's policies, and under "" those with orphans to prune.
func (d *driftedObjects) byPolicy(r *revision.Revision) map[string]int {
	counts := map[string]int{}
	for _, p := range r.Set.Policies() {
		counts[p.Name()] = 0
	}
	d.each(func(_ object.ID, o driftedObject) {
		for policy := range strings.SplitSeq(o.policies.Value(), policySeparator) {
			if _, current := counts[policy]; current || policy == "" {
				counts[policy]++
			}
		}
	})
	return counts
}
