package source_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/policies"
	"github.com/metadrift/metadrift/source"
)

// wanted is the labels that a source wants on any object, or its error.
func wanted(t *testing.T, s *source.Source) string {
	_, set, err := compile(s)
	if err != nil {
		return "error: " + err.Error()
	}
	wants := policies.NewRules(set.Policies(), nil, nil).Intent(t.Context(), &policies.Object{}, nil, nil).Wants
	var labels []string
	for _, k := range slices.SortedFunc(maps.Keys(wants), policies.Key.Compare) {
		labels = append(labels, k.Name+"="+wants[k].Value)
	}
	return strings.Join(labels, " ")
}

func builtin(kind, fields string) string {
	return fmt.Sprintf("apiVersion: builtin\nkind: %s\nmetadata: {name: t}\n%s\n", kind, fields)
}

func TestBuiltInTransformers(t *testing.T) {
	const addJSON = "- {op: add, path: /spec/labels/j, value: 1.20}"
	for name, c := range map[string]struct{ config, want string }{
		"a patch file":     {builtin("PatchTransformer", "path: p.yaml"), "j=010 k=v"},
		"an inline patch":  {builtin("PatchTransformer", "target: {name: a}\npatch: |\n  "+addJSON), "j=1.20 k=v"},
		"a JSON patch":     {builtin("PatchJson6902Transformer", "target: {name: a}\njsonOp: '"+addJSON+"'"), "j=1.20 k=v"},
		"strategic merges": {builtin("PatchStrategicMergeTransformer", "paths: [p.yaml]"), "j=010 k=v"},
		"labels": {builtin("LabelTransformer", "labels: {j: 1.20}\nfieldSpecs: [{path: spec/labels, create: true}]") + "---\n" +
			strings.Replace(builtin("PatchTransformer", "target: {name: a}\npatch: '- {op: remove, path: /spec/labels/k}'"), "name: t", "name: u", 1), "j=1.20"},
		"a replacement": {builtin("ReplacementTransformer", "replacements: [{source: {name: a}, targets: [{select: {name: a}, fieldPaths: [spec.labels.k]}]}]"), "k=a"},

		"a bad value":       {builtin("PatchTransformer", "target: {name: a}\npatch: |\n  - op: add\n    path: /spec/mode\n    value: force"), `error: clusters/prod/t.yaml:8: policy "a": unknown mode`},
		"a missing file":    {builtin("PatchTransformer", "path: absent.yaml"), `error: clusters/prod/t.yaml:4: "absent.yaml": it does not exist`},
		"op: copy":          {builtin("PatchTransformer", "target: {name: a}\npatch: '- {op: copy, from: /spec, path: /x}'"), "error: op: copy is not supported"},
		"a chart":           {builtin("HelmChartInflationGenerator", "name: chart"), `error: t.yaml:1: the transformer "HelmChartInflationGenerator" is not supported`},
		"a plugin":          {"{apiVersion: example.com/v1, kind: PatchTransformer, metadata: {name: t}}", "error: plugins and functions are never run"},
		"a function":        {"{apiVersion: builtin, kind: LabelTransformer, metadata: {name: t, annotations: {config.kubernetes.io/function: 'exec: {path: x}'}}}", "error: never run"},
		"a second spelling": {builtin("PatchTransformer", "path: p.yaml\nPATH: ../../../../x"), "j=010 k=v"},
	} {
		t.Run(name, func(t *testing.T) {
			content := files{"clusters/prod/t.yaml": c.config, "clusters/prod/p.yaml": policy("a", "j: 010")}
			expect(t, wanted(t, overlay(t, "transformers: [t.yaml]", content)), c.want)
		})
	}
	content := files{"t/kustomization.yaml": "resources: [t.yaml]", "t/t.yaml": builtin("PrefixSuffixTransformer", "prefix: prod-\nfieldSpecs: [{path: metadata/name}]")}
	expect(t, outcome(overlay(t, "transformers: [../../t]", content)), "prod-a")
	expect(t, outcome(overlay(t, "transformers:\n  - |\n    "+strings.ReplaceAll(content["t/t.yaml"], "\n", "\n    "), nil)), "prod-a")
}

func TestAReplacedValueSurvivesALaterJSONPatch(t *testing.T) {
	for _, value := range strings.Fields("1.20 010 0x1F 1e3 true True 2024-01-01 null plain") {
		for _, from := range []string{"source: {kind: ConfigMap, fieldPath: data.v}", "sourceValue: '" + value + "'",
			"source: {kind: ConfigMap, fieldPath: data.joined, options: {delimiter: ':', index: 1}}"} {
			s := overlay(t, "patches:\n  - target: {name: a}\n"+inline("- {op: remove, path: /spec/labels/k}"), files{
				"base/kustomization.yaml": "resources: [a.yaml]\nconfigMapGenerator: [{name: c, literals: ['v=" + value + "', 'joined=x:" + value + "']}]\n" +
					"replacements: [{" + from + ", targets: [{select: {name: a}, fieldPaths: [spec.labels.new], options: {create: true}}]}]",
			})
			expect(t, wanted(t, s), "new="+value)
		}
	}
}

func TestWarningsOfWhatHasNoEffect(t *testing.T) {
	for name, c := range map[string]struct {
		kustomization string
		files         files
		want          string
	}{
		"a patch of labels that matches nothing": {"patches:\n  - target: {name: b}\n" + inline(policy("b", "k: v")), nil, "kustomization.yaml:4: this patch matches nothing"},
		"a limit for another tool's kind":        {"patches:\n  - target: {kind: CronJob}\n" + inline("- {op: add, path: /spec/suspend, value: true}"), nil, "kustomization.yaml:4: this patch matches nothing"},
		"a file beside a base":                   {"", files{"base/b.yml": "\n" + policy("b", "k: v")}, `base/b.yml:2: no kustomization of this build lists this file, so the policy "b"`},
		"one in a plain folder":                  {"", files{"clusters/prod/more/b.yaml": policy("b", "k: v")}, "clusters/prod/more/b.yaml:1: no kustomization"},
		"another overlay's":                      {"", files{"base/x/kustomization.yaml": "resources: [b.yaml]", "base/x/b.yaml": policy("b", "k: v")}, "[] []"},
		"a patch that is listed":                 {"patches: [{path: p.yaml}]", files{"clusters/prod/p.yaml": policy("a", "j: v")}, "[] []"},
		"a test and a stray file":                {"", files{"base/t.yaml": "{kind: MetadataPolicyTest}", "base/broken.yaml": "MetadataPolicy: ["}, "[] []"},
	} {
		t.Run(name, func(t *testing.T) {
			revision, set, err := compile(overlay(t, c.kustomization, c.files))
			sandbox.Must(t, err)
			if got := fmt.Sprint(revision.Warnings, set.Warnings()); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
