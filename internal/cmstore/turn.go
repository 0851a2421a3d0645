package cmstore

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	readsAtOnce = 8
	// patience is how long a change goes on while other processes get in between.
	patience = 10 * time.Second
)

// afterConflict is mostly jitter: one of the writers has just won, and the others only have to get out of step.
var afterConflict = wait.Backoff{Duration: 2 * time.Millisecond, Jitter: 10, Steps: math.MaxInt}

// Turn is the right to use a store's ConfigMaps. It ends when the function that was given it returns.
type Turn struct{ store *Store }

// Read is [Store.Read], but it tries even while the store rests.
func (t *Turn) Read(ctx context.Context, since time.Time) error {
	s, started := t.store, t.store.clock.Now()
	if s.fresh(since) {
		return nil
	}
	// The first is read first. So data that moves from there to the others cannot slip between two reads.
	next := slices.Clone(s.seen)
	err := t.fetch(ctx, next, 0)
	if err == nil {
		var fetching errgroup.Group
		fetching.SetLimit(readsAtOnce)
		for i := 1; i < len(next); i++ {
			fetching.Go(func() error { return t.fetch(ctx, next, i) })
		}
		err = fetching.Wait()
	}
	if err == nil {
		s.mu.Lock()
		s.seen, s.readAt = next, started
		s.mu.Unlock()
	}
	s.note(ctx, &s.readErr, started, err)
	return err
}

// ReadAgain reads one ConfigMap. If that fails, the next change reads them all.
func (t *Turn) ReadAgain(ctx context.Context, i int) error {
	s, started := t.store, t.store.clock.Now()
	next := slices.Clone(s.seen)
	if err := t.fetch(ctx, next, i); err != nil {
		s.note(ctx, &s.readErr, started, err)
		return err
	}
	t.see(i, next[i])
	return nil
}

func (t *Turn) fetch(ctx context.Context, into []*corev1.ConfigMap, i int) error {
	m, err := t.store.set.Get(ctx, i)
	if err == nil && !sameData(m, into[i]) {
		err = t.store.load(m)
	}
	into[i] = m
	return err
}

// see makes a new list, since callers of Seen keep the old one.
func (t *Turn) see(i int, m *corev1.ConfigMap) {
	s := t.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = slices.Clone(s.seen)
	s.seen[i] = m
}

// Change calls write, again and again while one of its Puts loses to another process.
// It reads the ConfigMaps first only if they are not known.
func (t *Turn) Change(ctx context.Context, write func(*Turn) error) error {
	s, started, began := t.store, t.store.clock.Now(), time.Now()
	err := t.Read(ctx, time.Time{})
	if err != nil {
		return err
	}
	// It ends only by its function, whose error is kept here.
	_ = wait.ExponentialBackoff(afterConflict, func() (done bool, _ error) {
		var conflict conflictError
		if errors.As(err, &conflict) {
			err = t.ReadAgain(ctx, conflict.index)
		}
		if err == nil {
			err = write(t)
		}
		return !errors.As(err, &conflict) || time.Since(began) > patience, nil
	})
	if s.readErr == nil { // Otherwise that is the failure, and it ends with the next good read.
		s.note(ctx, &s.writeErr, started, err)
	}
	return err
}

// Put gives a ConfigMap the data of content, unless another process has changed it since it was seen.
// It sends no request if that is the data that was seen.
func (t *Turn) Put(ctx context.Context, i int, content corev1.ConfigMap) error {
	seen := t.store.seen[i]
	if sameData(seen, &content) {
		return nil
	}
	m, err := t.store.set.swap(ctx, i, seen, content)
	if err == nil {
		t.see(i, m)
	}
	return err
}
