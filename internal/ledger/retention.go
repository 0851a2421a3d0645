package ledger

import (
	"cmp"
	"context"
	"time"
)

// retention is how long a process has been told to keep entries. With neither, it goes by the ledger's own, if there is one.
type retention struct{ chosen, byDefault time.Duration }

// SetRetention says how long entries are kept. It is stored with the ledger, for every process that uses it.
func (l *Ledger) SetRetention(d time.Duration) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.store.retention = retention{chosen: d}
}

// SetDefaultRetention is SetRetention for a ledger that has none stored.
func (l *Ledger) SetDefaultRetention(d time.Duration) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.store.retention = retention{byDefault: d}
}

// keepsFor returns 0 if nobody has said, and nothing expires. The parts must have been read.
func (s *store) keepsFor() time.Duration {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return cmp.Or(s.retention.chosen, s.parts[head].Retention.Duration, s.retention.byDefault)
}

func (s *store) expiry(now time.Time) time.Time {
	if d := s.keepsFor(); d > 0 {
		return now.Add(-d)
	}
	return time.Time{}
}

// storeRetention does not begin a ledger that has no entry yet.
func (s *store) storeRetention(ctx context.Context) error {
	if p := s.parts[head]; p.configMap == nil || p.Retention.Duration == s.keepsFor() {
		return nil
	}
	return s.extend(ctx, head, chunk{}, nil)
}
