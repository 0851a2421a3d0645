package source_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/policies"
	"github.com/metadrift/metadrift/source"
)

// overlay is a kustomization whose own text starts on line 2, over a base with the policy "a".
func overlay(t *testing.T, kustomization string, more files) *source.Source {
	t.Helper()
	content := files{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": policy("a", "k: v"),
		"clusters/prod/kustomization.yaml": "resources: [../../base]\n" + kustomization}
	maps.Copy(content, more)
	folder(t, content)
	return open(t, "clusters/prod", source.Options{})
}

func inline(patch string) string {
	return "    patch: |\n      " + strings.ReplaceAll(strings.TrimSpace(patch), "\n", "\n      ") + "\n"
}

func TestValuesSurviveKustomize(t *testing.T) {
	for _, typed := range append(strings.Fields("true True on yes no n 010 0x1F 1.20 1e3 1_000 2024-01-01"), `""`, `"null"`) {
		want := strings.Trim(typed, `"`)
		name := typed
		if want == "" {
			name = "x"
		}
		with := func(text string) string { return strings.ReplaceAll(text, "VALUE", typed) }
		s := overlay(t, with("patchesStrategicMerge: [old.yaml]\npatches:\n  - path: file.yaml\n  - target: {name: a}\n"+
			inline("- {op: add, path: /spec/labels/json, value: VALUE}\n- {op: add, path: /spec/target/names/-, value: x}")+
			"  - target: {kind: MetadataPolicy}\n"+inline(policy("any", "inline: VALUE", "k: VALUE", "gone: null"))+
			"configMapGenerator: [{name: c, literals: ['v="+want+"']}]\n"+
			"replacements: [{source: {kind: ConfigMap, fieldPath: data.v}, targets: [{select: {name: a}, fieldPaths: [spec.labels.replaced], options: {create: true}}]}]"),
			files{
				"base/a.yaml": with(strings.Replace(policy("a", "base: &v VALUE", "alias: *v", "k: v", "gone: v"), "[Pod]",
					"[Pod]\n    names: ["+name+"]\n    selector: {matchLabels: {s: VALUE}}", 1)) + "  adopt: true\n  priority: 10\n",
				"clusters/prod/file.yaml": with(policy("a", "file: VALUE")),
				"clusters/prod/old.yaml":  with(policy("a", "old: VALUE")),
			})
		_, set, err := compile(s)
		sandbox.Must(t, err)
		o := &policies.Object{}
		o.Name = strings.Trim(name, `"`)
		o.Labels = map[string]string{"s": want}
		wants := policies.NewRules(set.Policies(), nil, nil).Intent(t.Context(), o, nil, nil).Wants
		for _, name := range []string{"base", "alias", "file", "old", "json", "inline", "k", "replaced"} {
			if w, ok := wants[policies.Key{Field: policies.Labels, Name: name}]; !ok || w.Value != want || !w.Adopt || len(wants) != 8 {
				t.Errorf("%s in %s became %q (%d keys)", typed, name, w.Value, len(wants))
			}
		}
	}
}

func TestTextSurvivesAJSONPatch(t *testing.T) {
	for _, value := range []string{" lead", "trail ", "a\n\n  b \n", "\n", "x\n\ty", " a\nb", "<<", "~", "=", "a: b #c", "é😀\u2028", "12:30:45", strings.Repeat("word  ", 60)} {
		s := overlay(t, "patches:\n  - target: {name: a}\n"+inline("- {op: add, path: /spec/mode, value: fill}"),
			files{"base/a.yaml": policy("a", "k: v") + fmt.Sprintf("  annotations: {note: %+q}\n", value)})
		_, set, err := compile(s)
		if err != nil {
			t.Errorf("%q: %v", value, err)
			continue
		}
		if got := policies.NewRules(set.Policies(), nil, nil).Intent(t.Context(), &policies.Object{}, nil, nil).Wants[policies.Key{Field: policies.Annotations, Name: "note"}].Value; got != value {
			t.Errorf("%q became %q", value, got)
		}
	}
}

