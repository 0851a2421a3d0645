package reconcile

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/policies"
)

// relatedObjects reads the objects that policies refer to: from a watch where one is following the server, and
// otherwise from the server. All workers share its last read of each, so none can go by an older state
// than another has already written from.
type relatedObjects struct {
	reader Reader
	cache  *cluster.Cache
	clock  clock.PassiveClock

	reads memo.Recent[relatedKey, *policies.Object]
}

type relatedKey struct {
	ObjectID
	whole bool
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
	got := r.reads.Get(ctx, relatedKey{id, q.Whole}, since, r.clock.Now, func() (*policies.Object, error) {
		return r.reader.Get(ctx, q, id.Name)
	})
	in.object, in.err, in.readAt = got.Value, got.Err, got.Started
	return in
}

// newest returns the newest state that is known without asking the server.
func (r *relatedObjects) newest(id ObjectID, q cluster.Query) (o *policies.Object, known bool) {
	o, known = r.reads.Last(relatedKey{id, q.Whole})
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
	r.reads.Forget(relatedKey{id, false})
	r.reads.Forget(relatedKey{id, true})
}

func (r *relatedObjects) forgetAll() { r.reads.Clear() }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
