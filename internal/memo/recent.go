package memo

import (
	"context"
	"sync"
	"time"
)

// Recent shares the last read of each key among all who can make do with its age. The zero value is ready to use.
type Recent[K comparable, V any] struct {
	mu    sync.RWMutex
	reads map[K]*read[V]
}

// Reading is the outcome of one read.
type Reading[V any] struct {
	Value   V
	Err     error
	Started time.Time
}

// read has only Started until done is closed.
type read[V any] struct {
	Reading[V]
	done      chan struct{}
	abandoned bool // whoever began it gave up
}

func (r *read[V]) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *read[V]) run(ctx context.Context, fetch func() (V, error)) {
	defer close(r.done)
	r.abandoned = true // So it stays after a panic, and nobody waits for ever.
	r.Value, r.Err = fetch()
	r.abandoned = r.Err != nil && ctx.Err() != nil
}

// Get returns a reading that began at since or later. If there is none, it calls fetch.
func (r *Recent[K, V]) Get(ctx context.Context, key K, since time.Time, now func() time.Time, fetch func() (V, error)) Reading[V] {
	for {
		got, ours := r.begin(key, since, now)
		if ours {
			got.run(ctx, fetch)
		}
		select {
		case <-ctx.Done():
			return Reading[V]{Err: context.Cause(ctx)}
		case <-got.done:
		}
		if !got.abandoned {
			return got.Reading
		}
	}
}

func (r *Recent[K, V]) begin(key K, since time.Time, now func() time.Time) (got *read[V], isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	got = r.reads[key]
	if got != nil && !got.Started.Before(since) && (!got.finished() || !got.abandoned) {
		return got, false
	}
	if r.reads == nil {
		r.reads = map[K]*read[V]{}
	}
	r.reads[key] = &read[V]{Reading: Reading[V]{Started: now()}, done: make(chan struct{})}
	return r.reads[key], true
}

// Last returns the key's last reading, if that has ended.
func (r *Recent[K, V]) Last(key K) (last Reading[V], ok bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if got := r.reads[key]; got != nil && got.finished() && !got.abandoned {
		return got.Reading, true
	}
	return last, false
}

// Forget has the next Get of a key read again.
func (r *Recent[K, V]) Forget(key K) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.reads, key)
}

// Clear forgets every key.
func (r *Recent[K, V]) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reads = nil
}
