package dump

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/policies"
)

func kubectlList(kind, metadata string) string {
	return fmt.Sprintf("apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: %s\n  metadata: {%s}\nkind: List\nmetadata:\n  resourceVersion: \"\"\n", kind, metadata)
}

// contents reads a folder of these files, and lists its objects or gives the first error.
func contents(t *testing.T, files map[string]string) string { return contentsIn(t, "", files) }

func contentsIn(t *testing.T, namespace string, files map[string]string) string {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	d, err := Read([]string{"."}, namespace, nil, nil)
	if err != nil {
		return err.Error()
	}
	var found []string
	for _, kind := range d.Catalog().Kinds() {
		found = append(found, kind.Resource.Resource)
		err := d.List(t.Context(), cluster.Query{Kind: kind, Whole: true}, func(page []*policies.Object) {
			for _, o := range page {
				found = append(found, fmt.Sprint(kind.Resource.Resource, "/", o.Namespace, "/", o.Name, o.Labels["k"], o.Body["data"]))
			}
		})
		if err != nil {
			return err.Error()
		}
	}
	slices.Sort(found)
	found = append(found, slices.DeleteFunc(d.Warnings(), func(w string) bool { return !strings.HasPrefix(w, "skipped") })...)
	return strings.ReplaceAll(strings.Join(found, " "), "<nil>", "")
}

