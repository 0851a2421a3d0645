package cmstore

import (
	"cmp"
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
)

// leastRest is how long a failure is taken to last.
const leastRest = 2 * time.Second

// Load takes in a ConfigMap that another process has written, or nil for one that has been deleted.
// An error makes the read fail. It may be called for several ConfigMaps at once.
type Load func(*corev1.ConfigMap) error

// Store is a Set as this process last saw it. It is safe for concurrent use.
type Store struct {
	set   Set
	load  Load
	clock clock.PassiveClock
	turn  chan struct{} // has a value while someone has the Turn

	mu                sync.Mutex // held to change what follows, and without the Turn to read it
	seen              []*corev1.ConfigMap
	readAt            time.Time // when the last good read of them all began
	readErr, writeErr error
	restUntil         time.Time
}

// New returns a store. It does not connect.
func New(set Set, load Load, c clock.PassiveClock) *Store {
	return &Store{set: set, load: load, clock: c, turn: make(chan struct{}, 1), seen: make([]*corev1.ConfigMap, len(set.Names))}
}

// Seen returns the ConfigMaps as they were last read or written, with nil for those that did not exist. They must not be changed.
func (s *Store) Seen() []*corev1.ConfigMap {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

// LastRead returns when the last good read began, or zero, and why a later one has failed, or nil.
func (s *Store) LastRead() (time.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.readAt, s.readErr
}

// Err returns why the last read or the last change failed, or nil.
func (s *Store) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.readErr, s.writeErr)
}

// Resting returns Err while it is too soon to try again, and otherwise nil.
func (s *Store) Resting() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clock.Now().Before(s.restUntil) {
		return cmp.Or(s.readErr, s.writeErr)
	}
	return nil
}

// Read makes Seen as new as since, or newer.
func (s *Store) Read(ctx context.Context, since time.Time) error {
	if settled, err := s.settled(since); settled {
		return err
	}
	return s.InTurn(ctx, func(t *Turn) error {
		if settled, err := s.settled(since); settled {
			return err
		}
		return t.Read(ctx, since)
	})
}

// settled reports whether the last read answers for a new one, by being new enough or by having just failed.
func (s *Store) settled(since time.Time) (bool, error) {
	if _, err := s.LastRead(); err != nil {
		return s.Resting() != nil, err
	}
	return s.fresh(since), nil
}

func (s *Store) fresh(since time.Time) bool {
	at, err := s.LastRead()
	return err == nil && !at.IsZero() && !at.Before(since)
}

// InTurn runs work when nobody else in this process uses the ConfigMaps.
func (s *Store) InTurn(ctx context.Context, work func(*Turn) error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return work(&Turn{s})
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Change is [Turn.Change] in a turn of its own.
func (s *Store) Change(ctx context.Context, write func(*Turn) error) error {
	return s.InTurn(ctx, func(t *Turn) error { return t.Change(ctx, write) })
}

// note keeps the outcome of work that began at started. A caller that gave up says nothing of the server.
func (s *Store) note(ctx context.Context, into *error, started time.Time, err error) {
	if err != nil && ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if *into = err; err != nil {
		// So a server that hangs takes at most a quarter of the workers' time.
		s.restUntil = s.clock.Now().Add(max(leastRest, 3*s.clock.Since(started)))
	}
}
