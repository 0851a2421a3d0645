package decide

import (
	"context"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// Lifts does nothing but lift startup taints. It is for Nodes that no policy targets.
type Lifts struct{ Command }

// Decide implements Decider.
func (Lifts) Decide(ctx context.Context, t *revision.Target, o *policies.Object, options drift.Options) drift.Decision {
	findings := slices.DeleteFunc(drift.Evaluate(ctx, t.Rules, o, options).Findings, func(f drift.Finding) bool { return f.Action != drift.Lift })
	return drift.Decision{Findings: findings, Change: drift.NewChange(o, findings)}
}
