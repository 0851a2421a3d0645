package source_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/source"
)

const prod = "clusters/prod/kustomization.yaml"

// withSpec is the policy "a", or the settings, on one line.
func withSpec(spec string) string {
	kind := "MetadataPolicy"
	if strings.HasPrefix(spec, "windows") || strings.HasPrefix(spec, "maxChanges") {
		kind = "MetadataSettings"
	}
	return fmt.Sprintf("{apiVersion: metadrift.dev/v1, kind: %s, metadata: {name: a}, spec: {%s}}", kind, spec)
}

func target(fields string) string { return "target: {kinds: [Pod], " + fields + "}" }

// patched applies each patch in turn: a JSON patch if it starts with a dash, and else a spec to merge. The first is on line 6.
func patched(t *testing.T, base string, patches ...string) *source.Source {
	t.Helper()
	kustomization := "patches:\n"
	for _, patch := range patches {
		if !strings.HasPrefix(patch, "-") {
			patch = withSpec(patch)
		}
		kustomization += "  - target: {name: a}\n" + inline("---\n"+patch)
	}
	return overlay(t, kustomization, files{"base/a.yaml": withSpec(base)})
}

func operation(op, path, value string) string {
	return fmt.Sprintf("- {op: %s, path: /spec%s, value: %s}\n", op, path, value)
}

func remove(path string) string { return "- {op: remove, path: /spec" + path + "}\n" }

const (
	friday   = "{kind: deny, schedule: 0 16 * * FRI, duration: 64h}"
	nights   = "{kind: deny, schedule: 0 22 * * *, duration: 8h}"
	mornings = "{kind: allow, schedule: 0 9 * * *, duration: 2h}"
)

var (
	system  = target("exclude: {namespaces: [kube-system, vault]}")
	copying = "target: {kinds: [Pod]}, copy: {from: object.metadata, labels: ['*'], exclude: [secret]}"
	keeping = "target: {kinds: [Pod]}, preserve: {labels: ['*'], exclude: [old], excludeManagers: [kubelet]}"
)

func TestAPatchThatLosesALimitIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ base, patch, field, lost string }{
		"excluded namespaces": {system, target("exclude: {namespaces: [vault, shop]}"), "target.exclude.namespaces", `"kube-system";`},
		"an empty list":       {system, target("exclude: {namespaces: []}"), "target.exclude.namespaces", `"kube-system" and "vault"`},
		"excluded names":      {target("exclude: {names: db}"), target("exclude: {names: web}"), "target.exclude.names", `"db"`},
		"a narrower glob":     {target("exclude: {names: ['db-*']}"), target("exclude: {names: ['db-?']}"), "target.exclude.names", `"db-*"`},
		"a range's letters":   {target("exclude: {names: ['[ab]']}"), target("exclude: {names: ['*a*']}"), "target.exclude.names", `"[ab]"`},
		"op: add":             {system, operation("add", "/target/exclude/namespaces", "[shop]"), "target.exclude.namespaces", `"kube-system"`},
		"op: replace":         {system, operation("replace", "/target/exclude/namespaces", "[shop]"), "target.exclude.namespaces", `"kube-system"`},
		"op: add of a parent": {system, operation("add", "/target/exclude", "{names: [db]}"), "target.exclude.namespaces", `"kube-system"`},
		"op: move":            {system, "- {op: move, from: /spec/target/exclude/namespaces, path: /spec/target/exclude/names}", "target.exclude.namespaces", `"kube-system"`},
		"more than is removed": {system, remove("/target/exclude/namespaces/0") + operation("add", "/target/exclude/namespaces", "[shop]"),
			"target.exclude.namespaces", `"vault";`},

		"keys that are not copied":    {copying, "copy: {exclude: [mine]}", "copy.exclude", `"secret"`},
		"keys that are not preserved": {keeping, "preserve: {exclude: [mine]}", "preserve.exclude", `"old"`},
		"excluded managers":           {keeping, "preserve: {excludeManagers: [mine]}", "preserve.excludeManagers", `"kubelet"`},
		"managers to hand over to":    {system + ", handOverTo: [capi]", "handOverTo: [mine]", "handOverTo", `"capi"`},

		"all namespaces":     {target("namespaces: [shop]"), operation("replace", "/target", "{kinds: [Pod], names: [web]}"), "target.namespaces", `"shop"`},
		"globs that overlap": {target("names: ['team-*']"), target("names: ['*-prod']"), "target.names", `"team-*"`},
		"a share":            {target("percent: 10"), operation("add", "/target", "{kinds: [Pod]}"), "target.percent", `"10"`},
		"audit mode":         {system + ", mode: audit", operation("replace", "", "{"+system+"}"), "mode", `"audit"`},

		"a selector":           {target("selector: env=prod"), target("selector: tier=web"), "target.selector", `"env=prod"`},
		"an emptied selector":  {target("selector: env=prod"), target("selector: ''"), "target.selector", `"env=prod"`},
		"a value left out":     {target("selector: 'tier notin (db)'"), target("selector: 'tier notin (web)'"), "target.selector", `"tier notin (db)"`},
		"a namespace selector": {target("namespaceSelector: env=prod"), target("namespaceSelector: env"), "target.namespaceSelector", `"env=prod"`},
		"matchExpressions": {target("selector: {matchExpressions: [{key: a, operator: Exists}]}"),
			target("selector: {matchExpressions: [{key: b, operator: Exists}]}"), "target.selector", `"a"`},
		"a label merged into an exclusion": {target("exclude: {selector: {matchLabels: {a: x}}}"),
			target("exclude: {selector: {matchLabels: {b: y}}}"), "target.exclude.selector", `"a=x"`},
		"a requirement appended to an exclusion": {target("exclude: {selector: {matchExpressions: [{key: a, operator: Exists}]}}"),
			operation("add", "/target/exclude/selector/matchExpressions/-", "{key: b, operator: Exists}"), "target.exclude.selector", `"a"`},

		"when":              {target("when: has(object.spec)"), target("when: has(object.status)"), "target.when", `"has(object.spec)"`},
		"when, with an or":  {target("when: has(object.a)"), target("when: has(object.a) && has(object.b) || has(object.c)"), "target.when", `"has(object.a)"`},
		"suspendWhen":       {system + ", suspendWhen: has(object.a)", "suspendWhen: has(object.a) && has(object.b)", "suspendWhen", `"has(object.a)"`},
		"a deny window":     {"windows: [" + friday + "]", "windows: [" + nights + "]", "windows", `"deny 0 16 * * FRI for 64h"`},
		"a shorter one":     {"windows: [" + friday + "]", "windows: [" + strings.Replace(friday, "64h", "1h", 1) + "]", "windows", `"deny 0 16`},
		"the allow windows": {"windows: [" + mornings + "]", "windows: [" + nights + "]", "windows", `"allow 0 9`},
		"a cap":             {"maxChanges: 5", operation("add", "", "{impact: block}"), "maxChanges", `"5"`},
	} {
		t.Run(name, func(t *testing.T) {
			patch := c.patch
			got := outcome(patched(t, c.base, patch))
			expect(t, got, fmt.Sprintf("error: %s:%d: ", prod, 6+strings.Count(strings.TrimSpace(patch), "\n")))
			expect(t, got, fmt.Sprintf("error: this widens it, since spec.%s loses %s", c.field, c.lost))

			// The message's way to widen on purpose must work.
			_, advice, _ := strings.Cut(got, "with the JSON patch ")
			if strings.HasPrefix(patch, "- {op: move") || strings.HasPrefix(patch, "- {op: remove") || strings.Contains(patch, "/-") ||
				strings.Contains(patch, "op: replace, path: /spec/target/") {
				return // These need the old value to be there.
			}
			if got := outcome(patched(t, c.base, "- "+advice, patch)); strings.HasPrefix(got, "error") {
				t.Errorf("after %s: %s", advice, got)
			}
		})
	}
}

