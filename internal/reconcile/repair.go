package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/policies"
)

const (
	// conflictTries is how often a write goes with a resourceVersion before the object counts as too busy.
	conflictTries  = 5
	transientTries = 3
	writeTimeout   = 2 * time.Minute
)

// Outcome is what became of one object's repair.
type Outcome struct {
	Revision string
	Findings []drift.Finding
	// Latest is the object's metadata after our last write, or nil if there was none.
	Latest *policies.Object
}

// repair writes one object, and decides again whenever the object turns out to have changed.
type repair struct {
	view *view
	*item
	guard bool
	hold  Hold

	latest *policies.Object
	done   []drift.Finding
}

func (r *repair) start(ctx context.Context) {
	run := func() Outcome {
		if ctx.Err() != nil {
			r.settle(drift.Skipped, reasonInterrupted)
		} else {
			r.run(ctx)
		}
		return Outcome{r.view.binding.Revision.ID, r.findings, r.latest}
	}
	if around := r.view.engine.Around; around != nil {
		around(r.target, r.object, run)
	} else {
		run()
	}
}

func (r *repair) run(ctx context.Context) {
	e := r.view.engine
	// Ctrl-C must not leave us unsure whether a write landed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	if e.Abort != nil {
		defer context.AfterFunc(e.Abort, cancel)()
	}
	if len(r.awaits) > 0 || e.Hold != nil {
		r.decide(ctx) // What it waited for may have failed, and a pause may have begun.
	}
	for conflicts, failures := 0, 0; r.planned(); {
		change := drift.NewChange(r.object, r.findings)
		busy := conflicts == conflictTries
		if busy && !change.OnlyAdds() || conflicts > conflictTries {
			r.settle(drift.Failed, "the object changes too often to be written safely; sync again when it is quieter")
			break
		}
		err := r.write(ctx, change, busy, failures+1 < transientTries)
		if err == nil {
			break
		}
		if errors.Is(err, apply.ErrStale) {
			conflicts++
		} else {
			failures++
			cluster.Backoff(ctx, failures)
		}
		r.reread(ctx)
	}
	// A later decision no longer lists what an earlier try put right.
	for _, d := range r.done {
		if i := slices.IndexFunc(r.findings, func(f drift.Finding) bool { return f.ID() == d.ID() }); i < 0 {
			r.findings = append(r.findings, d)
		} else if r.findings[i].Status == drift.Unknown {
			r.findings[i] = d
		}
	}
}

func (r *repair) decide(ctx context.Context) {
	r.take(r.view.decide(ctx, r.target, r.object, r.view.depth, r.hold))
}

// write records each key's result. It leaves planned, and returns the error of, those that deserve another try.
func (r *repair) write(ctx context.Context, change drift.Change, busy, retryTransient bool) (again error) {
	e := r.view.engine
	out := e.Writer.Write(ctx, apply.Request{Resource: r.target.Kind.Resource, Change: change, Guard: r.guard, Busy: busy})
	var accepted []drift.Finding // as they were planned
	for i := range r.findings {
		f := &r.findings[i]
		var blocked *apply.BlockedError
		switch err := out.Errors[f.ID()]; {
		case f.Result != drift.Planned:
		case errors.Is(err, apply.ErrStale), retryTransient && cluster.Transient(err):
			again = err
		case errors.As(err, &blocked):
			f.Result, f.Reason = drift.Blocked, blocked.Reason
		case err != nil:
			f.Result = drift.Failed
			f.Reason = err.Error()
		default:
			accepted = append(accepted, *f)
			r.succeed(f)
		}
	}
	r.object = drift.NewChange(r.object, accepted).After() // All that there is to go by after a dry run.
	if out.Latest != nil {
		r.written = true
		r.latest = cluster.FromMetadata(r.target.Kind, *out.Latest)
		r.object = r.latest
	}
	return again
}

func (r *repair) succeed(f *drift.Finding) {
	if !r.view.engine.DryRun {
		f.Result = drift.Done
		r.done = append(r.done, *f)
	}
}

func (r *repair) reread(ctx context.Context) {
	q := r.target.Query
	q.Namespace = r.object.Namespace
	live, err := r.view.engine.Live.Get(ctx, q, r.object.Name)
	switch {
	case err != nil:
		r.settle(drift.Failed, err.Error())
	case live == nil || live.DeletionTimestamp != nil:
		r.object = live
		r.settle(drift.Skipped, "the object is gone")
	default:
		r.object = live
		r.decide(ctx)
	}
}
