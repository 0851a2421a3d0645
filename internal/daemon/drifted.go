package daemon

import (
	"hash/maphash"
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
	// policySets numbers the names of an object's policies, joined by policySeparator.
	policySets map[string]int32
	// failing has the objects with a key whose repair has failed or is blocked, and those failures, joined by failureSeparator.
	failing map[object.ID]unique.Handle[string]
	// first has, in order, the first objects with findings that no repair is coming for.
	first []leftFindings
}

type leftFindings struct {
	id       object.ID
	findings []drift.Finding
}

// driftedOfKind goes by a hash of the names, because a back-fill has an entry for each object. A clash would only miscount.
type driftedOfKind map[uint64]driftedObject

var driftedSeed = maphash.MakeSeed()

func nameHash(id object.ID) uint64 {
	return maphash.Comparable(driftedSeed, [2]string{id.Namespace, id.Name})
}

type driftedObject struct {
	policies int32 // in policySets
	sweep    int32 // the last that had begun when it was seen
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
	var failures []string
	for _, f := range left {
		if f.Result != drift.Reported {
			failures = append(failures, string(failureOf(f)))
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.noteLeft(id, left)
	if delete(d.failing, id); len(names) == 0 {
		delete(d.kinds[id.GroupKind()], nameHash(id))
		return
	}
	if d.kinds == nil {
		d.kinds, d.policySets, d.failing = map[schema.GroupKind]driftedOfKind{}, map[string]int32{}, map[object.ID]unique.Handle[string]{}
	}
	if d.kinds[id.GroupKind()] == nil {
		d.kinds[id.GroupKind()] = driftedOfKind{}
	}
	policySet := strings.Join(names, policySeparator)
	if _, known := d.policySets[policySet]; !known {
		d.policySets[policySet] = int32(len(d.policySets)) //nolint:gosec // There are no more of them than objects.
	}
	d.kinds[id.GroupKind()][nameHash(id)] = driftedObject{d.policySets[policySet], d.sweep}
	if len(failures) > 0 {
		d.failing[id] = unique.Make(strings.Join(failures, failureSeparator))
	}
}

// has is for a caller that holds the lock.
func (d *driftedObjects) has(id object.ID) bool {
	_, drifted := d.kinds[id.GroupKind()][nameHash(id)]
	return drifted
}

func (d *driftedObjects) eachFailing(visit func(id object.ID, failures string)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, failures := range d.failing {
		if d.has(id) {
			visit(id, failures.Value())
		} else {
			delete(d.failing, id)
		}
	}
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
	d.first = slices.DeleteFunc(d.first, func(l leftFindings) bool { return !d.has(l.id) })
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
	for kind, objects := range d.kinds {
		t := b.Target(kind)
		if t == nil && len(b.Errors) == 0 { // With errors, the kind may only be unavailable.
			delete(d.kinds, kind)
		}
		if !slices.Contains(scanned, t) {
			continue
		}
		kept := driftedOfKind{} // A map never gives back the room that a back-fill took.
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
func (d *driftedObjects) byPolicy(r *revision.Revision) map[string]int {
	counts := map[string]int{}
	for _, p := range r.Set.Policies() {
		counts[p.Name()] = 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	bySet := make([]int, len(d.policySets))
	for _, objects := range d.kinds {
		for _, o := range objects {
			bySet[o.policies]++
		}
	}
	for names, set := range d.policySets {
		for policy := range strings.SplitSeq(names, policySeparator) {
			if _, current := counts[policy]; bySet[set] > 0 && (current || policy == "") {
				counts[policy] += bySet[set]
			}
		}
	}
	return counts
}
