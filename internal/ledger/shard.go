package ledger

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/metadrift/metadrift/internal/cmstore"
	"github.com/metadrift/metadrift/policies"
)

const (
	// FlushValuesEvery is how soon a daemon stores a new key.
	FlushValuesEvery = time.Second
	// An object's changed values are stored at once freeValueWrites times, and then once in valueWriteGap.
	freeValueWrites = 3
	valueWriteGap   = 30 * time.Second
)

// errValuesFull is a shard that has no room.
var errValuesFull = errors.New("the ledger has no room for more preserved values; preserve fewer keys, or shorten preserve.for")

// shard is one of the ConfigMaps with remembered values.
type shard struct {
	store *cmstore.Store     // nil if nothing is stored
	slots map[identity]*slot // guarded by Preserved's lock
}

func (s *shard) exists() bool { return s.store.Seen()[0] != nil }

// Err returns why the values cannot be read or stored, or nil.
func (p *Preserved) Err() (err error) {
	for _, s := range p.stored() {
		err = cmp.Or(err, s.store.Err())
	}
	return err
}

// Count returns how many values are remembered.
func (p *Preserved) Count() (n int) {
	p.each("", func(s *slot) { n += len(s.current.Labels) + len(s.current.Annotations) + len(s.current.Taints) })
	return n
}

// stored returns the shards that have a ConfigMap behind them, which is all or none.
func (p *Preserved) stored() []*shard {
	if p.shards[head].store == nil {
		return nil
	}
	return p.shards[:]
}

func (p *Preserved) eachShard(work func(*shard) error) error {
	var errs [shards]error
	var working sync.WaitGroup
	for i, s := range p.stored() {
		working.Go(func() { errs[i] = work(s) })
	}
	working.Wait()
	return cmp.Or(errs[:]...)
}

// Read reads all that was last read before since.
func (p *Preserved) Read(ctx context.Context, since time.Time) error {
	return p.eachShard(func(s *shard) error { return s.store.Read(ctx, since) })
}

// Exists reports whether any value has ever been stored, at the cost of one request.
func (p *Preserved) Exists(ctx context.Context) bool {
	if p.stored() == nil {
		return false
	}
	m, err := p.configMaps.Get(ctx, head)
	return err == nil && m != nil
}

// know reads the values if that has never been done, and returns an error if one shard is still not known.
func (p *Preserved) know(ctx context.Context, s *shard) error {
	if s.store == nil {
		return nil
	}
	if at, _ := s.store.LastRead(); !at.IsZero() {
		return nil
	}
	anyErr := p.Read(ctx, time.Time{})
	if at, err := s.store.LastRead(); at.IsZero() {
		return cmp.Or(err, anyErr)
	}
	return nil
}

// Reread reads what an object has or inherits by these identities, unless it was read at since or later.
func (p *Preserved) Reread(ctx context.Context, o *policies.Object, given []string, since time.Time) (err error) {
	var needed [shards]bool
	self := objectOf(o)
	p.mu.Lock()
	for _, s := range p.byObject[self] {
		for i, beside := range s.beside {
			needed[i] = needed[i] || beside
		}
		needed[s.current.shard()] = true
	}
	p.mu.Unlock()
	for _, identity := range given {
		needed[self.identity(identity).shard()] = true
	}
	for i, s := range p.stored() {
		if needed[i] {
			err = cmp.Or(err, s.store.Read(ctx, since))
		}
	}
	return err
}

// load takes in what other processes have stored.
func (p *Preserved) load(s *shard, m *corev1.ConfigMap) error {
	theirs, err := unpackValues(m)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for id := range theirs {
		p.slot(id)
	}
	for id, slot := range s.slots {
		switch stored := theirs[id]; {
		case m == nil: // A deleted ConfigMap is more likely an accident than a wish, so what is known is stored again.
			slot.stored = nil
		case !stored.equal(slot.stored):
			p.takeIn(slot, stored)
		}
	}
	return nil
}

func (s *slot) changed() bool { return s.stored != s.current && !s.stored.equal(s.current) }

// due reports whether a change should be stored now. Only a change of nothing but values ever waits.
func (s *slot) due(now time.Time) bool {
	onlyValues := func() bool { return s.current.alike(s.stored, func(string, string) bool { return true }) }
	return s.changed() && (!now.Before(s.writesUntil.Add(-(freeValueWrites-1)*valueWriteGap)) || !onlyValues())
}

// Flush stores every change so far.
func (p *Preserved) Flush(ctx context.Context) error {
	return p.eachShard(func(s *shard) error { return p.flush(ctx, s, (*slot).changed) })
}

// KeepFlushing stores what is due, until ctx ends. It then stores the rest, and returns that error.
func (p *Preserved) KeepFlushing(ctx context.Context) error {
	tick := p.clock.NewTicker(FlushValuesEvery)
	defer tick.Stop()
	lasting := context.WithoutCancel(ctx)
	for {
		select {
		case <-ctx.Done():
			return p.Flush(lasting)
		case <-tick.C():
		}
		now := p.clock.Now()
		for _, s := range p.stored() {
			if ctx.Err() == nil && s.store.Resting() == nil {
				_ = p.flush(lasting, s, func(s *slot) bool { return s.due(now) }) // Err has it, and a later tick tries again.
			}
		}
	}
}

// flush stores a shard if any of its slots passes a test.
func (p *Preserved) flush(ctx context.Context, s *shard, test func(*slot) bool) error {
	p.mu.Lock()
	needed := false
	for _, slot := range s.slots {
		if needed = test(slot); needed {
			break
		}
	}
	p.mu.Unlock()
	if !needed {
		return nil
	}
	if first := p.shards[head]; s != first && !first.exists() { // The values are found by that one, so it has to exist.
		err := first.store.Change(ctx, func(t *cmstore.Turn) error {
			if first.exists() {
				return nil
			}
			return p.write(ctx, t, first)
		})
		if err != nil {
			return err
		}
	}
	return s.store.Change(ctx, func(t *cmstore.Turn) error { return p.write(ctx, t, s) })
}

// write stores a shard. If there is no room, it stores the changes that take none.
func (p *Preserved) write(ctx context.Context, t *cmstore.Turn, s *shard) error {
	written, content, err := p.pack(s, func(s *slot) *remembered { return s.current })
	full := len(content.BinaryData[valuesKey]) > maxPartBytes
	if full {
		written, content, err = p.pack(s, func(s *slot) *remembered {
			if s.current.size() > s.stored.size() {
				return s.stored
			}
			return s.current
		})
	}
	if err == nil {
		err = t.Put(ctx, 0, content)
	}
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, r := range written {
		slot := s.slots[id]
		if !slot.stored.equal(r) {
			slot.writesUntil = later(slot.writesUntil, p.clock.Now()).Add(valueWriteGap)
		}
		if slot.stored = r; r == nil && slot.current == nil {
			delete(s.slots, id)
		}
	}
	if full {
		return errValuesFull
	}
	return nil
}

func (p *Preserved) pack(s *shard, choose func(*slot) *remembered) (map[identity]*remembered, corev1.ConfigMap, error) {
	var all []*remembered
	p.mu.Lock()
	chosen := make(map[identity]*remembered, len(s.slots))
	for id, slot := range s.slots {
		if chosen[id] = choose(slot); chosen[id] != nil {
			all = append(all, chosen[id])
		}
	}
	p.mu.Unlock()
	content, err := packValues(all)
	return chosen, content, err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