func TestAPatchThatKeepsALimitOrRemovesItOutrightLoads(t *testing.T) {
	const namespaces = "/target/exclude/namespaces"
	for name, c := range map[string][]string{
		"the base's entries, repeated":   {system, target("exclude: {namespaces: [shop, vault, kube-system]}")},
		"a glob that covers them":        {system, target("exclude: {namespaces: ['kube-*', 'v*']}")},
		"a glob that covers a glob":      {target("exclude: {names: ['db-[ab]-*']}"), target("exclude: {names: ['db-*']}")},
		"another list beside them":       {system, target("exclude: {names: [db]}")},
		"an appended entry":              {system, operation("add", namespaces+"/-", "shop")},
		"an exclusion out of reach":      {system, target("namespaces: ['shop-*'], exclude: {namespaces: [shop-test]}")},
		"a loss that is made good":       {system, target("exclude: {namespaces: [a]}"), target("exclude: {namespaces: [a, vault, kube-system]}")},
		"other namespaces":               {target("namespaces: [staging, 'test-*']"), target("namespaces: [prod, 'live-*']")},
		"fewer names":                    {target("names: ['team-*']"), target("names: ['team-*-prod']")},
		"all names":                      {target("names: ['team-*']"), target("names: ['*']")},
		"another value for a label":      {target("selector: env=staging"), target("selector: env=prod")},
		"a selector in its other form":   {target("selector: 'a=x,!b'"), operation("add", "/target/selector", "{matchLabels: {a: x}, matchExpressions: [{key: b, operator: DoesNotExist}]}")},
		"more values left out":           {target("selector: tier!=db"), target("selector: 'tier notin (db, web)'")},
		"labels merged into a selector":  {target("selector: {matchLabels: {a: x}}"), target("selector: {matchLabels: {b: y}}")},
		"a selector that excludes more":  {target("exclude: {selector: 'a=x,b=y'}"), target("exclude: {selector: 'a in (x, z)'}")},
		"one more term":                  {target(`when: "object.?a.orValue([]).all(x, x == 'v') && has(object.b)"`), target(`when: 'has(object.c) && (has( object.b ) && object.?a.orValue([]).all(x,x=="v"))'`)},
		"a condition that held nothing":  {target("when: 'true'"), target("when: has(object.a)")},
		"one more reason to suspend":     {system + ", suspendWhen: has(object.a)", "suspendWhen: has(object.b) || has(object.a)"},
		"another mode and share":         {target("percent: 10") + ", mode: audit", target("percent: 100") + ", mode: enforce"},
		"fewer managers to take from":    {system + ", takeOverFrom: [a]", "takeOverFrom: [b]"},
		"one more window":                {"windows: [" + friday + "]", "windows: [" + nights + ", " + friday + "]"},
		"another allow window":           {"windows: [" + mornings + "]", "windows: [" + strings.Replace(mornings, "9", "10", 1) + "]"},
		"op: remove of an entry":         {system, remove(namespaces + "/0")},
		"op: remove after an insertion":  {system, operation("add", namespaces+"/0", "shop") + remove(namespaces+"/1")},
		"op: remove of a patch's entry":  {system, operation("add", namespaces+"/-", "shop"), remove(namespaces + "/2")},
		"op: replace of an entry":        {system, operation("test", namespaces+"/1", "vault") + operation("replace", namespaces+"/1", "shop")},
		"op: remove, then op: add":       {system, remove(namespaces) + operation("add", namespaces, "[shop]")},
		"op: remove of a window":         {"windows: [" + friday + ", " + nights + "]", remove("/windows/0")},
		"op: replace of a window's time": {"windows: [" + friday + "]", operation("replace", "/windows/0/duration", "1h")},
		"null":                           {system, target("exclude: {namespaces: null}")},
		"null for one label":             {target("selector: {matchLabels: {a: x, b: y}}"), target("selector: {matchLabels: {a: null}}")},
		"$patch: delete":                 {system, target("exclude: {$patch: delete}")},
		"$patch: replace":                {system, target("exclude: {$patch: replace, namespaces: [shop]}")},
		"an empty section that is new":   {system, "remove: "},
	} {
		t.Run(name, func(t *testing.T) {
			if got := outcome(patched(t, c[0], c[1:]...)); strings.HasPrefix(got, "error") {
				t.Error(got)
			}
		})
	}
}

