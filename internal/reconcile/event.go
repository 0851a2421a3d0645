package reconcile

import (
	"context"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/gate"
)

// answerEvent is a repair that no sweep has counted. The missing keys go first, in a request of their own,
// because the others wait for the ledger and for the impact check's reads.
func (r *repair) answerEvent(ctx context.Context) {
	turn := &r.gates.Turn
	if r.decideMissing(ctx) {
		if r.converge(ctx); r.superseded || len(r.decision.WaitingFor) > 0 || r.object == nil {
			return
		}
		turn.AfterMissing = nil
		r.reread(ctx)
	}
	if r.object == nil {
		return
	}
	if turn.Opened = r.view().Opened(ctx, r.target, r.decision); turn.Opened != nil {
		r.decide(ctx)
	}
	r.converge(ctx)
}

// decideMissing reports whether it has planned only the missing keys, and left others for later. If not, it has planned all.
func (r *repair) decideMissing(ctx context.Context) bool {
	turn := &r.gates.Turn
	turn.AfterMissing = drift.Finding.IsDestructive
	r.decide(ctx)
	turn.AfterMissing = nil
	if !slices.ContainsFunc(r.decision.Findings, func(f drift.Finding) bool { return r.decision.Verdicts[f.ID()].Reason == gate.AfterMissing }) {
		return false
	}
	if r.planned() {
		v := r.view()
		v.WithoutImpact = true
		whole := v.Decide(ctx, r.target, r.object).Findings
		turn.AfterMissing = func(f drift.Finding) bool { // A missing key may rest on a value that is about to go.
			return f.IsDestructive() || !slices.ContainsFunc(whole, func(w drift.Finding) bool {
				return w.ID() == f.ID() && w.IsPlanned() && ptr.Equal(w.Value(), f.Value())
			})
		}
		if r.decide(ctx); r.planned() {
			return true
		}
		turn.AfterMissing = nil
	}
	r.decide(ctx)
	return false
}
