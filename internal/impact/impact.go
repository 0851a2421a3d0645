// Package impact finds what starts or stops matching an object when its labels change: its controller,
// a Service, a workload that runs on it. It says how much each effect matters, and leaves what to do to its caller.
//
// It knows label selectors, and that a controller deletes what it has too many of, and whom a taint evicts.
package impact

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/policies"
)

// Severity is how much an effect matters.
type Severity int

// The severities.
const (
	Harmless Severity = iota
	// Disruptive is an overwritten or removed label that changes traffic, admission, or where a running workload may be.
	Disruptive
	// LeavesController is any change that takes the object out of its controller's selector.
	LeavesController
	// RejoinsController is a change that brings the object back into that selector, where it is not known to be one too many.
	RejoinsController
	// Deletes is any change that makes a controller delete an object: it would have one too many, or a Pod on the wrong Node. An eviction is one too.
	Deletes
)

// Depth is how far a label's change is checked. Each has less than the one before.
type Depth int

// The depths.
const (
	// Everything is for an overwrite or a removal.
	Everything Depth = iota
	// AllButAccess is for one on a new object, which must not give itself what the policy takes away.
	AllButAccess
	// Controllers is for an addition, and for a repair, which gives back what was there.
	Controllers
	// LettingGo is for an answer that has to be faster than the controllers are.
	LettingGo
)

// Minds reports whether a change that is checked this far must not have an effect.
func (d Depth) Minds(e Effect) bool {
	switch e.Severity {
	case LeavesController:
		return true
	case Deletes:
		return d <= Controllers || e.ranBefore
	case Disruptive:
		return d == Everything || d == AllButAccess && !e.access
	case Harmless, RejoinsController:
	}
	return false
}

// Selector names one way in which something selects objects.
type Selector struct {
	Kind, Namespace, Name string
	Via                   string // the field
}

// Ref returns what allowImpact has to match: Kind/namespace/name, or Kind/name.
func (s Selector) Ref() string { return path.Join(s.Kind, s.Namespace, s.Name) }

// Effect is a selector that starts or stops matching the object.
type Effect struct {
	Selector
	Starts   bool
	Severity Severity
	// Keys are the labels or taints whose change brings it about. Only a taint's name has a colon.
	Keys []string
	// ranBefore says that it is an evicted Pod which is older than its Node, and so has won no race with a repair.
	ranBefore bool

	access bool // it is a NetworkPolicy's, admission's, Pod Security's or RBAC's
}

// Change is one object's labels, before and after.
type Change struct {
	Kind   schema.GroupKind
	Object *policies.Object
	After  map[string]string
	// Taints, if set, are the ones that a Node is to have.
	Taints map[string]string
	// Depths has the labels and taints that are checked less far than they would be.
	Depths map[string]Depth
}

// Depth returns how far one label's change is checked.
func (c Change) Depth(label string) Depth {
	if _, present := c.Object.Labels[label]; !present {
		return max(c.Depths[label], Controllers)
	}
	return c.Depths[label]
}

func (c Change) deepest(labels []string) Depth {
	depth := LettingGo
	for _, label := range labels {
		depth = min(depth, c.Depth(label))
	}
	return depth
}

// changed returns the labels that are added, and those that are overwritten or removed. Both are sorted.
func (c Change) changed() (added, destroyed []string) {
	for name := range c.After {
		if _, present := c.Object.Labels[name]; !present {
			added = append(added, name)
		}
	}
	for name, old := range c.Object.Labels {
		if value, present := c.After[name]; !present || value != old {
			destroyed = append(destroyed, name)
		}
	}
	slices.Sort(added)
	slices.Sort(destroyed)
	return added, destroyed
}

// withLabel returns a copy of labels in which one is as it is in from.
func withLabel(labels, from map[string]string, name string) map[string]string {
	out := make(map[string]string, len(labels)+1)
	maps.Copy(out, labels)
	delete(out, name)
	if value, present := from[name]; present {
		out[name] = value
	}
	return out
}

// Scope is where, and how recently, a check reads.
type Scope struct {
	Catalog   *cluster.Catalog
	Namespace string // "" for all
	// Since is the earliest that anything may have been read.
	Since time.Time
	// Relabelled, which may be nil, has the labels that some Namespaces are about to have.
	Relabelled map[string]map[string]string
	// Remedy, if set, is how to get a permission that is missing.
	Remedy string
}

// Result is what a check found.
type Result struct {
	Effects []Effect
	Gaps    []Gap
	// UnknownSelector says that the object has a controller whose selector cannot be read.
	UnknownSelector bool
}

// Check is for a change that is about to be written. It reads only what the depths of its labels need.
func (c *Checker) Check(ctx context.Context, scope Scope, change Change) Result {
	x := c.newCheck(ctx, scope, change)
	x.depth = min(change.deepest(x.added), change.deepest(x.destroyed))
	x.checkController()
	free := metav1.GetControllerOfNoCopy(change.Object) == nil
	x.checkSelectors(func(s source) bool { return !s.onlyInPlans && x.depth <= s.depth && (free || !s.adopts) })
	x.checkEvictions()
	return x.Result
}

