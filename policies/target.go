package policies

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/metadrift/metadrift/internal/hint"
)

// target is a policy's conditions. A nil one was not given.
type target struct {
	names, namespaces               globs
	excludeNames, excludeNamespaces globs
	selector, excludeSelector       selector
	namespaceSelector               selector
	when                            *expression
	share                           *share
}

// share is a percentage of the objects. It is another for each policy, so that the same objects are not always the first.
type share struct {
	policy  string
	percent int32
}

// has must give the same answer in every release: a change would move a rollout to other objects.
func (s *share) has(o *Object) bool {
	if s == nil {
		return true
	}
	sum := sha256.Sum256([]byte(s.policy + "/" + o.Namespace + "/" + o.Name))
	return int64(binary.BigEndian.Uint32(sum[:])%100) < int64(s.percent)
}

type selector []labels.Requirement

func (s selector) matches(l map[string]string) bool {
	for i := range s {
		if !s[i].Matches(labels.Set(l)) {
			return false
		}
	}
	return true
}

func (s selector) has(label string) bool {
	return slices.ContainsFunc(s, func(r labels.Requirement) bool { return r.Key() == label })
}

var kindSyntax = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9-]*(\.[A-Za-z0-9.-]*)?|\*\.[a-z0-9][a-z0-9.-]*)$`)

func (c *checker) target(p *Policy, s targetSpec, n *yaml.Node) target {
	for _, kind := range s.Kinds {
		if kind.Value == "*" {
			c.errorf(kind.Line, `"*" would need the right to patch everything; list the kinds, a category such as all, or a group such as "*.example.com"`)
		} else if !kindSyntax.MatchString(kind.Value) {
			c.errorf(kind.Line, "%s is not a kind; list each as kubectl takes it, such as [Node, deploy, Machine.cluster.x-k8s.io], "+
				`or a whole group as "*.example.com"`,
				quote(kind.Value))
		}
	}
	t := target{
		names:             c.globs(s.Names, "names"),
		namespaces:        c.globs(s.Namespaces, "namespaces"),
		excludeNames:      c.globs(s.Exclude.Names, "exclude.names"),
		excludeNamespaces: c.globs(s.Exclude.Namespaces, "exclude.namespaces"),
		selector:          c.selector(s.Selector, "selector"),
		excludeSelector:   c.selector(s.Exclude.Selector, "exclude.selector"),
		namespaceSelector: c.selector(s.NamespaceSelector, "namespaceSelector"),
	}
	switch {
	case s.Percent == nil, *s.Percent == 100:
	case *s.Percent < 0 || *s.Percent > 100:
		c.errorf(lineOf(n, "spec", "target", "percent"), "spec.target.percent is %d; give a whole number from 0 to 100", *s.Percent)
	default:
		t.share = &share{p.name, *s.Percent}
	}
	if s.When.Value != "" {
		t.when = c.expression(p, s.When, givesBool, "when")
	}
	return t
}

var selectorOperators = map[string]selection.Operator{
	"In": selection.In, "NotIn": selection.NotIn, "Exists": selection.Exists, "DoesNotExist": selection.DoesNotExist,
}

func (c *checker) selector(s selectorSpec, where string) selector {
	out, err := labels.ParseToRequirements(s.Text.Value)
	if err != nil {
		c.errorf(s.Text.Line, `%s: %s is not valid; write it as kubectl -l takes it, such as "pool=a,tier in (x,y),!legacy"`,
			where, quote(s.Text.Value))
	}
	add := func(key text, op selection.Operator, values list) {
		k := Key{Labels, key.Value}
		err := checkKey(k)
		for _, v := range values {
			if err == nil {
				err = checkValue(k, v.Value)
			}
		}
		if err != nil {
			c.errorf(key.Line, "%s: %s: %v", where, k, err)
		} else if r, err := labels.NewRequirement(key.Value, op, values.strings()); err != nil {
			c.errorf(key.Line, "%s: %s: In and NotIn need values, and Exists and DoesNotExist take none", where, k)
		} else {
			out = append(out, *r)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Match.MatchLabels)) {
		if v := s.Match.MatchLabels[name]; v.Line != 0 {
			add(text{name, v.Line}, selection.Equals, list{v})
		}
	}
	for _, r := range s.Match.MatchExpressions {
		if op, ok := selectorOperators[r.Operator.Value]; ok {
			add(r.Key, op, r.Values)
		} else {
			c.errorf(max(r.Operator.Line, r.Key.Line), "%s: unknown operator %s; %s", where, quote(r.Operator.Value),
				hint.Choose(r.Operator.Value, slices.Sorted(maps.Keys(selectorOperators))))
		}
	}
	if len(out) == 0 {
		return nil
	}
	return out
}

// without drops the conditions that p's own writes can turn against it, as a
// rename does when it selects on the label that it removes.
func (t target) without(p *Policy) target {
	// leaves reports whether p's write of r's label can leave r with this outcome.
	leaves := func(r labels.Requirement, outcome bool) bool {
		k := Key{Labels, r.Key()}
		s, isSet := p.set[k]
		if _, exact := p.remove[k]; exact || p.mayRemove(k) && !p.copies(k, nil) {
			return r.Matches(labels.Set{}) == outcome
		}
		if isSet && s.expr == nil || r.Operator() == selection.Exists || r.Operator() == selection.DoesNotExist {
			return (isSet || p.copies(k, nil)) && r.Matches(labels.Set{k.Name: s.literal}) == outcome
		}
		return isSet || p.copies(k, nil)
	}
	t.selector = slices.DeleteFunc(slices.Clone(t.selector), func(r labels.Requirement) bool { return leaves(r, false) })
	if slices.ContainsFunc(t.excludeSelector, func(r labels.Requirement) bool { return leaves(r, true) }) {
		t.excludeSelector = nil
	}
	for _, k := range slices.AppendSeq(slices.Collect(maps.Keys(p.set)), maps.Keys(p.remove)) {
		if t.when.mentions(k) {
			t.when = nil
		}
	}
	if t.when != nil && len(p.removeGlobs) > 0 {
		for word := range t.when.words {
			for _, k := range append(Key{Taints, word}.withEffects(), Key{Labels, word}, Key{Annotations, word}) {
				if t.when.mentions(k) && p.mayRemove(k) {
					t.when = nil
				}
			}
		}
	}
	return t
}

// match is the outcome of a target's conditions on one object.
type match struct {
	failed string // the condition that is false, or ""
	err    error  // why a condition has no answer; errNoOpinion is one reason
}

func (t *target) match(e *evaluator, o *Object) match {
	ns := o.namespace()
	switch {
	case t.names != nil && !t.names.match(o.Name):
		return match{failed: "names"}
	case t.namespaces != nil && (ns == "" || !t.namespaces.match(ns)):
		return match{failed: "namespaces"}
	case !t.selector.matches(o.Labels):
		return match{failed: "selector"}
	case t.excludeNames.match(o.Name):
		return match{failed: "exclude.names"}
	case ns != "" && t.excludeNamespaces.match(ns):
		return match{failed: "exclude.namespaces"}
	case t.excludeSelector != nil && t.excludeSelector.matches(o.Labels):
		return match{failed: "exclude.selector"}
	case t.namespaceSelector != nil && ns == "":
		return match{failed: "namespaceSelector"}
	case !t.share.has(o):
		return match{failed: "percent"}
	}
	if t.namespaceSelector != nil {
		namespace, err := e.namespaceOf(o, false)
		if err != nil {
			return match{err: within("namespaceSelector", err)}
		}
		if !t.namespaceSelector.matches(namespace.Labels) {
			return match{failed: "namespaceSelector"}
		}
	}
	if t.when != nil {
		if ok, err := e.boolean(t.when, o); err != nil {
			return match{err: within("when", err)}
		} else if !ok {
			return match{failed: "when"}
		}
	}
	return match{}
}
