package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/metadrift/metadrift/internal/revision"
)

// pollWait is how long a sweep waits for a slow Git, at the start of a term or on SIGHUP, before it goes ahead without.
const pollWait = 3 * time.Second

// poll is a good reading of the source.
type poll struct {
	revision *revision.Revision
	started  time.Time
}

// attempt is any reading of the source. Without an error, the poll is good.
type attempt struct {
	poll
	err error
	// request is the last that had been made through the state when it began.
	request string
}

// poller keeps the last good revision of the source.
type poller struct {
	load     loadFunc
	interval time.Duration
	log      *slog.Logger
	healthy  prometheus.Gauge
	trouble  condition

	polled signal // a poll has ended, well or badly
	hungUp signal // SIGHUP's sweep may start
	asked  signal

	mu      sync.Mutex
	good    poll
	last    attempt
	request string
}

func newPoller(load loadFunc, interval time.Duration, log *slog.Logger, healthy prometheus.Gauge) *poller {
	return &poller{
		load: load, interval: interval, log: log, healthy: healthy,
		polled: newSignal(), hungUp: newSignal(), asked: newSignal(),
	}
}

// latest returns the last good poll. Its revision is nil if there has been none.
func (p *poller) latest() poll {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.good
}

func (p *poller) lastAttempt() attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last
}

// answer asks for a new poll, whose attempt will name the request.
func (p *poller) answer(request string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.request = request
	p.asked.send()
}

// pollNow asks for a new poll, and waits for its end or for pollWait.
func (p *poller) pollNow(ctx context.Context) {
	asked := time.Now()
	p.asked.send()
	p.awaitSince(ctx, asked)
}

// awaitSince waits for the end of a poll that began after a time, or for pollWait.
func (p *poller) awaitSince(ctx context.Context, since time.Time) {
	await(ctx, pollWait, func() bool { return p.lastAttempt().started.After(since) })
}

func (p *poller) run(ctx context.Context) {
	for ctx.Err() == nil {
		p.poll(ctx)
		wait := p.interval
		if p.latest().revision == nil {
			wait = min(wait, 10*time.Second)
		}
		select {
		case <-ctx.Done():
		case <-p.asked:
		case <-time.After(wait):
		}
	}
}

// answerHangups has SIGHUP poll first, so that its sweep is of the newest revision.
func (p *poller) answerHangups(ctx context.Context, hangup <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangup:
			p.pollNow(ctx)
			p.hungUp.send()
		}
	}
}

func (p *poller) poll(ctx context.Context) {
	p.mu.Lock()
	request := p.request
	p.asked.clear()
	p.mu.Unlock()
	started := time.Now()
	loaded, err := p.loadSafely(ctx)
	if ctx.Err() != nil {
		return
	}
	p.trouble.set(p.log, err, "the source cannot be used; the last good revision stays in force", "the source is good again")
	p.healthy.Set(number(err == nil))
	p.mu.Lock()
	p.last = attempt{poll{loaded, started}, err, request}
	if err == nil {
		p.good = p.last.poll
	}
	p.mu.Unlock()
	p.polled.send()
}

// loadSafely turns a panic into a bad revision: whoever can push a file must not be able to stop the daemon.
func (p *poller) loadSafely(ctx context.Context) (_ *revision.Revision, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("loading it hit a bug in metadrift: %v", r)
		}
	}()
	return p.load(ctx)
}
