package policies

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const nodes = "target: {kinds: [Node]}, "

func TestInvalidPoliciesNameThePlaceAndTheFix(t *testing.T) {
	for spec, want := range map[string]string{
		nodes + `labels: {team: a b}`:                                  `label "team": value "a b" has a space; use letters, digits, '-', '_' or '.'`,
		nodes + `labels: {team: -a}`:                                   "start and end it with a letter or digit",
		nodes + `labels: {team: ` + strings.Repeat("a", 64) + `}`:      "has 64 characters; shorten it to 63",
		nodes + `labels: {"a b": c}`:                                   "the key has a space",
		nodes + `labels: {Example.com/a: c}`:                           "must be a lowercase DNS name",
		nodes + `labels: {team: }`:                                     `write "" for an empty one`,
		nodes + `labels: {team: null}`:                                 `write "" for an empty one`,
		nodes + `labels: {team: [a]}`:                                  "must be text",
		nodes + `labels: [team=a]`:                                     "spec.labels must be a map",
		nodes + `labels: {team: {exp: a}}`:                             `did you mean {expr: "..."}`,
		nodes + `labels: {a: b, a: c}`:                                 `"a" is already given on line 4; did you mean`,
		nodes + `lables: {a: b}`:                                       `unknown field "spec.lables"; did you mean "labels"?`,
		nodes + `selector: a=b`:                                        "did you mean spec.target.selector?",
		nodes + `mode: enfroce`:                                        `did you mean "enforce"?`,
		nodes + `priority: high`:                                       "must be a whole number",
		nodes + `adopt: maybe`:                                         "must be true or false",
		nodes + `labels: {a: b}, remove: {labels: [a]}`:                "both set and removed",
		nodes + `require: {labels: [a]}, remove: {labels: [a]}`:        "both required and removed",
		nodes + `require: {labels: ["old-*"]}`:                         "exact keys, not globs",
		nodes + `copy: {labels: [a]}`:                                  "copy.from is missing",
		nodes + `copy: {from: object.metadata}`:                        "copy names no keys",
		nodes + `labels: {a: {expr: "objet.kind"}}`:                    `unknown name "objet" at column 1 of "objet.kind"; did you mean "object"?`,
		nodes + `labels: {a: {expr: "1 +"}}`:                           "Syntax error",
		nodes + `labels: {a: {expr: "1 + 1"}}`:                         "gives int and must give a string; convert it with string(...)",
		nodes + `labels: {a: {expr: "owner(object.kind).kind"}}`:       "string literals",
		nodes + `annotations: {` + LastApplied.Name + `: x}`:           "belongs to kubectl apply",
		`labels: {a: b}`:                                               "spec.target.kinds is missing",
		`target: {kinds: "Node,Pod"}`:                                  "is not a kind",
		`target: {kinds: Node, names: ["[a"]}`:                         "not a valid glob",
		`target: {kinds: Node, names: "a, b"}`:                         "looks like several entries",
		`target: {kinds: Node, names: []}`:                             "would select every object",
		`target: {kinds: Node, selector: }`:                            "would select every object",
		`target: {kinds: Node, selector: "a in b"}`:                    "write it as kubectl -l takes it",
		`target: {kinds: Node, selector: {pool: a}}`:                   "put labels under matchLabels",
		`target: {kinds: Node, selector: !legacy }`:                    `put the value in quotes: "!legacy"`,
		`target: {kinds: Node, selector: ! legacy}`:                    `put the value in quotes: "! legacy"`,
		`target: {kinds: Node, when: "'a'"}`:                           "must give true or false",
		`target: {kinds: ns}, labels: {` + namespaceName.Name + `: x}`: "set by the API server",

		`target: {kinds: Node, selector: {matchExpressions: [{key: a, operator: in, values: [b]}]}}`: `did you mean "In"?`,
		`target: {kinds: Node, selector: {matchExpressions: [{key: a, operator: In}]}}`:              "In and NotIn need values",
	} {
		_, err := load(policy("p", spec))
		if err == nil || !strings.HasPrefix(err.Error(), `p.yaml:4: policy "p": `) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s:\n got %v\nwant one problem on line 4 with: %s", spec, err, want)
		}
	}
}

