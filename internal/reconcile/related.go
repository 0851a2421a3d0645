package reconcile

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/policies"
)

// relatedObjects reads the objects that policies refer to: from a watch where one is following the server, and
// otherwise from the server. All workers share its last read of each, so none can go by an older state
// than another has already written from.
type relatedObjects struct {
	reader Reader
	cache  *cluster.Cache
	clock  clock.PassiveClock

	mu    sync.RWMutex
	reads map[relatedKey]*read
}

type relatedKey struct {
	ObjectID
	whole bool
}

// read is one GET. Its other fields are set once done is closed.
type read struct {
	started   time.Time
	done      chan struct{}
	object    *policies.Object
	err       error
	abandoned bool // whoever sent it gave up
}

// input is a related object as a decision found it.
type input struct {
	id     ObjectID
	query  cluster.Query
	object *policies.Object // nil if it does not exist
	err    error
	readAt time.Time // zero if it came from a watch
}

// get returns an object as it was at since, or later.
func (r *relatedObjects) get(ctx context.Context, id ObjectID, q cluster.Query, since time.Time) input {
	in := input{id: id, query: q}
	if r.cache.Serving(q) != nil {
		in.object, _ = r.newest(id, q)
		return in
	}
	if w := r.cache.Watch(q.Kind); w != nil {
		since = later(since, w.DownSince()) // Until then the watch may have shown something newer.
	}
	for {
		got := r.read(ctx, id, q, since)
		select {
		case <-ctx.Done():
			in.err = context.Cause(ctx)
			return in
		case <-got.done:
		}
		if !got.abandoned {
			in.object, in.err, in.readAt = got.object, got.err, got.started
			return in
		}
	}
}

// read returns the last GET, or sends a new one if that began before since.
func (r *relatedObjects) read(ctx context.Context, id ObjectID, q cluster.Query, since time.Time) *read {
	key := relatedKey{id, q.Whole}
	r.mu.Lock()
	got := r.reads[key]
	if got != nil && !got.started.Before(since) && (!got.finished() || !got.abandoned) {
		r.mu.Unlock()
		return got
	}
	got = &read{started: r.clock.Now(), done: make(chan struct{})}
	if r.reads == nil {
		r.reads = map[relatedKey]*read{}
	}
	r.reads[key] = got
	r.mu.Unlock()
	got.object, got.err = r.reader.Get(ctx, q, id.Name)
	got.abandoned = got.err != nil && ctx.Err() != nil
	close(got.done)
	return got
}

func (r *read) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// newest returns the newest state that is known without asking the server.
func (r *relatedObjects) newest(id ObjectID, q cluster.Query) (o *policies.Object, known bool) {
	r.mu.RLock()
	got := r.reads[relatedKey{id, q.Whole}]
	r.mu.RUnlock()
	if got != nil && got.finished() && got.err == nil {
		o, known = got.object, true
	}
	w := r.cache.Serving(q)
	if w == nil {
		return o, known
	}
	// A watch that has just come back can be behind what was read while it was down.
	if watched := w.Get(id.Namespace, id.Name); !cluster.Newer(o, watched) {
		return watched, true
	}
	return o, true
}

// changed reports whether an input is known to be out of date.
func (r *relatedObjects) changed(in input) bool {
	now, known := r.newest(in.id, in.query)
	return known && in.err == nil && !cluster.Alike(in.object, now)
}

// forget drops what was read of an object that we have written to.
func (r *relatedObjects) forget(id ObjectID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.reads, relatedKey{id, false})
	delete(r.reads, relatedKey{id, true})
}

func (r *relatedObjects) forgetAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reads = nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
