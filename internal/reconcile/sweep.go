package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
)

// Caps says which caps a sweep went past. An empty reason means that it did not.
type Caps struct{ Removals, Changes string }

// Reasons lists those that are set.
func (c Caps) Reasons() []string {
	return slices.DeleteFunc([]string{c.Removals, c.Changes}, func(reason string) bool { return reason == "" })
}

func (s *Sweep) pending() []*item {
	return slices.DeleteFunc(slices.Clone(s.items), func(it *item) bool { return !it.planned() })
}

// Cap counts what the sweep would do, and blocks what goes past a cap.
func (s *Sweep) Cap(ctx context.Context) Caps {
	var caps Caps
	e := s.engine
	removing := 0
	for _, it := range s.items {
		if it.removes() {
			removing++
		}
	}
	if e.MaxRemovals != NoCap && removing > e.MaxRemovals {
		caps.Removals = fmt.Sprintf("the sweep would remove keys from %s, past the cap of %d; if that is right, pass --max-removals %d",
			hint.Count(removing, "object"), e.MaxRemovals, removing)
		s.view.setHold(s.view.hold.Or(HoldRemovals(caps.Removals)))
		each(s.items, e.Concurrency, func(it *item) {
			if it.removes() || len(it.awaits) > 0 {
				it.take(s.view.decide(ctx, it.target, it.object, chainDepth, nil))
			}
		})
	}
	if pending := s.pending(); e.MaxChanges != NoCap && len(pending) > e.MaxChanges {
		caps.Changes = fmt.Sprintf("the sweep would change %s, past the cap of %d; if that is right, pass --max-changes %d",
			hint.Count(len(pending), "object"), e.MaxChanges, len(pending))
		for _, it := range pending {
			it.settle(drift.Blocked, caps.Changes)
		}
	}
	return caps
}

// Repair makes the changes that Cap let pass. When ctx ends, the writes under way finish and no others start.
func (s *Sweep) Repair(ctx context.Context) {
	e, pending := s.engine, s.pending()
	if len(pending) == 0 {
		return
	}
	guarded := e.guarded(ctx, s.view.binding)
	e.Progress.Begin("repairing", len(pending))
	defer e.Progress.End()
	awaited := map[ObjectID]bool{}
	for _, it := range pending {
		for _, id := range it.awaits {
			awaited[id] = true
		}
	}
	for len(pending) > 0 {
		var wave []*item
		wave, pending = nextWave(pending, awaited)
		each(wave, e.Concurrency, func(it *item) {
			r := &repair{view: s.view, item: it, guard: guarded(it.target.Kind)}
			if !it.removes() {
				r.hold = HoldRemovals("it appeared after the removals were counted; the next sweep will remove it")
			}
			id := it.id()
			r.start(ctx)
			if awaited[id] {
				s.view.written.Store(id, r.object)
			}
			it.object = nil // Only its findings are needed from here on.
			e.Progress.Add(1)
		})
	}
	if ctx.Err() != nil && len(s.errors) == 0 && slices.ContainsFunc(s.items, (*item).interrupted) {
		s.errors = append(s.errors, report.Error{Message: "interrupted; sync again to finish"})
	}
}

// nextWave takes the items that wait for no other. Where objects wait for each other, those go together.
func nextWave(pending []*item, awaited map[ObjectID]bool) (wave, rest []*item) {
	unwritten := map[ObjectID]bool{}
	for _, it := range pending {
		if id := it.id(); awaited[id] {
			unwritten[id] = true
		}
	}
	wave, rest = partition(pending, func(it *item) bool {
		return !slices.ContainsFunc(it.awaits, func(id ObjectID) bool { return unwritten[id] })
	})
	if len(wave) == 0 {
		return partition(pending, func(it *item) bool { return unwritten[it.id()] })
	}
	return wave, rest
}

func partition(items []*item, test func(*item) bool) (pass, fail []*item) {
	for _, it := range items {
		if test(it) {
			pass = append(pass, it)
		} else {
			fail = append(fail, it)
		}
	}
	return pass, fail
}

// guarded tells which kinds get a dry run first.
func (e *Engine) guarded(ctx context.Context, b *Binding) func(cluster.Kind) bool {
	if e.Guard != GuardAuto {
		return func(cluster.Kind) bool { return e.Guard != GuardOff }
	}
	mutators := e.Mutators
	if mutators == nil {
		mutators = new(cluster.ReadMutators(ctx, b.Catalog, e.Reader.List))
	}
	return func(k cluster.Kind) bool { return mutators.Cover(k.Resource.GroupResource()) }
}
