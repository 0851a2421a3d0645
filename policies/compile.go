package policies

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

var policyName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]{0,252}$`)

// compile checks one policy. It returns nil if the policy has no usable name.
func (c *checker) compile(n *yaml.Node) *Policy {
	c.policy = yamldoc.Scalar(n, "metadata", "name")
	c.misshapen = false
	c.report(yamldoc.Faults(n))
	d := &document{}
	c.decode(n, d, "")
	s := &d.Spec
	p := &Policy{name: d.Metadata.Name.Value, position: c.position(n.Line), document: d, set: map[Key]setting{}}

	if len(s.Target.Kinds) == 0 && !c.misshapen {
		c.errorf(lineOf(n, "spec", "target", "kinds"), "spec.target.kinds is missing; name at least one kind, such as [Node]")
	}
	p.target = c.target(p, s.Target, n)
	p.selectorPosition = c.position(lineOf(n, "spec", "target", "selector"))
	c.settings(p, Labels, s.Labels)
	c.settings(p, Annotations, s.Annotations)
	c.settings(p, Taints, s.Taints)
	c.checkTaintedKinds(p)
	p.remove = c.keys(c.removeGlobs(p, s.Remove), "remove", func(k Key, line int) {
		c.writable(p, k, line)
		if _, ok := p.set[k]; ok {
			c.errorf(line, "%s is both set and removed; keep one of the two", k)
		}
	})
	p.require = c.keys(s.Require, "require", func(k Key, line int) {
		if _, ok := p.remove[k]; ok {
			c.errorf(line, "%s is both required and removed; keep one of the two", k)
		}
	})
	p.copy = c.copier(p, s.Copy, lineOf(n, "spec", "copy"))
	p.preserve = c.preservation(p, s.Preserve, lineOf(n, "spec", "preserve"))
	p.mode = c.mode(s.Mode)
	p.takeOverFrom = c.globs(s.TakeOverFrom, "takeOverFrom")
	p.handOverTo = c.globs(s.HandOverTo, "handOverTo")
	if s.SuspendWhen.Value != "" {
		p.suspendWhen = c.expression(p, s.SuspendWhen, givesBool, "suspendWhen")
	}
	c.checkAllowImpact(s.AllowImpact)
	c.checkOwnership(p, n)
	c.checkLock(p)
	p.retains = p.target.without(p)

	c.checkOwnNamespace(p, n)
	if len(p.set)+len(p.remove)+len(p.removeGlobs)+len(p.require) == 0 && p.copy == nil && p.preserve == nil {
		c.warnf(n.Line, "it names no key; add labels, annotations, taints, copy, preserve, remove or require under spec")
	}
	switch {
	case policyName.MatchString(p.name):
		return p
	case p.name != "":
		c.errorf(d.Metadata.Name.Line, "the name must start with a letter or digit, "+
			"and hold up to 253 letters, digits, '-', '_', '.' or ':'")
	case !c.misshapen:
		c.errorf(lineOf(n, "metadata", "name"), "metadata.name is missing; give the policy a name that is unique in the source")
	}
	return nil
}

// checkOwnership finds the fields on who owns a key that do not go together.
func (c *checker) checkOwnership(p *Policy, n *yaml.Node) {
	s := &p.document.Spec
	if len(s.TakeOverFrom) > 0 && p.mode == Fill {
		c.warnf(s.TakeOverFrom[0].Line, "takeOverFrom has no effect in fill mode, which accepts any value; use restore")
	}
	if !p.owns() && p.mode != Fill && p.mode != Audit {
		c.errorf(lineOf(n, "spec", "own"), "own: false needs mode: fill, since metadrift cannot update a value that it does not own")
	}
	if s.Adopt && (!p.owns() || len(s.HandOverTo) > 0) {
		c.errorf(lineOf(n, "spec", "adopt"), "adopt makes metadrift an owner of a key, and handOverTo and own: false do the opposite; keep one of them")
	}
}

// checkOwnNamespace refuses a policy that reaches beyond its metadata.namespace. That field, which
// kustomize's namespace sets, looks as if it chose the objects, and chooses none.
func (c *checker) checkOwnNamespace(p *Policy, n *yaml.Node) {
	namespace := yamldoc.Scalar(n, "metadata", "namespace")
	if namespace == "" || c.misshapen {
		return
	}
	target := p.document.Spec.Target
	only := func(values []string) bool { return slices.Equal(slices.Compact(values), []string{namespace}) }
	limited := only(target.Namespaces.strings())
	if len(target.Kinds) == 1 && slices.Contains([]string{"namespace", "namespaces", "ns"}, strings.ToLower(target.Kinds[0].Value)) {
		limited = limited || only(target.Names.strings())
	}
	for _, r := range p.target.namespaceSelector {
		limited = limited || r.Key() == namespaceName.Name && only(r.ValuesUnsorted()) && r.Matches(labels.Set{r.Key(): namespace})
	}
	if !limited {
		c.errorf(lineOf(n, "metadata", "namespace"), "the namespace %s does not limit the policy, which would still apply outside it; "+
			"set spec.target.namespaces to [%[1]s], with a patch if this is an overlay, or delete the namespace here", quote(namespace))
	}
}

var impactEntry = regexp.MustCompile(`^([A-Z*?\[][A-Za-z0-9*?\[\]^-]*(/[^/]+){1,2}|([A-Z][A-Za-z0-9]*)?\*[A-Za-z0-9*]*)$`)

func (c *checker) checkAllowImpact(l list) {
	for _, t := range l {
		if !impactEntry.MatchString(t.Value) {
			c.errorf(t.Line, `allowImpact: %s can match nothing; write Kind/namespace/name or Kind/name, `+
				`with the kind's capitals, such as "DaemonSet/logging/fluentd"`,
				quote(t.Value))
		}
	}
	c.globs(l, "allowImpact")
}