func TestNoPartOfABuildWidensUnseen(t *testing.T) {
	excluding := func(namespaces string) string { return withSpec(target("exclude: {namespaces: " + namespaces + "}")) }
	component := func(patch string) string {
		return "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches:\n  - target: {name: a}\n" + inline("---\n"+patch)
	}
	replacing := func(from, to string) string {
		return "replacements:\n  - " + from + "\n    targets: [{select: {name: a}, fieldPaths: [spec.target." + to + "]}]"
	}
	deleting := func(name string) string {
		return "  - target: {name: " + name + "}\n" + inline("$patch: delete\nkind: MetadataPolicy\nmetadata: {name: any}")
	}
	limiting := func(target string) string {
		return "  - target: " + target + "\n" + inline(operation("add", "/target/namespaces", "[shop]"))
	}
	const loses = `: policy "a": this widens it, since spec.target.exclude.`
	const stamped = `: policy "a": the namespace "shop" does not limit the policy`
	const unmatched = ": this patch matches nothing, so what it is to limit"
	for name, c := range map[string]struct {
		kustomization string
		files         files
		want          string
	}{
		"a namespace":                  {"namespace: shop", nil, "error: " + prod + ":2" + stamped},
		"a base's namespace":           {"", files{"base/kustomization.yaml": "resources: [a.yaml]\n\nnamespace: shop"}, "error: base/kustomization.yaml:3" + stamped},
		"a NamespaceTransformer":       {"transformers: [t.yaml]", files{"clusters/prod/t.yaml": "apiVersion: builtin\nkind: NamespaceTransformer\nmetadata:\n  name: t\n  namespace: shop"}, "error: clusters/prod/t.yaml:5" + stamped},
		"a patch of the namespace":     {"patches:\n  - target: {name: a}\n" + inline("- {op: add, path: /metadata/namespace, value: shop}"), nil, "error: " + prod + ":5" + stamped},
		"a namespace that is targeted": {"namespace: shop\npatches:\n" + limiting("{kind: MetadataPolicy}"), nil, "a"},

		"a patch file":       {"patchesStrategicMerge: [p.yaml]", files{"clusters/prod/p.yaml": "\n" + excluding("[shop]")}, "error: clusters/prod/p.yaml:2" + loses},
		"a PatchTransformer": {"transformers: [t.yaml]", files{"clusters/prod/t.yaml": builtin("PatchTransformer", "path: p.yaml"), "clusters/prod/p.yaml": excluding("[shop]")}, "error: clusters/prod/p.yaml:1" + loses},
		"a renamed policy":   {"namePrefix: x-\npatches: [{path: p.yaml}]", files{"clusters/prod/p.yaml": excluding("[shop]")}, `error: policy "x-a": this widens it`},
		"one component over another": {"components: [../../c, ../../d]",
			files{"c/kustomization.yaml": component(excluding("[vault, c]")), "d/kustomization.yaml": component(excluding("[vault, d]"))},
			"error: d/kustomization.yaml:7" + loses + `namespaces loses "c"`},
		"a removal of something else": {"components: [../../c]\npatches:\n  - target: {name: a}\n" + inline(remove("/target/exclude/namespaces/0")),
			files{"c/kustomization.yaml": component(excluding("[c, d]"))}, "error: c/kustomization.yaml:7" + loses + `namespaces loses "vault"`},
		"a replacement of a list": {replacing("source: {name: b, fieldPath: spec.target.kinds}", "exclude.namespaces"),
			files{"base/a.yaml": excluding("[vault]") + "\n---\n" + policy("b", "k: v")}, "error: " + prod + ":4" + loses},
		"a replacement of an entry":    {replacing("sourceValue: shop", "exclude.namespaces.0"), nil, "a"},
		"a replacement of a condition": {replacing("sourceValue: has(object.b)", "when"), files{"base/a.yaml": withSpec(target("when: has(object.a)"))}, "error: " + prod + `:4: policy "a": this widens it`},
		"labels added to an exclusion": {"labels: [{pairs: {b: y}, fields: [{path: spec/target/exclude/selector/matchLabels}]}]",
			files{"base/a.yaml": withSpec(target("exclude: {selector: {matchLabels: {a: x}}}"))}, "error: " + prod + ":2" + loses},

		"a list with no entries left": {"patches: [{path: p.yaml}]", files{"clusters/prod/p.yaml": strings.Replace(policy("a", "k: v"), "[Pod]", "[Pod]\n    exclude:\n      namespaces:\n      # - shop", 1)},
			`error: clusters/prod/p.yaml:9: "namespaces" has no value, so the patch would delete it`},
		"a forgotten value": {"patches: [{path: p.yaml}]", files{"base/a.yaml": policy("a", "k: v"), "clusters/prod/p.yaml": policy("a", "k:")}, `error: clusters/prod/p.yaml:9: "k" has no value`},

		"a limit for a misspelt name": {"patches:\n" + limiting("{name: b}"), nil, "error: " + prod + ":4" + unmatched},
		"a limit for a misspelt kind": {"patches:\n" + limiting("{kind: MetadataPolicies}"), nil, "error: " + prod + ":4" + unmatched},
		"a limit for a namespace":     {"patches:\n" + limiting("{namespace: shop}"), nil, "error: " + prod + ":4" + unmatched},
		"a misspelt deletion":         {"patches:\n" + deleting("b"), nil, "error: " + prod + ":4" + unmatched},
		"a limit, then a deletion":    {"patches:\n" + limiting("{name: a}") + deleting("a"), nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			content := files{"base/a.yaml": excluding("[vault]")}
			maps.Copy(content, c.files)
			expect(t, outcome(overlay(t, c.kustomization, content)), c.want)
		})
	}
}
