package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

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
)

// input is a change, and the cluster to judge it on.
type input struct {
	fleet.Opened
	scope      revision.Scope
	base       baseRevision
	head       *revision.Revision
	allowWhole []string
}

// scan calls take with each of a binding's decisions.
func scan(ctx context.Context, config reconcile.Config, b *revision.Binding, take func(object.ID, decide.Decision)) *reconcile.Sweep {
	decided := config.Decided
	config.Decided = func(t *revision.Target, v decide.Decision) {
		if decided != nil {
			decided(t, v)
		}
		take(t.ID(v.Change.Object), v)
	}
	return reconcile.New(config).Visit(ctx, b)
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
	d := newDifferences(&cache.packer, in.Config.Ledger != nil)
	scan(ctx, baseConfig, baseBinding, func(id object.ID, v decide.Decision) { d.addBase(id, d.verdictOf(baseBinding, v)) })
	sweep := scan(ctx, headConfig, headBinding, func(id object.ID, v decide.Decision) { d.addHead(id, d.verdictOf(headBinding, v), v) })
	d.base = nil

	p, changed := from(sweep.Report()), d.changed
	p.Base, p.Findings = in.base.ID, d.findings
	p.Summary.Drifted, p.ExistingDrift, p.NoLongerDrifted = d.drifted, d.existing, d.noLongerDue
	p.noteSettings(in.base.Revision, in.head)
	p.Policies = report.NotNull(policyChanges(in.base.Set, in.head.Set, d.entering, d.leaving))
	p.notePreserved(d.preserved)
	p.findImpacts(ctx, baseConfig.Reads, in, d)
	p.noteLocks(baseBinding, headBinding)
	p.Caps = report.NotNull(sweep.Caps().Words(caps.Excess.WithAdvice))
	if len(changed) > 0 {
		p.noteUntargeted(headBinding, in.scope, changed)
		p.noteWebhooks(baseConfig.Reads.Mutators(ctx, in.Catalog, time.Time{}, 0), headBinding, changed)
		if headConfig.DryRun {
			p.dryRun(ctx, headConfig, headBinding, changed)
		}
	}
	if in.Config.Ledger != nil {
		p.findNeedsUndo(ctx, in.Config.Ledger, in.head.Settings.Manager, d.dropping)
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

// noteUntargeted warns where the plan prunes a kind that a sync would no longer look at.
func (p *Plan) noteUntargeted(b *revision.Binding, scope revision.Scope, changed map[object.ID]*transition) {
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

func (p *Plan) noteWebhooks(mutators cluster.Mutators, b *revision.Binding, changed map[object.ID]*transition) {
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
