package dump

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/policies"
)

const longList = 50

// listOf repeats an item, which takes its name and some data, until the list is more than two batches long.
func listOf(head, item, between, tail string) string {
	var items []string
	for i := range longList {
		items = append(items, fmt.Sprintf(item, fmt.Sprint("c", i), strings.Repeat("x", batchBytes/20)))
	}
	return head + strings.Join(items, between) + tail
}

const (
	yamlItem = "- apiVersion: v1\n  kind: ConfigMap\n  metadata: {name: %s, namespace: ns}\n  data:\n    k: |\n      - %s\n"
	jsonItem = "    {\n      \"apiVersion\": \"v1\", \"kind\": \"ConfigMap\",\n      \"metadata\": {\"name\": %q, \"namespace\": \"ns\"}, \"data\": {\"k\": %q}\n    }"
)

func TestALongListIsReadInParts(t *testing.T) {
	asYAML := listOf("apiVersion: v1\nitems:\n", yamlItem, "", "kind: List\n")
	asJSON := listOf("{\n  \"apiVersion\": \"v1\",\n  \"items\": [\n", jsonItem, ",\n", "\n  ],\n  \"kind\": \"List\"\n}\n")
	for name, c := range map[string]struct {
		text    string
		inParts bool
	}{
		"YAML":              {asYAML, true},
		"YAML from Windows": {strings.ReplaceAll(asYAML, "\n", "\r\n"), true},
		"JSON":              {asJSON, true},
		"JSON on one line":  {strings.ReplaceAll(asJSON, "\n", ""), true},
		"an array":          {listOf("[", jsonItem, ",", "]"), true},
		"JSON lines":        {listOf("", strings.ReplaceAll(jsonItem, "\n", ""), "\n", ""), true},
		"a typed list": {
			listOf(`{"kind":"ConfigMapList","apiVersion":"v1","items":[`, `{"metadata":{"name":%q,"namespace":"ns"},"data":{"k":%q}}`, ",", "]}"), true,
		},
		"a second list": {"{\n  \"apiVersion\": \"v1\", \"kind\": \"List\",\n  \"items\": [\n  ]\n}\n" + asJSON, true},
		"an anchor":     {strings.NewReplacer("c0, namespace: ns", "c0, namespace: &n ns", "c49, namespace: ns", "c49, namespace: *n").Replace(asYAML), false},
		"items with no kind": {
			listOf("apiVersion: v1\nitems:\n", "- metadata: {name: %s, namespace: ns}\n  data: {k: %s}\n", "", "kind: ConfigMapList\n"), false,
		},
	} {
		early := 0
		_, err := Read([]string{"-"}, "", io.MultiReader(strings.NewReader(c.text), iotest.ErrReader(io.ErrClosedPipe)), func() { early++ })
		if err == nil || c.inParts != (early > longList/2) {
			t.Errorf("%s: %d objects were read before the end (%v)", name, early, err)
		}
		d, err := Read([]string{"-"}, "", strings.NewReader(c.text), nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		whole := 0
		err = d.List(t.Context(), cluster.Query{Kind: d.Catalog().Resolve("cm").Kind, Namespace: "ns", Whole: true}, func(page []*policies.Object) {
			for _, o := range page {
				if data, _ := cluster.FieldText(o, "data.k"); len(data) >= batchBytes/20 {
					whole++
				}
			}
		})
		if err != nil || whole != longList {
			t.Errorf("%s: %d whole objects (%v)", name, whole, err)
		}
	}
}

func TestAFaultInALongListIsFoundAtItsLine(t *testing.T) {
	text := listOf("apiVersion: v1\nitems:\n", yamlItem, "", "kind: List\n")
	for _, c := range []struct{ old, faulty, want string }{
		{"name: c25,", "", "-:153: item 26: it lacks"},
		{"name: c49,", "", "-:297: item 50: it lacks"},
		{"name: c25,", "name: c25, name: d,", "-:155: a key is repeated"},
		{"kind: List\n", "", "-:1: it lacks apiVersion, kind"},
	} {
		_, err := Read([]string{"-"}, "", strings.NewReader(strings.Replace(text, c.old, c.faulty, 1)), nil)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestALineThatIsIndentedTooLittleLosesNoItems(t *testing.T) {
	item := "  - {apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: ns}, data: {k: %s}}\n"
	text := strings.Replace(listOf("apiVersion: v1\nitems:\n", item, "", "kind: List\n"), "}}\n", "}}\n a: b\n", 1)
	if _, err := Read([]string{"-"}, "", strings.NewReader(text), nil); err == nil || !strings.Contains(err.Error(), "this is not YAML") {
		t.Errorf("got %v", err)
	}
}
