package reconcile

import (
	"context"
	"slices"
	"sync"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

const listsAtOnce = 4

// Sweep is one reading of the cluster, and what is to be done about it.
type Sweep struct {
	engine    *Engine
	view      *view
	compactor cluster.Compactor

	mu      sync.Mutex
	items   []*item // the objects with findings
	summary report.Summary
	errors  []report.Error
	scanned []*Target
}

// Scan lists each targeted kind once and decides about every object. It writes nothing.
func (e *Engine) Scan(ctx context.Context, b *Binding) *Sweep {
	s := &Sweep{engine: e, view: e.newView(b, e.Hold)}
	e.Progress.Begin("reading", -1)
	defer e.Progress.End()
	each(b.Targets, listsAtOnce, func(t *Target) { s.scanKind(ctx, t) })
	if ctx.Err() != nil {
		s.errors = []report.Error{{Message: "interrupted before all objects were read; nothing was written"}}
	}
	return s
}

// each calls f for every element, up to limit at a time, and waits for them.
func each[T any](list []T, limit int, f func(T)) {
	var workers sync.WaitGroup
	next := make(chan T)
	for range min(max(limit, 1), len(list)) {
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

// scanKind keeps a kind's results only if all of it was read: the caps count on that.
func (s *Sweep) scanKind(ctx context.Context, t *Target) {
	var kind *Sweep
	err := cluster.Relisting(func() error {
		kind = &Sweep{engine: s.engine, view: s.view}
		return s.engine.Reader.List(ctx, t.Query, func(page []*policies.Object) { kind.scanPage(ctx, t, page) })
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.items, s.scanned = append(s.items, kind.items...), append(s.scanned, t)
		s.summary.Add(kind.summary)
		return
	}
	for _, p := range t.Rules.Policies() {
		s.errors = append(s.errors, report.Error{Policy: p.Name(), Message: err.Error()})
	}
	if len(t.Rules.Policies()) == 0 {
		s.errors = append(s.errors, report.Error{Message: err.Error()})
	}
}

func (s *Sweep) scanPage(ctx context.Context, t *Target, page []*policies.Object) {
	decide := func(o *policies.Object) {
		v := s.view.decide(ctx, t, o, chainDepth, nil)
		if s.engine.Seen != nil {
			s.engine.Seen(t, o, v)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.summary.Objects++
		if len(v.Matched) > 0 {
			s.summary.Matched++
		}
		if len(v.Findings)+len(v.Failures) > 0 {
			s.items = append(s.items, newItem(t, s.compactor.Compacted(o), v))
		}
	}
	if t.Related {
		each(page, s.engine.Concurrency, decide)
	} else {
		for _, o := range page {
			decide(o)
		}
	}
	s.engine.Progress.Add(len(page))
}

// Scanned returns the targets that were read completely.
func (s *Sweep) Scanned() []*Target { return s.scanned }

// Report returns what has been found and done so far.
func (s *Sweep) Report() *report.Report {
	b := s.view.binding
	r := &report.Report{Revision: b.Revision.ID, DryRun: s.engine.DryRun, Summary: s.summary}
	r.Errors = slices.Concat(b.Errors, s.errors)
	r.Warnings = slices.Clone(b.Warnings)
	r.Findings = make([]report.Finding, 0, len(s.items))
	for _, it := range s.items {
		for _, f := range it.findings {
			r.Findings = append(r.Findings, report.Finding{Finding: f})
		}
		for _, failure := range it.failures {
			r.Fail(failure.Policy, failure.Err)
		}
		if it.drifted() {
			r.Summary.Drifted++
		}
		if it.written {
			r.Summary.Written++
		}
	}
	r.Sort()
	return r
}
