package daemon

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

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
