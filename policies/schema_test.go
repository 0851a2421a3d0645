package policies

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

var update = flag.Bool("update", false, "rewrite the JSON Schema")

const schemaFile = "policy.schema.json"

type jsonObject = map[string]any

func schemaOf(t reflect.Type, path string) jsonObject {
	scalar := jsonObject{"type": []string{"string", "number", "boolean"}}
	oneOrMany := func(item jsonObject) jsonObject {
		return jsonObject{"anyOf": []jsonObject{item, {"type": "array", "items": item}}}
	}
	switch path {
	case "apiVersion":
		return jsonObject{"const": APIVersion}
	case "windows.kind":
		return jsonObject{"enum": windowKinds}
	case "percent":
		return jsonObject{"type": "integer", "minimum": 0, "maximum": 100}
	case "kind":
		return jsonObject{"enum": []string{Kind, SettingsKind}}
	case "guard":
		return jsonObject{"enum": guardModes}
	case "impact":
		return jsonObject{"enum": impactModes}
	case "removals":
		return jsonObject{"enum": removals}
	case "lock":
		return jsonObject{"enum": lockModes}
	case "mode":
		return jsonObject{"enum": modes}
	case "operator":
		return jsonObject{"enum": slices.Sorted(maps.Keys(selectorOperators))}
	}
	switch reflect.Zero(t).Interface().(type) {
	case ignored:
		return jsonObject{}
	case text:
		return scalar
	case bool, *bool:
		return jsonObject{"type": "boolean"}
	case int32:
		return jsonObject{"type": "integer", "minimum": math.MinInt32, "maximum": math.MaxInt32}
	case *int32:
		return jsonObject{"type": "integer", "minimum": -1, "maximum": math.MaxInt32}
	case list:
		return oneOrMany(scalar)
	case []requirementSpec, []windowSpec:
		return oneOrMany(schemaOf(t.Elem(), ""))
	case literals:
		return jsonObject{"type": "object", "additionalProperties": scalar}
	case values:
		return jsonObject{"type": "object", "additionalProperties": jsonObject{"anyOf": []jsonObject{scalar, schemaOf(reflect.TypeFor[exprSpec](), "")}}}
	case value:
		return jsonObject{"anyOf": []jsonObject{{"enum": identities}, schemaOf(reflect.TypeFor[exprSpec](), "")}}
	case selectorSpec:
		return jsonObject{"anyOf": []jsonObject{scalar, schemaOf(reflect.TypeFor[matchSpec](), "")}}
	}
	properties, required := jsonObject{}, []string{}
	for f := range t.Fields() {
		name, _, optional := strings.Cut(f.Tag.Get("yaml"), ",")
		property := maps.Clone(schemaOf(f.Type, name))
		if t == reflect.TypeFor[windowSpec]() {
			property = maps.Clone(schemaOf(f.Type, "windows."+name))
		}
		if t == reflect.TypeFor[spec]() && name == "taints" {
			property["propertyNames"] = jsonObject{"pattern": "^[^=:]+:(" + strings.Join(effects, "|") + ")$"}
		}
		if doc := f.Tag.Get("doc"); doc != "" {
			property["description"] = doc
		}
		properties[name] = property
		if !optional {
			required = append(required, name)
		}
	}
	return jsonObject{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func TestTheSchemaFollowsTheTypes(t *testing.T) {
	ofDocument := func(t reflect.Type) jsonObject {
		s := schemaOf(t, "")
		s["patternProperties"] = jsonObject{"^x-": jsonObject{}}
		return s
	}
	s := jsonObject{
		"$schema": "http://json-schema.org/draft-07/schema#",
		"title":   Kind + " or " + SettingsKind,
		"if":      jsonObject{"properties": jsonObject{"kind": jsonObject{"const": SettingsKind}}, "required": []string{"kind"}},
		"then":    ofDocument(reflect.TypeFor[settingsDocument]()),
		"else":    ofDocument(reflect.TypeFor[document]()),
	}
	want, err := json.MarshalIndent(s, "", "  ")
	want = append(want, '\n')
	if *update && err == nil {
		err = os.WriteFile(schemaFile, want, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(schemaFile); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s is out of date (%v); run: go test ./policies -run Schema -update", schemaFile, err)
	}
}

func TestTheSchemaAcceptsTheLibraryAndRefusesMistakes(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	check := func(text string) error {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		return compiled.Validate(value)
	}
	files, err := filepath.Glob("library/*/policies.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no library: %v", err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for text := range strings.SplitSeq(string(data), "\n---\n") {
			if err := check(text); err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
	if err := check(settings(allSettings)); err != nil {
		t.Error(err)
	}
	for _, spec := range []string{"impact: blok", "maxChanges: -2", "labels: {a: b}"} {
		if check(settings(spec)) == nil {
			t.Errorf("accepted the settings %s", spec)
		}
	}
	for _, spec := range []string{nodes + "lables: {a: b}", nodes + "mode: force", nodes + "labels: {a: null}", "labels: {a: b}"} {
		if check(policy("p", spec)) == nil {
			t.Errorf("accepted %s", spec)
		}
	}
}
