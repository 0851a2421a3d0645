package daemon

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/metadrift/metadrift/internal/reconcile"
)

// pollWait is how long a sweep waits for a slow Git, at the start of a term or on SIGHUP, before it goes ahead without.
const pollWait = 3 * time.Second

// poller keeps the last good revision of the source.
type poller struct {
	*daemon
	now      signal // poll at once
	polled   signal
	asked    signal // poll at once, and then send answered
	answered signal
	hungUp   signal // SIGHUP's sweep may start
	trouble  condition

	mu       sync.Mutex
	revision *reconcile.Revision
	healthy  bool
}

func newPoller(d *daemon) *poller {
	return &poller{daemon: d, now: newSignal(), polled: newSignal(), asked: newSignal(), answered: newSignal(), hungUp: newSignal()}
}

// latest returns the last good revision, and whether the last poll gave it.
func (p *poller) latest() (*reconcile.Revision, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.revision, p.healthy
}

func (p *poller) run(ctx context.Context) {
	for asked := false; ctx.Err() == nil; {
		p.poll(ctx)
		if asked {
			p.answered.send()
		}
		wait := p.Interval
		if revision, _ := p.latest(); revision == nil {
			wait = min(wait, 10*time.Second)
		}
		asked = false
		select {
		case <-ctx.Done():
		case <-p.now:
		case <-time.After(wait):
		case <-p.asked:
			asked = true
		}
	}
}

// answerHangups has SIGHUP poll first, so that its sweep is of the newest revision.
func (p *poller) answerHangups(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.answered: // a poll that was too slow to be waited for
			continue
		case <-p.Hangup:
		}
		p.asked.send()
		select {
		case <-ctx.Done():
		case <-p.answered:
		case <-time.After(pollWait):
		}
		p.hungUp.send()
	}
}

func (p *poller) poll(ctx context.Context) {
	revision, err := p.load(ctx)
	if ctx.Err() != nil {
		return
	}
	p.trouble.set(p.Log, err, "the source cannot be used; the last good revision stays in force", "the source is good again")
	p.metrics.sourceHealthy.Set(number(err == nil))
	p.mu.Lock()
	p.healthy = err == nil
	if p.healthy {
		p.revision = revision
	}
	p.mu.Unlock()
	p.polled.send()
}

// load turns a panic into a bad revision: whoever can push a file must not be able to stop the daemon.
func (p *poller) load(ctx context.Context) (revision *reconcile.Revision, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("loading it hit a bug in metadrift: %v", r)
		}
	}()
	return p.Loader.Load(ctx)
}
