package source

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

// A list that is added to the file format must be given a place here or in limits.
var listsThatGrant = []string{
	"target.kinds", "copy.labels", "copy.annotations", "preserve.labels", "preserve.annotations",
	"preserve.taints", "require.taints", "remove.taints", "remove.labels", "remove.annotations",
	"require.labels", "require.annotations", "takeOverFrom", "allowImpact", "allowSideEffects",
}

func TestEveryListOfTheFormatIsALimitOrGrantsSomething(t *testing.T) {
	data, err := os.ReadFile("../policies/policy.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	var schema any
	if err := json.Unmarshal(data, &schema); err != nil {
		t.Fatal(err)
	}
	isList := map[string]bool{} // has every field
	var walk func(node any, field string)
	walk = func(node any, field string) {
		switch node := node.(type) {
		case []any:
			for _, child := range node {
				walk(child, field)
			}
		case map[string]any:
			isList[field] = isList[field] || node["items"] != nil
			properties, _ := node["properties"].(map[string]any)
			for name, child := range properties {
				walk(child, field+"."+name)
			}
			for _, keyword := range []string{"allOf", "anyOf", "oneOf", "then", "else"} {
				walk(node[keyword], field)
			}
		}
	}
	walk(schema, "")
	known := slices.Clone(listsThatGrant)
	for _, l := range slices.Concat(limits[policyKind], limits[settingsKind]) {
		known = append(known, l.field)
	}
	for _, field := range known {
		if _, ok := isList[".spec."+field]; !ok {
			t.Errorf("the format has no spec.%s", field)
		}
	}
	for field, list := range isList {
		if list && strings.HasPrefix(field, ".spec.") && !slices.ContainsFunc(known, func(k string) bool { return strings.HasPrefix(field+".", ".spec."+k+".") }) {
			t.Errorf("%s is a list; add it to limits if losing an entry widens, and else to listsThatGrant", field)
		}
	}
}