func TestKustomizations(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(policy("a", "k: v"))
	sandbox.Must(t, err)
	const top = "clusters/prod/kustomization.yaml"
	patch := "patches:\n  - target: {name: a}\n"
	diamond := files{}
	for i := range 20 {
		diamond[fmt.Sprintf("d%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../d%d, ../d%[1]d]", i+1)
	}
	diamond["d20/kustomization.yaml"] = "resources: [../base]"
	diamond[top] = "resources: [../../d0]"
	for name, c := range map[string]struct {
		kustomization string
		files         files
		want          string
	}{
		"stamps on the policy's own metadata": {"namePrefix: prod-\nlabels: [{pairs: {env: 1}}]", nil, "prod-a"},
		"a component":                         {"components: [../../c]", files{"c/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [b c.yaml]", "c/b c.yaml": policy("b", "k: v")}, "a b"},
		"UTF-16, a BOM and CRLF":              {"", files{"base/a.yaml": utf16, "base/kustomization.yaml": "\uFEFFresources:\r\n- a.yaml\r\n- empty.yaml\r\n", "base/empty.yaml": "# none"}, "a"},
		"no resources":                        {"", files{top: "resources: []"}, ""},
		"a patch that deletes a policy":       {"patches:\n  -\n" + inline("$patch: delete\n"+policy("a", "k: v")), nil, ""},

		"a bad value in the base":      {patch + inline(policy("a", "j: v")), files{"base/a.yaml": policy("a", "j: w", "k: a b")}, `error: base/a.yaml:10: policy "a": label "k"`},
		"a forgotten value in a base":  {patch + inline(policy("a", "j: v")), files{"base/a.yaml": policy("a", "k:")}, `error: base/a.yaml:9: policy "a": label "k" has no value`},
		"a bad value in a patch file":  {"namePrefix: x-\npatches: [{path: p.yaml}]", files{"clusters/prod/p.yaml": "\n" + policy("a", "k: a b")}, `error: clusters/prod/p.yaml:10: policy "x-a"`},
		"a bad value in an inline one": {patch + inline(policy("a", "k: a b")), nil, "error: " + top + ":13: "},
		"a bad value in a JSON patch":  {patch + inline("- op: add\n  path: /spec/mode\n  value: force"), nil, "error: " + top + `:7: policy "a": unknown mode`},
		"a null in a JSON patch":       {patch + inline("- {op: add, path: /spec/labels/j, value: }") + "  - target: {name: a}\n" + inline(policy("a", "x: y")), nil, `error: label "j" has no value`},
		"a misspelt field in a patch":  {patch + inline(policy("a", "k: v")+"  mdoe: fill"), nil, "error: " + top + `:14: policy "a": unknown field "spec.mdoe"; did you mean "mode"?`},
		"a tab":                        {"", files{"base/a.yaml": policy("a", "k: v") + "\tj: v\n"}, "error: base/a.yaml:10: this line is indented with a tab"},
		"a repeated key":               {"", files{"base/a.yaml": policy("a", "k: v", "k: w")}, `error: base/a.yaml:10: "k" is already given on line 9`},
		"a repeated name":              {"", files{"base/a.yaml": policy("a", "k: v") + "---\n" + policy("a", "k: v")}, `error: base/a.yaml:11: the name "a" is already used at base/a.yaml:1`},
		"a nameless resource":          {"", files{"base/a.yaml": "kind: MetadataPolicy"}, "error: base/a.yaml:1: kustomize needs kind and metadata.name"},
		"a patch of an unknown policy": {"patches: [{path: p.yaml}]", files{"clusters/prod/p.yaml": policy("b", "k: v")}, "error: clusters/prod/p.yaml:1: the patch matches nothing"},
		"a JSON patch that fails":      {patch + inline("- {op: remove, path: /spec/nothing}"), nil, "error: " + top + ":5: kustomize: a JSON patch names a path that the document lacks"},
		"a missing file":               {"", files{"base/kustomization.yaml": "resources:\n- a.yaml\n- b.yaml"}, `error: base/kustomization.yaml:3: "b.yaml": it does not exist`},
		"a misspelt field":             {"Patches: []", nil, "error: " + top + `:2: unknown field "Patches"; did you mean "patches"?`},
		"a loop":                       {"", files{"base/kustomization.yaml": "resources: [../clusters/prod]"}, "error: includes itself"},
		"bases that double":            {"", diamond, "error: more than 5000 documents"},
		"a name that panics kustomize": {"namePrefix: x", files{"base/a.yaml": policy("a,b", "k: v")}, "error: kustomize: it stopped on this input"},
		"op: copy":                     {patch + inline("- {op: copy, from: /spec, path: /spec/x}"), nil, "error: op: copy is not supported"},
		"a replacement that feeds on itself": {"replacements: [{source: {name: a, fieldPath: spec}, targets: [{select: {name: a}, fieldPaths: [spec.labels]}]}]", nil,
			"error: which a replacement also writes"},
	} {
		t.Run(name, func(t *testing.T) {
			got := outcome(overlay(t, c.kustomization, c.files))
			expect(t, got, c.want)
			if strings.Contains(got, "staged-") || strings.Contains(got, "x-metadrift") {
				t.Errorf("our own names show: %s", got)
			}
		})
	}
}

func TestKustomizeNeverReachesTheNetwork(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("fetched %s", r.URL) }))
	defer server.Close()
	url := strings.Replace(server.URL, "://", "://user:hunter2@", 1) + "/org/repo"
	for _, field := range []string{"bases: [%s]", "components: ['git::%s']", "patches: [{path: '%s'}]", "patchesStrategicMerge: ['%s']",
		"patchesJson6902: [{path: '%s', target: {name: a}}]", "replacements: [{path: '%s'}]", "configurations: ['%s']", "openapi: {path: '%s'}",
		"configMapGenerator: [{name: c, files: ['k=%s']}]", "secretGenerator: [{name: c, envs: ['%s']}]", "configMapGenerator: [{name: c, env: '%s'}]",
		"patches: [{PATH: '%s'}]", "crds: ['%s']", "transformers: ['%s']", "generators: ['%s']", "validators: ['%s']", "helmCharts: [{name: c, repo: '%s'}]",
		"transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: \"%s\"}']"} {
		got := outcome(overlay(t, fmt.Sprintf(field, url), nil))
		if !strings.Contains(got, "remote references are not fetched") && !strings.Contains(got, "is not supported") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %s", field, got)
		}
	}
}

