package source

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

func looksLikeKustomization(name string) bool {
	return isKustomization(name) || strings.EqualFold(name, "kustomization.yaml") || strings.EqualFold(name, "kustomization.yml")
}

// kustomizations returns the kustomization files in a folder.
func (f *files) kustomizations(dir string) []string {
	var found []string
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, err := f.tree.Type(path.Join(dir, name)); err == nil {
			found = append(found, path.Join(dir, name))
		}
	}
	return found
}

// These run programs or fetch from the network, or, for crds, can recurse until the process dies.
var refusedFields = []string{"generators", "validators", "helmCharts", "helmGlobals", "helmChartInflationGenerator", "crds"}

// isNumberOrBool picks the fields of a kustomization that must not be quoted.
func isNumberOrBool(key string) bool {
	return slices.Contains([]string{"count", "index", "create", "includeSelectors", "includeTemplates",
		"allowNameChange", "allowKindChange", "disableNameSuffixHash", "immutable", "unsetOnly"}, key)
}

func (b *build) readKustomization(f *folder) *types.Kustomization {
	before := len(b.problems)
	actual, _, err := b.resolve(f.file)
	if err != nil {
		b.problem(f.file, 0, "%s", describe(err))
		return nil
	}
	data, _ := b.read(actual)
	documents := b.parse(f.file, 0, data)
	if len(b.problems) > before || b.overLimit() {
		return nil
	}
	if len(documents) != 1 || documents[0].Kind != yaml.MappingNode {
		b.problem(f.file, 1, "a kustomization is one YAML map; start it with resources: and list the policy files")
		return nil
	}
	f.root = documents[0]
	known := []string{"apiVersion", "kind"}
	for field := range reflect.TypeFor[types.Kustomization]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			known = append(known, name)
		}
	}
	for key, value := range yamldoc.Pairs(f.root) {
		switch {
		case hint.Closest(key.Value, known) == "": // It may be a generator's secret that has lost its indentation.
			b.problem(f.file, key.Line, "unknown field; check the indentation, or use one such as resources, patches or components")
		case !slices.Contains(known, key.Value):
			b.problem(f.file, key.Line, "unknown field %q; %s", key.Value, hint.Choose(key.Value, known))
		case len(value.Content) == 0 && (yamldoc.IsNull(value) || value.Value == ""):
		case key.Value == "vars":
			b.problem(f.file, key.Line, "vars is not supported, because kustomize can print what a variable holds; "+
				"use replacements, as kustomize edit fix --vars does")
		case slices.Contains(refusedFields, key.Value):
			b.problem(f.file, key.Line, "%s is not supported: plugins, charts and CRD schemas are never loaded; "+
				"use resources and patches, or commit the rendered output", key.Value)
		}
	}
	if len(b.problems) > before {
		return nil
	}
	k := &types.Kustomization{}
	if !b.decode(f.file, f.root, func(text []byte) error { *k = types.Kustomization{}; return k.Unmarshal(text) }) {
		return nil
	}
	return k
}

// decode hands a document to one of kustomize's decoders. Their errors have no lines, and quote the document,
// so the fault is found by decoding ever smaller parts of it.
func (b *build) decode(file string, document *yaml.Node, unmarshal func(text []byte) error) bool {
	fails := func(n *yaml.Node) bool { return unmarshal(b.encode(file, n)) != nil }
	document = quoteScalars(document, "", isNumberOrBool)
	if !fails(document) {
		return true
	}
	b.problem(file, lineOfMisfit(document, document.Line, fails), "kustomize does not know this field, or takes another type of value for it; "+
		"check the spelling and indentation, and that lists are written as lists")
	return false
}

// lineOfMisfit returns the line of the innermost part of n that fails on its own. n starts on line.
func lineOfMisfit(n *yaml.Node, line int, fails func(*yaml.Node) bool) int {
	with := func(content ...*yaml.Node) *yaml.Node { return &yaml.Node{Kind: n.Kind, Content: content} }
	if n.Kind == yaml.ScalarNode || fails(with()) {
		return line
	}
	for key, value := range yamldoc.Pairs(n) {
		if fails(with(key, value)) {
			return lineOfMisfit(value, key.Line, func(part *yaml.Node) bool { return fails(with(key, part)) })
		}
	}
	for _, item := range n.Content {
		if n.Kind == yaml.SequenceNode && fails(with(item)) {
			return lineOfMisfit(item, item.Line, func(part *yaml.Node) bool { return fails(with(part)) })
		}
	}
	return line
}
