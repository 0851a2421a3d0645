package plan

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
)

// ServerWarning is what the API server said about the dry runs of some objects.
type ServerWarning struct {
	Context string   `json:"context,omitempty"`
	Message string   `json:"message"`
	Objects []string `json:"objects"` // as "Kind namespace/name"
}

// dryRun gives the differing findings the server's and the guard's verdicts, and notes the server's warnings.
// It also tries the keys that a cap or an impact would block: those warnings are what a reviewer needs to let them through.
func (p *Plan) dryRun(ctx context.Context, config reconcile.Config, b *reconcile.Binding, mutators cluster.Mutators, changed transitions) {
	revision, ungated := *b.Revision, *b
	revision.Settings.MaxChanges, revision.Settings.MaxRemovals = reconcile.NoCap, reconcile.NoCap
	revision.Settings.Impact = reconcile.ImpactOff
	ungated.Revision = &revision

	config.Decided = nil
	config.Mutators = &mutators
	config.Gates = []reconcile.Gate{func(planned reconcile.Planned) reconcile.Hold {
		if _, ok := changed[planned.ID]; ok {
			return reconcile.Hold{}
		}
		return reconcile.Hold{Reason: reconcile.Excluded}
	}}
	var mu sync.Mutex
	warned := map[string][]string{}
	config.Warned = func(id reconcile.ObjectID, text string) {
		mu.Lock()
		defer mu.Unlock()
		warned[text] = append(warned[text], id.String())
	}

	verdicts := reconcile.New(config).Sync(ctx, &ungated).Findings
	for i, f := range p.Findings {
		at, found := slices.BinarySearchFunc(verdicts, f, func(a, b report.Finding) int { return a.Compare(b.Finding) })
		if found && f.Result == drift.Planned {
			p.Findings[i].Result = verdicts[at].Result
			p.Findings[i].Reason = verdicts[at].Reason
		}
	}
	for _, text := range slices.Sorted(maps.Keys(warned)) {
		slices.Sort(warned[text])
		p.ServerWarnings = append(p.ServerWarnings, ServerWarning{Message: text, Objects: slices.Compact(warned[text])})
	}
	slices.SortStableFunc(p.ServerWarnings, func(a, b ServerWarning) int { return slices.Compare(a.Objects, b.Objects) })
}