func TestFaultsOutsideTheSpec(t *testing.T) {
	good := policy("p", nodes+"labels: {a: b}")
	for text, want := range map[string]string{
		good + good: `p.yaml:8: policy "p": the name is already used at p.yaml:1`,
		strings.Replace(good, "metadrift.dev/v1", "metadrift.io/v1", 1): `p.yaml:1: policy "p": apiVersion is "metadrift.io/v1"; did you mean`,
		strings.Replace(good, "apiVersion: metadrift.dev/v1\n", "", 1):  `apiVersion is ""`,
		strings.Replace(good, "MetadataPolicy", "MetaDataPolicy", 1):    `p.yaml:2: kind is "MetaDataPolicy"`,
		strings.Replace(good, "{name: p}", "{}", 1):                     "p.yaml:3: metadata.name is missing",
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n" + good: "p.yaml:4: \"apiVersion\" is already given on line 1; did you mean to start a new document",
		"kind: MetadataPolicy\nspec:\n  labels:\n\ta: b\n":              "p.yaml:4: this line is indented with a tab; did you mean spaces?",
		"kind: MetadataPolicy\nspec:\n  labels:\n    a: b\n\tc: d\n":    "p.yaml:5: this line is indented with a tab",
		"kind: MetadataPolicy\nnames: [*-prod]\n":                       "p.yaml:2: a word that starts with * refers to no anchor; if it is a value, put it in quotes",
		"kind: MetadataPolicy\n# caf\xe9\n":                             "p.yaml:2: this line is not UTF-8",
		"apiVersion:\u00a0metadrift.dev/v1\nkind: MetadataPolicy\n":     "p.yaml:1: this line holds a no-break space",
		"a: &a [*a]\n": "inside its own anchor",
		strings.Repeat("[", 200) + strings.Repeat("]", 200): "nested more than 100 deep",
		"#" + strings.Repeat("x", 4<<20):                    "larger than 4 MiB",
		aliasBomb():                                         "with aliases expanded",
		strings.Repeat("{kind: MetadataPolicy, apiVersion: metadrift.dev/v1}\n---\n", maxPolicies+1): "too many problems",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s:\n got %.300v\nwant %s", text, err, want)
		}
	}
}

func TestAPolicyWithANamespaceMustKeepToIt(t *testing.T) {
	for target, loads := range map[string]bool{
		"kinds: Pod":                            false,
		"kinds: Node":                           false,
		"kinds: Pod, namespaces: ops":           false,
		"kinds: Pod, namespaces: [shop, ops]":   false,
		"kinds: Pod, namespaces: 'shop*'":       false,
		"kinds: Pod, names: shop":               false,
		"kinds: [ns, Pod], names: shop":         false,
		"kinds: Pod, namespaceSelector: a=shop": false,
		"kinds: Pod, namespaces: shop":          true,
		"kinds: Namespace, names: shop":         true,
		"kinds: Pod, namespaceSelector: 'kubernetes.io/metadata.name=shop'":           true,
		"kinds: Pod, namespaceSelector: 'kubernetes.io/metadata.name!=shop'":          false,
		"kinds: Pod, namespaceSelector: 'kubernetes.io/metadata.name in (shop, ops)'": false,
	} {
		_, err := load(strings.Replace(policy("p", "target: {"+target+"}, labels: {a: b}"), "{name: p}", "{name: p, namespace: shop}", 1))
		const want = `p.yaml:3: policy "p": the namespace "shop" does not limit`
		if loads && err != nil || !loads && !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", target, err)
		}
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	return text
}

