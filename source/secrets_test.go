package source_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/source"
)

// The marker is short, since some parsers quote only the start of a value.
const marker = "hunter2"

// secret has its data from line 5 on.
func secret(data string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  " + data + "\n"
}

// said returns the error and the warnings of a source, and fails if they, or the log, hold the marker.
func said(t *testing.T, s *source.Source) string {
	t.Helper()
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	revision, set, err := compile(s)
	text := fmt.Sprint("error: ", err)
	if err == nil {
		text = fmt.Sprint(revision.Warnings, set.Warnings())
	}
	if all := text + logged.String(); strings.Contains(all, marker) || strings.Contains(all, base64.StdEncoding.EncodeToString([]byte(marker))) {
		t.Errorf("the marker shows: %s", all)
	}
	return text
}

func TestABrokenDocumentOfAnotherToolIsNeverQuoted(t *testing.T) {
	for name, c := range map[string]struct {
		text, cause string
		// onlyInKustomize says that a plain folder passes over the document.
		onlyInKustomize bool
	}{
		"an alias":               {text: secret("password: *hunter2"), cause: "5: a word that starts with * refers to no anchor"},
		"an alias of itself":     {text: secret("password: &hunter2 [*hunter2]"), cause: "5: an alias is used inside its own anchor"},
		"a merge of text":        {text: secret("<<: hunter2"), cause: "5: << merges only maps"},
		"an open quote":          {text: secret(`password: "hunter2`), cause: "5: not valid YAML: found unexpected end of stream"},
		"an escape":              {text: secret(`password: "\hunter2"`), cause: "5: not valid YAML: found unknown escape character"},
		"a colon":                {text: secret("password: hunter2: x"), cause: "5: not valid YAML: mapping values are not allowed"},
		"a reserved character":   {text: secret("password: @hunter2"), cause: "5: not valid YAML: found character that cannot start"},
		"a block's indicator":    {text: secret("password: |hunter2"), cause: "5: not valid YAML: did not find expected comment"},
		"a tag's handle":         {text: secret("password: !hunter2!x y"), cause: "not valid YAML: found undefined tag handle"},
		"a directive":            {text: "%hunter2 x\n---\n", cause: "1: not valid YAML: found unknown directive name"},
		"a tab":                  {text: secret("a: b\n\tpassword: hunter2"), cause: "6: this line is indented with a tab"},
		"another encoding":       {text: secret("password: hunter2\xe9"), cause: "5: this line is not UTF-8"},
		"JSON that is cut short": {text: `{"stringData": {"password": "hunter2"`, cause: "not valid YAML: did not find expected ',' or '}'"},
		"a policy run into it":   {text: "hunter2: a\nhunter2: b\nkind: Secret\nkind: MetadataPolicy\n", cause: "2: this key is already given on line 1"},
		"a List's repeated key":  {text: "kind: List\nhunter2: a\nhunter2: b\nitems: {}\n", cause: "3: this key is already given on line 2"},

		"a tag":          {secret("password: !hunter2"), "5: YAML reads a word that starts with ! as a tag", true},
		"a tagged value": {secret("password: !vault hunter2"), "5: YAML reads a word that starts with ! as a tag", true},
		"a repeated key": {secret("{hunter2, hunter2}"), "5: this key is already given on line 5", true},
		"a template":     {secret("password: {{hunter2}}"), "5: a key must be plain text", true},
		"after a policy": {policy("b", "k: v") + "---\n" + secret("password: !hunter2"), "15: YAML reads a word", true},
		"in a List":      {"kind: List\nitems: [{kind: Secret, data: {a: !hunter2 b}}]", "2: YAML reads a word", true},
	} {
		t.Run(name, func(t *testing.T) {
			check := func(how string, s *source.Source) {
				if got := said(t, s); !regexp.MustCompile(`s\.yaml:\d+: `).MatchString(got) || !strings.Contains(got, c.cause) {
					t.Errorf("%s: got %s, want s.yaml and %s", how, got, c.cause)
				}
			}
			for _, use := range []string{"bases: [s.yaml]", "patches: [{path: s.yaml}]", "transformers: [s.yaml]", "replacements: [{path: s.yaml}]",
				"configurations: [s.yaml]", "openapi: {path: s.yaml}"} {
				check(use, overlay(t, use, files{"clusters/prod/s.yaml": c.text}))
			}
			folder(t, files{"a.yaml": policy("a", "k: v"), "s.yaml": c.text})
			if c.onlyInKustomize {
				expect(t, said(t, open(t, ".", source.Options{})), "[] []")
			} else {
				check("a folder", open(t, ".", source.Options{}))
				check("a file", open(t, "s.yaml", source.Options{}))
			}
		})
	}
}

