package decide

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/policies"
)

const (
	// answerWithin is how long after an event a write still counts as the answer to it.
	answerWithin = 30 * time.Second
	// newWithin tells a new object from an old one that a watch has found late. It leaves room for clocks that differ.
	newWithin    = 2 * time.Minute
	maxSightings = 64 // of one object
)

// sightings are the changes of labels that the watches have shown, and that are not put right yet.
// They tell the impact check a repair from a change.
type sightings struct {
	clock clock.PassiveClock
	mu    sync.RWMutex
	of    map[ObjectID][]*sighting
}

// sighting is one label's change, or with no label, the object's creation.
type sighting struct {
	label    string
	had      *string // nil if it was absent
	revision *Revision
	at       time.Time
	answered atomic.Bool // the object has had a turn since, so a controller has had its own
}

func (s *sightings) note(id ObjectID, revision *Revision, before, now *policies.Object) {
	var seen []*sighting
	see := func(label string, had *string) {
		seen = append(seen, &sighting{label: label, had: had, revision: revision, at: s.clock.Now()})
	}
	switch {
	case before != nil && before.UID == now.UID:
		for label, had := range before.Labels {
			if has, present := now.Labels[label]; !present || has != had {
				see(label, &had)
			}
		}
		for label := range now.Labels {
			if _, present := before.Labels[label]; !present {
				see(label, nil)
			}
		}
	case s.clock.Since(now.CreationTimestamp.Time) < newWithin:
		see("", nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(seen) > 0 && len(s.of[id]) < maxSightings {
		s.of[id] = slices.Concat(s.of[id], seen)
	}
}

func (s *sightings) get(id ObjectID) []*sighting {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.of[id]
}

func (s *sightings) forget(id ObjectID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.of, id)
}

// answered takes the result of a turn, and what had been seen when it began. It keeps what is about labels that are still wrong.
func (s *sightings) answered(seen []*sighting, result Result) {
	if len(seen) == 0 || result.Partial() {
		return
	}
	for _, one := range seen {
		if !result.Requeue {
			one.answered.Store(true)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.of[result.ID] = slices.DeleteFunc(slices.Clone(s.of[result.ID]), func(one *sighting) bool {
		return slices.Contains(seen, one) && !slices.ContainsFunc(result.Findings, func(f drift.Finding) bool {
			return f.Field == policies.Labels && f.Result != drift.Done && (f.Key == one.label || one.label == "" && result.Requeue)
		})
	})
	if len(s.of[result.ID]) == 0 {
		delete(s.of, result.ID)
	}
}

// depths returns how far the impact check goes for those labels that something has been seen of.
func (s *sightings) depths(id ObjectID, o *policies.Object, revision *Revision, findings []drift.Finding) map[string]impact.Depth {
	depths := map[string]impact.Depth{}
	for _, one := range s.get(id) {
		prompt := !one.answered.Load() && s.clock.Since(one.at) < answerWithin
		for _, f := range findings {
			if f.Field == policies.Labels && f.Status != drift.Orphaned && one.revision.agreesOn(f.Policy, revision) {
				depths[f.Key] = max(depths[f.Key], one.depth(o, f, prompt))
			}
		}
	}
	return depths
}

func (s *sighting) depth(o *policies.Object, f drift.Finding, prompt bool) impact.Depth {
	repairs, isNew := s.label == f.Key && ptr.Equal(s.had, wanted(f)), s.label == "" && prompt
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

// wanted returns the value that a finding's action leaves, or nil for a removal.
func wanted(f drift.Finding) *string {
	if f.Action == drift.Remove {
		return nil
	}
	return f.Value()
}

// agreesOn reports whether two revisions both have a policy, and the same one.
func (r *Revision) agreesOn(policy string, other *Revision) bool {
	ours, theirs := r.Set.Policy(policy), other.Set.Policy(policy)
	return ours != nil && theirs != nil && (ours == theirs || ours.Equal(theirs))
}

// withRecordedRepairs adds to a change's depths the labels that the ledger last saw the same policy give the same value.
func (e *Engine) withRecordedRepairs(ctx context.Context, b *Binding, change impact.Change, findings []drift.Finding) map[string]impact.Depth {
	l := e.ledgerOf(b)
	for _, f := range findings {
		asks := l != nil && b.command == nil && plannedLabel(f) && f.Status != drift.Orphaned && change.Depth(f.Key) < impact.Controllers
		if !asks || l.Load(ctx, *e.lastScan.Load()) != nil { // What is not known to be a repair is a change.
			continue
		}
		if last, known := l.LastWrite(change.Object.UID, f.ID()); known && last.Policy == f.Policy && last.Left(wanted(f)) {
			change.Depths[f.Key] = impact.Controllers
		}
	}
	return change.Depths
}
