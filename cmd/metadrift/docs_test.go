package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/names"
)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, name))
	sandbox.Must(t, err)
	return string(data)
}

// anchor is what GitHub makes of a heading.
func anchor(heading string) string {
	return strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	pages := []string{"README.md", "CHANGELOG.md", "examples/README.md"}
	for _, pattern := range []string{"docs/*.md", "docs/*/*.md"} {
		found, err := fs.Glob(os.DirFS(root), pattern)
		sandbox.Must(t, err)
		pages = append(pages, found...)
	}
	links, headings := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	for _, page := range pages {
		for _, link := range links.FindAllStringSubmatch(read(t, page), -1) {
			target := path.Join(path.Dir(page), cmp.Or(link[1], path.Base(page)))
			isLinked := func(heading []string) bool { return anchor(heading[1]) == link[2] }
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !slices.ContainsFunc(headings.FindAllStringSubmatch(read(t, target), -1), isLinked) {
				t.Errorf("%s: %s has no heading #%s", page, target, link[2])
			}
		}
	}
}

func TestTheMigrationExamples(t *testing.T) {
	var documents []string
	for _, block := range regexp.MustCompile("(?s)```yaml\n(apiVersion: metadrift.*?)```").FindAllStringSubmatch(read(t, "docs/migrating.md"), -1) {
		documents = append(documents, block[1])
	}
	dir := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"all.yaml": strings.Join(documents, "---\n"), "test.yaml": read(t, "cmd/metadrift/testdata/migrating.test.yaml")})
	holds(t, exits(t, 0, exec.Command("metadrift", "test", dir)), "1 passed")
}

func TestTheCookbook(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(root, "examples/cookbook/*.yaml"))
	sandbox.Must(t, err)
	page := read(t, "docs/cookbook.md")
	for _, file := range files {
		_, spec, _ := strings.Cut(read(t, "examples/cookbook/"+filepath.Base(file)), "\nspec:")
		spec, _, _ = strings.Cut(spec, "---")
		holds(t, page, "```yaml\nspec:"+spec+"```")
	}
	dir := filepath.Join(root, "examples/cookbook")
	holds(t, exits(t, 0, exec.Command("metadrift", "test", dir)), fmt.Sprint(strings.Count(page, "```yaml"), " passed"))
	if out := exits(t, 0, exec.Command("metadrift", "validate", dir)); strings.Contains(out, "warning") {
		t.Error(out)
	}
}

// fields are the paths below a schema's or a document's spec, such as "copy.from".
func fields(prefix string, node map[string]any, children func(map[string]any) map[string]any) (paths []string) {
	for name, child := range children(node) {
		paths = append(paths, prefix+name)
		if child, ok := child.(map[string]any); ok {
			paths = append(paths, fields(prefix+name+".", child, children)...)
		}
	}
	return paths
}

func TestEveryFieldHasAValidExample(t *testing.T) {
	var shown []string
	for _, page := range []string{"policies", "expressions", "preserve", "locks", "safety", "rollout", "undo"} {
		for _, block := range regexp.MustCompile("(?s)```yaml\n((?:apiVersion: |spec:\n  target).*?)```").FindAllStringSubmatch(read(t, "docs/"+page+".md"), -1) {
			example := block[1]
			if strings.HasPrefix(example, "spec:") {
				example = "apiVersion: metadrift.dev/v1\nkind: MetadataPolicy\nmetadata: {name: example}\n" + example
			}
			dir := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"example.yaml": example})
			exits(t, 0, exec.Command("metadrift", "validate", dir, "--allow-empty"))
			var document map[string]any
			sandbox.Must(t, yaml.Unmarshal([]byte(example), &document))
			shown = append(shown, fields("", document, func(node map[string]any) map[string]any { return node })...)
		}
	}
	var schema struct{ Then, Else map[string]any } // the settings, and a policy
	sandbox.Must(t, yaml.Unmarshal([]byte(read(t, "policies/policy.schema.json")), &schema))
	properties := func(node map[string]any) map[string]any {
		children, _ := node["properties"].(map[string]any)
		return children
	}
	all := append(fields("", schema.Then, properties), fields("", schema.Else, properties)...)
	holds(t, strings.Join(all, " "), "spec.copy.from", "spec.maxChanges")
	for _, field := range all {
		if strings.HasPrefix(field, "spec.") && !slices.Contains(shown, field) {
			t.Errorf("no example has %s", field)
		}
	}
}

func TestTheReferenceHasTheTaintsThatGlobsSpare(t *testing.T) {
	holds(t, read(t, "docs/policies.md"), "\n`"+strings.Join(names.SystemTaints, "`, `")+"`\n")
}
