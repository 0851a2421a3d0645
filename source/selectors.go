package source

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// lostRequirements lets an overlay name other values for a label, as env=prod over env=staging does.
func lostRequirements(before, after *yaml.Node) (lost []string) {
	old, _ := requirements(before)
	kept, ok := requirements(after)
	for _, r := range old {
		namesValues := slices.ContainsFunc(kept, func(k labels.Requirement) bool {
			return k.Key() == r.Key() && slices.Contains([]selection.Operator{selection.In, selection.Equals, selection.DoubleEquals}, k.Operator())
		})
		if ok && !namesValues && !implies(kept, r) {
			lost = append(lost, r.String())
		}
	}
	return lost
}

// lostExcludingSelector works the other way round: each requirement that is added excludes less.
func lostExcludingSelector(before, after *yaml.Node) []string {
	old, _ := requirements(before)
	kept, ok := requirements(after)
	if !ok || len(old) == 0 || len(kept) > 0 && !slices.ContainsFunc(kept, func(r labels.Requirement) bool { return !implies(old, r) }) {
		return nil
	}
	return []string{labels.NewSelector().Add(old...).String()}
}

// implies reports whether all that meets the requirements meets r too. It tries r's label
// absent, with each value that is named, and with one that is not.
func implies(all []labels.Requirement, r labels.Requirement) bool {
	sameKey := slices.DeleteFunc(slices.Clone(all), func(other labels.Requirement) bool { return other.Key() != r.Key() })
	cases := []labels.Set{{}, {r.Key(): "any other value"}}
	for _, other := range append(sameKey, r) {
		for _, value := range other.ValuesUnsorted() {
			cases = append(cases, labels.Set{r.Key(): value})
		}
	}
	if r.Operator() == selection.GreaterThan || r.Operator() == selection.LessThan { // No few values stand for all numbers.
		return slices.ContainsFunc(sameKey, r.Equal)
	}
	selector := labels.NewSelector().Add(sameKey...)
	return !slices.ContainsFunc(cases, func(l labels.Set) bool { return selector.Matches(l) && !r.Matches(l) })
}

var selectorOperators = map[string]selection.Operator{
	"In": selection.In, "NotIn": selection.NotIn, "Exists": selection.Exists, "DoesNotExist": selection.DoesNotExist,
}

// requirements reads a selector in either form, and reports whether all of it is valid.
func requirements(n *yaml.Node) (all []labels.Requirement, ok bool) {
	all, err := labels.ParseToRequirements(strings.TrimSpace(yamldoc.Scalar(n)))
	ok = err == nil
	add := func(key string, operator selection.Operator, values *yaml.Node) {
		var list []string
		for _, value := range entries(values) {
			list = append(list, value.Value)
		}
		if r, err := labels.NewRequirement(key, operator, list); err == nil {
			all = append(all, *r)
		} else {
			ok = false
		}
	}
	for key, value := range yamldoc.Pairs(yamldoc.Get(n, "matchLabels")) {
		add(key.Value, selection.Equals, value)
	}
	for _, r := range entries(yamldoc.Get(n, "matchExpressions")) {
		add(yamldoc.Scalar(r, "key"), selectorOperators[yamldoc.Scalar(r, "operator")], yamldoc.Get(r, "values"))
	}
	return all, ok
}
