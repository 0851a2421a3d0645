package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/metadrift/metadrift/internal/cmstore"
)

// retention is how long a process has been told to keep entries. With neither, it goes by the ledger's own, if there is one.
type retention struct{ chosen, byDefault time.Duration }

// SetRetention says how long entries are kept. It is stored with the ledger, for every process that uses it.
func (l *Ledger) SetRetention(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retention = retention{chosen: d}
}

// SetDefaultRetention is SetRetention for a ledger that has none stored.
func (l *Ledger) SetDefaultRetention(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retention = retention{byDefault: d}
}

// keepsFor returns 0 if nobody has said, and nothing expires. The parts must have been read.
func (l *Ledger) keepsFor() time.Duration {
	stored := summaryOf(l.store.Seen()[head]).Retention.Duration
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.retention.chosen, stored, l.retention.byDefault)
}

// Tidy drops what has expired. It reads the ledger, unless that has been done since the last Tidy, as by a sweep that wrote to it.
func (l *Ledger) Tidy(ctx context.Context) error {
	l.index.shrink()
	return l.store.InTurn(ctx, func(t *cmstore.Turn) error {
		defer func() { l.tidiedAt = l.clock.Now() }()
		if err := t.Read(ctx, l.tidiedAt.Add(time.Nanosecond)); err != nil {
			return err
		}
		return t.Change(ctx, func(t *cmstore.Turn) error { return l.writer(t).tidy(ctx) })
	})
}
