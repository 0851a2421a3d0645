package reconcile

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/policies"
)

const listsAtOnce = 16

type scanOptions struct {
	// keepFindings keeps them for the report. The daemon reports each as it goes, and keeps only names.
	keepFindings bool
	// remember notes the values that the policies preserve.
	remember bool
	// countAll counts every change, whatever the caps.
	countAll bool
	// These may be nil.
	decided func(*Target, *policies.Object, Verdict)
	reading func(self, other ObjectID)
	scanned func(*kindScan)
	// review, which the daemon has, compares with the caps in place of a plain count.
	review func(count) Caps
}

// scanner reads the cluster for one sweep.
type scanner struct {
	engine  *Engine
	options scanOptions
	sweep   *Sweep
	view    *view
	packer  cluster.Packer
}

func (e *Engine) scan(ctx context.Context, b *Binding, options scanOptions) *Sweep {
	e.related.forgetAll()
	e.listed.forgetAll()
	e.planned.byID.Clear()
	e.refused.forgetAll()
	e.mutators.forget()
	e.impacts.Forget()
	e.cohorts.unused.Clear()
	s := newSweep(ctx, e.config, b)
	e.lastScan.Store(&s.started)
	v := &view{engine: e, binding: b, gates: e.gates(b).forCounting(), since: s.started, reading: options.reading}
	sc := &scanner{engine: e, options: options, sweep: s, view: v}
	e.config.Progress.Begin("reading")
	defer e.config.Progress.End()
	each(b.Targets, listsAtOnce, func(t *Target) {
		kind, err := sc.scanKind(ctx, t)
		s.addKind(t, kind, err)
		if err == nil && options.scanned != nil {
			options.scanned(kind)
		}
	})
	s.endScan(options.review)
	return s
}

// each calls f for every element, up to limit at a time, and waits for them.
func each[T any](list []T, limit int, f func(T)) {
	var workers sync.WaitGroup
	next := make(chan T)
	for range min(limit, len(list)) {
		workers.Go(func() {
			for v := range next {
				f(v)
			}
		})
	}
	for _, v := range list {
		next <- v
	}
	close(next)
	workers.Wait()
}

// scanKind gives a kind's results only if all of it was read: the caps count on that.
func (sc *scanner) scanKind(ctx context.Context, t *Target) (kind *kindScan, err error) {
	config := &sc.engine.config
	var justListed bool
	stalled := sc.untilStalled(ctx, t.Kind, func(ctx context.Context, progress func()) {
		justListed = config.Cache.Await(ctx, t.Kind, progress)
	})
	if stalled != nil {
		return nil, stalled
	}
	// Without its watch, each related object would cost a request. If the watch is stuck, that is the way left.
	for _, related := range t.relatedKinds {
		_ = sc.untilStalled(ctx, related, func(ctx context.Context, progress func()) { config.Cache.Await(ctx, related, progress) })
	}
	noteGone := func() {}
	if p := sc.engine.preservedOf(t); p != nil {
		_ = p.Read(ctx, sc.sweep.started) // The decisions that lack something report it.
		if sc.options.remember {
			noteGone = p.BeginScan(t.Kind.ID(), t.Namespace)
		}
	}
	stalled = sc.untilStalled(ctx, t.Kind, func(ctx context.Context, progress func()) {
		if !justListed {
			err = config.Cache.Confirm(ctx, t.Query)
		}
		if err == nil {
			kind, err = sc.list(ctx, t, progress)
		}
	})
	if stalled != nil {
		return nil, stalled
	}
	if err == nil && !slices.ContainsFunc(kind.entries, (*entry).readFailed) {
		noteGone()
	}
	return kind, err
}

// untilStalled cancels work if it does not call progress in time, and returns why it was cancelled, or nil.
func (sc *scanner) untilStalled(ctx context.Context, kind cluster.Kind, work func(ctx context.Context, progress func())) error {
	timeout := sc.engine.config.StallTimeout
	if timeout == 0 {
		work(ctx, func() {})
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := sc.engine.config.Clock.AfterFunc(timeout, func() {
		cancel(fmt.Errorf("reading %s made no progress for %s; check the API server, and any conversion webhook for this kind",
			kind, timeout.Round(time.Second)))
	})
	defer timer.Stop()
	progress := func() { timer.Reset(timeout) }
	work(context.WithValue(ctx, progressKey{}, progress), progress)
	return context.Cause(ctx)
}

type progressKey struct{}

// progressOf returns what tells the scan that ctx belongs to that it has not stalled, or nil.
func progressOf(ctx context.Context) func() {
	progress, _ := ctx.Value(progressKey{}).(func())
	return progress
}

func (sc *scanner) list(ctx context.Context, t *Target, progress func()) (kind *kindScan, err error) {
	config := &sc.engine.config
	list, watched := config.Reader.List, false
	if w := config.Cache.Serving(t.Query); w != nil {
		list, watched = w.List, true
	}
	err = cluster.Relisting(func() error {
		kind = &kindScan{sweep: sc.sweep, target: t, watched: watched}
		return list(cluster.WithCount(ctx, config.Progress.Expect), t.Query, func(page []*policies.Object) {
			checked := slices.ContainsFunc(page, func(o *policies.Object) bool { return sc.view.checksImpact(t, o) })
			if t.Related || checked { // Each decision may wait for a request.
				each(page, config.Concurrency, func(o *policies.Object) {
					sc.decide(ctx, kind, o)
					progress()
				})
			} else {
				for _, o := range page {
					sc.decide(ctx, kind, o)
				}
			}
			progress()
			config.Progress.Add(len(page))
		})
	})
	return kind, err
}

func (sc *scanner) decide(ctx context.Context, kind *kindScan, o *policies.Object) {
	v := sc.view.decide(ctx, kind.target, o, nil)
	if ctx.Err() != nil {
		return // Its reads were cut off.
	}
	if sc.options.remember {
		sc.engine.observe(kind.target, o, v)
	}
	if sc.options.decided != nil {
		sc.options.decided(kind.target, o, v)
	}
	var e *entry
	if len(v.Findings)+len(v.Failures) > 0 {
		e = newEntry(kind, o, v, sc.options.keepFindings)
		if e.planned() && !kind.watched {
			e.details().object = sc.packer.Pack(o)
		}
	}
	var counted *countedObject
	if e != nil && sc.options.review != nil {
		counted = countObject(e.id(), v, &sc.view.binding.Revision.Settings, sc.options.countAll)
	}
	kind.add(e, v, counted)
}
