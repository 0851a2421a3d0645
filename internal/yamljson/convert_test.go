package yamljson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// printed is YAML as programs print it, none of which may need the library's tree.
var printed = []string{
	"apiVersion: v1\nitems:\n- kind: Pod\n  metadata:\n    managedFields:\n    - fieldsV1:\n        f:spec:\n          .: {}\n" +
		"          k:{\"name\":\"a\"}: {}\n    uid: 0f8fad5b-d9cb\n  spec:\n    args: []\n    ip: 10.0.0.1\n    port: 80\nkind: List\n",
	"{\n  apiVersion: \"v1\",\n  items: [{\n    data: {\n      a: \"\\\n       one\\n\\\n       \\ two\\n\\\n      \",\n    },\n  }, {\n    b: [\n      1,\n    ],\n  }],\n}\n",
	"items:\n  - a: &id001\n      k: v\n    b: &s text\n  - a: *id001\n    c:\n      <<: *id001\n      d: *s\n  - &e {a: [*s, b c]}\n  - *e\n",
	"# comment\r\na: one\r\n  two\r\n\r\n  three # comment\r\nb: 'it''s\r\n  so'\r\n\"c\": \"\\u00e9\\t\\x41 é\"\r\n",
	"a: |\n  one\n\n   two\n  \tthree\nb: |2-\n    x\nc: >+\n  one\n  two\n\n   three\n\nd:\n- |+\n\n- >-\n  x\n",
	"- - a\n  - b\n-\n- [yes, No, ~, 010, 0x1F, 1.20, 1e3, 1_000, -1, 2024-01-01, 12:30, 100m, -a, .5, 18446744073709551615]\n",
	"", "word",
}

// check compares with the library, and reports whether the text was converted without it.
func check(t *testing.T, text string) bool {
	t.Helper()
	got, ok := convert([]byte(text))
	if !ok {
		return false
	}
	want, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		t.Fatalf("%q gave %s, but the library says %v", text, got, err)
	}
	if !json.Valid(got) || !reflect.DeepEqual(decode(t, got), decode(t, want)) {
		t.Fatalf("%q\n got %s\nwant %s", text, got, want)
	}
	return true
}

func decode(t *testing.T, data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestWhatProgramsPrintIsConvertedInOnePass(t *testing.T) {
	for _, text := range printed {
		if !check(t, text) {
			t.Errorf("%q was left to the library", text)
		}
	}
}

func TestOnlyTheOddEntryOfAListIsLeftToTheLibrary(t *testing.T) {
	for text, want := range map[string]bool{
		"items:\n- a: &x 1\n- ? long\n  : !!str 2\n  3: |+\n    x\n\n# comment\n- b: *x\nkind: List\n": true,
		"items:\n- a: &x 1\n- a: &x !!str 2\n- b: *x\n":                                                false,
		"- !!str \"a\n- b\"\n": false,
	} {
		if got := check(t, text); got != want {
			t.Errorf("%q: converted is %v", text, got)
		}
	}
}

func TestABombIsTheLibrarysToRefuse(t *testing.T) {
	text := "a0: &a0 [x, x]\n"
	for i := range 40 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	if _, err := Convert([]byte(text)); err == nil || !strings.Contains(err.Error(), "excessive aliasing") {
		t.Errorf("got %v", err)
	}
}

var pieces = []string{
	"a", "b", "key", "y", "null", "0", "1", "08", "1.0", "1e3", "0x", "0b", "_", ".", ".inf", "+", "-", "é", "\u0085", "\u2028", "\x01", "\\", "\\n", "\\u00",
	" ", " ", "  ", "\n", "\n", "\n  ", "\n- ", "\r\n", "\r", "\t", ":", ": ", ":\n", "- ", "? ", "#", " #", ",", "[", "]", "{", "}", "'", "\"",
	"|", "|-\n", ">\n", "|+", "2", "&s ", "*s", "<<", "<<: *s", "!!str ", "---", "...", "%", "some words that fill a good part of a line",
}

func randomText(r *rand.Rand, most int) (text string) {
	for range r.IntN(most + 1) {
		text += pieces[r.IntN(len(pieces))]
	}
	return text
}

func randomValue(r *rand.Rand, depth int) any {
	switch kind := r.IntN(3 + 2*depth); {
	case kind == 0:
		return []any{nil, true, 80, -1, 1.5, 1e21}[r.IntN(6)]
	case kind < 3:
		return randomText(r, 12)
	case kind%3 == 0:
		var items []any
		for range r.IntN(4) {
			items = append(items, randomValue(r, depth-1))
		}
		return items
	}
	members := map[string]any{}
	for range r.IntN(4) {
		members[[]string{"k", "name", "f:a", randomText(r, 2)}[r.IntN(4)]] = randomValue(r, depth-1)
	}
	return members
}

func TestRandomAndDamagedDocumentsMeanWhatTheLibrarySays(t *testing.T) {
	const documents = 60_000
	r, converted := rand.New(rand.NewPCG(1, 2)), 0
	for range documents {
		text := printed[r.IntN(len(printed))]
		printers := []func(any) ([]byte, error){yaml.Marshal, yamlv3.Marshal, json.Marshal}
		if choice := r.IntN(len(printers) + 3); choice < len(printers) {
			data, _ := printers[choice](randomValue(r, 3)) // One that fails gives an empty document.
			text = string(data)
		}
		for range r.IntN(4) {
			at := r.IntN(len(text) + 1)
			text = text[:at] + randomText(r, 2) + text[min(at+r.IntN(3), len(text)):]
		}
		if check(t, text) {
			converted++
		}
	}
	if converted < documents/3 {
		t.Errorf("only %d were converted", converted)
	}
}

func FuzzConvert(f *testing.F) {
	for _, text := range printed {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { check(t, text) })
}
