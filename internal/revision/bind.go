package revision

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/fieldpath"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// Scope is where a revision applies.
type Scope struct {
	Namespace string // "" for all
	// Vars win over those of the revision's settings.
	Vars map[string]string
	// AlsoScan are kinds to search for orphans, though no policy targets them.
	AlsoScan []string
	// Name, if set, keeps it to the objects of this name.
	Name string
	// Remedy, if set, is how to get a permission that is missing.
	Remedy string
}

// Target is one kind and its rules.
type Target struct {
	cluster.Query
	Rules *policies.Rules
	// Related says that deciding can need other objects.
	Related bool

	RelatedKinds []cluster.Kind
}

// ID names one of the target's objects.
func (t *Target) ID(o *policies.Object) object.ID {
	return object.NewID(t.Kind.ID(), o.Namespace, o.Name)
}

// group is the policies that name one kind.
type group struct {
	cluster.Resolution
	policies    []*policies.Policy
	versionFrom *policies.Policy
	err         error
}

// Bind groups a revision's policies by kind. A kind that cannot be used fails only its own policies.
func Bind(revision *Revision, catalog *cluster.Catalog, scope Scope) *Binding {
	b := &Binding{Revision: revision, Catalog: catalog, Scope: scope}
	b.Related, b.Listed, b.byID = map[cluster.Kind]cluster.Query{}, map[schema.GroupKind][]string{}, map[schema.GroupKind]*Target{}
	for _, w := range revision.Warnings {
		b.Warnings = append(b.Warnings, w.String())
	}
	groups := map[schema.GroupKind]*group{}
	var unplaced []*policies.Policy
	for _, p := range revision.Set.Policies() {
		kinds := b.expand(p.Kinds())
		for _, r := range kinds {
			switch missing := errors.Is(r.Err, cluster.ErrNoSuchKind); {
			case p.SelectsNamespaces() && inNoNamespace(r) && scope.Namespace == "" && (r.Among == "" || catalog.FromDump() || !slices.ContainsFunc(kinds, inANamespace)):
				b.fail(p, noNamespaceError(r.Kind, catalog))
			case r.Err == nil:
				groups[r.ID()] = groups[r.ID()].add(r, p)
				continue
			case missing && p.Optional() && catalog.FromDump(): // The cluster may well have it.
				b.Warnings = append(b.Warnings, r.Err.Error())
			case missing && p.Optional() && r.Similar != "":
				b.Warnings = append(b.Warnings, fmt.Sprintf("%s: policy %q is optional, and %v", p.Position(), p.Name(), r.Err))
			case missing && p.Optional():
			case missing && !catalog.FromDump():
				b.fail(p, fmt.Errorf("%w (set target.optional if some clusters lack it)", r.Err))
			default:
				b.fail(p, r.Err)
			}
			unplaced = append(unplaced, p)
		}
	}
	for _, r := range b.expand(scope.AlsoScan) {
		if r.Err != nil {
			b.Errors = append(b.Errors, report.Error{Message: "--also-scan: " + r.Err.Error()})
		} else if groups[r.ID()] == nil {
			groups[r.ID()] = &group{Resolution: r}
		}
	}
	unplaced = slices.Compact(unplaced)
	byName := func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) }
	for _, id := range slices.SortedFunc(maps.Keys(groups), byName) {
		b.addTarget(groups[id], unplaced)
	}
	for _, t := range b.Targets {
		b.bindRelated(t)
	}
	if catalog.FromDump() && b.Preserves() {
		b.Warnings = append(b.Warnings, "the values that preserve remembers are in the cluster's ledger, so a dump cannot show which are lost")
	}
	return b
}

func inANamespace(r cluster.Resolution) bool {
	return r.Err == nil && (r.Namespaced || r.ID() == schema.GroupKind{Kind: "Namespace"})
}

func inNoNamespace(r cluster.Resolution) bool { return r.Err == nil && !inANamespace(r) }

func noNamespaceError(kind cluster.Kind, catalog *cluster.Catalog) error {
	if catalog.FromDump() && cluster.BuiltinCatalog().Resolve(kind.String()).Err != nil {
		return fmt.Errorf("the policy names namespaces, and no %s in the dump has one; pass -n, or if the kind is cluster-scoped, give it a policy of its own", kind)
	}
	return fmt.Errorf("%s is cluster-scoped, so target.namespaces and namespaceSelector never match it; give it a policy without them", kind)
}

