package source

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

// limit is a field of a spec whose loss, whole or in part, makes a policy or the settings do more.
type limit struct {
	field string
	// lost returns what the field held back, and holds back no more. What the new value names outright is not lost.
	// Either value may be nil. A malformed one is left for the policy's own checks.
	lost func(before, after *yaml.Node) []string
	keep string // how to keep it
	// carvedFrom are the lists of globs that this one makes exceptions to.
	carvedFrom []string
}

const (
	repeatEntries = "a list is replaced whole, so repeat that here, or append with a JSON patch to the path that ends in /-"
	repeatValue   = "repeat that here"
	narrowGlobs   = "globs are replaced, not combined, so write ones that lie within that"
)

// limits leaves out the lists that grant something, such as kinds, takeOverFrom and allowSideEffects: to lose an entry of those narrows.
var limits = map[string][]limit{
	policyKind: {
		{field: "target.exclude.names", lost: lostExclusions, keep: repeatEntries, carvedFrom: []string{"target.names"}},
		{field: "target.exclude.namespaces", lost: lostExclusions, keep: repeatEntries, carvedFrom: []string{"target.namespaces"}},
		{field: "copy.exclude", lost: lostExclusions, keep: repeatEntries, carvedFrom: []string{"copy.labels", "copy.annotations"}},
		{field: "preserve.exclude", lost: lostExclusions, keep: repeatEntries, carvedFrom: []string{"preserve.labels", "preserve.annotations", "preserve.taints"}},
		{field: "preserve.excludeManagers", lost: lostExclusions, keep: repeatEntries},
		{field: "handOverTo", lost: lostExclusions, keep: repeatEntries},
		{field: "target.names", lost: lostBounds, keep: narrowGlobs},
		{field: "target.namespaces", lost: lostBounds, keep: narrowGlobs},
		{field: "target.selector", lost: lostRequirements, keep: repeatValue},
		{field: "target.namespaceSelector", lost: lostRequirements, keep: repeatValue},
		{field: "target.exclude.selector", lost: lostExcludingSelector,
			keep: "an object is excluded only if it meets all of that selector, so leave it alone, and add key!=value or !key to spec.target.selector"},
		{field: "target.when", lost: allOf.lostTerms, keep: "an expression is replaced whole, so write (that) && (yours)"},
		{field: "suspendWhen", lost: anyOf.lostTerms, keep: "an expression is replaced whole, so write (that) || (yours)"},
		{field: "target.percent", lost: lostValue, keep: repeatValue},
		{field: "mode", lost: lostValue, keep: repeatValue},
		{field: "suspend", lost: lostValue, keep: repeatValue},
		{field: "own", lost: lostValue, keep: repeatValue},
		{field: "record", lost: lostValue, keep: repeatValue},
	},
	settingsKind: {
		{field: "windows", lost: lostWindows, keep: repeatEntries},
		{field: "maxChanges", lost: lostValue, keep: repeatValue},
		{field: "maxRemovals", lost: lostValue, keep: repeatValue},
		{field: "guard", lost: lostValue, keep: repeatValue},
		{field: "impact", lost: lostValue, keep: repeatValue},
	},
}

func specPath(field string) []string { return strings.Split("spec."+field, ".") }

func (l limit) path() []string { return specPath(l.field) }

// in returns the limit's value in a document, or nil.
func (l limit) in(document *yaml.Node) *yaml.Node {
	if n := yamldoc.Get(document, l.path()...); n != nil && !yamldoc.IsNull(n) && n.Value != nullText {
		return n
	}
	return nil
}

// matters is false for an exclusion of something that the document cannot reach anyway.
func (l limit) matters(excluded string, document *yaml.Node) bool {
	var reached []string
	for _, field := range l.carvedFrom {
		reached = append(reached, texts(yamldoc.Get(document, specPath(field)...))...)
	}
	return len(reached) == 0 || slices.ContainsFunc(reached, func(glob string) bool { return mayIntersect(glob, excluded) })
}

