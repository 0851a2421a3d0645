package plan

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
)

// ServerWarning is what the API server said about the dry runs of some objects.
type ServerWarning struct {
	Context string   `json:"context,omitempty"`
	Message string   `json:"message"`
	Objects []string `json:"objects"` // as "Kind namespace/name"
}

// dryRun gives the differing findings the server's and the guard's verdicts, and notes the server's warnings.
// It also tries the keys that a cap or an impact would block: those warnings are what a reviewer needs to let them through.
func (p *Plan) dryRun(ctx context.Context, config reconcile.Config, b *revision.Binding, changed map[object.ID]*transition) {
	ungated := b.WithSettings(func(s *revision.Settings) {
		s.MaxChanges, s.MaxRemovals, s.Impact = caps.None, caps.None, revision.ImpactOff
	})
	config.Decided = nil
	config.Gates.Included = func(id object.ID) bool { return changed[id] != nil }
	var mu sync.Mutex
	warned := map[string][]string{}
	config.Warned = func(id object.ID, text string) {
		mu.Lock()
		defer mu.Unlock()
		warned[text] = append(warned[text], id.String())
	}

	verdicts := reconcile.New(config).Sync(ctx, ungated).Findings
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
