package ui

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/metadrift/metadrift/internal/report"
)

const (
	// patience is how long after a read has begun a request still waits for it.
	patience = time.Second
	// A read is followed by a rest of restFactor times its length, so that an open page is little load on a large cluster.
	leastRest, mostRest = 4 * time.Second, 2 * time.Minute
	restFactor          = 10
	// mostQuestions bounds the answers that a feed keeps.
	mostQuestions = 8
)

// freshness says how far a reading can be relied on.
type freshness struct {
	// At is when the read began. It is zero until the first has ended, and there is then no value.
	At time.Time
	// Busy says that a read is under way. Done and Expected count its objects.
	Busy           bool
	Done, Expected int
}

// Ready reports whether there is a value.
func (f freshness) Ready() bool { return !f.At.IsZero() }

type reading[T any] struct {
	freshness
	Value T // shared between requests, so never changed
}

// feed answers one sort of question about one cluster, and reads only while someone asks.
type feed[Q comparable, T any] struct {
	read func(context.Context, Q, *report.Progress) T

	mu      sync.Mutex
	answers map[Q]*answer[T]
}

type answer[T any] struct {
	last       reading[T]
	took       time.Duration
	asked, due time.Time
	run        *run // nil between reads
}

type run struct {
	began    time.Time
	progress *report.Progress
	cancel   context.CancelFunc
	ended    chan struct{}
}

// get returns the newest reading that can be had soon. A read that it starts goes on until ctx ends.
func (f *feed[Q, T]) get(ctx context.Context, question Q) reading[T] {
	a, awaited := f.ask(ctx, question)
	if awaited != nil {
		select {
		case <-awaited.ended:
		case <-time.After(patience - time.Since(awaited.began)):
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	r := a.last
	if r.Busy = a.run != nil; r.Busy {
		r.Done, r.Expected = a.run.progress.Count()
	}
	return r
}

// ask starts a read if one is due. It returns the one under way, unless that is known to be too slow to wait for.
func (f *feed[Q, T]) ask(ctx context.Context, question Q) (*answer[T], *run) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.answers[question]
	if a == nil {
		f.makeRoom()
		a = &answer[T]{}
		f.answers[question] = a
	}
	if a.asked = time.Now(); a.run == nil && a.asked.After(a.due) {
		ctx, cancel := context.WithCancel(ctx)
		a.run = &run{a.asked, report.NewProgress(io.Discard), cancel, make(chan struct{})}
		go f.refresh(ctx, question, a, a.run)
	}
	if a.took > patience {
		return a, nil
	}
	return a, a.run
}

func (f *feed[Q, T]) refresh(ctx context.Context, question Q, a *answer[T], r *run) {
	defer close(r.ended)
	defer r.cancel()
	value := f.read(ctx, question, r.progress)
	f.mu.Lock()
	defer f.mu.Unlock()
	if a.run = nil; ctx.Err() == nil {
		a.last, a.took = reading[T]{freshness{At: r.began}, value}, time.Since(r.began)
		a.due = time.Now().Add(min(max(restFactor*a.took, leastRest), mostRest))
	}
}

// makeRoom drops the answer that has gone unasked for longest.
func (f *feed[Q, T]) makeRoom() {
	if f.answers == nil {
		f.answers = map[Q]*answer[T]{}
	}
	if len(f.answers) < mostQuestions {
		return
	}
	var oldest *answer[T]
	var its Q
	for question, a := range f.answers {
		if oldest == nil || a.asked.Before(oldest.asked) {
			oldest, its = a, question
		}
	}
	if delete(f.answers, its); oldest.run != nil {
		oldest.run.cancel()
	}
}
