package daemon

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/reconcile"
)

// leaseGate holds everything once the lease has expired.
func leaseGate(expired func() bool) reconcile.Gate {
	return func(reconcile.Planned) reconcile.Hold {
		if expired() {
			return reconcile.Hold{Reason: reconcile.LeaseExpired}
		}
		return reconcile.Hold{}
	}
}

// leaseClock tells from the time alone whether the lease still holds. The elector would say so too late:
// after the process was frozen it takes a whole renew deadline to notice that another replica leads.
type leaseClock struct {
	clock    clock.PassiveClock
	deadline time.Duration // shorter than the time that the other replicas wait

	mu      sync.Mutex
	renewed time.Time // when the last renewal that worked was sent
	lapsed  bool
}

// renew notes a renewal. One that comes too late does not count: another replica may have led meanwhile.
func (l *leaseClock) renew(sent time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.renewed.IsZero() || !l.check() {
		l.renewed = sent
	}
}

func (l *leaseClock) expired() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.renewed.IsZero() || l.check()
}

func (l *leaseClock) check() (lapsed bool) {
	now := l.clock.Now()
	// The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
	elapsed := max(now.Sub(l.renewed), now.Round(0).Sub(l.renewed.Round(0)))
	l.lapsed = l.lapsed || elapsed >= l.deadline
	return l.lapsed
}

// countedKinds are those whose changes under the revision in force have been found to be within --max-changes.
type countedKinds struct {
	mu       sync.RWMutex
	revision string
	kinds    map[schema.GroupKind]bool
}

// add notes a count. One for another revision replaces all before it.
func (c *countedKinds) add(revision string, targets []*reconcile.Target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kinds == nil || c.revision != revision {
		c.revision, c.kinds = revision, map[schema.GroupKind]bool{}
	}
	for _, t := range targets {
		c.kinds[t.Kind.ID()] = true
	}
}

// cover reports whether all of a binding's targets have been counted.
func (c *countedKinds) cover(b *reconcile.Binding) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	uncounted := func(t *reconcile.Target) bool { return c.revision != b.Revision.ID || !c.kinds[t.Kind.ID()] }
	return !slices.ContainsFunc(b.Targets, uncounted)
}

func (c *countedKinds) gate(p reconcile.Planned) reconcile.Hold {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if p.Revision.Settings.MaxChanges == reconcile.NoCap || c.kinds[p.ID.Kind] {
		return reconcile.Hold{}
	}
	return reconcile.Hold{Reason: reconcile.KindNotCounted}
}
