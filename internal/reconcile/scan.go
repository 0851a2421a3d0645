package reconcile

import (
	"context"
	"slices"
	"sync"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

const listsAtOnce = 16

type scanOptions struct {
	// keepFindings keeps them for the report. The daemon reports each as it goes, and keeps only names.
	keepFindings bool
	// tell calls Config.Decided, and remember notes the values that the policies preserve.
	tell, remember bool
	// repairs says that what it finds is to be queued.
	repairs bool
	count   counting
	// These may be nil.
	reading func(self, other object.ID)
	scanned func(*kindScan)
	// waiting is given each Node that has a startup taint, which must wait neither for the sweep's other objects nor for its caps.
	waiting func(object.ID)
}

// scanner reads the cluster for one sweep.
type scanner struct {
	*Engine
	scanOptions
	sweep  *Sweep
	view   *decide.View
	packer cluster.Packer
}

func (e *Engine) scan(ctx context.Context, b *revision.Binding, options scanOptions) *Sweep {
	s := &Sweep{ctx: ctx, config: &e.config, binding: b, started: e.world.BeginScan(), done: make(chan struct{}), awaited: map[object.ID]bool{}}
	sc := &scanner{Engine: e, scanOptions: options, sweep: s, view: e.world.View(b, s.started)}
	sc.view.Reading = options.reading
	e.config.Progress.Begin("reading")
	defer e.config.Progress.End()
	each(b.Targets, listsAtOnce, func(t *revision.Target) {
		kind, err := sc.scanKind(ctx, t)
		s.addKind(t, kind, err)
		if err == nil && options.scanned != nil {
			options.scanned(kind)
		}
	})
	s.endScan()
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
func (sc *scanner) scanKind(ctx context.Context, t *revision.Target) (kind *kindScan, err error) {
	reads := sc.config.Reads
	var justListed bool
	err = sc.unlessStalled(ctx, t.Kind, func(ctx context.Context) error {
		justListed = reads.Await(ctx, t.Kind)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, related := range t.RelatedKinds {
		// Without its watch, each related object would cost a request. If the watch is stuck, that is the way left.
		_ = sc.unlessStalled(ctx, related, func(ctx context.Context) error {
			reads.Await(ctx, related)
			return nil
		})
	}
	noteGone := func() {}
	if p := sc.world.PreservedOf(t); p != nil {
		_ = p.Read(ctx, sc.sweep.started) // The decisions that lack something report it.
		if sc.remember {
			noteGone = p.BeginScan(t.Kind.ID(), t.Namespace)
		}
	}
	err = sc.unlessStalled(ctx, t.Kind, func(ctx context.Context) error {
		if !justListed {
			if err := reads.Confirm(ctx, t.Query); err != nil {
				return err
			}
		}
		return cluster.Relisting(func() error {
			kind = &kindScan{sweep: sc.sweep, target: t, watched: reads.Serving(t.Query) != nil}
			return reads.List(cluster.WithCount(ctx, sc.config.Progress.Expect), t.Query, func(page []*policies.Object) { sc.decidePage(ctx, kind, page) })
		})
	})
	if err == nil && !slices.ContainsFunc(kind.entries, (*entry).readFailed) {
		noteGone()
	}
	return kind, err
}

func (sc *scanner) unlessStalled(ctx context.Context, kind cluster.Kind, work func(context.Context) error) error {
	message := "reading " + kind.String() + " made no progress for %s; check the API server, and any conversion webhook for this kind"
	return cluster.UnlessStalled(ctx, sc.config.StallTimeout, message, work)
}

func (sc *scanner) decidePage(ctx context.Context, kind *kindScan, page []*policies.Object) {
	t := kind.target
	if t.Related || slices.ContainsFunc(page, func(o *policies.Object) bool { return decide.ChecksImpact(sc.view.Binding, t, o) }) {
		each(page, sc.config.Concurrency, func(o *policies.Object) { // Each decision may wait for a request.
			sc.decide(ctx, kind, o)
			cluster.Progress(ctx)
		})
	} else {
		for _, o := range page {
			sc.decide(ctx, kind, o)
		}
	}
	sc.config.Progress.Add(len(page))
}

func (sc *scanner) decide(ctx context.Context, kind *kindScan, o *policies.Object) {
	d := sc.view.Decide(ctx, kind.target, o)
	if ctx.Err() != nil {
		return // Its reads were cut off.
	}
	if sc.remember {
		sc.observe(kind.target, d)
	}
	if sc.tell && sc.config.Decided != nil {
		sc.config.Decided(kind.target, d)
	}
	if sc.waiting != nil && len(o.StartupTaints()) > 0 {
		sc.waiting(kind.target.ID(o))
	}
	var e *entry
	if len(d.Findings)+len(d.Failures) > 0 {
		e = newEntry(kind, o, d, sc.keepFindings)
		if sc.repairs && e.planned() && !kind.watched {
			e.details().object = sc.packer.Pack(o)
		}
	}
	kind.add(e, d, sc.count.object(kind.target.ID(o), d, sc.view.Binding.Revision.Settings.Caps()))
}
