package report

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
)

// foldFrom is how many objects with the same findings are shown as one entry.
const foldFrom = 3

// group is objects of one kind that have the same findings.
type group struct {
	context, kind string
	names         []string
	findings      []Finding // the first object's
}

func (f Finding) object() [5]string {
	return [5]string{f.Context, f.APIVersion, f.Kind, f.Namespace, f.Name}
}

// byObject yields each object's findings from a sorted list.
func byObject(findings []Finding) iter.Seq[[]Finding] {
	return func(yield func([]Finding) bool) {
		for len(findings) > 0 {
			first := findings[0]
			n := slices.IndexFunc(findings, func(f Finding) bool { return f.object() != first.object() })
			if n < 0 {
				n = len(findings)
			}
			if !yield(findings[:n]) {
				return
			}
			findings = findings[n:]
		}
	}
}

func signature(findings []Finding) string {
	var b strings.Builder
	show := func(v *string) string {
		if v == nil {
			return "-"
		}
		return "=" + *v
	}
	for _, f := range findings {
		fmt.Fprintf(&b, "%q%q", []string{f.Context, f.APIVersion, f.Kind, string(f.Field), f.Key, string(f.Status), show(f.Have), show(f.Want),
			f.Policy, string(f.Action), string(f.Result), f.Reason}, f.Managers)
	}
	return b.String()
}

func groups(findings []Finding, fold bool) []*group {
	alike := map[string]int{}
	var signatures []string
	for object := range byObject(findings) {
		signatures = append(signatures, signature(object))
		alike[signatures[len(signatures)-1]]++
	}
	var out []*group
	folded, i := map[string]*group{}, 0
	for object := range byObject(findings) {
		s, f := signatures[i], object[0]
		g := folded[s]
		if i++; g == nil {
			g = &group{context: f.Context, kind: f.Kind, findings: object}
			if out = append(out, g); fold && alike[s] >= foldFrom {
				folded[s] = g
			}
		}
		g.names = append(g.names, ObjectName(f.Namespace, f.Name))
	}
	return out
}

// Title is "Node n1", or "500 Node objects: n1, n2, n3 and 497 more".
func Title(context, kind string, names []string) string {
	if len(names) > 1 {
		return InContext(context, hint.Count(len(names), Line(kind)+" object")+": "+Some(names, 3))
	}
	return InContext(context, Line(kind)+" "+names[0])
}

// Some lists the first n names, and counts the rest.
func Some(names []string, n int) string {
	if len(names) > n+1 {
		names = append(slices.Clone(names[:n]), fmt.Sprintf("%d more", len(names)-n))
	}
	return hint.List(names, "and")
}

// sign is + for a key to add, ~ to change, - to remove, and ! for one that stays as it is.
func sign(f drift.Finding) string {
	switch {
	case f.Result != drift.Planned && f.Result != drift.Done:
		return "!"
	case f.Action == drift.Remove:
		return "-"
	case f.Have == nil:
		return "+"
	}
	return "~"
}

// change is `label team=a`, or `label team: b -> a`.
func change(f drift.Finding) string {
	key := Key(f.Field, f.Key)
	switch {
	case f.Have != nil && f.Want != nil && *f.Have != *f.Want:
		return key + ": " + Value(*f.Have) + " -> " + Value(*f.Want)
	case f.Want != nil:
		return key + "=" + Value(*f.Want)
	case f.Have != nil:
		return key + "=" + Value(*f.Have)
	}
	return key
}

// details is the status, the managers and the policy.
func details(f drift.Finding) string {
	parts := []string{string(f.Status)}
	if f.Action == drift.Adopt || f.Action == drift.Release {
		parts = append(parts, string(f.Action))
	}
	if f.Have != nil {
		parts = append(parts, "owned by "+Owners(f.Managers))
	}
	if f.Policy != "" {
		parts = append(parts, "policy "+f.Policy)
	}
	return strings.Join(parts, ", ")
}

// Owners names a key's managers, or "nobody".
func Owners(managers []string) string {
	if len(managers) == 0 {
		return "nobody"
	}
	return Line(hint.List(managers, "and"))
}

// why is the reason, after the result unless that is only "reported".
func why(f drift.Finding) string {
	if f.Reason == "" || f.Result == drift.Reported {
		return Line(f.Reason)
	}
	return string(f.Result) + ": " + Line(f.Reason)
}
