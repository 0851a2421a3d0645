package policies

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// Hides reports whether a key's values may be hidden on some object: a policy with record: false names the key, or tools
// keep a copy of a Secret in it. It is for showing values where there is no object to ask about.
func (s *Set) Hides(k Key) bool {
	return holdsObject(k) || slices.ContainsFunc(s.policies, func(p *Policy) bool {
		return !p.Records() && (p.gives(k, nil) || p.mayRemove(k) || p.copies(k, nil))
	})
}

// Redacted returns one of the set's policies as YAML, with a mask in the place of every value that the set Hides.
// A policy with record: false loses its expressions too, since they can quote a value.
func (s *Set) Redacted(p *Policy, mask string) ([]byte, error) {
	d := *p.document
	spec, target := &d.Spec, &d.Spec.Target
	for field, set := range map[Field]*values{Labels: &spec.Labels, Annotations: &spec.Annotations, Taints: &spec.Taints} {
		*set = maps.Clone(*set)
		for name := range *set {
			if !p.Records() || s.Hides(Key{field, name}) {
				(*set)[name] = value{Literal: text{Value: mask}}
			}
		}
	}
	for written, compiled := range map[*selectorSpec]selector{
		&target.Selector: p.target.selector, &target.NamespaceSelector: p.target.namespaceSelector, &target.Exclude.Selector: p.target.excludeSelector,
	} {
		if s.hidesValueOf(compiled) {
			*written = selectorSpec{Text: text{Value: mask}}
		}
	}
	for _, code := range []*text{&target.When, &spec.SuspendWhen, &spec.Copy.From, &spec.Preserve.Identity.Expr.Expr} {
		if !p.Records() && code.Value != "" {
			code.Value = mask
		}
	}
	return yamldoc.Encode(&d)
}

// HidesConditions reports whether Redacted masks any of what decides whether a policy matches.
func (s *Set) HidesConditions(p *Policy) bool {
	t := &p.target
	return !p.Records() && t.when != nil || slices.ContainsFunc([]selector{t.selector, t.namespaceSelector, t.excludeSelector}, s.hidesValueOf)
}

func (s *Set) hidesValueOf(requirements selector) bool {
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return len(r.Values()) > 0 && s.Hides(Key{Labels, r.Key()}) })
}
