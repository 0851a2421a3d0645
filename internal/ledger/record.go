package ledger

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/internal/cmstore"
)

const (
	flushEvery = 2 * time.Second
	// writeGap makes the overwrites of a busy moment share a write.
	writeGap = 100 * time.Millisecond
	// unusedFor is how long a record waits for its write before it is void.
	unusedFor = 10 * time.Minute
	// maxAdditions bounds those that wait in memory while the ledger cannot be written.
	maxAdditions = 50_000
)

// write tells whether a record is for the write that is about to be made.
type write struct {
	objectKey
	revision, old, new string
	removes, wasOurs   bool
}

func (e Entry) write() write {
	return write{e.objectKey(), e.Revision, ptr.Deref(e.Old, ""), ptr.Deref(e.New, ""), e.New == nil, e.WasOurs}
}

// Record is a stored entry whose write has not been made yet.
type Record struct {
	write    write
	id       uint64
	since    time.Time
	claims   int
	mayStand bool // a write for it was sent, and its answer was lost
}

// pending is what is not in the ConfigMaps yet, or is there without its outcome.
type pending struct {
	open      map[write]*Record
	waiting   map[write]Entry // for someone's turn
	additions []Entry
	outcome   outcome
}

func (l *Ledger) stamp(e Entry) Entry {
	l.lastID++
	e.ID, e.Time = l.lastID, l.clock.Now().UTC().Truncate(time.Second)
	return e
}

// claim returns a record for each entry, or nil after noting that they are waited for.
func (l *Ledger) claim(entries []Entry) (records []*Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		if r := l.pending.open[e.write()]; r != nil {
			records = append(records, r)
		} else {
			l.pending.waiting[e.write()] = e
		}
	}
	if len(records) < len(entries) {
		return nil
	}
	for _, r := range records {
		r.claims++
	}
	return records
}

// Record returns once the entries of one object's destructive writes are stored. Each record must then be given to Finish.
// If that takes a write of its own, it also stores the upcoming ones, which then need none.
func (l *Ledger) Record(ctx context.Context, entries []Entry, upcoming iter.Seq[Entry]) (records []*Record, err error) {
	if records = l.claim(entries); records != nil {
		return records, nil
	}
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, e := range entries {
			delete(l.pending.waiting, e.write())
		}
	}()
	err = l.store.InTurn(ctx, func(t *cmstore.Turn) error {
		for records = l.claim(entries); records == nil; records = l.claim(entries) {
			if err := l.store.Resting(); err != nil {
				return err
			}
			l.clock.Sleep(max(0, writeGap-l.clock.Since(l.lastWrite)))
			err := l.storeRecords(ctx, t, l.batch(entries, upcoming))
			if errors.Is(err, ErrFull) {
				err = l.storeRecords(ctx, t, l.batch(entries, nil))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return records, err
}

// batch returns the entries that have no record: the caller's own, and unless upcoming is nil, as many others as fit.
func (l *Ledger) batch(own []Entry, upcoming iter.Seq[Entry]) (batch []Entry) {
	size, taken := 0, map[write]bool{}
	take := func(e Entry) (fits bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if w := e.write(); !taken[w] && l.pending.open[w] == nil {
			size += e.size()
			if size > maxChunkSize && len(batch) > 0 {
				return false
			}
			taken[w] = true
			batch = append(batch, l.stamp(e))
		}
		return true
	}
	for _, e := range own {
		take(e)
	}
	if upcoming == nil {
		return batch
	}
	l.mu.Lock()
	waiting := slices.Collect(maps.Values(l.pending.waiting))
	l.mu.Unlock()
	for _, e := range waiting {
		take(e)
	}
	for e := range upcoming {
		if !take(e) {
			break
		}
	}
	return batch
}

// storeRecords takes the outcomes so far along.
func (l *Ledger) storeRecords(ctx context.Context, t *cmstore.Turn, entries []Entry) error {
	if err := l.storeWithOutcomes(ctx, t, entries); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		l.pending.open[e.write()] = &Record{write: e.write(), id: e.ID, since: l.clock.Now()}
	}
	return nil
}

func (l *Ledger) storeWithOutcomes(ctx context.Context, t *cmstore.Turn, entries []Entry) error {
	c := chunk{Entries: entries}
	l.mu.Lock()
	o := l.pending.outcome
	l.pending.outcome = outcome{}
	l.mu.Unlock()
	if len(o.Written)+len(o.Void) > 0 {
		o.Time = l.clock.Now().UTC().Truncate(time.Second)
		slices.Sort(o.Written) // They pack better.
		slices.Sort(o.Void)
		c.Outcomes = []outcome{o}
	}
	if c.empty() {
		return nil
	}
	err := t.Change(ctx, func(t *cmstore.Turn) error { return l.add(ctx, t, c) })
	l.lastWrite = l.clock.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.pending.outcome.Written = append(l.pending.outcome.Written, o.Written...)
		l.pending.outcome.Void = append(l.pending.outcome.Void, o.Void...)
	}
	return err
}

// add looks harder before it says that the ledger is full: someone may have made room, and the index shows what is void.
func (l *Ledger) add(ctx context.Context, t *cmstore.Turn, c chunk) error {
	err := l.writer(t).add(ctx, c)
	if !errors.Is(err, ErrFull) {
		return err
	}
	if err := t.Read(ctx, l.clock.Now()); err != nil {
		return err
	}
	w := l.writer(t)
	if err := l.index.use(l.store, originsOnly, func(x indexes) { w.void = x.voidEntries() }); err != nil {
		return err
	}
	return w.add(ctx, c)
}

// Fate is what became of a write.
type Fate int

// The fates.
const (
	NotWritten Fate = iota // for certain; the record serves for another try
	Written
	Unknown
)

// Finish notes what became of a record's write.
func (l *Ledger) Finish(r *Record, fate Fate) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.claims--
	r.mayStand = r.mayStand || fate == Unknown
	if fate == Written {
		delete(l.pending.open, r.write)
		l.pending.outcome.Written = append(l.pending.outcome.Written, r.id)
	}
}

