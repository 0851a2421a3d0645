package policytest

import (
	"os"
	"strings"
	"testing"
)

func TestABrokenObjectIsNeverQuoted(t *testing.T) {
	const test = "apiVersion: metadrift.dev/v1\nkind: MetadataPolicyTest\nspec:\n  objects:\n    - "
	const secret = test + "apiVersion: v1\n      kind: Secret\n      "
	for text, want := range map[string]string{
		test + "hunter2":                         "t.yaml:5: an object and its metadata must be maps",
		secret + "metadata: hunter2":             "t.yaml:5: an object and its metadata must be maps",
		secret + "metadata: {labels: hunter2}":   "t.yaml:5: an object and its metadata must be maps",
		secret + "data: {a: *hunter2}":           "t.yaml:7: a word that starts with * refers to no anchor",
		secret + "data: {a: !!int hunter2}":      "t.yaml:5: a value is not of the type that its !! tag names",
		secret + "data: {a: {{hunter2}}}":        "t.yaml:7: a key must be plain text",
		secret + "data: {hunter2, hunter2}":      "t.yaml:7: this key is already given on line 7",
		secret + "data: {a: hunter2, b: .nan}":   "t.yaml:5: the object has a key that is not text, or a number that JSON lacks",
		test + "{}\n  prune: !!bool hunter2":     "t.yaml:1: a value is not of the type that its !! tag names",
		test + "{}\n  earlierObjects: [hunter2]": "t.yaml:6: an object and its metadata must be maps",
		test + "{}\n---\ndata: {a: *hunter2}":    "t.yaml:7: a word that starts with * refers to no anchor",
	} {
		t.Chdir(t.TempDir())
		if err := os.WriteFile("t.yaml", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		_, err := Run(t.Context(), &out, ".", false)
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error()+out.String(), "hunter2") {
			t.Errorf("%s\n got %v %s\nwant %s", text, err, &out, want)
		}
	}
}
