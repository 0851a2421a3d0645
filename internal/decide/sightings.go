package decide

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

const (
	// answerWithin is how long after an event a write still counts as the answer to it.
	answerWithin = 30 * time.Second
	// newWithin tells a new object from an old one that a watch has found late. It leaves room for clocks that differ.
	newWithin    = 2 * time.Minute
	maxSightings = 64 // of one object
)

// sightings are the changes of labels and taints that the watches have shown, and that are not put right yet.
// They tell the impact check a repair from a change.
type sightings struct {
	mu sync.RWMutex
	of map[object.ID][]*sighting
}

// sighting is one label's or taint's change, or with no name, the object's creation.
type sighting struct {
	name     string
	had      *string // nil if it was absent
	revision *revision.Revision
	at       time.Time
	answered atomic.Bool // the object has had a turn since, so a controller has had its own
}

func (s *sightings) note(id object.ID, r *revision.Revision, before, now *policies.Object) {
	var seen []*sighting
	see := func(name string, had *string) {
		seen = append(seen, &sighting{name: name, had: had, revision: r, at: time.Now()})
	}
	switch {
	case before != nil && before.UID == now.UID:
		for _, field := range []policies.Field{policies.Labels, policies.Taints} {
			was, is := before.Map(field), now.Map(field)
			for name, had := range was {
				if has, present := is[name]; !present || has != had {
					see(name, &had)
				}
			}
			for name := range is {
				if _, present := was[name]; !present {
					see(name, nil)
				}
			}
		}
	case time.Since(now.CreationTimestamp.Time) < newWithin:
		see("", nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.of == nil {
		s.of = map[object.ID][]*sighting{}
	}
	if len(seen) > 0 && len(s.of[id]) < maxSightings {
		s.of[id] = slices.Concat(s.of[id], seen)
	}
}

func (s *sightings) get(id object.ID) []*sighting {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.of[id]
}

func (s *sightings) forget(id object.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.of, id)
}

// answered takes what had been seen when a turn began, and what it has left. It keeps what is about labels that are still wrong.
func (s *sightings) answered(id object.ID, seen []*sighting, findings []drift.Finding, failed bool) {
	if len(seen) == 0 {
		return
	}
	for _, one := range seen {
		if !failed {
			one.answered.Store(true)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.of[id] = slices.DeleteFunc(slices.Clone(s.of[id]), func(one *sighting) bool {
		return slices.Contains(seen, one) && !slices.ContainsFunc(findings, func(f drift.Finding) bool {
			return f.Field != policies.Annotations && f.Result != drift.Done && (f.Key == one.name || one.name == "" && failed)
		})
	})
	if len(s.of[id]) == 0 {
		delete(s.of, id)
	}
}

// depths returns how far the impact check goes for those labels that something has been seen of.
func (s *sightings) depths(id object.ID, o *policies.Object, r *revision.Revision, findings []drift.Finding) map[string]impact.Depth {
	depths := map[string]impact.Depth{}
	for _, one := range s.get(id) {
		prompt := !one.answered.Load() && time.Since(one.at) < answerWithin
		for _, f := range findings {
			if f.Field != policies.Annotations && f.Status != drift.Orphaned && samePolicy(f.Policy, one.revision, r) {
				depths[f.Key] = max(depths[f.Key], one.depth(o, f, prompt))
			}
		}
	}
	return depths
}

func (s *sighting) depth(o *policies.Object, f drift.Finding, prompt bool) impact.Depth {
	repairs, isNew := s.name == f.Key && ptr.Equal(s.had, f.Leaves()), s.name == "" && prompt
	switch {
	case repairs && prompt, isNew && f.Have == nil:
		return impact.LettingGo
	case repairs:
		return impact.Controllers
	case isNew && metav1.GetControllerOfNoCopy(o) == nil: // A controller's new object stands in for one that is running.
		return impact.AllButAccess
	}
	return impact.Everything
}

// samePolicy reports whether two revisions both have a policy, and the same one.
func samePolicy(name string, a, b *revision.Revision) bool {
	first, second := a.Set.Policy(name), b.Set.Policy(name)
	return first != nil && second != nil && (first == second || first.Equal(second))
}

// addRecordedRepairs adds to a change's depths the labels that the ledger last saw the same policy give the same value.
func (x *decision) addRecordedRepairs(change impact.Change, labels []drift.Finding) {
	l := x.World.LedgerOf(x.Binding)
	for _, f := range labels {
		asks := l != nil && x.excuseFor(f).policy != nil && f.Status != drift.Orphaned && change.Depth(f.Key) < impact.Controllers
		if !asks || l.Load(x.ctx, *x.World.lastScan.Load()) != nil { // What is not known to be a repair is a change.
			continue
		}
		if last, known := l.LastWrite(change.Object.UID, f.ID()); known && last.Policy == f.Policy && last.Left(f.Leaves()) {
			change.Depths[f.Key] = impact.Controllers
		}
	}
}

// Opened returns the unwanted labels that wait for a sweep, though someone has just added them, and they change what the object may do or reach.
func (v *View) Opened(ctx context.Context, t *revision.Target, d Decision) (labels []string) {
	o := d.Change.Object
	unwanted := slices.DeleteFunc(slices.Clone(d.Findings), func(f drift.Finding) bool {
		return f.Field != policies.Labels || f.Status != drift.Unwanted || d.Verdicts[f.ID()].Reason != gate.NotCounted
	})
	for label, depth := range v.World.sightings.depths(t.ID(o), o, v.Binding.Revision, unwanted) {
		without := o.With(nil, []policies.Key{{Field: policies.Labels, Name: label}})
		if depth != impact.Everything && v.World.impacts.ChangesAccess(ctx, v.impactScope(), impact.Change{Kind: t.Kind.ID(), Object: o, After: without.Labels}) {
			labels = append(labels, label)
		}
	}
	return labels
}
