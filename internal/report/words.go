package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
)

// The text and the HTML page word a finding alike.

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
	case f.Action == drift.Remove, f.Action == drift.Lift:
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
	if f.Action == drift.Adopt || f.Action == drift.Release || f.Action == drift.PutBack || f.Action == drift.Yield || f.Action == drift.Lift {
		parts = append(parts, string(f.Action))
	}
	if f.Have != nil && f.Action != drift.Lift {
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

// Sign is + for a key to add, ~ to change, - to remove, and ! for one that stays as it is.
func (f Finding) Sign() string { return sign(f.Finding) }

// Why is the reason, after the result unless that is only "reported".
func (f Finding) Why() string { return why(f.Finding) }

// FindingLine is a finding with its object, on one line.
func FindingLine(f drift.Finding) string {
	return strings.TrimSuffix(fmt.Sprintf("%s %s: %s (%s): %s", Line(f.Kind), ObjectName(f.Namespace, f.Name), change(f), details(f), why(f)), ": ")
}

// Abbreviate returns as much of a revision's hash as a person needs to name it.
func Abbreviate(revision string) string {
	hash := revision[strings.LastIndex(revision, ":")+1:]
	return Line(hash[:min(len(hash), 12)])
}
