package policies

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/metadrift/metadrift/internal/fieldpath"
)

// Rules are the policies for one kind. They are immutable and safe for concurrent use.
type Rules struct {
	policies   []*Policy
	unplaced   []*Policy
	vars       map[string]string
	bodyFields []string

	naming     map[Key][]*Policy // by each exact key that they set or require
	copying    []*Policy
	preserving []*Policy
	removing   []*Policy
	unrecorded []*Policy // those with record: false, the unplaced too
	// computes says that some policy has an expression. selectedOn has the labels that selectors name.
	computes   bool
	selectedOn map[string]bool

	requiresTaints bool

	// The policies, by one condition each that an object must meet, so that a
	// thousand of them cost an object little more than one.
	byName, byNamespace prefixIndex
	byLabel             map[[2]string][]int
	unindexed           []int
}

// NewRules combines the policies that target one kind. unplaced are those with a
// kind that could not be resolved: it might be this one, so their keys are never orphaned.
func NewRules(targeting, unplaced []*Policy, vars map[string]string) *Rules {
	r := &Rules{policies: slices.Clone(targeting), unplaced: slices.Clone(unplaced), vars: maps.Clone(vars),
		naming: map[Key][]*Policy{}, byLabel: map[[2]string][]int{}, selectedOn: map[string]bool{}}
	for i, p := range r.policies {
		for _, e := range p.expressions {
			r.bodyFields = fieldpath.Union(r.bodyFields, e.bodyFields)
		}
		for _, named := range slices.AppendSeq(slices.Collect(maps.Keys(p.set)), maps.Keys(p.require)) {
			for _, k := range named.withEffects() {
				r.naming[k] = append(r.naming[k], p)
			}
		}
		r.requiresTaints = r.requiresTaints || len(p.document.Spec.Require.Taints) > 0
		if p.copy != nil {
			r.copying = append(r.copying, p)
		}
		if p.preserve != nil {
			r.preserving = append(r.preserving, p)
		}
		if len(p.remove)+len(p.removeGlobs) > 0 {
			r.removing = append(r.removing, p)
		}
		r.computes = r.computes || len(p.expressions) > 0
		for _, requirement := range slices.Concat(p.target.selector, p.target.excludeSelector, p.target.namespaceSelector) {
			r.selectedOn[requirement.Key()] = true
		}
		r.index(i, &p.target)
	}
	r.unrecorded = slices.DeleteFunc(slices.Concat(targeting, unplaced), (*Policy).Records)
	return r
}

// Policies returns the policies that target the kind.
func (r *Rules) Policies() []*Policy { return slices.Clone(r.policies) }

// ReadsWhole reports whether expressions need the objects' Body. A Node's taints always need it.
func (r *Rules) ReadsWhole() bool { return len(r.bodyFields) > 0 }

// BodyFields returns the paths of all that expressions read of a Body, as in ListRef.Fields.
func (r *Rules) BodyFields() []string { return slices.Clone(r.bodyFields) }

// Writes is Policy.Writes for the policy of this name. It is false if there is none.
func (r *Rules) Writes(policy string) bool {
	return slices.ContainsFunc(r.policies, func(p *Policy) bool { return p.name == policy && p.Writes() })
}

// MayRead reports whether a change to a key could change what the policies want of the object that carries it.
func (r *Rules) MayRead(k Key) bool {
	return r.computes || k.Field == Labels && r.selectedOn[k.Name] || k.Field == Taints && r.requiresTaints
}

// MayWrite reports whether a policy could set or remove a key, on any object. Pruning can remove others too.
func (r *Rules) MayWrite(k Key) bool {
	return slices.ContainsFunc(r.policies, func(p *Policy) bool {
		return p.Writes() && (p.decides(k) || p.copies(k, nil) || p.preserves(k, nil) || p.mayRemove(k))
	})
}

// MayRemove reports whether a policy could remove a key, on any object. Pruning can remove others too.
func (r *Rules) MayRemove(k Key) bool {
	return slices.ContainsFunc(r.removing, func(p *Policy) bool { return p.Writes() && p.mayRemove(k) })
}

func (r *Rules) index(i int, t *target) {
	if r.byName.add(i, t.names) {
		return
	}
	if at := slices.IndexFunc(t.selector, needsValue); at >= 0 {
		for _, v := range t.selector[at].ValuesUnsorted() {
			pair := [2]string{t.selector[at].Key(), v}
			r.byLabel[pair] = append(r.byLabel[pair], i)
		}
		return
	}
	if !r.byNamespace.add(i, t.namespaces) {
		r.unindexed = append(r.unindexed, i)
	}
}

func needsValue(r labels.Requirement) bool {
	return r.Operator() == selection.Equals || r.Operator() == selection.DoubleEquals || r.Operator() == selection.In
}

// candidates returns, in order, the policies that may match the object as it is or as it is about to be.
func (r *Rules) candidates(live, pending *Object) []int {
	found := slices.Concat(r.unindexed, r.byName.find(live.Name), r.byNamespace.find(live.namespace()))
	if len(r.byLabel) > 0 {
		for _, o := range slices.Compact([]*Object{live, pending}) {
			for k, v := range o.Labels {
				found = append(found, r.byLabel[[2]string{k, v}]...)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

type prefixIndex struct {
	entries map[string][]int
	lengths []int
}

func (x *prefixIndex) add(i int, patterns globs) bool {
	if len(patterns) == 0 || slices.ContainsFunc(patterns, func(g glob) bool { return g.prefix() == "" }) {
		return false
	}
	if x.entries == nil {
		x.entries = map[string][]int{}
	}
	for _, g := range patterns {
		prefix := g.prefix()
		x.entries[prefix] = append(x.entries[prefix], i)
		if !slices.Contains(x.lengths, len(prefix)) {
			x.lengths = append(x.lengths, len(prefix))
		}
	}
	return true
}

func (x *prefixIndex) find(name string) []int {
	var found []int
	for _, n := range x.lengths {
		if n <= len(name) {
			found = append(found, x.entries[name[:n]]...)
		}
	}
	return found
}