// Added notes keys that have been added, or may have been. It does not wait: they are stored by the next Flush.
func (l *Ledger) Added(entries []Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries[:min(len(entries), max(0, maxAdditions-len(l.pending.additions)))] {
		l.pending.additions = append(l.pending.additions, l.stamp(e))
	}
}

// VoidUnused gives up the records that were stored until then, and whose writes have not been made.
func (l *Ledger) VoidUnused(until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w, r := range l.pending.open {
		if r.claims > 0 || r.since.After(until) {
			continue
		}
		delete(l.pending.open, w)
		if !r.mayStand {
			l.pending.outcome.Void = append(l.pending.outcome.Void, r.id)
		}
	}
}

// Flush stores the additions and the outcomes so far. Additions for which there is no room are dropped.
func (l *Ledger) Flush(ctx context.Context) error {
	for more := true; more; {
		err := l.store.InTurn(ctx, func(t *cmstore.Turn) error {
			l.mu.Lock()
			n, waiting := 0, len(l.pending.additions)
			for size := 0; n < len(l.pending.additions) && (n == 0 || size+l.pending.additions[n].size() <= maxChunkSize); n++ {
				size += l.pending.additions[n].size()
			}
			additions := slices.Clone(l.pending.additions[:n])
			l.mu.Unlock()
			err := l.storeWithOutcomes(ctx, t, additions)
			if errors.Is(err, ErrFull) {
				_ = l.storeWithOutcomes(ctx, t, nil) // The outcomes stay pending if this fails too.
			} else if err != nil {
				return err
			}
			l.mu.Lock()
			defer l.mu.Unlock()
			l.pending.additions = slices.Clone(l.pending.additions[n:])
			more = n < waiting
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// KeepFlushing flushes now and then, until ctx ends. It then voids the unused records, flushes once more, and returns that error.
func (l *Ledger) KeepFlushing(ctx context.Context) error {
	tick := l.clock.NewTicker(flushEvery)
	defer tick.Stop()
	lasting := context.WithoutCancel(ctx)
	for {
		select {
		case <-ctx.Done():
			l.VoidUnused(l.clock.Now())
			return l.Flush(lasting)
		case <-tick.C():
		}
		l.VoidUnused(l.clock.Now().Add(-unusedFor))
		if l.store.Resting() == nil {
			_ = l.Flush(lasting) // Err has it, and the next tick tries again.
		}
	}
}