func (c *checker) mode(t text) Mode {
	if t.Value == "" {
		return Restore
	}
	if !slices.Contains(modes, Mode(t.Value)) {
		c.errorf(t.Line, "unknown mode %s; %s", quote(t.Value), hint.Choose(t.Value, []string{"audit", "fill", "restore", "enforce"}))
	}
	return Mode(t.Value)
}

func (c *checker) settings(p *Policy, field Field, vs values) {
	for _, name := range slices.Sorted(maps.Keys(vs)) {
		k, v := Key{field, name}, vs[name]
		if err := checkKey(k); err != nil {
			c.errorf(v.KeyLine, "%s: %v", k, err)
		}
		if k == LastApplied {
			c.errorf(v.KeyLine, "%s belongs to kubectl apply; delete it from the policy", k)
		}
		c.writable(p, k, v.KeyLine)
		s := setting{literal: v.Literal.Value, position: c.position(max(v.Literal.Line, v.Expr.Expr.Line))}
		if v.Expr.Expr.Line != 0 {
			s.expr = c.expression(p, v.Expr.Expr, givesString, k.String())
		} else if err := p.checkValue(k, s.literal); err != nil {
			c.errorf(v.Literal.Line, "%s: %v", k, err)
		} else if kyvernoVariable.MatchString(s.literal) {
			c.warnf(v.Literal.Line, "%s: the value is written as it stands, braces and all; to compute it, write {expr: object.metadata.name} or the like", k)
		} else {
			c.checkPodSecurity(p, k, v.Literal)
		}
		p.set[k] = s
	}
}

func (c *checker) writable(p *Policy, k Key, line int) {
	if k == TaintOwners {
		c.errorf(line, "%s is where metadrift notes which taints are its own; delete it from the policy", k)
	}
	if k == namespaceName && p.targetsCore("namespace", "namespaces", "ns") {
		c.errorf(line, "%s is set by the API server on every Namespace and cannot be changed; delete it from the policy", k)
	}
}

func (c *checker) keys(s keysSpec, section string, check func(k Key, line int)) map[Key]Position {
	keys := map[Key]Position{}
	for field, names := range map[Field]list{Labels: s.Labels, Annotations: s.Annotations, Taints: s.Taints} {
		for _, t := range names {
			k := Key{field, t.Value}
			if strings.ContainsAny(t.Value, globCharacters) {
				c.errorf(t.Line, "%s: %s takes exact keys, not globs; list each key", k, section)
			} else if err := checkKey(k); err != nil {
				c.errorf(t.Line, "%s: %s: %v", section, k, err)
			}
			check(k, t.Line)
			keys[k] = c.position(t.Line)
		}
	}
	return keys
}

func (c *checker) copier(p *Policy, s copySpec, line int) *copier {
	hasKeys := len(s.Labels)+len(s.Annotations) > 0
	switch {
	case s.From.Value == "" && !hasKeys, c.misshapen && (s.From.Value == "" || !hasKeys):
		return nil
	case s.From.Value == "":
		c.errorf(line, "copy.from is missing; say where the keys come from, such as namespaceObject.metadata")
		return nil
	case !hasKeys:
		c.errorf(line, `copy names no keys; add labels or annotations, such as [team, "cost.example.com/*"]`)
	}
	return &copier{
		from: c.expression(p, s.From, givesMap, "copy.from"), keys: c.keyGlobs(p, keysSpec{Labels: s.Labels, Annotations: s.Annotations}, "copy", "copied"),
		exclude: c.globs(s.Exclude, "copy.exclude"), position: c.position(line),
	}
}

// keyGlobs checks the keys of copy or preserve. done says what happens to them.
func (c *checker) keyGlobs(p *Policy, s keysSpec, section, done string) keyGlobs {
	out := keyGlobs{}
	for field, patterns := range map[Field]list{Labels: s.Labels, Annotations: s.Annotations, Taints: s.Taints} {
		out[field] = c.globs(patterns, section+"."+string(field))
		for _, t := range patterns {
			k := Key{field, t.Value}
			if err := checkKey(k); err != nil && glob(t.Value).literal() {
				c.errorf(t.Line, "%s: %s: %v", section, k, err)
			}
			if k == LastApplied {
				c.errorf(t.Line, "%s: %s holds a whole object and is never %s; delete it from the list", section, k, done)
			} else if holdsObject(k) {
				c.warnf(t.Line, "%s: %s can hold a Secret's data and is never %s; delete it from the list", section, k, done)
			}
			c.writable(p, k, t.Line)
		}
	}
	return out
}

func (c *checker) expression(p *Policy, t text, gives resultType, where string) *expression {
	key := exprKey{t.Value, gives, !p.Records()}
	e := c.expressions[key]
	if e == nil {
		var err error
		if e, err = compileExpression(t.Value, gives); err != nil {
			c.errorf(t.Line, "%s: %v", where, err)
			return nil
		}
		e.hidesValues = key.hidesValues
		c.expressions[key] = e
	}
	if e.wholeObject && p.targetsCore("secret", "secrets") {
		c.errorf(t.Line, "%s: %v", where, errWholeSecret)
	}
	for _, warning := range e.warnings {
		c.warnf(t.Line, "%s: %s", where, warning)
	}
	p.expressions = append(p.expressions, e)
	return e
}

// kyvernoVariable leaves alone the templates that are meant for another reader of the annotation, such as Vault's agent.
var kyvernoVariable = regexp.MustCompile(`\{\{\s*(request|object|target)\.`)
