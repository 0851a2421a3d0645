package plan

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/impact"
)

// findImpacts takes what the gates said of the keys that the change causes. It adds what they have no reason
// to look for, such as what an added label starts to match.
func (p *Plan) findImpacts(ctx context.Context, reads *cluster.Reads, in input, head *side, changed transitions) {
	checker := impact.NewChecker(reads, 0)
	scope := impact.Scope{Catalog: in.Catalog, Namespace: in.scope.Namespace, Relabelled: map[string]map[string]string{}}
	for id, t := range changed {
		if id.GroupKind() == (schema.GroupKind{Kind: "Namespace"}) {
			scope.Relabelled[id.Name] = t.after.Labels
		}
	}
	unchecked := map[string]bool{}
	for id, t := range changed {
		impacts := slices.DeleteFunc(slices.Clone(head.verdicts[id].Impacts), func(i decide.Impact) bool {
			return !i.CausedBy(t.caused, drift.Planned, drift.Blocked)
		})
		if !maps.Equal(t.before.Labels, t.after.Labels) {
			explored := checker.Explore(ctx, scope, impact.Change{Kind: id.GroupKind(), Object: t.before, After: t.after.Labels})
			for _, effect := range explored.Effects {
				if !slices.ContainsFunc(impacts, func(i decide.Impact) bool { return i.Selector == effect.Selector }) {
					impacts = append(impacts, decide.Impact{Effect: effect})
				}
			}
			for _, gap := range explored.Gaps {
				unchecked[gap.Error()] = true
			}
		}
		for _, i := range impacts {
			p.Impacts = append(p.Impacts, i.On(id))
		}
	}
	p.Unchecked = slices.AppendSeq(p.Unchecked, maps.Keys(unchecked))
}
