package ledger

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/policies"
)

const (
	// requestTimeout is short, since destructive writes wait for the ledger, and their workers with them.
	requestTimeout = 10 * time.Second
	// leastRest is how long a failure is taken to last.
	leastRest = 2 * time.Second
)

// Ledger is one field manager's. It is safe for concurrent use.
type Ledger struct {
	store     store
	writes    writeIndex
	preserved *Preserved
	clock     clock.WithTicker
	turn      chan struct{} // has a value while someone uses the ConfigMaps

	mu        sync.Mutex
	lastID    uint64
	failure   error
	restUntil time.Time
	pending   pending
}

// New returns a ledger. It does not connect. Its requests do not count against config's rate limit, which they would hold up.
func New(config *rest.Config, manager string, place Place, c clock.WithTicker) (*Ledger, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.Timeout = requestTimeout
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := corev1client.NewForConfig(config)
	entries, values := entryNames(manager), valueNames(manager)
	h := &home{client: client, place: place}
	return &Ledger{
		store: store{configMaps: configMaps{h, entries}}, preserved: newPreserved(&configMaps{h, values}, c),
		clock: c, turn: make(chan struct{}, 1),
		lastID:  rand.Uint64N(1 << 52), // Each process counts up from a point of its own. JavaScript can hold the result.
		pending: pending{open: map[write]*Record{}, waiting: map[write]Entry{}},
	}, err
}

// Preserved returns the part of the ledger that remembers values for preserve. l may be nil, and then so is that.
func (l *Ledger) Preserved() *Preserved {
	if l == nil {
		return nil
	}
	return l.preserved
}

// Namespace finds where the ledger is, or would be.
func (l *Ledger) Namespace(ctx context.Context) (string, error) { return l.store.namespace(ctx) }

// Err returns why the last use of the ledger failed, or nil.
func (l *Ledger) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

// errNothingToDo is from work that did not touch the ConfigMaps, and so says nothing of them.
var errNothingToDo = errors.New("nothing to do")

// inTurn runs work when nobody else uses the ConfigMaps.
func (l *Ledger) inTurn(ctx context.Context, work func(context.Context) error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	started := l.clock.Now()
	err := work(ctx)
	if errors.Is(err, errNothingToDo) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() == nil && !errors.As(err, new(restingError)) {
		l.failure = err
		// So a ledger that hangs takes at most a quarter of the workers' time.
		l.restUntil = l.clock.Now().Add(max(leastRest, 3*l.clock.Since(started)))
	}
	return err
}

// restingError is a recent failure, given again without trying.
type restingError struct{ error }

func (e restingError) Unwrap() error { return e.error }

func (l *Ledger) recentFailure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil && l.clock.Now().Before(l.restUntil) {
		return restingError{l.failure}
	}
	return nil
}

func (l *Ledger) readSince(ctx context.Context, since time.Time, index bool) error {
	fresh := func() bool {
		l.store.mu.RLock()
		defer l.store.mu.RUnlock()
		return !l.store.readAt.IsZero() && !l.store.readAt.Before(since) && (l.store.indexed || !index)
	}
	if fresh() {
		return nil
	}
	return l.inTurn(ctx, func(ctx context.Context) error {
		if fresh() {
			return errNothingToDo
		}
		if err := l.recentFailure(); err != nil && !errors.Is(err, ErrFull) {
			return err
		}
		return l.store.read(ctx, l.clock.Now(), index)
	})
}

// Origin is what the ledger knows of how a key came to be ours.
type Origin struct {
	// Displaced is the value that it had before, or nil if none is recorded.
	Displaced *string
	// Omitted says that its values were left out of the ledger.
	Omitted bool
}

// Origin goes by the ledger as it was at since, or later.
func (l *Ledger) Origin(ctx context.Context, since time.Time, uid types.UID, k policies.Key) (Origin, error) {
	if err := l.readSince(ctx, since, true); err != nil {
		return Origin{}, err
	}
	o := l.store.origin(objectKey{uid, k})
	return Origin{o.displaced, o.omitted}, nil
}

// Usage returns how full the ledger was when it was last read or written. It is zero while that is not known.
func (l *Ledger) Usage() Usage { return l.store.usage() }

// Refresh reads the ledger.
func (l *Ledger) Refresh(ctx context.Context) error { return l.readSince(ctx, l.clock.Now(), false) }

// Tidy reads the ledger, and drops what has expired.
func (l *Ledger) Tidy(ctx context.Context) error {
	l.writes.drop()
	return l.inTurn(ctx, func(ctx context.Context) error {
		if err := l.store.read(ctx, l.clock.Now(), false); err != nil {
			return err
		}
		return l.store.change(ctx, l.clock.Now, func() error {
			if err := l.store.storeRetention(ctx); err != nil {
				return err
			}
			return l.store.expire(ctx, l.store.expiry(l.clock.Now()))
		})
	})
}
