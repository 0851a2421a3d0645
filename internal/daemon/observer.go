package daemon

import (
	"context"
	"reflect"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/state"
)

const (
	observeEvery = 250 * time.Millisecond
	// findingsEvery bounds the writes to the state while objects keep changing.
	findingsEvery = 3 * time.Second
	// A ConfigMap is small, so the state has only the start of a long text.
	maxStatusValue, maxStatusText = 200, 600
)

// observer keeps what status shows up to date between sweeps.
type observer struct {
	poller      *poller
	inForce     func() *reconcile.Binding
	freeze      *freeze
	drifted     *driftedObjects
	fights      *fights
	saver       *stateSaver
	clock       clock.WithTicker
	termStarted time.Time

	mu sync.Mutex
	// last begins as the last leader's, and stays so until this one knows better.
	last       *state.Observed
	findingsAt time.Time // zero until the first sweep
}

func (o *observer) run(ctx context.Context) {
	tick := o.clock.NewTicker(observeEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C():
		}
		if _, changed := o.observe(false); changed {
			o.saver.want(ctx, func(w *wantedState) { w.observed = new(o.current()) })
		}
	}
}

func (o *observer) current() state.Observed {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == nil {
		return state.Observed{}
	}
	return *o.last
}

func (o *observer) afterSweep() state.Observed {
	observed, _ := o.observe(true)
	return observed
}

func (o *observer) observe(swept bool) (_ state.Observed, changed bool) {
	saved := o.saver.current().State
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == nil {
		o.last = &saved.Observed
	}
	next, b, now := *o.last, o.inForce(), o.clock.Now()
	inForce := ""
	if b != nil {
		inForce = b.Revision.ID
	} else if saved.Revision != nil {
		inForce = saved.Revision.ID
	}
	o.observeSource(&next, inForce, now)
	if b != nil && (swept || !o.findingsAt.IsZero() && now.Sub(o.findingsAt) >= findingsEvery) {
		o.findingsAt, next.Contested = now, o.fights.contested()
		next.Findings, next.Failing = o.drifted.left()
		for i, f := range next.Findings {
			next.Findings[i] = forStatus(f)
		}
	}
	changed = !reflect.DeepEqual(next, *o.last)
	o.last = &next
	return next, changed
}

func (o *observer) observeSource(next *state.Observed, inForce string, now time.Time) {
	last, source := o.poller.lastAttempt(), &next.Source
	if last.started.IsZero() || last.started.Before(o.termStarted) {
		return
	}
	newest, problems := reconcile.Refusal(last.err)
	source.Error, source.Polled = "", last.request
	switch {
	case last.err == nil:
		newest, next.Refused = last.revision.ID, nil
	case newest == "":
		newest, source.Error = source.Newest, shorten(last.err.Error(), maxStatusText)
	default:
		next.Refused = &state.Refused{Revision: newest, Commit: reconcile.CommitOf(newest)}
		for _, problem := range problems[:min(len(problems), errorsInStatus)] {
			next.Refused.Problems = append(next.Refused.Problems, shorten(problem, maxStatusText))
		}
	}
	switch {
	case newest == inForce || newest == "":
		source.Behind, source.Since = 0, time.Time{}
	case source.Behind == 0:
		source.Behind, source.Since = 1, now.UTC().Truncate(time.Second)
	case newest != source.Newest:
		source.Behind++
	}
	w := o.freeze.current()
	source.Newest, source.Waits, source.Opens = newest, w.waits, w.opens
}

func shorten(text string, limit int) string {
	start, ellipsis := hint.Start(text, limit)
	return start + ellipsis
}

// forStatus shortens a finding's texts.
func forStatus(f drift.Finding) drift.Finding {
	for _, value := range []**string{&f.Have, &f.Want} {
		if *value != nil {
			*value = new(shorten(**value, maxStatusValue))
		}
	}
	f.Reason = shorten(f.Reason, maxStatusText)
	return f
}
