package source

import (
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"
	kyamlutils "sigs.k8s.io/kustomize/kyaml/utils"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// A field that a replacement creates has no quotes, so a later JSON patch reads 1.20 as a number and writes 1.2.
// When that has happened, we build again with a mark after each created value, which keeps it text.
// The first build has no marks, since a patch that tests the value would see them.
const (
	textMark      = "-x-metadrift-"
	textMarkValue = "text"
)

// markingText follows each replacement that may create a scalar with one that marks it.
func markingText(replacements []types.ReplacementField) (marking []types.ReplacementField) {
	for _, r := range replacements {
		marking = append(marking, r)
		for _, target := range r.Targets {
			if target == nil || target.Options == nil || !target.Options.Create {
				continue
			}
			mark := *target
			mark.Options = &types.FieldOptions{Delimiter: textMark, Index: 1}
			mark.FieldPaths = slices.DeleteFunc(slices.Clone(target.FieldPaths), func(path string) bool { return !holdsText(path) })
			if len(mark.FieldPaths) > 0 {
				marking = append(marking, types.ReplacementField{
					Replacement: types.Replacement{SourceValue: new(textMarkValue), Targets: []*types.TargetSelector{&mark}},
				})
			}
		}
	}
	return marking
}

// holdsText reports whether a field of a policy is a label's or annotation's value, or an entry of a list.
func holdsText(fieldPath string) bool {
	path := kyamlutils.SmarterPathSplitter(fieldPath, ".")
	if len(path) < 3 || path[0] != "spec" {
		return false
	}
	last, parent := path[len(path)-1], path[len(path)-2]
	return slices.Contains([]string{"labels", "annotations", "taints", "matchLabels", "vars"}, parent) || last != "-" && listIndex.MatchString(last)
}

// findValue returns a field of a policy that should hold text and passes a test, or "".
func findValue(output []*yaml.Node, test func(*yaml.Node) bool) (field string) {
	for _, n := range output {
		if kind := yamldoc.Scalar(n, "kind"); kind != policyKind && kind != settingsKind {
			continue
		}
		visit(n, nil, func(at []string, _, value *yaml.Node) {
			path := strings.Join(at, ".")
			if at[0] == "spec" && value.Kind == yaml.ScalarNode && !slices.Contains(numbersAndBools, path) && test(value) {
				field = path
			}
		})
	}
	return field
}

var numbersAndBools = []string{
	"spec.priority", "spec.adopt", "spec.suspend", "spec.target.optional", "spec.copy.prune",
	"spec.prune", "spec.maxRemovals", "spec.maxChanges", "spec.ledger", "spec.record",
}

// isRetyped can tell, because every scalar went in quoted.
func isRetyped(value *yaml.Node) bool {
	return value.Tag != "" && value.Tag != "!!str" && !yamldoc.IsNull(value)
}

// mayBeRetyped adds what may also have been written so: a null, and the text that a date turns into.
func mayBeRetyped(value *yaml.Node) bool {
	_, err := time.Parse(time.RFC3339, value.Value)
	return isRetyped(value) || yamldoc.IsNull(value) || err == nil
}

// keepText returns the output with every value as it was typed.
func (b *build) keepText(output []*yaml.Node, top *folder) []*yaml.Node {
	if !b.crossReferences || findValue(output, mayBeRetyped) == "" {
		return output
	}
	staged := maps.Clone(b.staged)
	maps.Copy(staged, b.stagedMarking)
	if marked, err := runKustomize(staged, top.staged); err == nil {
		output = marked
	}
	if field := findValue(output, isRetyped); field != "" {
		b.problem(top.file, 1, "a replacement creates %s, and a JSON patch then turns it from text into another type; "+
			"give the field any value in the base, so that it need not be created", field)
	}
	for _, n := range output {
		visit(n, nil, func(_ []string, _, value *yaml.Node) {
			value.Value = strings.ReplaceAll(value.Value, textMark+textMarkValue, "")
		})
	}
	return output
}
