package report

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"
)

// Filter chooses findings. What is left out chooses all.
type Filter struct {
	Kind, Namespace, Policy string
	// Search has words, each of which must be somewhere in what is shown of a finding, in any case.
	Search string
}

// Matcher returns the filter as a test. A hidden value matches nothing, so a search cannot be used to guess one.
func (f Filter) Matcher() func(*Finding) bool {
	words := strings.Fields(strings.ToLower(f.Search))
	return func(g *Finding) bool {
		if f.Kind != "" && g.Kind != f.Kind || f.Namespace != "" && g.Namespace != f.Namespace || f.Policy != "" && g.Policy != f.Policy {
			return false
		}
		return !slices.ContainsFunc(words, func(word string) bool { return !g.mentions(word) })
	}
}

func (f *Finding) mentions(word string) bool {
	has := func(text string) bool { return len(text) >= len(word) && strings.Contains(strings.ToLower(text), word) }
	have, want := ptr.Deref(f.Have, ""), ptr.Deref(f.Want, "")
	switch {
	case strings.Contains(word, "=") && (has(f.Key+"="+have) || has(f.Key+"="+want)):
		return true
	case strings.Contains(word, "/") && (has(f.Namespace+"/"+f.Name) || has(f.Kind+"/"+f.Name)):
		return true
	}
	return slices.ContainsFunc([]string{f.Name, f.Namespace, f.Key, have, want, f.Policy, f.Kind, string(f.Status), f.Reason, f.Context}, has) ||
		slices.ContainsFunc(f.Managers, has)
}