func TestKustomizeNeverQuotesAnotherToolsDocument(t *testing.T) {
	const generator = "secretGenerator:\n  - name: g\n    "
	patch := func(text string) string { return "patches:\n  - target: {kind: Secret}\n" + inline(text) }
	merging := func(fields string) string { return patch("kind: Secret\nmetadata: {name: s}\n" + fields) }
	replacement := func(from, to string) string {
		return "replacements:\n  - source: {kind: Secret, " + from + "}\n    targets: [{select: {kind: Secret}, " + to + "}]"
	}
	const file = "clusters/prod/f.yaml"
	for name, c := range map[string]struct{ kustomization, file, want string }{
		"a literal with no key":       {generator + "literals: [hunter2]", "", prod + ":4: kustomize: a generator's literal is not key=value"},
		"a key given twice":           {generator + "literals: [a=hunter2, a=hunter2]", "", prod + ":2: kustomize: a generator gives one key twice"},
		"a literal as a map":          {generator + "literals: [{password: hunter2}]", "", prod + ":4: kustomize does not know this field"},
		"a literal as a field":        {generator + "password=hunter2:", "", prod + ":4: kustomize does not know this field"},
		"a literal at the top":        {"password=hunter2:", "", prod + ":2: unknown field; check the indentation"},
		"a literal with a tag":        {generator + "literals: [!hunter2 x]", "", prod + ":4: YAML reads a word"},
		"a literal under files":       {generator + "files: [password=hunter2]", "", prod + ":4: this path: it does not exist"},
		"a literal under envs":        {generator + "envs: [/hunter2]", "", prod + ":4: this path must be relative"},
		"an env file that is Latin-1": {generator + "envs: [f.yaml]", "password=hunter2\xe9", file + ":1: kustomize: a generator's env file is not UTF-8"},
		"nothing to merge with":       {generator + "behavior: merge\n    literals: [a=hunter2]", "", "kustomize: a generator has nothing to merge with"},
		"a document for a path":       {"bases: ['{password: hunter2}']", "", prod + ":2: this path: it does not exist"},

		"a malformed List":       {"bases: [f.yaml]", "{kind: Secret, metadata: {name: t, annotations: [hunter2]}}\n---\n{kind: AList, metadata: {name: l}, items: hunter2}", file + ":1: kustomize: a kind that ends in List"},
		"a name used twice":      {"bases: [f.yaml]", strings.Repeat("---\n{kind: Secret, metadata: {name: hunter2}}\n", 2), file + ":4: this kind and name is already used"},
		"a name that panics":     {"namePrefix: x\nbases: [f.yaml]", "{kind: Secret, metadata: {name: 'hunter2,b'}}", "kustomize: it stopped on this input"},
		"labels that are text":   {"labels: [{pairs: {a: b}, fields: [{path: stringData/password/x, create: true}]}]", "", "kustomize: a field is a list, a map or text"},
		"a list for a map":       {merging("stringData: [hunter2]"), "", prod + ":2: kustomize: a field is a list, a map or text"},
		"an unknown directive":   {merging("stringData: {$patch: hunter2}"), "", prod + ":2: kustomize: $patch has an unknown value"},
		"a nameless patch":       {patch("stringData: {password: hunter2}"), "", "kustomize: a patch is malformed"},
		"a key with no value":    {merging("spec: {a: {hunter2: }}"), "", ""},
		"a test that fails":      {patch("- {op: test, path: /stringData/password, value: hunter2x}"), "", prod + ":5: kustomize: a JSON patch's test fails"},
		"a path through a value": {patch("- {op: add, path: /stringData/password/x, value: hunter2}"), "", prod + ":5: kustomize: a JSON patch names a path"},
		"an unknown operation":   {patch("- {op: hunter2, path: /stringData}"), "", "kustomize: a JSON patch has a malformed operation"},
		"metadata that is text":  {patch("- {op: replace, path: /metadata, value: hunter2}"), "", prod + ":3: kustomize: a patch leaves a document without"},

		"an index out of range":      {replacement("fieldPath: stringData.password, options: {delimiter: ':', index: 3}", "fieldPaths: [type]"), "", prod + ":2: kustomize: a replacement's delimiter"},
		"a source through a value":   {replacement("fieldPath: stringData.password.x", "fieldPaths: [type]"), "", prod + ":2: kustomize: a replacement's source lacks"},
		"a target through a value":   {replacement("fieldPath: kind", "fieldPaths: [stringData.password.x.y]"), "", prod + ":4: kustomize: a replacement's target lacks"},
		"a Secret as a replacement":  {"replacements: [{path: f.yaml}]", "\nhunter2: x", file + ":2: kustomize does not know this field"},
		"a Secret as configurations": {"configurations: [f.yaml]", "namePrefix: hunter2\nhunter2: x", prod + ":2: kustomize: a file under configurations"},
		"a Secret as a schema":       {"openapi: {path: f.yaml}\n" + merging("type: x"), "definitions: hunter2", prod + ":2: kustomize: the OpenAPI schema"},
		"a variable that is a map": {"vars: [{name: V, objref: {apiVersion: v1, kind: Secret, name: s}, fieldref: {fieldPath: stringData}}]\ncommonAnnotations: {a: $(V)}", "",
			prod + ":2: vars is not supported"},
	} {
		t.Run(name, func(t *testing.T) {
			got := said(t, overlay(t, c.kustomization, files{"base/a.yaml": policy("a", "k: v") + "---\n" + secret("password: hunter2"), file: c.file}))
			if c.want == "" {
				expect(t, got, "[] []")
			} else {
				expect(t, got, "error: "+c.want)
			}
		})
	}
}
