package daemon

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/state"
)

const (
	// A sweep that could not read or write everything is tried again after 1s, 2s, 4s and so on, this many times.
	sweepRetries   = 7
	errorsInStatus = 10
)

// sweeps runs sweeps, one at a time.
type sweeps struct {
	*leader
	requests chan string

	mu     sync.Mutex
	cancel context.CancelFunc
}

func newSweeps(l *leader) *sweeps {
	return &sweeps{leader: l, requests: make(chan string, 1), cancel: func() {}}
}

// request asks for a sweep. Requests during one become one more after it.
func (s *sweeps) request(why string) {
	select {
	case s.requests <- why:
	default:
	}
}

func (s *sweeps) interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel()
}

func (s *sweeps) run(ctx context.Context) {
	scheduled := time.After(time.Until(s.Schedule.Next(time.Now())))
	var retry <-chan time.Time
	for failures := 0; ; {
		var why string
		select {
		case <-ctx.Done():
			return
		case why = <-s.requests:
			failures = 0
		case <-s.memory.resumed:
			why = "resumed"
		case <-retry:
			why = "retry"
		case <-scheduled:
			why = "schedule"
			scheduled = time.After(time.Until(s.Schedule.Next(time.Now())))
		}
		retry = nil
		if s.sweep(ctx, why) {
			failures = 0
		} else if failures < sweepRetries {
			retry = time.After(time.Second << failures)
			failures++
		}
	}
}

// sweep returns false if trying again soon could do better.
func (s *sweeps) sweep(ctx context.Context, why string) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.mu.Lock()
	s.cancel = cancel
	s.mu.Unlock()
	b := s.binding.Load()
	if b == nil {
		return true
	}
	started := time.Now()
	paused := s.memory.current().Pauses.All
	sweep := s.engine.Scan(ctx, b)
	caps := sweep.Cap(ctx)
	capped := caps != reconcile.Caps{}
	// A paused sweep plans nothing, so it has not been counted.
	if !capped && !paused && !s.memory.current().Pauses.All && ctx.Err() == nil {
		s.repairs.open(b.Revision.ID, sweep.Scanned())
	}
	sweep.Repair(ctx)
	r := sweep.Report()
	if ctx.Err() != nil {
		s.Log.Info("sweep interrupted", "revision", r.Revision, "written", r.Summary.Written)
		return true
	}

	problems := append(r.ErrorLines(), caps.Reasons()...)
	for _, problem := range problems {
		s.Log.Error("the sweep is incomplete", "revision", r.Revision, "error", problem)
	}
	remaining := s.journal.drifted.endSweep(started)
	s.metrics.swept(started, len(r.Errors), capped)
	s.remember(ctx, sweep, r, &state.Sweep{Time: time.Now().UTC().Truncate(time.Second), Revision: r.Revision, Summary: r.Summary,
		Remaining: remaining, Errors: report.NotNull(problems[:min(len(problems), errorsInStatus)])})
	s.Log.Info("sweep finished", "trigger", why, "revision", r.Revision, "objects", r.Summary.Objects, "drifted", r.Summary.Drifted,
		"written", r.Summary.Written, "remaining", remaining, "errors", len(r.Errors),
		"seconds", time.Since(started).Round(time.Millisecond).Seconds())
	if len(sweep.Scanned()) > 0 || len(b.Targets) == 0 {
		s.served.Store(true)
	}
	return len(r.Errors) <= len(b.Errors) && !r.Any(func(f drift.Finding) bool { return f.Result == drift.Failed })
}

// remember saves the summary, and forgets each kind that no policy targets and that has no key of ours left.
func (s *sweeps) remember(ctx context.Context, sweep *reconcile.Sweep, r *report.Report, summary *state.Sweep) {
	var clean []string
	for _, t := range sweep.Scanned() {
		left := r.Any(func(f drift.Finding) bool {
			return f.Kind == t.Kind.Name && f.APIVersion == t.Kind.APIVersion() && f.Result != drift.Done
		})
		if len(t.Rules.Policies()) == 0 && !left && len(r.Errors) == 0 {
			clean = append(clean, t.Kind.String())
		}
	}
	s.memory.save(ctx, func(st *state.State) {
		st.LastSweep = summary
		kept := slices.DeleteFunc(slices.Clone(st.Kinds), func(kind string) bool { return slices.Contains(clean, kind) })
		st.Kinds = withWrittenKinds(kept, s.binding.Load())
	})
}
