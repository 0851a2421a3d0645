package source

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

// loss is a part of a limit that one step of a build took away without saying so.
type loss struct {
	before *yaml.Node // the limit's value
	lost   []string
	file   string
	line   int
}

// refuseWidening follows each limit of a policy, or of the settings, from its base through every patch to the result.
// A loss that a later step makes good is none.
func (b *build) refuseWidening(result *yaml.Node, base *origin, patches []*patch, top *folder) {
	all := limits[yamldoc.Scalar(result, "kind")]
	losses := make([][]loss, len(all))
	state := base.node
	for _, p := range patches {
		if !slices.ContainsFunc(all, p.touches) {
			continue
		}
		meant, after := p.applyRemovalsTo(state), p.applyTo(state)
		for i, l := range all {
			if l.in(state) != nil && l.in(meant) == nil {
				losses[i] = nil
			} else if lost := l.compare(l.in(meant), l.in(after)); len(lost) > 0 {
				losses[i] = append(losses[i], loss{l.in(meant), lost, p.file, p.lineOf(l.path())})
			}
		}
		state = after
	}
	for i, l := range all {
		// What is left to explain is the work of replacements and transformers.
		if lost := l.compare(l.in(state), l.in(result)); len(lost) > 0 && !b.fillsIn(l, state, result) {
			file, line := b.writerOf(l, top)
			losses[i] = append(losses[i], loss{l.in(state), lost, file, line})
		}
		for _, loss := range losses[i] {
			madeGood := without(loss.lost, l.compare(loss.before, l.in(result)))
			lost := slices.DeleteFunc(without(loss.lost, madeGood), func(entry string) bool { return !l.matters(entry, result) })
			if len(lost) > 0 {
				b.problem(loss.file, loss.line, "%s: this widens it, since spec.%s loses %s; %s. To widen it on purpose, "+
					"first take the old value away with the JSON patch {op: remove, path: /%s}",
					describeDocument(result), l.field, quoteSome(lost), l.keep, strings.Join(l.path(), "/"))
			}
		}
	}
}

// compare spares the parsing for the many limits that are not there, or have not changed.
func (l limit) compare(before, after *yaml.Node) []string {
	if before == nil || alike(before, after, func(a, b string) bool { return a == b }) {
		return nil
	}
	return l.lost(before, after)
}

// alike reports whether two trees have the same keys and numbers of entries, and scalars that pass a test.
func alike(a, b *yaml.Node, same func(a, b string) bool) bool {
	if b == nil || a.Kind != b.Kind || len(a.Content) != len(b.Content) {
		return false
	}
	if a.Kind != yaml.MappingNode {
		return same(a.Value, b.Value) && slices.EqualFunc(a.Content, b.Content, func(a, b *yaml.Node) bool { return alike(a, b, same) })
	}
	for key, value := range yamldoc.Pairs(a) {
		if !alike(value, yamldoc.Get(b, key.Value), same) {
			return false
		}
	}
	return true
}

// fillsIn reports whether the change is that of a replacement which names one part of a limit, as it does to fill in a placeholder.
func (b *build) fillsIn(l limit, before, after *yaml.Node) bool {
	path := l.path()
	return alike(l.in(before), l.in(after), func(_, _ string) bool { return true }) && slices.ContainsFunc(b.copies, func(c fieldCopy) bool {
		return overlap(c.to, path) && (len(c.to) > len(path) || c.splices)
	})
}

// writerOf returns the last replacement that may write a limit, or else the part of the kustomization that can.
func (b *build) writerOf(l limit, top *folder) (file string, line int) {
	for _, c := range slices.Backward(b.copies) {
		if overlap(c.to, l.path()) {
			return c.file, c.line
		}
	}
	return top.file, cmp.Or(yamldoc.Get(top.root, "labels"), yamldoc.Get(top.root, "transformers"), top.root).Line
}

func (p *patch) touches(l limit) bool { return p.lineOf(l.path()) > 0 }

// lineOf returns the last line on which the patch writes at, above or below a path, or 0.
func (p *patch) lineOf(path []string) (line int) {
	for _, operation := range p.operations() {
		from := strings.Split(strings.TrimPrefix(yamldoc.Scalar(operation, "from"), "/"), "/")
		if yamldoc.Scalar(operation, "op") != "test" && (nested(pointer(operation), path) || nested(from, path)) {
			line = operation.Line
		}
	}
	n := p.node
	for _, name := range path {
		if n.Kind != yaml.MappingNode || yamldoc.Get(n, "$patch") != nil && yamldoc.Get(n, name) == nil {
			break
		}
		parent := n
		n, line = nil, 0
		for key, value := range yamldoc.Pairs(parent) {
			if key.Value == name {
				n, line = value, key.Line
			}
		}
		if n == nil {
			break
		}
	}
	return line
}

// nested reports whether one path starts with the other.
func nested(a, b []string) bool {
	n := min(len(a), len(b))
	return slices.Equal(a[:n], b[:n])
}

// refuseBareKeys keeps a forgotten value, or a list whose last entry was commented out, from deleting the base's.
func (b *build) refuseBareKeys(base *origin, patches []*patch) {
	earlier := []*origin{base}
	for _, p := range patches {
		for _, key := range p.bareKeys {
			if slices.ContainsFunc(earlier, func(o *origin) bool { return o.line(fingerprints(key.path, o.node)[1]) > 0 }) {
				b.problem(p.file, key.line, `%q has no value, so the patch would delete it; `+
					`write null if you mean that, "" for an empty value, or else delete the line`, key.path[len(key.path)-1])
			}
		}
		earlier = append(earlier, &p.origin)
	}
}

func describeDocument(n *yaml.Node) string {
	if yamldoc.Scalar(n, "kind") == settingsKind {
		return settingsKind
	}
	return fmt.Sprintf("policy %q", yamldoc.Scalar(n, "metadata", "name"))
}

// quoteSome keeps a long list, or a long expression, to a length that can be read.
func quoteSome(values []string) string {
	const most = 5
	var quoted []string
	for _, value := range values[:min(len(values), most)] {
		start, ellipsis := hint.Start(value, 200)
		quoted = append(quoted, strconv.Quote(start)+ellipsis)
	}
	if len(values) > most {
		quoted = append(quoted, fmt.Sprint(len(values)-most, " more"))
	}
	return hint.List(quoted, "and")
}
