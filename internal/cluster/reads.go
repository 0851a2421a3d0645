package cluster

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/policies"
)

// maxSnapshotAge is how long a list from the server stands in for a watch that is down.
const maxSnapshotAge = 30 * time.Second

// Reader is where objects come from: a cluster, or a dump.
type Reader interface {
	List(ctx context.Context, q Query, visit func([]*policies.Object)) error
	// Get returns nil if the object does not exist.
	Get(ctx context.Context, q Query, name string) (*policies.Object, error)
}

// Reads answers "this, at least as new as that": from a watch where one is following the server, and otherwise from
// the last read that is recent enough. All workers share one, so none can go by an older state than another has written from.
type Reads struct {
	// Cache is nil unless the cluster is watched.
	*Cache
	// Live is read after a conflict. It is the source, unless that is a frozen copy.
	Live Reader

	source    Reader
	objects   memo.Recent[objectKey, *policies.Object]
	digests   memo.Recent[digestKey, any] // each of the type that its purpose has
	snapshots memo.Recent[Query, *snapshot]
	listed    sync.Map // has the Query of each snapshot
}

type objectKey struct {
	kind            Kind
	namespace, name string
	whole           bool
}

func keyOf(q Query) objectKey { return objectKey{q.Kind, q.Namespace, q.Name, q.Whole} }

// NewReads returns one that watches nothing.
func NewReads(source Reader) *Reads { return &Reads{source: source, Live: source} }

// NewWatchedReads returns one that watches what Follow is given.
func NewWatchedReads(client *Client, h Handler) *Reads {
	return &Reads{source: client, Live: client, Cache: &Cache{client: client, handler: h}}
}

// Watched reports whether changes are told to a Handler.
func (r *Reads) Watched() bool { return r.Cache != nil }

// Forget drops all that was read from the server, and what was forbidden.
func (r *Reads) Forget() {
	r.objects.Clear()
	r.digests.Clear()
	r.snapshots.Clear()
	r.listed.Clear()
}

// atLeast moves since up to the last that a watch has shown of a kind, or had shown when it went down.
func (r *Reads) atLeast(kind Kind, since time.Time) time.Time {
	if w := r.Watch(kind); w != nil {
		return Later(since, *w.changedAt.Load())
	}
	return since
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Read is one object as it was found.
type Read struct {
	Query  Query
	Object *policies.Object // nil if it does not exist
	Err    error
	// At is when the server was asked. It is zero for what came from a watch, which may be behind.
	At time.Time
}

// Get returns the object that a query names: from a watch, or else as it was at since, or later.
func (r *Reads) Get(ctx context.Context, q Query, since time.Time) Read {
	if r.Serving(q) == nil {
		return r.Fetch(ctx, q, r.atLeast(q.Kind, since))
	}
	o, _ := r.newest(q)
	return Read{Query: q, Object: o}
}

// Fetch is Get from the server. A watch that is behind takes what was read, so that nobody goes back from that.
func (r *Reads) Fetch(ctx context.Context, q Query, since time.Time) Read {
	got := r.objects.Get(ctx, keyOf(q), since, time.Now, func() (*policies.Object, error) { return r.source.Get(ctx, q, q.Name) })
	if w := r.Watch(q.Kind); w != nil && got.Value != nil {
		w.advance(new(*got.Value))
	}
	if newest, _ := r.newest(q); Newer(newest, got.Value) {
		got.Value = newest
	}
	return Read{q, got.Value, got.Err, got.Started}
}

// newest returns the newest state that is known without asking the server.
func (r *Reads) newest(q Query) (o *policies.Object, known bool) {
	last, known := r.objects.Last(keyOf(q))
	w := r.Serving(q)
	if w == nil {
		return last.Value, known && last.Err == nil
	}
	if watched := w.Get(q.Namespace, q.Name); !Newer(last.Value, watched) {
		return watched, true
	}
	return last.Value, true
}

// Outdated reports whether a read is known to be out of date.
func (r *Reads) Outdated(read Read) bool {
	now, known := r.newest(read.Query)
	return known && read.Err == nil && !Alike(read.Object, now)
}

// List goes through a query's objects as they are now, and keeps none.
func (r *Reads) List(ctx context.Context, q Query, visit func([]*policies.Object)) error {
	page := func(objects []*policies.Object) {
		visit(objects)
		Progress(ctx)
	}
	if w := r.Serving(q); w != nil {
		return inPages(ctx, w.all(q.namespace()), page)
	}
	return r.source.List(ctx, q, page)
}

// Select returns the objects whose fields have these values. Without a watch they are listed once, until Forget.
// With everywhere, one list of all namespaces serves every query of its kind.
func (r *Reads) Select(ctx context.Context, q Query, match map[string]string, everywhere bool) ([]*policies.Object, error) {
	if w := r.Serving(q); w != nil {
		return w.Select(match), nil
	}
	if all := q; everywhere && q.Namespace != "" {
		all.Namespace = ""
		if objects, err := r.Select(ctx, all, match, false); !apierrors.IsForbidden(err) {
			return objects, err
		}
	}
	var since time.Time
	if r.Watched() {
		since = r.atLeast(q.Kind, time.Now().Add(-maxSnapshotAge))
	}
	got := r.snapshots.Get(ctx, q, since, time.Now, func() (s *snapshot, err error) {
		r.listed.Store(q, true)
		err = Relisting(func() error {
			s = &snapshot{store{keep: q.Kept()}}
			return r.List(ctx, q, func(page []*policies.Object) {
				for _, o := range page {
					s.put(new(*o), always) // A dump's objects are shared.
				}
			})
		})
		return s, err
	})
	if got.Err != nil {
		return nil, got.Err
	}
	return got.Value.Select(match), nil
}

// snapshot is a query's objects as one list found them.
type snapshot struct{ store }

// Wrote makes sure that every later read has a write of ours. from is the state that the write was decided from,
// and latest what the server returned, which has a Body only if the write changed that. No older Body is ever put with them.
func (r *Reads) Wrote(kind Kind, from, latest *policies.Object) {
	written := func() *policies.Object {
		o := *latest
		if o.Body == nil {
			o.Body = from.Body
		}
		return &o
	}
	for _, whole := range []bool{false, true} {
		r.objects.Forget(objectKey{kind, latest.Namespace, latest.Name, whole})
	}
	for key := range r.listed.Range {
		if q, _ := key.(Query); q.Kind == kind {
			if s, ok := r.snapshots.Last(q); ok && s.Err == nil {
				s.Value.put(written(), onlyIfNewer)
			}
		}
	}
	if w := r.Watch(kind); w != nil {
		w.advance(written())
	}
}