// entries takes one value for a list of one, as a policy does.
func entries(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil || yamldoc.IsNull(n):
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

func texts(n *yaml.Node) (values []string) {
	for _, entry := range entries(n) {
		if value := yamldoc.Scalar(entry); value != "" {
			values = append(values, value)
		}
	}
	return values
}

func lostValue(before, after *yaml.Node) []string {
	if len(texts(after)) > 0 {
		return nil
	}
	return texts(before)
}

func lostExclusions(before, after *yaml.Node) []string {
	globs := slices.DeleteFunc(texts(after), isLiteral)
	return slices.DeleteFunc(without(texts(before), texts(after)), func(old string) bool {
		return slices.ContainsFunc(globs, func(glob string) bool { return covers(glob, old) })
	})
}

// lostBounds lets an overlay choose other names, fewer or more. But *-prod over team-* reads as a part of it, and is not.
func lostBounds(before, after *yaml.Node) []string {
	old, chosen := texts(before), texts(after)
	if len(chosen) == 0 {
		return old
	}
	beyond := slices.DeleteFunc(without(chosen, old), func(glob string) bool {
		return isLiteral(glob) || slices.ContainsFunc(old, func(bound string) bool { return covers(bound, glob) })
	})
	return slices.DeleteFunc(without(old, chosen), func(bound string) bool {
		return !slices.ContainsFunc(beyond, func(glob string) bool { return mayIntersect(glob, bound) && !covers(glob, bound) })
	})
}

func without(values, others []string) []string {
	set := sets.New(others...)
	return slices.DeleteFunc(slices.Clone(values), set.Has)
}

const globCharacters = `*?[]\`

func isLiteral(glob string) bool { return !strings.ContainsAny(glob, globCharacters) }

// covers reports whether outer is sure to match all that inner does. Only a * can stand for a part of another glob.
func covers(outer, inner string) bool {
	onlyStars := func(glob string) bool { return isLiteral(strings.ReplaceAll(glob, "*", "")) }
	if outer == inner || isLiteral(inner) {
		return outer == inner || names.Match(inner, outer)
	}
	if from := strings.IndexAny(inner, `[\`); from >= 0 {
		_, suffix := ends(inner)
		inner = inner[:from] + "*" + suffix // The letters in a range are no text to match.
	}
	return onlyStars(outer) && names.Match(inner, outer)
}

// mayIntersect is false only if no name matches both globs.
func mayIntersect(a, b string) bool {
	if isLiteral(a) || isLiteral(b) {
		return covers(a, b) || covers(b, a)
	}
	aStart, aEnd := ends(a)
	bStart, bEnd := ends(b)
	return (strings.HasPrefix(aStart, bStart) || strings.HasPrefix(bStart, aStart)) &&
		(strings.HasSuffix(aEnd, bEnd) || strings.HasSuffix(bEnd, aEnd))
}

// ends returns the text that every match of a glob, which is not literal, starts and ends with.
func ends(glob string) (start, end string) {
	return glob[:strings.IndexAny(glob, globCharacters)], glob[strings.LastIndexAny(glob, globCharacters)+1:]
}

// lostWindows wants each deny window kept. Allow windows may be exchanged, but without any it is always open.
func lostWindows(before, after *yaml.Node) (lost []string) {
	read := func(w *yaml.Node) (kind, schedule string, duration time.Duration) {
		duration, _ = time.ParseDuration(yamldoc.Scalar(w, "duration"))
		return yamldoc.Scalar(w, "kind"), strings.Join(strings.Fields(yamldoc.Scalar(w, "schedule")), " "), duration
	}
	for _, old := range entries(before) {
		kind, schedule, duration := read(old)
		if !slices.ContainsFunc(entries(after), func(w *yaml.Node) bool {
			k, s, d := read(w)
			return k == kind && (kind == "allow" || s == schedule && d >= duration)
		}) {
			lost = append(lost, fmt.Sprintf("%s %s for %s", kind, schedule, yamldoc.Scalar(old, "duration")))
		}
	}
	return lost
}
