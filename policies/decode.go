package policies

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

// An empty condition would widen a policy to every object, which is rarely what
// someone who commented out the last entry of a list meant.
var conditions = []string{
	"spec.target.names", "spec.target.namespaces", "spec.target.selector", "spec.target.namespaceSelector", "spec.target.when",
	"spec.target.percent",
	"spec.target.selector.matchLabels", "spec.target.namespaceSelector.matchLabels",
}

var scalarSettings = []string{
	"spec.fieldManager", "spec.prune", "spec.maxRemovals", "spec.maxChanges", "spec.guard", "spec.impact", "spec.ledger", "spec.ledgerRetention",
}

// decode fills out, a pointer to one of the types in format.go. The YAML
// library's own decoder would convert scalars and lose their lines.
func (c *checker) decode(n *yaml.Node, out any, path string) {
	if yamldoc.IsNull(n) {
		if slices.Contains(conditions, path) {
			c.errorf(n.Line, "%s has no value, which would select every object; give it one, or delete the field", path)
		}
		if c.kind == SettingsKind && slices.Contains(scalarSettings, path) {
			c.errorf(n.Line, "%s has no value; give it one, or delete the field for the default", path)
		}
		return
	}
	switch out := out.(type) {
	case *ignored:
	case *text:
		*out = c.text(n, path)
	case *bool:
		*out = c.boolean(n, path)
	case *int32:
		*out = c.integer(n, path)
	case **bool:
		*out = new(c.boolean(n, path))
	case **int32:
		*out = new(c.integer(n, path))
	case *list:
		*out = c.list(n, path)
	case *selectorSpec:
		if n.Kind == yaml.MappingNode {
			c.decode(n, &out.Match, path)
		} else {
			out.Text = c.text(n, path)
		}
	case *literals:
		*out = literals{}
		for k, v := range yamldoc.Pairs(c.mapping(n, path)) {
			(*out)[k.Value] = c.text(v, path+"."+k.Value)
		}
	case *values:
		*out = values{}
		if path == TaintsPath {
			n = c.taintsMap(n)
		}
		for k, v := range yamldoc.Pairs(c.mapping(n, path)) {
			if decoded, ok := c.value(v, k.Line, Key{Field(strings.TrimPrefix(path, "spec.")), k.Value}.String()); ok {
				(*out)[k.Value] = decoded
			}
		}
	case *value:
		*out, _ = c.value(n, n.Line, path)
	case *[]requirementSpec:
		*out = make([]requirementSpec, len(items(n)))
		for i, item := range items(n) {
			(*out)[i].Key.Line = item.Line
			c.decode(item, &(*out)[i], path)
		}
	case *[]windowSpec:
		*out = make([]windowSpec, len(items(n)))
		for i, item := range items(n) {
			c.decode(item, &(*out)[i], path)
		}
	default:
		c.fields(c.mapping(n, path), reflect.ValueOf(out).Elem(), path)
	}
}

func (c *checker) fields(n *yaml.Node, out reflect.Value, path string) {
	names := yamldoc.FieldNames(out.Type())
	for k, v := range yamldoc.Pairs(n) {
		full := strings.TrimPrefix(path+"."+k.Value, ".")
		switch i := slices.Index(names, k.Value); {
		case i >= 0:
			c.decode(v, out.Field(i).Addr().Interface(), full)
		case path == "" && strings.HasPrefix(k.Value, "x-"): // A place to define anchors.
		default:
			c.errorf(k.Line, "unknown field %s; %s", quote(full), c.unknownFieldHint(k.Value, names, path))
			c.misshapen = true
		}
	}
}

func (c *checker) unknownFieldHint(name string, names []string, path string) string {
	switch misplaced := misplacedFieldHint(name, path, c.kind == SettingsKind); {
	case hint.Closest(name, names) != "":
	case strings.HasSuffix(path, "elector"):
		return `put labels under matchLabels, or write the selector as text: "key=value"`
	case misplaced != "":
		return misplaced
	}
	return hint.Choose(name, names)
}

// misplacedFieldHint is for a field that belongs at another level of the document, or in the other kind. It may return "".
func misplacedFieldHint(name, path string, inSettings bool) string {
	has := func(t reflect.Type) bool { return slices.Contains(yamldoc.FieldNames(t), name) }
	ofSettings, ofSpec := has(reflect.TypeFor[settingsSpec]()), has(reflect.TypeFor[spec]())
	switch {
	case inSettings && ofSettings, !inSettings && ofSpec && path != "spec":
		return "did you mean spec." + name + "? Check the indentation"
	case inSettings && ofSpec:
		return "it belongs in a " + Kind
	case !inSettings && has(reflect.TypeFor[targetSpec]()) && path != "spec.target":
		return "did you mean spec.target." + name + "? Check the indentation"
	case !inSettings && ofSettings:
		return "it belongs in the source's " + SettingsKind
	}
	return ""
}

func (c *checker) mapping(n *yaml.Node, path string) *yaml.Node {
	if n.Kind != yaml.MappingNode {
		c.errorf(n.Line, "%s must be a map; write \"key: value\" lines under it, with a space after the colon and no dash", path)
		c.misshapen = true
	}
	return n
}

func (c *checker) text(n *yaml.Node, path string) text {
	switch {
	case n.Kind != yaml.ScalarNode:
		c.errorf(n.Line, "%s must be text; put a value that starts with { or [, or holds ': ', in quotes", path)
	case yamldoc.IsNull(n):
		c.errorf(n.Line, `%s has no value; write "" for an empty one, and quote null, ~ or a value that starts with #`, path)
	default:
		return text{n.Value, n.Line}
	}
	c.misshapen = true
	return text{}
}

func (c *checker) boolean(n *yaml.Node, path string) bool {
	switch strings.ToLower(n.Value) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		c.errorf(n.Line, "%s must be true or false, not %s", path, quote(n.Value))
	}
	return false
}

func (c *checker) integer(n *yaml.Node, path string) int32 {
	i, err := strconv.ParseInt(n.Value, 10, 32)
	if err != nil {
		c.errorf(n.Line, "%s must be a whole number such as 10, not %s", path, quote(n.Value))
	}
	return int32(i)
}

func items(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

func (c *checker) list(n *yaml.Node, path string) list {
	if n.Kind == yaml.MappingNode {
		c.errorf(n.Line, "%s must be a list, such as [a, b]", path)
		c.misshapen = true
		return nil
	}
	if len(items(n)) == 0 && slices.Contains(conditions, path) {
		c.errorf(n.Line, "%s is empty, which would select every object; add an entry, or delete the field", path)
	}
	var l list
	for _, item := range items(n) {
		if t := c.text(item, "an entry of "+path); t.Line != 0 {
			l = append(l, t)
		}
	}
	return l
}

func (c *checker) value(v *yaml.Node, keyLine int, name string) (value, bool) {
	out := value{KeyLine: keyLine}
	if v.Kind != yaml.MappingNode {
		out.Literal = c.text(v, name)
		return out, out.Literal.Line != 0
	}
	expr := yamldoc.Get(v, "expr")
	if expr == nil || len(v.Content) != 2 {
		c.errorf(v.Line, `%s is a map; did you mean {expr: "..."}? Put the expression, or a value that starts with {, in quotes`, name)
		c.misshapen = true
		return out, false
	}
	out.Expr.Expr = c.text(expr, name+": expr")
	return out, out.Expr.Expr.Line != 0
}