// expand finds the kinds that some names stand for.
func (b *Binding) expand(names []string) (all []cluster.Resolution) {
	for _, name := range names {
		found := b.Catalog.Expand(name)
		warning := fmt.Sprintf("a dump does not say which kinds %q has in the cluster, so only those in the dump are checked", name)
		if found[0].Among != "" && b.Catalog.FromDump() && !slices.Contains(b.Warnings, warning) {
			b.Warnings = append(b.Warnings, warning)
		}
		all = append(all, found...)
	}
	return all
}

func (g *group) add(r cluster.Resolution, p *policies.Policy) *group {
	if g == nil {
		g = &group{Resolution: r}
	}
	switch {
	case r.HasVersion && g.versionFrom == nil:
		g.Resolution, g.versionFrom = r, p
	case r.HasVersion && r.Kind != g.Kind:
		g.err = fmt.Errorf("policy %q reads %s at %s and policy %q at %s; a kind is read once, so name one version",
			g.versionFrom.Name(), r.Kind, g.Resource.Version, p.Name(), r.Resource.Version)
	}
	if len(g.policies) == 0 || g.policies[len(g.policies)-1] != p {
		g.policies = append(g.policies, p)
	}
	return g
}

func (b *Binding) fail(p *policies.Policy, err error) {
	b.Errors = append(b.Errors, report.Error{Policy: p.Name(), Message: fmt.Sprintf("%s: %v", p.Position(), err)})
}

func (b *Binding) addTarget(g *group, unplaced []*policies.Policy) {
	if !slices.Contains(g.Verbs, "list") {
		g.err = fmt.Errorf("%s cannot be listed, so it holds no objects to check; take it out of kinds", g.Kind)
	}
	switch {
	case g.err != nil:
		for _, p := range g.policies {
			b.fail(p, g.err)
		}
	case b.Scope.Namespace != "" && !g.Namespaced:
		b.Warnings = append(b.Warnings, fmt.Sprintf("%s is cluster-scoped and was not checked, because -n keeps to one namespace", g.Kind))
	default:
		vars := b.Revision.Settings.With(policies.Settings{Vars: b.Scope.Vars}).Vars
		rules := policies.NewRules(g.policies, unplaced, vars)
		q := cluster.Query{Kind: g.Kind, Namespace: b.Scope.Namespace, Name: b.Scope.Name}
		t := &Target{Query: q.With(queryFor(rules.BodyFields())).WithKeys(), Rules: rules}
		b.Targets = append(b.Targets, t)
		b.byID[g.ID()] = t
	}
}

func (b *Binding) bindRelated(t *Target) {
	for _, p := range t.Rules.Policies() {
		listed := p.Listed()
		for name, whole := range p.Related() {
			t.Related = true
			// An object may well have no owner of a kind that this cluster lacks, so it is no error.
			if kind, err := b.ResolveRelated(name); err == nil {
				b.Related[kind] = cluster.Query{Kind: kind, Whole: whole}.With(b.Related[kind]).With(queryFor(listed[name]))
				if fields, lists := listed[name]; lists {
					b.Listed[kind.ID()] = fieldpath.Union(b.Listed[kind.ID()], fields)
					b.checkListed(p, kind, fields)
				}
				if !slices.Contains(t.RelatedKinds, kind) {
					t.RelatedKinds = append(t.RelatedKinds, kind)
				}
			} else if !p.Optional() {
				b.Warnings = append(b.Warnings, fmt.Sprintf("%s: policy %q: %v", p.Position(), p.Name(), err))
			}
		}
	}
}

// checkListed warns of a misspelt field, which would give an empty list and no error.
func (b *Binding) checkListed(p *policies.Policy, kind cluster.Kind, fields []string) {
	for _, path := range fields {
		if kind.Lacks(path) {
			b.Warnings = append(b.Warnings, fmt.Sprintf("%s: policy %q: list() uses %s, which is no known field of %s; "+
				"check its spelling, and that it does not lead through a list", p.Position(), p.Name(), report.Line(path), kind))
		}
	}
}

// queryFor returns how much of an object's Body these fields need.
func queryFor(fields []string) cluster.Query {
	inBody := slices.DeleteFunc(slices.Clone(fields), func(path string) bool { return !fieldpath.InBody(path) })
	return cluster.Query{Whole: len(inBody) > 0, Fields: strings.Join(inBody, ",")}
}

// ResolveRelated gives a related kind the version that it has as a target, so that all policies see the same fields.
func (b *Binding) ResolveRelated(name string) (cluster.Kind, error) {
	r := b.Catalog.Resolve(name)
	if t := b.byID[r.ID()]; r.Err == nil && t != nil {
		return t.Kind, nil
	}
	return r.Kind, r.Err
}
