package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/policies"
)

// mutatorsTimeout bounds the daemon's wait for the webhook configurations, which every kind's writes share.
const mutatorsTimeout = 2 * time.Second

// mutators remembers which kinds admission may mutate.
type mutators struct {
	reader  Reader
	cache   *cluster.Cache
	clock   clock.PassiveClock
	bounded bool

	mu     sync.Mutex
	last   *cluster.Mutators
	stamps []uint64 // of the watches that it came from; nil if it came from the server
	readAt time.Time
}

// guarded reports whether a write to a kind gets a dry run first.
func (e *Engine) guarded(ctx context.Context, b *Binding, kind cluster.Kind, since time.Time) bool {
	if guard := b.Revision.Settings.Guard; guard != GuardAuto {
		return guard != GuardOff
	}
	known := e.config.Mutators
	if known == nil {
		known = e.mutators.get(ctx, b, since)
	}
	return known.Cover(kind.Resource.GroupResource())
}

// get returns the rules as they were at since, or later. If they could not be read, which has every write
// guarded, they are not asked for again until the next sweep: a tenant's install may never list them.
func (m *mutators) get(ctx context.Context, b *Binding, since time.Time) *cluster.Mutators {
	m.mu.Lock()
	defer m.mu.Unlock()
	stamps := m.watchStamps(b.mutatorQueries)
	switch {
	case m.last == nil:
	case stamps != nil && slices.Equal(stamps, m.stamps):
		return m.last
	case stamps == nil && (m.last.Unknown != nil || m.stamps == nil && !m.readAt.Before(since)):
		return m.last
	}
	if m.bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, mutatorsTimeout)
		defer cancel()
	}
	m.stamps, m.readAt = stamps, m.clock.Now()
	m.last = new(cluster.ReadMutators(ctx, b.Catalog, m.list))
	return m.last
}

// watchStamps returns nil unless watches serve all the queries.
func (m *mutators) watchStamps(queries []cluster.Query) []uint64 {
	var stamps []uint64
	for _, q := range queries {
		w := m.cache.Serving(q)
		if w == nil {
			return nil
		}
		stamps = append(stamps, w.Stamp())
	}
	return stamps
}

func (m *mutators) list(ctx context.Context, q cluster.Query, visit func([]*policies.Object)) error {
	if w := m.cache.Serving(q); w != nil {
		return w.List(ctx, q, visit)
	}
	return m.reader.List(ctx, q, visit)
}

func (m *mutators) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last = nil
}
