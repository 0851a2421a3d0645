package revision

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/report"
)

// Binding is a revision whose kinds have been found in one cluster. It is immutable: its methods return changed copies.
type Binding struct {
	Revision *Revision
	Catalog  *cluster.Catalog
	Scope    Scope
	Targets  []*Target
	// Related has the kinds that expressions and namespace selectors read, each with how much of it.
	Related map[cluster.Kind]cluster.Query
	// Listed has the fields that list() reads of each kind.
	Listed   map[schema.GroupKind][]string
	Errors   []report.Error
	Warnings []string

	byID      map[schema.GroupKind]*Target
	uncounted []*Target
}

// Target returns the target for a kind, or nil.
func (b *Binding) Target(id schema.GroupKind) *Target { return b.byID[id] }

// Preserves reports whether any policy preserves keys.
func (b *Binding) Preserves() bool {
	return slices.ContainsFunc(b.Targets, func(t *Target) bool { return t.Rules.Preserves() })
}

// Only returns a binding whose sweeps go through only some targets. Decisions still see the others as they would be repaired.
func (b Binding) Only(keep func(*Target) bool) *Binding {
	b.Targets = slices.DeleteFunc(slices.Clone(b.Targets), func(t *Target) bool { return !keep(t) })
	return &b
}

// WithSettings returns a binding whose settings have been changed. The variables stay as they were bound.
func (b Binding) WithSettings(change func(*Settings)) *Binding {
	r := *b.Revision
	change(&r.Settings)
	b.Revision = &r
	return &b
}

// Reporting returns a binding whose sweeps report these errors and warnings in place of its own.
func (b Binding) Reporting(errors []report.Error, warnings []string) *Binding {
	b.Errors, b.Warnings = errors, warnings
	return &b
}

// WithUncounted returns a binding in which these targets have yet to be counted against the cap on changes.
func (b Binding) WithUncounted(targets []*Target) *Binding {
	b.uncounted = targets
	return &b
}

// IsUncounted reports whether WithUncounted was given a kind.
func (b *Binding) IsUncounted(kind schema.GroupKind) bool {
	return slices.ContainsFunc(b.uncounted, func(t *Target) bool { return t.Kind.ID() == kind })
}

// Queries returns one query for each kind that repairs by some bindings read. A binding may be nil.
func Queries(bindings ...*Binding) (merged []cluster.Query) {
	for _, b := range bindings {
		if b == nil {
			continue
		}
		queries := slices.Collect(maps.Values(b.Related))
		for _, t := range b.Targets {
			queries = append(queries, t.Query)
		}
		if mutators, err := cluster.MutatorQueries(b.Catalog); err == nil && b.Revision.Settings.Guard == GuardAuto {
			queries = append(queries, mutators...)
		}
		for _, q := range queries {
			switch i := slices.IndexFunc(merged, func(other cluster.Query) bool { return other.Kind == q.Kind }); {
			case i >= 0:
				merged[i] = merged[i].With(q)
			case q.Kind.Namespaced || b.Scope.Namespace == "": // A tenant's Role cannot watch the others.
				merged = append(merged, cluster.Query{Kind: q.Kind, Namespace: b.Scope.Namespace}.With(q))
			}
		}
	}
	return merged
}
