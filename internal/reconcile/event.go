package reconcile

import (
	"context"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/policies"
)

// answerEvent is a repair that no sweep has counted. The missing keys go first, in a request of their own,
// because the others wait for the ledger and for the impact check's reads.
func (r *repair) answerEvent(ctx context.Context) Result {
	if r.decideMissing(ctx) {
		if result, _ := r.converge(ctx); result.unfinished() || r.object == nil {
			return result
		}
		r.waits = nil
		r.reread(ctx)
	}
	if r.object != nil && r.findOpened(ctx) {
		r.decide(ctx)
	}
	result, _ := r.converge(ctx)
	return result
}

// decideMissing reports whether it has planned only the missing keys, and left others for later. If not, it has planned all.
func (r *repair) decideMissing(ctx context.Context) bool {
	r.waits = isDestructive
	r.decide(ctx)
	r.waits = nil
	if !slices.ContainsFunc(r.verdict.Findings, func(f drift.Finding) bool { return r.verdict.Holds[f.ID()].Reason == AfterMissing }) {
		return false
	}
	if r.planned() {
		v := r.view(r.since)
		v.withoutImpact = true
		whole := v.decide(ctx, r.target, r.object, nil).Findings
		r.waits = func(f drift.Finding) bool { // A missing key may rest on a value that is about to go.
			return isDestructive(f) || !slices.ContainsFunc(whole, func(w drift.Finding) bool {
				return w.ID() == f.ID() && w.Result == drift.Planned && ptr.Equal(w.Value(), f.Value())
			})
		}
		if r.decide(ctx); r.planned() {
			return true
		}
		r.waits = nil
	}
	r.decide(ctx)
	return false
}

func (r *repair) afterMissing(p Planned) Hold {
	if r.waits != nil && p.ID == r.task.id && r.waits(p.Finding) {
		return Hold{Reason: AfterMissing}
	}
	return Hold{}
}

// findOpened looks for unwanted labels that someone has just added, and that change what the object may do or reach.
func (r *repair) findOpened(ctx context.Context) (found bool) {
	unwanted := slices.DeleteFunc(slices.Clone(r.verdict.Findings), func(f drift.Finding) bool {
		return f.Field != policies.Labels || f.Status != drift.Unwanted || r.verdict.Holds[f.ID()].Reason != LeftForSweep
	})
	scope := r.binding.impactScope()
	scope.Since = r.since
	for label, depth := range r.engine.sightings.depths(r.task.id, r.object, r.binding.Revision, unwanted) {
		without := r.object.With(nil, []policies.Key{{Field: policies.Labels, Name: label}})
		change := impact.Change{Kind: r.task.id.Kind, Object: r.object, After: without.Labels}
		if depth != impact.Everything && r.engine.impacts.ChangesAccess(ctx, scope, change) {
			r.opened = append(r.opened, label)
		}
	}
	return len(r.opened) > 0
}

// onlySweepsRemove leaves removals to a sweep, which counts them against the cap.
func (r *repair) onlySweepsRemove(p Planned) Hold {
	f := p.Finding
	if p.ID == r.task.id && f.Field == policies.Labels && slices.Contains(r.opened, f.Key) {
		return Hold{}
	}
	if isRemoval(f) || f.Action == drift.Release && f.Status != drift.Shared {
		return Hold{Reason: LeftForSweep}
	}
	return Hold{}
}
