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
		case !slices.Contains(known, key.Value):
			b.problem(f.file, key.Line, "unknown field %q; %s", key.Value, hint.Choose(key.Value, known))
		case slices.Contains(refusedFields, key.Value) && (len(value.Content) > 0 || !yamldoc.IsNull(value) && value.Value != ""):
			b.problem(f.file, key.Line, "%s is not supported: plugins, charts and CRD schemas are never loaded; "+
				"use resources and patches, or commit the rendered output", key.Value)
		}
	}
	k := &types.Kustomization{}
	text, err := yamldoc.Encode(quoteScalars(f.root, "", isNumberOrBool))
	if len(b.problems) > before {
		return nil
	}
	if err == nil {
		err = k.Unmarshal(text)
	}
	if err != nil {
		b.problem(f.file, 1, "%v; check that lists are written as lists", err)
		return nil
	}
	return k
}
