package daemon

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
)

const errorsInStatus = 10

// sweepRetries are for a sweep that could not read everything. A failed write needs none: the queue tries that one object again.
var sweepRetries = wait.Backoff{Duration: time.Second, Factor: 2, Steps: 7}

// sweeps is what the other loops share with runSweeps.
type sweeps struct {
	requests chan string // with room for one
	waiting  atomic.Pointer[waiting]

	mu    sync.Mutex
	offer offer
	stop  context.CancelFunc // nil before the first
}

func (s *sweeps) stopLast() {
	if s.stop != nil {
		s.stop()
	}
}

// begin stops the last sweep, whose retries may still be on the queue, and returns what the next is to go by.
func (s *sweeps) begin(ctx context.Context) (context.Context, offer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopLast()
	ctx, s.stop = context.WithCancel(ctx)
	return ctx, s.offer
}

// sweepRun is one sweep.
type sweepRun struct {
	*reconcile.Sweep
	binding *revision.Binding
	why     string
	held    bool // its revision was only counted
	paused  bool // everything was, when it began
	stalled bool // it stopped waiting for writes that are still on the queue
	started time.Time
}

// requestSweep asks for one. Requests during a sweep become one more after it.
func (t *term) requestSweep(why string) {
	select {
	case t.sweeps.requests <- why:
	default:
	}
}

// runSweeps runs one at a time.
func (t *term) runSweeps(ctx context.Context) {
	nextScheduled := func() <-chan time.Time { return time.After(time.Until(t.config.Schedule.Next(time.Now()))) }
	scheduled, retries := nextScheduled(), sweepRetries
	var retry <-chan time.Time
	var last *sweepRun
	for {
		var caughtUp <-chan struct{}
		if last != nil && last.stalled {
			caughtUp = last.Done()
		}
		var opened <-chan time.Time
		if opens := t.waiting().opens; !opens.IsZero() {
			opened = time.After(time.Until(opens))
		}
		var why string
		select {
		case <-ctx.Done():
			return
		case <-caughtUp:
			t.report(ctx, last)
			last = nil
			continue
		case why = <-t.sweeps.requests:
			retries = sweepRetries
		case <-t.state.resumed:
			why = "resumed"
		case <-opened:
			why = "a window opened"
		case <-retry:
			why = "retry"
		case <-scheduled:
			why, scheduled = "schedule", nextScheduled()
		}
		if last, retry = t.sweep(ctx, why), nil; last == nil || !last.ReadFailed() {
			retries = sweepRetries
		} else if retries.Steps > 0 {
			retry = time.After(retries.Step())
		}
	}
}

// sweep returns nil if there is no revision yet, or it is interrupted.
func (t *term) sweep(ctx context.Context, why string) *sweepRun {
	ctx, offered := t.sweeps.begin(ctx)
	if offered.binding == nil {
		return nil
	}
	run, first := &sweepRun{why: why, started: time.Now(), paused: t.state.pauses().All}, t.reconciler.Binding() == nil
	t.drifted.beginSweep()
	c := t.choose(ctx, offered)
	t.noteWaiting(ctx, c)
	switch {
	case ctx.Err() != nil, c.Use == nil && c.Held == nil:
		return nil
	case c.Held == nil:
		t.enforce(ctx, c, nil)
		run.binding, run.Sweep = t.reconciler.Binding(), t.reconciler.Sweep(ctx)
		run.stalled = !run.Wait()
	default:
		run.binding, run.Sweep, run.held = t.bound(offered, c.Held), c.counts[c.Held.ID], true
		if first && c.Use != nil {
			t.enforce(ctx, c, run.binding)
			run.Sweep = nil // It has to be counted again, without the edits that are held by themselves.
		}
		if t.reconciler.CountInForce(ctx); run.Sweep == nil {
			run.Sweep = t.reconciler.Count(ctx, run.binding)
		}
	}
	switch {
	case ctx.Err() != nil:
		t.log.Info("sweep interrupted", "revision", run.binding.Revision.ID, "written", run.Report().Summary.Written)
		return nil
	case !run.held || t.reconciler.Binding() == nil:
		t.drifted.endSweep(run.binding, run.Scanned())
		if !t.config.Watch {
			t.waitingNodes.forgetUnseenSince(run.started)
		}
	case first: // The saved revision has come into force instead, and the count says nothing of the drift from that.
		t.drifted.clear()
	}
	t.report(ctx, run)
	return run
}

func (t *term) report(ctx context.Context, run *sweepRun) {
	r, capped := run.Report(), run.Caps().Words(caps.Excess.String)
	problems := append(r.ErrorLines(), capped...)
	for _, problem := range problems {
		t.log.Error("the sweep is incomplete", "revision", r.Revision, "error", problem)
	}
	remaining, now := t.drifted.count(), time.Now()
	if run.held {
		remaining = r.Summary.Drifted
	}
	t.metrics.swept(now.Sub(run.started), len(r.Errors), len(capped) > 0)
	var clean []string // the kinds that no policy targets, and that have no key of ours left
	for _, target := range run.Clean() {
		if len(r.Errors) == 0 && t.reconciler.Binding() == run.binding && len(target.Rules.Policies()) == 0 {
			clean = append(clean, target.Kind.String())
		}
	}
	t.saveSweep(ctx, clean, &state.Sweep{
		Time: now.UTC().Truncate(time.Second), Revision: r.Revision, Summary: r.Summary,
		Remaining: remaining, Errors: report.NotNull(problems[:min(len(problems), errorsInStatus)]), Held: run.held,
		Paused: run.paused || t.state.pauses().All, Next: t.config.Schedule.Next(now).UTC().Truncate(time.Second),
	})
	t.log.Info("sweep finished", "trigger", run.why, "revision", r.Revision, "objects", r.Summary.Objects, "drifted", r.Summary.Drifted,
		"written", r.Summary.Written, "remaining", remaining, "errors", len(r.Errors), "capped", len(capped) > 0, "held", run.held,
		"seconds", now.Sub(run.started).Round(time.Millisecond).Seconds())
	if len(run.Scanned()) > 0 || len(run.binding.Targets) == 0 {
		t.served.Store(true)
		t.swept.send()
	}
}
