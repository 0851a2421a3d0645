package policies

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

const machine = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, spec: {clusterName: prod, replicas: 3},
  metadata: {name: m1, namespace: team-a, labels: {pool: a, z: "1", b: "2"},
    annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2},
    ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: set, uid: u1}, {apiVersion: v1, kind: Gone, name: gone, uid: u9},
      {apiVersion: v1, kind: Replaced, name: new, uid: old}, {apiVersion: v1, kind: Locked, name: forbidden, uid: u8}]}}`

func related(t *testing.T) world {
	return world{
		object(t, `{apiVersion: v1, kind: Namespace, metadata: {name: team-a, labels: {env: prod, team: a, cost.example.com/unit: u, kubernetes.io/metadata.name: team-a},
			annotations: {note: hi, metadrift.dev/ignore: "true", kubectl.kubernetes.io/last-applied-configuration: hunter2}}}`),
		object(t, `{kind: MachineSet, spec: {size: big}, metadata: {name: set, uid: u1, ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, name: md, uid: u2}]}}`),
		object(t, `{kind: MachineDeployment, metadata: {name: md, uid: u2}}`),
		object(t, `{kind: Replaced, metadata: {name: new, uid: fresh}}`),
		object(t, `{kind: ConfigMap, data: {region: eu}, metadata: {name: settings}}`),
	}
}

func TestConditions(t *testing.T) {
	node := object(t, `{apiVersion: v1, kind: Node, metadata: {name: "system:node/1"}}`)
	m, ns := object(t, machine), related(t)[0]
	for _, c := range []struct {
		target string
		o      *Object
		failed string
	}{
		{`names: ["x", "m?"]`, m, ""},
		{`names: ["x*"]`, m, "names"},
		{`names: ["sys*"]`, node, ""},
		{`namespaces: ["team-*"]`, m, ""},
		{`namespaces: ["team-*"]`, ns, ""},
		{`namespaces: ["*"]`, node, "namespaces"},
		{`selector: "pool=a,!legacy"`, m, ""},
		{`selector: "pool in (b, c)"`, m, "selector"},
		{`selector: {matchLabels: {pool: a}, matchExpressions: [{key: z, operator: DoesNotExist}]}`, m, "selector"},
		{`namespaceSelector: env=prod`, m, ""},
		{`namespaceSelector: {matchLabels: {env: prod}}`, ns, ""},
		{`namespaceSelector: env=dev`, m, "namespaceSelector"},
		{`namespaceSelector: "!env"`, node, "namespaceSelector"},
		{`exclude: {names: [], namespaces: [], selector: ""}`, m, ""},
		{`exclude: {names: [m1], selector: other}`, m, "exclude.names"},
		{`exclude: {namespaces: ["team-*"]}`, ns, "exclude.namespaces"},
		{`exclude: {namespaces: ["*"]}`, node, ""},
		{`exclude: {selector: pool}`, m, "exclude.selector"},
		{`when: "object.spec.replicas > 2"`, m, ""},
		{`when: "object.metadata.name != 'm1'"`, m, "when"},
	} {
		in := intent(t, policy("p", "target: {kinds: x, "+c.target+"}, labels: {k: v}"), c.o, related(t))
		failed, _, _ := strings.Cut(in.Mismatches()["p"], ": ")
		if matched := len(in.Matched) == 1; matched != (c.failed == "") || failed != c.failed {
			t.Errorf("%s on %s: matched %v, failed %v; want failed %q", c.target, c.o.Kind, matched, in.Mismatches(), c.failed)
		}
	}
}

func TestExpressions(t *testing.T) {
	const noOpinion = "(no opinion)"
	for expr, want := range map[string]string{
		"object.spec.clusterName + '-' + vars.cluster":                            "prod-eks-1",
		"namespaceObject.metadata.labels.team":                                    "a",
		"owner('MachineSet').spec.size":                                           "big",
		"owner('MachineSet.cluster.x-k8s.io', 'MachineDeployment').metadata.name": "md",
		"string(size(owner('MachineSet').metadata.annotations))":                  "0",
		"lookup('ConfigMap', 'ops', 'settings').data.region.upperAscii()":         "EU",
		"object.metadata.labels.map(k, k).join('.')":                              "b.pool.z",
		"{'z': 1, 'y': 1, 'x': 1, 'w': 1}.filter(k, true).join()":                 "wxyz",
		"'a.b.c'.replace('.', '-', 1)":                                            "a-b.c",
		"object.metadata.annotations['" + LastApplied.Name + "']":                 "? so it is not kept",
		"capiLabelValue('short')":                                                 "short",
		"capiLabelValue('" + strings.Repeat("machineSetName", 12) + "')":          "hash_FR_ghQ_z",
		"capiLabelValue('" + strings.Repeat("a", 64) + "')":                       "hash_2W8PhQ_z",

		"owner('Job').metadata.name":                     noOpinion,
		"owner('MachineSet.other.io').metadata.name":     noOpinion,
		"owner('MachineSet', 'Job').metadata.name":       noOpinion,
		"owner('Job').?metadata.name.orValue('default')": noOpinion,
		"object.metadata.labels.?absent":                 noOpinion,
		"object.kind == 'Pod' ? 'pod' : null":            noOpinion,

		"owner('Gone').metadata.name":                 `? owner: Gone "team-a/gone" does not exist`,
		"owner('Replaced').metadata.name":             "? was replaced",
		"lookup('ConfigMap', 'a', 'b').metadata.name": "? does not exist",
		"object.metadata.labels.absent":               `? no such key: "absent"`,
		"vars.region":                                 "? pass --var region=VALUE",
		"object.spec.replicas":                        "? must give a string",
		"'a b'":                                       "? has a space",
		"owner('Job').kind == '' || owner('Gone').kind == '' ? 'a' : 'b'":                      "? does not exist",
		"string(lists.range(999).all(a, lists.range(999).all(b, b >= 0)))":                     "? cost limit",
		"'" + strings.Repeat("a", 2000) + "'.replace('', '" + strings.Repeat("b", 2000) + "')": "? more than 1 MiB",
		"string(size(lists.range(2000000000)))":                                                "? ",
		"'%.999999999f'.format([1.0])":                                                         "? ",
	} {
		set, err := load(policy("p", fmt.Sprintf("target: {kinds: x}, labels: {k: {expr: %q}}", expr)))
		if err != nil {
			if want != "? " { // Refusing a bomb at load is as good.
				t.Errorf("%s: %v", expr, err)
			}
			continue
		}
		in := NewRules(set.Policies(), nil, map[string]string{"cluster": "eks-1"}).Intent(t.Context(), object(t, machine), nil, related(t))
		w, has := in.Wants[label("k")]
		reason, unknown := strings.CutPrefix(want, "? ")
		ok := w.Goal == Present && w.Value == want
		if unknown {
			ok = w.Goal == Unknown && strings.Contains(w.Reason, reason)
		} else if want == noOpinion {
			ok = !has
		}
		if _, orphaned := in.Orphaned(label("k")); !ok || orphaned || len(in.Failures) > 0 {
			t.Errorf("%.100s: got %s %q %s, orphaned %v, failures %v; want %s", expr, w.Goal, w.Value, w.Reason, orphaned, in.Failures, want)
		}
	}
}

func TestAFailedReadIsAnErrorEvenWhereCELWouldHideIt(t *testing.T) {
	in := intent(t, policy("p", `target: {kinds: x, when: "owner('Locked').kind == '' || true"}, labels: {k: v}`), object(t, machine), related(t))
	if len(in.Failures) != 1 || in.Wants[label("k")].Goal != Unknown {
		t.Fatalf("failures %v, wants %v", in.Failures, in.Wants)
	}
}

func TestOnlyWhatIsUsedIsReadWhole(t *testing.T) {
	for expr, whole := range map[string]bool{
		"X.metadata.name + X.kind + X.apiVersion": false,
		"X['metadata'].name":                      false,
		"X.?metadata.name":                        false,
		"string(has(X.metadata.labels.a))":        false,
		"X.data.a":                                true,
		"string(has(X.data))":                     true,
		"X['da' + 'ta'].a":                        true,
		"[X].map(o, o.metadata.name)[0]":          true,
		"dyn(X).metadata.name":                    true,
		"'%s'.format([X])":                        true,
		"{'metadata': ''}[X]":                     true,
	} {
		compile := func(kind, x string) (*Set, error) {
			return load(policy("p", fmt.Sprintf("target: {kinds: %s}, annotations: {k: {expr: %q}}", kind, strings.ReplaceAll(expr, "X", x))))
		}
		if set, err := compile("Pod", "object"); err != nil || NewRules(set.Policies(), nil, nil).ReadsWhole() != whole {
			t.Errorf("%s: want whole %v (error %v)", expr, whole, err)
		}
		if set, err := compile("Pod", "owner('A', 'B')"); err != nil || !maps.Equal(set.Policies()[0].Related(), map[string]bool{"A": false, "B": whole}) {
			t.Errorf("%s of an owner: want whole %v (error %v)", expr, whole, err)
		}
		for _, c := range [][2]string{{"secrets", "object"}, {"Secret.v1.", ".object"}, {"Pod", "owner('Secret')"}, {"Pod", "lookup('Secret.', 'a', 'b')"}} {
			if _, err := compile(c[0], c[1]); (err != nil) != whole || whole && !strings.Contains(err.Error(), "Secret's data") {
				t.Errorf("%s with %v: got %v", expr, c, err)
			}
		}
	}
}

func describeWants(in *Intent) string {
	var parts []string
	for _, k := range slices.SortedFunc(maps.Keys(in.Wants), Key.Compare) {
		w := in.Wants[k]
		part := fmt.Sprintf("%s=%s %s %s %s", k.Name, w.Value, w.Goal, w.Policy, w.Mode)
		if w.Suspended {
			part += " suspended"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

func onMachine(specs ...string) (text string) {
	for i, spec := range specs {
		if !strings.Contains(spec, "target:") {
			spec = "target: {kinds: x}, " + spec
		}
		text += policy(string(rune('a'+i)), spec)
	}
	return text
}

func TestCompetition(t *testing.T) {
	const dangling = `{expr: "owner('Gone').kind"}`
	for _, c := range [][]string{
		{"k=y present b restore", "labels: {k: x}", "labels: {k: y}, priority: 1"},
		{"k= absent a restore", "remove: {labels: k}, priority: 2", "labels: {k: y}, priority: 1"},
		{"k= ambiguous a restore", "labels: {k: x}", "labels: {k: y}"},
		{"k= ambiguous a restore", "labels: {k: ''}", "remove: {labels: k}"},
		{"k=x present b enforce", "labels: {k: x}, mode: fill", "labels: {k: x}, mode: enforce"},
		{"k=x present a restore suspended", "labels: {k: x}, suspend: true, priority: 1", "labels: {k: y}"},
		{"k=x present b fill", "labels: {k: x}, suspend: true, mode: enforce", "labels: {k: x}, mode: fill"},
		{"k= unknown a restore", "labels: {k: " + dangling + "}, priority: 1", "labels: {k: y}"},
		{"k=y present b restore", "labels: {k: " + dangling + "}", "labels: {k: y}, priority: 1"},
		{"k=y present b restore", `labels: {k: {expr: "owner('Job').kind"}}, priority: 1`, "labels: {k: y}"},
		{"k=y present b fill", "labels: {k: x}, mode: audit, priority: 9", "labels: {k: y}, mode: fill"},
		{"k=y present b restore", "require: {labels: k}, priority: 9", "labels: {k: y}"},
		{"cost.example.com/unit=u present a restore; env= absent a restore; team=mine present a restore",
			`copy: {from: namespaceObject.metadata, labels: [team, env, "cost.*"]}, labels: {team: mine}, remove: {labels: env}`,
			`target: {kinds: x, when: "owner('Gone').kind == ''"}, remove: {labels: absent}`},
		{"note=hi present a restore", `copy: {from: namespaceObject.metadata, labels: "kube*", annotations: "*"}`},
		{"t*= unknown a restore; team= unknown a restore", `copy: {from: "owner('Gone').metadata", labels: "t*"}, priority: 1`, "labels: {team: y}"},
		{"*= unknown a restore", `copy: {from: namespaceObject, labels: "*", prune: true}`},
	} {
		if got := describeWants(intent(t, onMachine(c[1:]...), object(t, machine), related(t))); got != c[0] {
			t.Errorf("%q:\n got %s\nwant %s", c[1:], got, c[0])
		}
	}
}

func TestOnlyGitOrphansAKey(t *testing.T) {
	const elsewhere = "target: {kinds: x, names: other}, "
	for spec, want := range map[string]bool{
		"labels: {other: v}":                                   true,
		"labels: {b: v}":                                       false,
		"labels: {b: v}, mode: audit":                          false,
		"require: {labels: b}":                                 false,
		elsewhere + "labels: {b: v}":                           true,
		elsewhere + "labels: {b: v}, suspend: true":            false,
		elsewhere + `labels: {b: {expr: "'v'"}}`:               true,
		"target: {kinds: x, selector: pool=z}, labels: {b: v}": true,
		"target: {kinds: x, selector: b=v}, labels: {b: v}":    false,

		// Its own writes are what stops it matching.
		"target: {kinds: x, selector: old}, labels: {b: v}, remove: {labels: old}":           false,
		"target: {kinds: x, selector: '!z'}, labels: {b: v, z: '1'}":                         false,
		"target: {kinds: x, selector: '!z,pool=z'}, labels: {b: v, z: '1'}":                  true,
		`target: {kinds: x, when: "!has(object.metadata.labels.z)"}, labels: {b: v, z: '1'}`: false,
		`target: {kinds: x, when: "owner('Job').kind != ''"}, labels: {b: v}`:                false,
		`target: {kinds: x, when: "owner('Gone').kind != ''"}, labels: {b: v}`:               false,
		"copy: {from: namespaceObject.metadata, labels: '*'}":                                false,
		"copy: {from: namespaceObject.metadata, labels: '*', prune: true}":                   true,
		elsewhere + "copy: {from: namespaceObject.metadata, labels: '*', prune: true}":       true,
		`copy: {from: "owner('Gone').metadata", labels: '*', prune: true}`:                   false,
		`copy: {from: "owner('Job').metadata", labels: '*', prune: true}`:                    false,
	} {
		if _, got := intent(t, onMachine(spec), object(t, machine), related(t)).Orphaned(label("b")); got != want {
			t.Errorf("%s: orphaned is %v", spec, got)
		}
	}
	t.Run("a missing Namespace does not", func(t *testing.T) {
		if _, got := intent(t, onMachine("target: {kinds: x, namespaceSelector: env=prod}, labels: {b: v}"), object(t, machine), nil).Orphaned(label("b")); got {
			t.Error("orphaned")
		}
	})
	t.Run("a kind that could not be resolved does not", func(t *testing.T) {
		rules := NewRules(nil, mustLoad(t, onMachine("labels: {b: v}")).Policies(), nil)
		if _, got := rules.Intent(t.Context(), object(t, machine), nil, nil).Orphaned(label("b")); got {
			t.Error("orphaned")
		}
	})
}

func TestAKeyThatIsKeptOnPurposeHasAReason(t *testing.T) {
	const elsewhere = "target: {kinds: x, names: other}, "
	for spec, want := range map[string]string{
		"require: {labels: b}":                                                "requires it",
		`labels: {b: {expr: "object.metadata.labels.?none"}}`:                 "gives no value now",
		`copy: {from: "owner('Job').metadata", labels: b}`:                    "is missing",
		"copy: {from: namespaceObject.metadata, labels: b}":                   "set copy.prune",
		elsewhere + "labels: {b: v}, suspend: true":                           "suspended",
		`target: {kinds: x, when: "owner('Job').kind != ''"}, labels: {b: v}`: "not known whether",

		"labels: {b: v}":                   "",
		elsewhere + "require: {labels: b}": "",
		"target: {kinds: x, selector: old}, labels: {b: {expr: object.metadata.labels.old}}, remove: {labels: old}": "",
	} {
		if _, got := intent(t, onMachine(spec), object(t, machine), related(t)).Kept(label("b")); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestWarningsOfValuesThatNoClusterTakes(t *testing.T) {
	const namespaces, psa = "target: {kinds: ns}, labels: {", "pod-security.kubernetes.io/"
	for spec, want := range map[string]string{
		namespaces + psa + "enforce-version: 1.30}":                           "such as v1.30",
		namespaces + psa + "warn: Restricted}":                                "write privileged, baseline or restricted",
		namespaces + psa + "audit-version: v1.30, " + psa + "warn: baseline}": "[]",
		"annotations: {a: '{{ request.object.metadata.name }}'}":              "braces and all",
		"annotations: {a: '{{ with secret }}'}":                               "[]",
		"remove: {labels: 'old.io/.*'}":                                       "only a dot",
		"labels: {" + psa + "warn: any}":                                      "[]",
	} {
		if got := fmt.Sprint(mustLoad(t, onMachine(spec)).Warnings()); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}

func TestTryOwnerAndTryLookupAreEmptyOnlyWhenThereIsNoSuchObject(t *testing.T) {
	w := world{object(t, "{kind: Set, metadata: {name: s, uid: u}, spec: {size: big}}")}
	owned := func(name, uid string) string {
		return "ownerReferences: [{apiVersion: v1, kind: Set, name: " + name + ", uid: " + uid + "}]"
	}
	const ofOwner = "tryOwner('Set').spec.size.orValue('none')"
	for _, test := range []struct{ expr, metadata, want string }{
		{ofOwner, owned("s", "u"), "big"},
		{ofOwner, "", "none"},
		{ofOwner, owned("gone", "u"), "none"},
		{ofOwner, owned("s", "replaced"), "none"},
		{ofOwner, owned("forbidden", "u"), "owner: 403"},
		{"tryLookup('Set', '', 's').optMap(s, s.spec.size).orValue('none')", "", "big"},
		{"tryLookup('Set', '', 'gone').hasValue() ? 'some' : 'none'", "", "none"},
		{"tryLookup('Set', '', '').hasValue() ? 'some' : 'none'", "", "none"},
		{"tryLookup('Set', '', 'forbidden').hasValue() || true ? 'some' : 'none'", "", "403"},
		{"{'c': 'z', 'a': 'x', 'b': 'y'}.transformList(k, v, k + v).join('-')", "", "ax-by-cz"},
	} {
		o := object(t, "{kind: Node, metadata: {name: n1, "+test.metadata+"}}")
		got := intent(t, policy("p", nodes+`labels: {k: {expr: "`+test.expr+`"}}`), o, w).Wants[label("k")]
		if got.Value+got.Reason != test.want {
			t.Errorf("%s on {%s} gave %q %s, want %s", test.expr, test.metadata, got.Value, got.Reason, test.want)
		}
	}
}

func TestPercentIsAStableShareThatOnlyGrows(t *testing.T) {
	matched := func(name string, percent int) (names []int) {
		rules := NewRules(mustLoad(t, policy(name, fmt.Sprintf("target: {kinds: Node, percent: %d}, labels: {k: v}", percent))).Policies(), nil, nil)
		for i := range 1000 {
			o := &Object{}
			o.Name = fmt.Sprint("n", i)
			if len(rules.Intent(t.Context(), o, nil, nil).Matched) > 0 {
				names = append(names, i)
			}
		}
		return names
	}
	var before []int
	for _, percent := range []int{0, 1, 5, 50, 99, 100} {
		now := matched("p", percent)
		if off := len(now) - 10*percent; off*off > 40*40 || percent%100 == 0 && off != 0 {
			t.Errorf("%d%% matched %d of 1000", percent, len(now))
		}
		if slices.ContainsFunc(before, func(i int) bool { return !slices.Contains(now, i) }) {
			t.Errorf("raising it to %d%% dropped an object", percent)
		}
		before = now
	}
	// Computed apart from this code, from the first four bytes of each SHA-256.
	if got := fmt.Sprint(matched("p", 1), matched("q", 1)); got != "[131 162 246 365 405 443 623 718 741 956] [69 88 159 171 216 284 413 416 441 505 635 707 716]" {
		t.Errorf("got %s", got)
	}
	for spec, want := range map[string]string{"percent: 101}": "from 0 to 100", "percent: 5%}": "whole number", "percent: }": "no value", "percent: 5}, lock: deny": "its percent"} {
		if _, err := load(policy("p", "labels: {k: v}, target: {kinds: Node, "+spec)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", spec, err, want)
		}
	}
}