// Explore is for a review. It also finds what added labels do, and what other controllers than the object's own select.
func (c *Checker) Explore(ctx context.Context, scope Scope, change Change) Result {
	x := c.newCheck(ctx, scope, change)
	x.exploring = true
	x.checkController()
	x.checkSelectors(func(source) bool { return true })
	return x.Result
}

// ExploreTaints is for a review. It finds the Pods that a change of taints evicts, and the DaemonSets that it lets in or keeps out.
func (c *Checker) ExploreTaints(ctx context.Context, scope Scope, change Change) Result {
	x := c.newCheck(ctx, scope, change)
	x.checkEvictions()
	x.checkDaemonSets()
	return x.Result
}

// ChangesAccess reports whether a NetworkPolicy, admission, Pod Security or RBAC would treat the object differently.
func (c *Checker) ChangesAccess(ctx context.Context, scope Scope, change Change) bool {
	x := c.newCheck(ctx, scope, change)
	x.checkSelectors(func(s source) bool { return !s.onlyInPlans && s.depth == Everything })
	return slices.ContainsFunc(x.Effects, func(e Effect) bool { return e.access })
}

// MayRead reports whether Check can have to read anything for a change to this object.
func (s Scope) MayRead(kind schema.GroupKind, o *policies.Object) bool {
	return controllerOf(o) != nil || len(sourcesOf(s.Catalog, kind)) > 0
}

// check is one call of a Checker.
type check struct {
	*Checker
	Result
	ctx              context.Context
	scope            Scope
	change           Change
	added, destroyed []string
	depth            Depth // of the label that is checked furthest
	exploring        bool
	listsAgain       bool // the lists of all namespaces are known to be out of date
}

func (c *Checker) newCheck(ctx context.Context, scope Scope, change Change) *check {
	x := &check{Checker: c, ctx: ctx, scope: scope, change: change}
	x.added, x.destroyed = change.changed()
	return x
}

func (x *check) checkSelectors(needed func(source) bool) {
	all := slices.DeleteFunc(slices.Clone(sourcesOf(x.scope.Catalog, x.change.Kind)), func(s source) bool { return !needed(s) })
	x.listsAgain = x.change.Kind == nodeKind && slices.ContainsFunc(all, x.hasNewWorkloadOnNode)
	for _, s := range all {
		x.checkMatchers(x.matchers(s))
	}
	if x.change.Kind == namespaceKind && x.depth == Everything {
		x.checkMatchers(podSecurity(x.change))
	}
}

func (x *check) checkMatchers(matchers []matcher) {
	o := x.change.Object
	for i := range matchers {
		m := &matchers[i]
		if m.namespace != "" && m.namespace != o.Namespace {
			continue
		}
		starts := m.matches(o.Name, x.change.After)
		if starts == m.matches(o.Name, o.Labels) || m.namespaces != nil && !x.namespaceMatches(m) {
			continue
		}
		if slices.ContainsFunc(x.Effects, func(e Effect) bool { return e.Selector == m.Selector }) {
			continue // It is the controller's.
		}
		labels, destructive := x.blame(m)
		x.Effects = append(x.Effects, Effect{
			Selector: m.Selector, Starts: starts, Keys: labels, Severity: x.severity(m, starts, destructive),
			access: m.harms == eitherWay || m.harms == byChangingLevel,
		})
	}
}

// blame returns the labels that have to stay as they are for a selector to go on as before. Additions come first,
// so that a label's new name can stand in for its old one. If they alone are the cause, the effect is not destructive.
func (x *check) blame(m *matcher) (labels []string, destructive bool) {
	o := x.change.Object
	before, state := m.matches(o.Name, o.Labels), o.Labels
	for _, name := range x.added {
		state = withLabel(state, x.change.After, name)
	}
	if m.matches(o.Name, state) != before {
		needless := func(name string) bool { return m.matches(o.Name, withLabel(state, o.Labels, name)) != before }
		if needed := slices.DeleteFunc(slices.Clone(x.added), needless); len(needed) > 0 {
			return needed, false
		}
		return x.added, false
	}
	for _, name := range x.destroyed {
		if next := withLabel(state, x.change.After, name); m.matches(o.Name, next) == before {
			state = next
		} else {
			labels = append(labels, name)
		}
	}
	return labels, true
}

func (x *check) severity(m *matcher, starts, destructive bool) Severity {
	when := func(does bool, s Severity) Severity {
		if does {
			return s
		}
		return Harmless
	}
	switch m.harms {
	case byAdopting:
		return when(starts && metav1.GetControllerOfNoCopy(x.change.Object) == nil && x.isFull(m.Selector, m.controller), Deletes)
	case byLeavingNode:
		return when(!starts && x.hasPodOnNode(m.Selector, Controllers), Deletes)
	case byStoppingWithPods:
		return when(destructive && !starts && x.hasPodOnNode(m.Selector, AllButAccess), Disruptive)
	case byStoppingWithClaim:
		return when(destructive && !starts && x.usesClaimOnNode(m), Disruptive)
	case byStopping:
		return when(destructive && !starts, Disruptive)
	case eitherWay:
		return when(destructive && (x.change.Kind != namespaceKind || x.podsInNamespace(m.Selector).any), Disruptive)
	case byChangingLevel:
		return when(destructive && !starts && x.levelReachesPods(m.Selector), Disruptive)
	case never:
	}
	return Harmless
}
