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
	"github.com/metadrift/metadrift/policies"
)

// findImpacts takes what the gates said of the keys that the change causes. It adds what they have no reason
// to look for, such as what an added label starts to match.
func (p *Plan) findImpacts(ctx context.Context, reads *cluster.Reads, in input, d *differences) {
	checker := impact.NewChecker(reads, 0)
	scope := impact.Scope{Catalog: in.Catalog, Namespace: in.scope.Namespace, Relabelled: map[string]map[string]string{}}
	for id, t := range d.changed {
		if id.GroupKind() == (schema.GroupKind{Kind: "Namespace"}) {
			_, after, _ := d.states(id, t)
			scope.Relabelled[id.Name] = after.Labels
		}
	}
	unchecked := map[string]bool{}
	for id, t := range d.changed {
		before, after, caused := d.states(id, t)
		impacts := slices.DeleteFunc(slices.Clone(t.impacts), func(i decide.Impact) bool {
			return !i.CausedBy(caused, drift.Planned, drift.Blocked)
		})
		add := func(explored impact.Result) {
			for _, effect := range explored.Effects {
				if i := (decide.Impact{Effect: effect}); !slices.ContainsFunc(impacts, func(known decide.Impact) bool { return known.Selector == i.Selector }) {
					i.Blocked = i.Via == impact.ViaTolerations && i.CausedBy(caused, drift.Blocked) && !i.CausedBy(caused, drift.Planned)
					impacts = append(impacts, i)
				}
			}
			for _, gap := range explored.Gaps {
				unchecked[gap.Error()] = true
			}
		}
		change := impact.Change{Kind: id.GroupKind(), Object: before, After: after.Labels}
		if !maps.Equal(before.Labels, after.Labels) {
			add(checker.Explore(ctx, scope, change))
		}
		if change.Taints = wantedTaints(after, caused); before.IsNode() {
			add(checker.ExploreTaints(ctx, scope, change))
		}
		for _, i := range impacts {
			p.Impacts = append(p.Impacts, i.On(id))
		}
	}
	p.Unchecked = slices.AppendSeq(p.Unchecked, maps.Keys(unchecked))
}

// wantedTaints includes the changes that are blocked, since a reviewer decides by the plan whether to allow them.
func wantedTaints(after *policies.Object, caused []drift.Finding) map[string]string {
	taints := map[string]string{}
	maps.Copy(taints, after.Map(policies.Taints))
	for _, f := range caused {
		switch {
		case f.Field != policies.Taints || f.Result != drift.Blocked || !f.ChangesValue():
		case f.Leaves() == nil:
			delete(taints, f.Key)
		default:
			taints[f.Key] = *f.Leaves()
		}
	}
	return taints
}