func many(n int) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(policy(fmt.Sprint("p", i), fmt.Sprintf("target: {kinds: Node, names: n%d}, labels: {a: b}", i)))
	}
	return b.String()
}

func TestThePolicyCountIsLimited(t *testing.T) {
	if _, err := load(many(maxPolicies + 1)); err == nil || !strings.Contains(err.Error(), "more than 5000 policies") {
		t.Fatalf("got %v", err)
	}
}

func TestAllProblemsComeAtOnce(t *testing.T) {
	set, err := Load(
		Document{File: "a.yaml", Data: []byte(policy("a", nodes+"labels: {x: a b}, mode: no") + policy("fine", nodes+"labels: {x: y}"))},
		Document{File: "b.yaml", Data: []byte("a: [")},
	)
	var problems Problems
	if !errors.As(err, &problems) || len(problems) != 3 || problems[2].File != "b.yaml" || set != nil {
		t.Fatalf("got %v and %v", set, err)
	}
}

func TestValuesArriveAsTyped(t *testing.T) {
	for _, typed := range strings.Fields("true True on yes no y n off 010 0x1F 1.20 1e3 1_000 2024-01-01 0o17 007") {
		spec := "target: {kinds: Node, names: [%[1]s], selector: {matchLabels: {s: %[1]s}, matchExpressions: [{key: s, operator: In, values: [%[1]s]}]}}, labels: {v: %[1]s, %[1]s: k}"
		text := policy("p", fmt.Sprintf(spec, typed))
		for _, text := range []string{text, mustRender(t, mustLoad(t, text))} {
			wants := intent(t, text, object(t, fmt.Sprintf("metadata: {name: %q, labels: {s: %[1]q}}", typed)), nil).Wants
			if wants[label("v")].Value != typed || wants[label(typed)].Value != "k" {
				t.Errorf("%s became %v in\n%s", typed, wants, text)
			}
		}
	}
}

func TestEveryWayOfSavingAFileGivesTheSameSet(t *testing.T) {
	const plain = `apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata:
  name: p
spec:
  target:
    kinds: [Node]
  labels:
    a: b
    c: d
  annotations:
    note: |
      é/😀
      two
`
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, bom).NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	asJSON := "{\n\t" + `"apiVersion": "metadrift.dev\/v1", "kind": "MetadataPolicy", "metadata": {"name": "p"},
	"spec": {"target": {"kinds": ["Node"]}, "labels": {"a": "b", "c": "d"}, "annotations": {"note": "\u00e9\/\ud83d\ude00\ntwo\n"}}}`
	if !json.Valid([]byte(asJSON)) {
		t.Fatal("the fixture is not JSON")
	}
	want := mustRender(t, mustLoad(t, plain))
	for name, text := range map[string]string{
		"CRLF":                    strings.ReplaceAll(plain, "\n", "\r\n"),
		"a BOM":                   "\uFEFF" + plain,
		"files with BOMs, joined": "\uFEFF# one\n---\n\uFEFF" + plain,
		"UTF-16 from PowerShell":  utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16, big-endian":      utf16(unicode.BigEndian, unicode.UseBOM),
		"JSON":                    asJSON,
		"a JSON array":            "[" + asJSON + "]",
		"a List":                  `{"apiVersion": "v1", "kind": "List", "items": [` + asJSON + `]}`,
		"empty documents":         "---\n---\n# nothing\n---\n" + plain + "---\n...\n",
		"other tools' documents":  "apiVersion: v1\nkind: ConfigMap\ndata: {a: !Ref b}\n---\n- a\n---\njust text\n---\n" + plain,
		"one string for a list":   strings.Replace(plain, "[Node]", "Node", 1),
		"anchors and merge keys":  "x-common: &common {a: overridden, c: d}\n" + strings.Replace(plain, "    c: d\n", "    <<: *common\n", 1),
		"kustomize's stamps":      strings.Replace(plain, "  name: p\n", "  name: p\n  labels: {env: prod}\n", 1),
		"empty optional sections": plain + "  remove:\n  copy: {}\n  require: {labels: []}\n",
	} {
		if set, err := load(text); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := mustRender(t, set); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", name, got, want)
		}
	}
}