func TestALargeBuildGivesTheSameInBatches(t *testing.T) {
	var many string
	for i := range 300 {
		many += policy(fmt.Sprint("p", i), "k: v") + "---\n"
	}
	kustomization := "namePrefix: x-\nconfigMapGenerator: [{name: c, literals: [a=b]}]\npatches:\n  - target: {name: 'p.*7'}\n" + inline(policy("any", "seven: v")) +
		"  -\n" + inline(policy("p200", "k: patched")) + "  -\n" + inline("$patch: delete\n"+policy("p5", "k: v"))
	var rendered []string
	// Any replacement has the build made in one piece.
	for _, more := range []string{"", "replacements: [{source: {name: p1, fieldPath: spec.labels.k}, targets: [{select: {name: p1}, fieldPaths: [spec.labels.k]}]}]"} {
		revision, set, err := compile(overlay(t, kustomization+more, files{"base/a.yaml": many}))
		sandbox.Must(t, err)
		data, err := set.YAML()
		sandbox.Must(t, err)
		rendered = append(rendered, fmt.Sprint(len(revision.Documents), revision.Warnings, string(data)))
	}
	if rendered[0] != rendered[1] || strings.Count(rendered[0], "seven") != 30 {
		t.Fatalf("in batches:\n%.500s\nwhole:\n%.500s", rendered[0], rendered[1])
	}
}

func TestBuildsDoNotShareASchema(t *testing.T) {
	dir := sandbox.WriteFiles(t, t.TempDir(), files{"a.yaml": policy("a", "k: v"), "broken/schema.json": `{"definitions": 1}`, "p.yaml": policy("a", "j: v"),
		"broken/kustomization.yaml": "resources: [../a.yaml]\nopenapi: {path: schema.json}\npatches: [{path: ../p.yaml}]",
		"fine/kustomization.yaml":   "resources: [../a.yaml]\npatches: [{path: ../p.yaml}]"})
	var builds sync.WaitGroup
	for range 3 {
		broken := open(t, filepath.Join(dir, "broken"), source.Options{})
		fine := open(t, filepath.Join(dir, "fine"), source.Options{})
		builds.Go(func() {
			expect(t, outcome(broken), "error: kustomize")
			expect(t, outcome(fine), "a")
		})
	}
	builds.Wait()
}

// FuzzOverlay checks that no kustomization, resource or patch panics or ends the process.
func FuzzOverlay(f *testing.F) {
	f.Add("resources: [a.yaml]\npatches: [{path: p.yaml}]\nnamePrefix: x", policy("a", "k: 1.20"), policy("a", "k: null"))
	f.Add("resources: [a.yaml]\npatches: [{path: p.yaml, target: {name: a.*}}]", policy("a,b", "k: v"), "- {op: move, from: /spec, path: /metadata}")
	f.Add("resources: [a.yaml]\nreplacements: [{path: p.yaml}]\nconfigMapGenerator: [{name: c, files: [p.yaml]}]", policy("a", "k: v"),
		"{source: {name: a}, targets: [{select: {kind: MetadataPolicy}, fieldPaths: [spec.labels.k]}]}")
	f.Add("resources: [a.yaml]\npatchesJson6902: [{path: p.yaml, target: {name: a}}]", "{kind: AList, metadata: {name: a}, items: null}", `[{op: replace, path: "", value: null}]`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, kustomization, resource, patch string) {
		sandbox.WriteFiles(t, dir, files{".git": "", "kustomization.yaml": kustomization, "a.yaml": resource, "p.yaml": patch})
		if revision, set, err := compile(open(t, dir, source.Options{})); err == nil && (revision.ID == "" || set == nil) {
			t.Fatal("neither a result nor an error")
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for _, layout := range []string{"plain", "overlay"} {
		for _, n := range []int{100, 1000} {
			b.Run(fmt.Sprint(layout, "/", n), func(b *testing.B) {
				content, list := files{}, "resources:\n"
				for i := range n {
					name := fmt.Sprint("p", i)
					content["base/"+name+".yaml"] = policy(name, "a: b", fmt.Sprintf(`c: {expr: "object.metadata.name + '%d'"}`, i))
					list = list + "- " + name + ".yaml\n"
				}
				path := "base"
				if layout == "overlay" {
					path, content["base/kustomization.yaml"] = "prod", list
					content["prod/kustomization.yaml"] = "resources: [../base]\nnamePrefix: prod-\npatches:\n  - target: {kind: MetadataPolicy}\n" + inline(policy("all", "env: prod"))
				}
				dir := sandbox.WriteFiles(b, b.TempDir(), content)
				b.ReportAllocs()
				for b.Loop() {
					_, set, err := compile(open(b, dir, source.Options{Path: path}))
					if err != nil || len(set.Policies()) != n {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
