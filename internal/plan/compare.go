package plan

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/locks"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// input is a change, and the cluster to judge it on.
type input struct {
	fleet.Opened
	scope      revision.Scope
	base       baseRevision
	head       *revision.Revision
	allowWhole []string
}

// side is what one revision makes of each object.
type side struct {
	mu       sync.Mutex
	verdicts map[object.ID]verdict
}

type verdict struct {
	drift.Decision
	Impacts []decide.Impact
	wanted  map[policies.Key]string // the policy that sets or removes each key or glob; only with a ledger
}

func scan(ctx context.Context, config reconcile.Config, b *revision.Binding) (*side, *reconcile.Sweep) {
	s := &side{verdicts: map[object.ID]verdict{}}
	decided := config.Decided
	config.Decided = func(t *revision.Target, v decide.Decision) {
		if decided != nil {
			decided(t, v)
		}
		var wanted map[policies.Key]string
		if config.Ledger != nil && v.Intent != nil {
			wanted = wantedKeys(v.Intent, b.Revision.Set)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		v.Intent = nil
		if v.Remember != nil {
			v.Remember = &drift.Remember{ByIdentity: v.Remember.ByIdentity} // The rest holds on to the Intent.
		}
		s.verdicts[t.ID(v.Change.Object)] = verdict{v.Decision, v.Impacts, wanted}
	}
	return s, reconcile.New(config).Scan(ctx, b)
}

// bind has each side also scan the kinds that only the other targets, where keys become, or stop being, orphans.
func (in input) bind() (base, head *revision.Binding) {
	scope := in.scope
	for _, r := range []*revision.Revision{in.base.Revision, in.head} {
		for _, t := range revision.Bind(r, in.Catalog, in.scope).Targets {
			scope.AlsoScan = append(slices.Clip(scope.AlsoScan), t.Kind.String())
		}
	}
	return revision.Bind(in.base.Revision, in.Catalog, scope), revision.Bind(in.head, in.Catalog, scope)
}

// compare judges the two revisions on one reading of the cluster. It sends no write, and no dry run unless the engine is set to.
func compare(ctx context.Context, in input) *Plan {
	baseBinding, headBinding := in.bind()
	cache := &snapshot{Reader: in.Config.Reads.Live, whole: map[schema.GroupKind]bool{}}
	guard := restricted{cache, map[schema.GroupKind]bool{}}
	for _, kind := range wholeKinds(baseBinding) {
		cache.whole[kind.ID()], guard.allowed[kind.ID()] = true, true
	}
	for _, name := range in.allowWhole {
		if r := in.Catalog.Resolve(name); r.Err == nil {
			guard.allowed[r.ID()] = true
		}
	}
	for _, kind := range wholeKinds(headBinding) {
		if err := guard.check(cluster.Query{Kind: kind, Whole: true}); err != nil {
			headBinding = headBinding.Reporting(append(slices.Clip(headBinding.Errors), report.NewError("", err)), headBinding.Warnings)
		} else {
			cache.whole[kind.ID()] = true
		}
	}
	// A kind that may not be read has its error already.
	headBinding = headBinding.Only(func(t *revision.Target) bool { return guard.check(t.Query) == nil })

	if !in.base.Settings.Ledger && !in.head.Settings.Ledger {
		in.Config.Ledger = nil
	}
	if in.Config.Ledger == nil {
		in.Config.Preserved = ledger.Unstored() // A dump still shows what would be remembered.
	}
	baseConfig, headConfig := in.Config, in.Config
	baseConfig.Reads, baseConfig.Decided = cluster.NewReads(cache), nil
	headConfig.Reads, headConfig.Selectors = cluster.NewReads(guard), baseConfig.Reads
	headConfig.Reads.Live = cache.Reader
	base, _ := scan(ctx, baseConfig, baseBinding)
	head, sweep := scan(ctx, headConfig, headBinding)

	p := from(sweep.Report())
	p.Base = in.base.ID
	p.noteSettings(in.base.Revision, in.head)
	changed := p.keepDifferences(base, head)
	p.Policies = report.NotNull(policyChanges(in.base.Set, in.head.Set, base, head))
	p.notePreserved(base, head)
	p.noteLocks(baseBinding, headBinding)
	p.Caps = report.NotNull(sweep.Caps().Words(caps.Excess.WithAdvice))
	if len(changed) > 0 {
		p.noteUntargeted(headBinding, in.scope, changed)
		p.noteWebhooks(baseConfig.Reads.Mutators(ctx, in.Catalog, time.Time{}, 0), headBinding, changed)
		if headConfig.DryRun {
			p.dryRun(ctx, headConfig, headBinding, changed)
		}
	}
	p.findImpacts(ctx, baseConfig.Reads, in, head, changed)
	if in.Config.Ledger != nil {
		p.findNeedsUndo(ctx, in.Config.Ledger, in.head.Settings.Manager, base, head)
	}
	if in.base.unusable != "" {
		p.Warnings = append(p.Warnings, in.base.unusable)
		p.excuseWholeReads()
	}
	p.Warnings = append(p.Warnings, in.Warnings...)
	p.Sort()
	p.noteDeployers() // It names objects in their order.
	slices.Sort(p.Warnings)
	slices.Sort(p.Unchecked)
	p.Unchecked = report.NotNull(slices.Compact(p.Unchecked))
	p.Webhooks = report.NotNull(p.Webhooks)
	return p
}

// transition is an object without and with the change. Drift that is repaired anyway is in both.
type transition struct {
	before, after *policies.Object
	caused        []drift.Finding
}

type transitions map[object.ID]transition

// sameOutcome leaves the policy out, so that renaming one changes nothing.
func sameOutcome(f, g drift.Finding) bool {
	return f.ID() == g.ID() && f.Status == g.Status && f.Action == g.Action && f.Result == g.Result && ptr.Equal(f.Value(), g.Value())
}

// keepDifferences replaces the findings with those that the base does not have, and returns the objects that they
// would change, or would but for a gate.
func (p *Plan) keepDifferences(base, head *side) transitions {
	changed := transitions{}
	p.Findings, p.Summary.Drifted = nil, 0
	for id, now := range head.verdicts {
		was := base.verdicts[id].Findings
		var caused, existing []drift.Finding
		for _, f := range now.Findings {
			if base.verdicts[id].Change.Hidden[f.ID()] { // The change may be the one that deletes the policy which hides it.
				f = f.Hide()
			}
			if slices.ContainsFunc(was, func(g drift.Finding) bool { return sameOutcome(f, g) }) {
				existing = append(existing, f)
			} else {
				caused = append(caused, f)
				p.Findings = append(p.Findings, report.Finding{Finding: f})
			}
		}
		if slices.ContainsFunc(caused, func(f drift.Finding) bool { return f.Result == drift.Planned || f.Result == drift.Blocked }) {
			changed[id] = transition{drift.NewChange(now.Change.Object, existing).After(), now.Change.After(), caused}
		}
		p.Summary.Drifted += count(slices.ContainsFunc(caused, drift.Finding.IsDrift))
		p.ExistingDrift += count(slices.ContainsFunc(existing, drift.Finding.IsDrift))
		p.NoLongerDrifted += count(slices.ContainsFunc(was, func(g drift.Finding) bool {
			return g.IsDrift() && !slices.ContainsFunc(now.Findings, func(f drift.Finding) bool { return f.ID() == g.ID() })
		}))
	}
	return changed
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// noteUntargeted warns where the plan prunes a kind that a sync would no longer look at.
func (p *Plan) noteUntargeted(b *revision.Binding, scope revision.Scope, changed transitions) {
	for id := range changed {
		t := b.Target(id.GroupKind())
		named := slices.ContainsFunc(scope.AlsoScan, func(name string) bool {
			return slices.ContainsFunc(b.Catalog.Expand(name), func(r cluster.Resolution) bool { return r.ID() == id.GroupKind() })
		})
		if t != nil && len(t.Rules.Policies()) == 0 && !named {
			p.Warnings = append(p.Warnings, fmt.Sprintf("no policy targets %s any more; a daemon still prunes it, but sync needs --also-scan %[1]s", t.Kind))
		}
	}
}

func (p *Plan) noteLocks(base, head *revision.Binding) {
	printed := func(b *revision.Binding) string {
		set, _ := locks.Make(locks.Options{Revision: b.Revision, Catalog: b.Catalog, Scope: b.Scope}) // The binding has its errors.
		text, _ := set.YAML()
		return string(text)
	}
	if printed(base) != printed(head) {
		p.Warnings = append(p.Warnings, "the locks change; after merging, an administrator has to apply the output of metadrift locks again")
	}
}

func (p *Plan) noteWebhooks(mutators cluster.Mutators, b *revision.Binding, changed transitions) {
	if mutators.Unknown != nil {
		p.Unchecked = append(p.Unchecked, fmt.Sprintf("mutating webhooks: %v", mutators.Unknown))
		return
	}
	kinds := map[schema.GroupKind]bool{}
	for id := range changed {
		kinds[id.GroupKind()] = true
	}
	for _, t := range b.Targets {
		if kinds[t.Kind.ID()] && mutators.Cover(t.Kind.Resource.GroupResource()) {
			p.Webhooks = append(p.Webhooks, t.Kind.String())
		}
	}
}
