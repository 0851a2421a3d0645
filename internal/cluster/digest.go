package cluster

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/policies"
)

// failureStands is how long a failed read is not sent again.
const failureStands = 5 * time.Second

// Digest is something that is worked out from the objects of a query, which are then let go.
type Digest[T any] struct {
	// Purpose tells it from the other digests of the same query.
	Purpose string
	// Query may name one object. Add is not called if that does not exist.
	Query Query
	Add   func(into *T, o *policies.Object) error
	// Timeout, if set, is how long the server may take for each page.
	Timeout time.Duration
}

type digestKey struct {
	purpose string
	query   Query
}

// Get returns the digest as it was at since, or later. What is forbidden is not asked for again until Forget.
func (d Digest[T]) Get(ctx context.Context, r *Reads, since time.Time) memo.Reading[T] {
	key := digestKey{d.Purpose, d.Query}
	switch last, _ := r.digests.Last(key); {
	case r.Serving(d.Query) != nil:
		since = r.atLeast(d.Query.Kind, time.Time{})
	case apierrors.IsForbidden(last.Err), last.Err != nil && time.Since(last.Started) < d.Timeout+failureStands:
		since = time.Time{}
	default:
		since = r.atLeast(d.Query.Kind, since)
	}
	got := r.digests.Get(ctx, key, since, time.Now, func() (any, error) { return d.read(ctx, r) })
	value, _ := got.Value.(T)
	return memo.Reading[T]{Value: value, Err: got.Err, Started: got.Started}
}

func (d Digest[T]) read(ctx context.Context, r *Reads) (value T, err error) {
	var malformed error
	add := func(page []*policies.Object) {
		for _, o := range page {
			if o != nil && malformed == nil {
				malformed = d.Add(&value, o)
			}
		}
	}
	err = UnlessStalled(ctx, d.Timeout, "the server did not answer for %s", func(ctx context.Context) (err error) {
		if d.Query.Name == "" {
			return Relisting(func() error {
				value = *new(T)
				return r.List(ctx, d.Query, add)
			})
		}
		o, _ := r.newest(d.Query)
		if r.Serving(d.Query) == nil {
			o, err = r.source.Get(ctx, d.Query, d.Query.Name)
		}
		add([]*policies.Object{o})
		return err
	})
	return value, cmp.Or(err, malformed)
}
