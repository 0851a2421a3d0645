package install

import (
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// impactReads returns the kinds that the impact check reads for the policies, each with its verbs.
func (in *installer) impactReads(ctx context.Context) map[string][]string {
	forPlans := in.Mode == ReadOnly // A pull request may add any label, and turn the check on.
	if !forPlans && in.revision.Settings.Impact == revision.ImpactOff {
		return nil
	}
	b := revision.Bind(in.revision, in.catalog, in.Member.Scope).Only(func(t *revision.Target) bool {
		all := t.Rules.Policies()
		return forPlans || len(all) == 0 || slices.ContainsFunc(all, (*policies.Policy).NamesLabels)
	})
	reads := map[string][]string{}
	add := func(verb string, kinds ...string) {
		for _, kind := range kinds {
			reads[kind] = union(reads[kind], []string{verb})
		}
	}
	for _, t := range b.Targets {
		get, list := impact.Reads(in.catalog, t.Kind.ID(), forPlans)
		add("get", get...)
		add("list", list...)
		add("get", in.controllersInGroup(t.Kind.ID())...)
	}
	if slices.ContainsFunc(in.revision.Set.Policies(), (*policies.Policy).NamesTaints) {
		add("list", "Pod")
	}
	add("get", in.findControllers(ctx, b)...)
	return reads
}

// controllersInGroup guesses, for a custom kind, the controllers that it may have later: the kinds of its own
// group whose names start with its name, as a MachineSet's does.
func (in *installer) controllersInGroup(id schema.GroupKind) (kinds []string) {
	for _, kind := range in.catalog.Kinds() {
		if id.Group != "" && kind.ID().Group == id.Group && kind.Name != id.Kind && strings.HasPrefix(kind.Name, id.Kind) {
			kinds = append(kinds, kind.String())
		}
	}
	return kinds
}

// findControllers returns the kinds that control the objects which the policies match now.
func (in *installer) findControllers(ctx context.Context, b *revision.Binding) (kinds []string) {
	if in.client == nil {
		return nil
	}
	var mu sync.Mutex
	config := reconcile.Reading(in.client)
	config.Decided = func(_ *revision.Target, v decide.Decision) {
		mu.Lock()
		defer mu.Unlock()
		if kind := impact.ControllerKind(v.Change.Object); kind != "" && len(v.Matched)+len(v.Findings) > 0 && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	scan := reconcile.New(config).Scan(ctx, b.WithSettings(func(s *revision.Settings) { s.Impact = revision.ImpactOff }))
	if len(scan.Scanned()) < len(b.Targets) {
		in.warn("not all targets could be listed, so the role may lack get on their controllers; the daemon's log will have the rule")
	}
	return kinds
}