func TestDumpsAsPeopleMakeThem(t *testing.T) {
	nodes, pods := kubectlList("Node", "name: n1"), kubectlList("Pod", "name: p, namespace: shop")
	const both = "nodes nodes//n1 pods pods/shop/p"
	const rawNodes = `{"kind": "NodeList", "apiVersion": "v1", "metadata": {}, "items": [{"metadata": {"name": "n1"}}]}`
	const pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": "shop"}}`
	powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(nodes+pods, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	version := func(v, label string) string {
		return kubectlList("Node", "name: n1, uid: u, resourceVersion: '"+v+"', labels: {k: "+label+"}")
	}
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"appended with >>":     {map[string]string{"d.yaml": nodes + pods}, both},
		"the same on Windows":  {map[string]string{"d.yaml": powerShell}, both},
		"joined with marks":    {map[string]string{"d.yaml": "\uFEFF" + nodes + "\uFEFF" + pods}, both},
		"with separators":      {map[string]string{"d.yaml": "---\n# Source: a\n" + nodes + "--- # b\n---\n" + pods}, both},
		"JSON appended":        {map[string]string{"d.json": rawNodes + pod}, both},
		"JSON, then YAML":      {map[string]string{"d.yaml": rawNodes + "\n" + pods}, both},
		"YAML, then JSON":      {map[string]string{"d.yaml": nodes + pod}, both},
		"an array from jq":     {map[string]string{"d.json": "[" + pod + "]"}, "pods pods/shop/p"},
		"an empty typed list":  {map[string]string{"d.json": `{"kind": "NodeList", "apiVersion": "v1", "items": []}`}, "nodes"},
		"a typed Secret list":  {map[string]string{"d.json": `{"kind": "SecretList", "apiVersion": "v1", "items": [{"metadata": {"name": "s", "namespace": "a"}, "data": {"k": "hunter2"}}]}`}, "secrets secrets/a/s"},
		"a backup's folder":    {map[string]string{"nodes/n1.json": rawNodes, "pods/p.JSON": pod, "pods/v1-preferredversion/p.json": pod, "logs.txt": "x", ".git/x.json": "x"}, both},
		"an older copy":        {map[string]string{"a.yaml": version("10", "new"), "b.yaml": version("9", "old")}, "nodes nodes//n1new"},
		"a chart's namespace":  {map[string]string{"d.yaml": kubectlList("Node", "name: n1, namespace: shop")}, "nodes nodes//n1"},
		"a custom kind":        {map[string]string{"d.yaml": "{apiVersion: example.com/v1, kind: Gateway, metadata: {name: g}}"}, "gateways gateways//g"},
		"an embedded manifest": {map[string]string{"d.yaml": "apiVersion: v1\nkind: Node\nmetadata:\n  name: n1\n  annotations:\n    a: |\n      ---\n      apiVersion: v1\n"}, "nodes nodes//n1"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := contents(t, c.files); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestADumpThatCannotBeTrustedIsRefused(t *testing.T) {
	nodes := kubectlList("Node", "name: n1")
	for text, want := range map[string]string{
		"kind: List\nitems: []\nkind: List\nitems: []\n":                                                                     "d.yaml:3: a key is repeated here, so one of the two would be lost; if two files were joined, --- is missing",
		nodes + strings.Replace(nodes, "kind: Node", `kind: ""`, 1):                                                          "d.yaml:11: item 1: it lacks apiVersion, kind",
		"{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [\n{\"metadata\": {\"name\": \"a\"}}]}":                     "d.yaml:2: item 1: it lacks apiVersion, kind",
		nodes + "---\ndata:\n  password: *hunter2\n":                                                                         "d.yaml:11: this is not YAML or JSON, or is cut short (a word that starts with * refers to no anchor)",
		"data:\n  password: !!int hunter2\n":                                                                                 "(a value is not of the type that its !! tag names)",
		"data:\n  password: {{hunter2}}\n":                                                                                   "(not valid YAML: invalid map key)",
		"data:\n  password: &hunter2 [*hunter2]\n":                                                                           "d.yaml:1: this is not YAML or JSON",
		"data:\n  a: b\n  password: \"hunter2\\q\"\n":                                                                        "d.yaml:3: this is not YAML or JSON, or is cut short (not valid YAML: found unknown escape character)",
		"apiVersion: v1\nkind: Secret\nmetadata:\n  labels: hunter2\n  name: a\n    hunter2\n":                               "d.yaml:1: its metadata is malformed",
		nodes + "---\ndata:\n  a: b\n password: hunter2\n":                                                                   "d.yaml:11: this is not YAML or JSON",
		"data: {hunter2: a, hunter2: b}\n":                                                                                   "d.yaml:1: a key is repeated",
		`{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {"name": "hunter2`:                                  "or is cut short",
		`{"kind": "NodeList", "apiVersion": "v1", "metadata": {"continue": "x"}, "items": []}`:                               "only one page",
		`{"kind": "NodeList", "apiVersion": "v1", "items": {"a": "b"}}`:                                                      "its items are not a list",
		`{"kind": "Table", "apiVersion": "meta.k8s.io/v1", "rows": []}`:                                                      "a table or partial metadata",
		`{"kind": "Status", "apiVersion": "v1", "message": "hunter2"}`:                                                       "an error that the API server sent",
		"NAME STATUS\nhunter2 Ready\n":                                                                                       "d.yaml:1: it is not an object",
		"# nothing\n":                                                                                                        "it is empty",
		"\x1f\x8b\x08\x00":                                                                                                   "unpack an archive",
		kubectlList("Node", "name: n1, labels: {k: 1.20}"):                                                                   `d.yaml:3: item 1: its metadata is malformed`,
		nodes + kubectlList("Node", "name: n1, labels: {k: hunter2}"):                                                        `d.yaml:11: item 1: Node "n1" is in the dump twice`,
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}":                                                     `Deployment "web" has no metadata.namespace`,
		"[{apiVersion: x/v1, kind: A, metadata: {name: a, namespace: b}}, {apiVersion: x/v1, kind: A, metadata: {name: c}}]": `A "c" has no metadata.namespace`,
	} {
		t.Run(want, func(t *testing.T) {
			if got := contents(t, map[string]string{"d.yaml": text}); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestADumpWarnsOfWhatItLeavesOut(t *testing.T) {
	contents(t, map[string]string{"pods.txt": "x", "d.yaml": kubectlList("Node", "name: a, managedFields: [{manager: m}]") + kubectlList("Namespace", "name: b")})
	d, err := Read([]string{"."}, "", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := d.Warnings(); len(got) != 2 || !strings.Contains(got[0], "no managedFields for Namespace,") || !strings.Contains(got[1], "pods.txt") {
		t.Errorf("got %q", got)
	}
}