func TestWarnsOfNodesSelectedOnlyByLabelsThatGetLost(t *testing.T) {
	selecting := func(target string) string { return policy("p", "target: {kinds: Node, "+target+"}, labels: {a: b}") }
	for text, warns := range map[string]bool{
		selecting("selector: pool=a"):                                          true,
		selecting("selector: node-role.kubernetes.io/worker"):                  true,
		selecting("selector: pool=a, names: [worker-*]"):                       false,
		selecting("selector: node.kubernetes.io/instance-type=large"):          false,
		selecting(`selector: "!legacy"`):                                       false,
		selecting("selector: pool=a") + policy("q", nodes+"labels: {pool: a}"): false,
		policy("p", "target: {kinds: Pod, selector: pool=a}, labels: {a: b}"):  false,
	} {
		if got := mustLoad(t, text).Warnings(); (len(got) > 0) != warns {
			t.Errorf("%s: warnings are %v", text, got)
		}
	}
}

// FuzzLoad checks that no input panics, and that whatever loads also loads again from its rendered form.
func FuzzLoad(f *testing.F) {
	f.Add(policy("p", nodes+`labels: {a: 010, b: {expr: "owner('A', 'B').metadata.name"}}, annotations: {c: " x\n\ty"}, priority: -1`))
	f.Add(policy("p", `target: {kinds: a, selector: {matchExpressions: [{key: a, operator: Exists}]}, when: "[1].all(x, x > 0)"}, copy: {from: object.metadata, labels: "*"}`))
	f.Add("x-a: &a {b: c}\n" + policy("p", nodes+"labels: {<<: [*a], d: !!str 1}, remove: {labels: e}"))
	f.Add("\xff\xfea\x00:\x00")
	f.Add(aliasBomb())
	f.Fuzz(func(t *testing.T, text string) {
		set, err := load(text)
		if err != nil {
			return
		}
		rendered := mustRender(t, set)
		if again := mustRender(t, mustLoad(t, rendered)); again != rendered {
			t.Fatalf("rendered as\n%s\nand then as\n%s", rendered, again)
		}
		NewRules(set.Policies(), nil, nil).Intent(t.Context(), &Object{}, nil, world{})
	})
}

func TestMistakesInPreserveAndOwnership(t *testing.T) {
	for spec, want := range map[string]string{
		"preserve: {identity: name}":                        "preserve names no keys",
		"preserve: {labels: a, identity: nme}":              `did you mean "name"`,
		"preserve: {labels: a, identity: {expr: '1'}}":      "must give a string",
		"preserve: {labels: a, identity: {name: a}}":        "spec.preserve.identity is a map",
		"preserve: {labels: a, for: 7d}":                    "such as 720h for 30 days",
		"preserve: {labels: 'a b'}":                         `preserve: label "a b"`,
		"preserve: {labels: a}, record: false":              "separate policies",
		"preserve: {annotations: " + LastApplied.Name + "}": "is never remembered",
		"labels: {a: b}, own: false":                        "needs mode: fill",
		"labels: {a: b}, handOverTo: x, adopt: true":        "keep one of them",
	} {
		if _, err := load(policy("p", nodes+spec)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", spec, err, want)
		}
	}
	text := mustRender(t, mustLoad(t, policy("p", nodes+`preserve: {labels: a, exclude: b, identity: {expr: object.spec.providerID}, for: 1h}`)))
	if again := mustRender(t, mustLoad(t, text)); again != text || !strings.Contains(text, "providerID") {
		t.Errorf("%s came back as %s", text, again)
	}
}
