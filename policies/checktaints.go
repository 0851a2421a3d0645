package policies

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

// checkTaintName takes KEY:EFFECT, or KEY alone.
func checkTaintName(k Key) error {
	key, effect := k.Taint()
	switch {
	case strings.Contains(key, "="), strings.HasSuffix(k.Name, "-") && !slices.Contains(effects, effect):
		key, _, _ = strings.Cut(key, "=")
		return fmt.Errorf("that is kubectl's form; write %s", quote(strings.TrimRight(key+":"+effect, ":-")))
	case strings.Contains(k.Name, ":") && !slices.Contains(effects, effect):
		return fmt.Errorf("unknown effect %s; %s", quote(effect), hint.Choose(effect, effects))
	case k.IsStartupTaint():
		return errors.New("a kubelet sets it, and metadrift lifts it once the Node is whole; delete it from the policy")
	}
	return checkKey(Key{Labels, key})
}

// ourForm returns the line under spec.taints for a taint in kubectl's form, KEY=VALUE:EFFECT.
func ourForm(taint string) string {
	keyAndValue, effect, _ := strings.Cut(taint, ":")
	key, value, _ := strings.Cut(keyAndValue, "=")
	return quote(cmp.Or(key, "dedicated")+":"+cmp.Or(effect, effects[0])) + ": " + quote(value)
}

// taintsMap returns spec.taints without the entries that are in kubectl's form or a Node's, for which it reports ours.
func (c *checker) taintsMap(n *yaml.Node) *yaml.Node {
	rest := &yaml.Node{Kind: yaml.MappingNode}
	refuse := func(line int, taint string) {
		c.errorf(line, "spec.taints is a map from KEY:EFFECT to a value; write %s", ourForm(taint))
		c.misshapen = true
	}
	if n.Kind != yaml.MappingNode {
		for _, item := range items(n) {
			if item.Kind == yaml.ScalarNode {
				refuse(item.Line, item.Value)
			} else {
				refuse(item.Line, yamldoc.Scalar(item, "key")+"="+yamldoc.Scalar(item, "value")+":"+yamldoc.Scalar(item, "effect"))
			}
		}
		return rest
	}
	for k, v := range yamldoc.Pairs(n) {
		switch hasValue, hasEffect := strings.Contains(k.Value, "="), strings.Contains(k.Value, ":"); {
		case hasValue && hasEffect:
			refuse(k.Line, k.Value)
		case hasValue, !hasEffect && slices.Contains(effects, v.Value):
			refuse(k.Line, k.Value+":"+v.Value)
		case !hasEffect:
			refuse(k.Line, k.Value+"="+v.Value)
		default:
			rest.Content = append(rest.Content, k, v)
		}
	}
	return rest
}

// taintPatterns checks the entries of remove.taints or preserve.taints, and gives every effect to those that name none.
func (c *checker) taintPatterns(entries list, section string) (patterns list) {
	for _, t := range entries {
		k, literal := Key{Taints, t.Value}, glob(t.Value).literal()
		key, effect := k.Taint()
		var err error
		switch {
		case literal, strings.Contains(key, "="):
			err = checkTaintName(k)
		case strings.Contains(k.Name, ":") && !slices.ContainsFunc(effects, globs{glob(effect)}.match):
			err = fmt.Errorf("unknown effect %s; %s", quote(effect), hint.Choose(effect, effects))
		}
		switch {
		case err != nil:
			c.errorf(t.Line, "%s: %s: %v", section, k, err)
		case literal:
			for _, exact := range k.withEffects() {
				patterns = append(patterns, text{exact.Name, t.Line})
			}
		case effect == "" && !strings.HasSuffix(key, "*"):
			patterns = append(patterns, text{key + ":*", t.Line})
		default:
			patterns = append(patterns, t)
		}
	}
	return patterns
}

// NamesTaints reports whether the policy sets, preserves, removes or requires any taint.
func (p *Policy) NamesTaints() bool {
	s := &p.document.Spec
	return len(s.Taints)+len(s.Preserve.Taints)+len(s.Remove.Taints)+len(s.Require.Taints) > 0
}

func (c *checker) checkTaintedKinds(p *Policy) {
	for _, kind := range p.document.Spec.Target.Kinds {
		if p.NamesTaints() && !isCoreKind(kind.Value, nodeNames...) {
			c.errorf(kind.Line, "only a Node has taints, and the policy targets %s; put the taints in a policy with kinds: [Node]", quote(kind.Value))
		}
	}
}
