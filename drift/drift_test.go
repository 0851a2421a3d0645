package drift_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/policies"
)

func rules(t *testing.T, specs ...string) *policies.Rules {
	t.Helper()
	set, err := policies.Load(policies.Document{Data: []byte(sandbox.Policies("kinds: Node", specs...))})
	if err != nil {
		t.Fatal(err)
	}
	return policies.NewRules(set.Policies(), nil, nil)
}

// node has labels written as "key=value@manager@manager". "us" is our entry, and "update" an Update entry with our name.
func node(labels string) *policies.Object {
	o := &policies.Object{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: metav1.ObjectMeta{Name: "n1", Labels: map[string]string{}}}
	owned := map[string][]string{}
	for label := range strings.FieldsSeq(labels) {
		parts := strings.Split(label, "@")
		k, v, _ := strings.Cut(parts[0], "=")
		o.Labels[k] = v
		for _, manager := range parts[1:] {
			owned[manager] = append(owned[manager], `"f:`+k+`":{}`)
		}
	}
	for manager, keys := range owned {
		entry := metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate,
			FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{` + strings.Join(keys, ",") + `}}}`)}
		switch manager {
		case "us":
			entry.Manager = drift.DefaultManager
			entry.Operation = metav1.ManagedFieldsOperationApply
		case "status":
			entry.Manager = drift.DefaultManager
			entry.Operation = metav1.ManagedFieldsOperationApply
			entry.Subresource = "status"
		case "update":
			entry.Manager = drift.DefaultManager
		}
		o.ManagedFields = append(o.ManagedFields, entry)
	}
	return o
}

func describe(d drift.Decision) string {
	var parts []string
	for _, f := range d.Findings {
		parts = append(parts, fmt.Sprint(f.Key, " ", f.Status, " ", f.Action, " ", f.Result))
		if (f.Reason == "") != (f.Result == drift.Planned) {
			parts = append(parts, "with the reason "+f.Reason)
		}
	}
	return strings.Join(parts, "; ")
}

func TestTheTableOfFindings(t *testing.T) {
	const set, fine = "set planned", ""
	const report = "none reported"
	for _, row := range []struct {
		spec, labels, status          string
		audit, fill, restore, enforce string
	}{
		{"labels: {k: v}", "", "missing", report, set, set, set},
		{"labels: {k: ''}", "", "missing", report, set, set, set},
		{"labels: {k: ''}", "k=", "", fine, fine, fine, fine},
		{"labels: {k: v}", "k=v@rival", "", fine, fine, fine, fine},
		{"labels: {k: v}", "k=old@us", "outdated", report, fine, set, set},
		{"labels: {k: v}", "k=@us", "outdated", report, fine, set, set},
		{"labels: {k: v}", "k=x@rival", "conflict", report, fine, report, set},
		{"labels: {k: v}", "k=x", "conflict", report, fine, report, set},
		{"labels: {k: v}", "k=x@us@rival", "conflict", report, fine, report, set},
		{"labels: {k: v}", "k=x@update", "conflict", report, fine, report, set},
		{"labels: {k: v}", "k=x@status", "conflict", report, fine, report, set},
		{"labels: {k: v}, takeOverFrom: 'kubectl-*'", "k=x@kubectl-label@rival", "conflict", report, fine, report, set},
		{"labels: {k: v}, takeOverFrom: '*'", "k=x", "conflict", report, fine, report, set},
		{"remove: {labels: k}", "k=x@rival", "unwanted", report, "remove planned", "remove planned", "remove planned"},
		{"remove: {labels: k}", "", "", fine, fine, fine, fine},
		{"labels: {k: v}, adopt: true", "k=v@rival", "unadopted", report, "adopt planned", "adopt planned", "adopt planned"},
		{"labels: {k: v}, adopt: true", "k=v@us@rival", "", fine, fine, fine, fine},
		{"require: {labels: k}", "", "required", report, report, report, report},
		{"require: {labels: k}", "k=", "", fine, fine, fine, fine},
		{"labels: {k: {expr: object.metadata.labels.x}}", "", "unknown", report, report, report, report},
	} {
		for mode, want := range map[string]string{"audit": row.audit, "fill": row.fill, "restore": row.restore, "enforce": row.enforce} {
			if want != fine {
				want = "k " + row.status + " " + want
			}
			d := drift.Evaluate(t.Context(), rules(t, row.spec+", mode: "+mode), node(row.labels), drift.Options{})
			if got := describe(d); got != want || d.Change.Empty() == strings.HasSuffix(want, "planned") {
				t.Errorf("%s, %s, on %q: got %q and %+v, want %q", row.spec, mode, row.labels, got, d.Change, want)
			}
		}
	}
}

func TestDecisions(t *testing.T) {
	on := func(selector, rest string) string {
		return fmt.Sprintf("target: {kinds: Node, selector: %q}, %s", selector, rest)
	}
	for name, c := range map[string]struct {
		specs        []string
		labels, want string
	}{
		"takeOverFrom makes a value ours": {[]string{"labels: {k: v}, takeOverFrom: 'kubectl-*'"}, "k=x@kubectl-label", "k outdated set planned"},
		"a tie is ambiguous":              {[]string{"labels: {k: a}", "labels: {k: b}"}, "k=c@us", "k ambiguous none reported"},
		"an orphan is removed":            {nil, "k=v@us other=v@rival", "k orphaned remove planned"},
		"a shared orphan is released":     {nil, "k=v@us@rival", "k orphaned release planned"},
		"a suspended key is left":         {[]string{"labels: {j: v, k: v}, suspend: true"}, "k=old@us", "j missing set skipped; k outdated set skipped"},
		"a chain converges in one change": {[]string{on("b", "labels: {c: v}"), on("a=v", "labels: {b: v}"), "labels: {a: v}"}, "",
			"a missing set planned; b missing set planned; c missing set planned"},
		"a label that is being put back orphans nothing": {[]string{"labels: {a: v}", on("a", "labels: {b: v}")}, "b=v@us", "a missing set planned"},
		"nor does its loss let another policy in":        {[]string{"labels: {keep: v}", on("!keep", "remove: {labels: x}")}, "x=v@rival", "keep missing set planned"},
		"nor does one that cannot be computed":           {[]string{"labels: {a: {expr: vars.a}}", on("a", "labels: {b: v}")}, "b=v@us", "a unknown none reported; b kept none reported"},
		"a computed key that its policy has let go":      {[]string{`target: {kinds: Node, names: other}, labels: {k: {expr: "'v'"}}`}, "k=v@us", "k orphaned remove planned"},
		"a required key is kept":                         {[]string{"require: {labels: k}"}, "k=v@us", "k kept none reported"},
		"an audit keeps no key from removal":             {[]string{"remove: {labels: old}", "labels: {new: {expr: 'object.metadata.labels.?old'}}, mode: audit"}, "old=v", "old unwanted remove planned"},
		"a default sets itself once":                     {[]string{on("!team", "labels: {team: none}")}, "", "team missing set planned"},
		"a key is handed over once it is shared":         {[]string{"labels: {a: v, b: v, c: v}, handOverTo: 'capi-*'"}, "a=v@us@capi-set b=v@us@rival c=v@capi-set", "a shared release planned"},
		"unless another policy adopts it":                {[]string{"labels: {a: v}, handOverTo: '*'", "labels: {a: v}, adopt: true"}, "a=v@us@rival", ""},
		"a key need not become ours":                     {[]string{"labels: {a: v}, mode: fill, own: false", on("a", "labels: {b: v}")}, "b=v@us", "a missing put-back planned"},
		"and its copy keeps no orphan":                   {[]string{`copy: {from: "{'labels': {}}", labels: '*'}, mode: fill, own: false`}, "k=v@us", "k orphaned remove planned"},
		"suspendWhen suspends for one object":            {[]string{`labels: {j: v}, copy: {from: "{'labels': {}}", labels: k, prune: true}, suspendWhen: "'stop' in object.metadata.labels"`}, "stop= k=v@us", "j missing set skipped; k kept none reported"},
		"also if the policy has stopped matching":        {[]string{on("a", `labels: {k: v}, suspendWhen: "true"`)}, "k=v@us", "k kept none reported"},
		"no opinion does not suspend":                    {[]string{`labels: {k: v}, suspendWhen: "owner('Set').spec.paused"`}, "", "k missing set planned"},
		"a suspendWhen that fails writes nothing":        {[]string{`labels: {k: v}, suspendWhen: "vars.a == ''"`}, "", "k unknown none reported"},
		"nor does one whose repair is waiting":           {[]string{"labels: {a: v}, suspend: true", on("a", "labels: {b: v}")}, "b=v@us", "a missing set skipped; b orphaned remove skipped"},
		"a removal's consequences follow":                {[]string{"remove: {labels: old}", on("!old", "labels: {k: v}")}, "old=v", "k missing set planned; old unwanted remove planned"},
		"a rename keeps its value": {[]string{on("old", "labels: {new: {expr: object.metadata.labels.old}}, remove: {labels: old}")}, "old=v",
			"new missing put-back planned; old unwanted remove planned"},
		"a rename whose value is invalid keeps the old key": {[]string{`labels: {new: {expr: "object.metadata.labels.old + '!'"}}, remove: {labels: old}`}, "old=v",
			"new unknown none reported; old unwanted remove blocked"},
		"a conflict holds back only its own rename": {[]string{`labels: {a: {expr: "object.metadata.labels.?x"}, b: {expr: "object.metadata.labels.?z"}}, remove: {labels: [x, z]}`},
			"x=v z=v a=other@rival", "a conflict none reported; b missing put-back planned; x unwanted remove blocked; z unwanted remove planned"},
		"also among those of a glob": {[]string{`copy: {from: "{'labels': object.metadata.labels.transformMapEntry(k, v, k.startsWith('old-'), {'new-' + k.substring(4): v})}", labels: 'new-*'}, remove: {labels: 'old-*'}`},
			"old-a=v old-b=v new-a=other@rival", "new-a conflict none reported; new-b missing put-back planned; old-a unwanted remove blocked; old-b unwanted remove planned"},
		"one of two keys that would do stays": {[]string{`labels: {a: {expr: "object.metadata.labels.?x.or(object.metadata.labels.?z)"}}, remove: {labels: [x, z]}`},
			"x=v z=v a=other@rival", "a conflict none reported; x unwanted remove planned; z unwanted remove blocked"},
		"a glob says that it spares the kubelet's key": {[]string{"remove: {labels: 'old-*'}"}, "old-a=v@kubelet old-b=v@rival", "old-a kept none reported; old-b unwanted remove planned"},
		"policies that undo each other write nothing of that": {[]string{on("!a", "labels: {b: v}"), on("!b", "labels: {a: v}"), "labels: {c: v}"}, "",
			"a ambiguous none reported; b ambiguous none reported; c missing set planned"},
		"a value that feeds on itself is not written": {[]string{`annotations: {k: {expr: "object.metadata.annotations.?k.orValue('') + 'x'"}}`}, "", "k ambiguous none reported"},
	} {
		if got := describe(drift.Evaluate(t.Context(), rules(t, c.specs...), node(c.labels), drift.Options{Prune: true})); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestOrphansAreOnlyReportedWithoutPrune(t *testing.T) {
	d := drift.Evaluate(t.Context(), rules(t), node("k=v@us"), drift.Options{})
	if describe(d) != "k orphaned none reported" || d.Findings[0].IsDrift() {
		t.Fatalf("got %s", describe(d))
	}
}

func TestAnIgnoredObjectYieldsOnlyToEnforce(t *testing.T) {
	o := node("orphan=v@us").With(map[policies.Key]string{policies.Ignore: "true"}, nil)
	got := describe(drift.Evaluate(t.Context(), rules(t, "labels: {a: v}", "labels: {b: v}, mode: enforce"), o, drift.Options{Prune: true}))
	if want := "a missing set skipped; b missing set planned; orphan orphaned remove skipped"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestAnObjectBeingDeletedIsSkipped(t *testing.T) {
	o := node("")
	o.DeletionTimestamp = new(metav1.Now())
	if d := drift.Evaluate(t.Context(), rules(t, "labels: {a: v}, mode: enforce"), o, drift.Options{}); !d.Change.Empty() || len(d.Findings) > 0 {
		t.Fatalf("got %s", describe(d))
	}
}

func TestNothingIsBuiltOnAHeldAction(t *testing.T) {
	hold := func(f drift.Finding) (drift.Result, string) {
		if f.Key == "a" {
			return drift.Blocked, "held"
		}
		return "", ""
	}
	d := drift.Evaluate(t.Context(), rules(t, "labels: {a: v}", "target: {kinds: Node, selector: a}, labels: {b: v}"), node(""), drift.Options{Hold: hold})
	if got := describe(d); got != "a missing set blocked" {
		t.Fatalf("got %s", got)
	}
}

func TestLastAppliedIsNeverShown(t *testing.T) {
	o := node("").With(map[policies.Key]string{policies.LastApplied: "hunter2"}, nil)
	d := drift.Evaluate(t.Context(), rules(t, "remove: {annotations: "+policies.LastApplied.Name+"}"), o, drift.Options{})
	if data, err := json.Marshal(d.Findings); err != nil || len(d.Change.Remove) != 1 || strings.Contains(string(data), "hunter2") {
		t.Fatalf("got %s, %v", data, err)
	}
}

func TestUnreadableOwnershipStopsTheObject(t *testing.T) {
	o := node("k=x@rival")
	o.ManagedFields[0].FieldsV1 = metav1.NewFieldsV1("{")
	if d := drift.Evaluate(t.Context(), rules(t, "labels: {k: v}, mode: enforce"), o, drift.Options{}); len(d.Failures) != 1 || !d.Change.Empty() {
		t.Fatalf("got %+v", d)
	}
}

func TestPoliciesThatMakeUpKeysWithoutEndWriteNothing(t *testing.T) {
	runaway := rules(t, `copy: {from: "{'labels': {capiLabelValue(object.metadata.labels.map(k, k).join() + '!'): 'v'}}", labels: "*"}`)
	if d := drift.Evaluate(t.Context(), runaway, node(""), drift.Options{}); len(d.Findings)+len(d.Failures) == 0 || !d.Change.Empty() {
		t.Fatalf("got %+v", d)
	}
}

func TestWhatIsNotKeptIsNeverJudged(t *testing.T) {
	lastApplied := "'" + policies.LastApplied.Name + "'"
	o := node("a=v@rival").With(map[policies.Key]string{policies.LastApplied: `{"spec": {}}`}, nil)
	for when, want := range map[string]string{
		"object.metadata.annotations[" + lastApplied + "].contains('spec')":          "so it is not kept",
		"object.metadata.annotations[?" + lastApplied + "].orValue('') != ''":        "so it is not kept",
		"object.metadata.annotations.exists(k, v, v.contains('spec'))":               "so it is not kept",
		"has(object.metadata.managedFields)":                                         "managedFields is not kept",
		"'managedFields' in object.metadata":                                         "managedFields is not kept",
		"object.metadata.?managedFields.orValue([]).exists(m, m.manager == 'rival')": "managedFields is not kept",
		"object.metadata.?resourceVersion.hasValue()":                                "resourceVersion is not kept",
		lastApplied + " in object.metadata.annotations":                              "",
	} {
		d := drift.Evaluate(t.Context(), rules(t, fmt.Sprintf("target: {kinds: Node, when: %q}, labels: {k: v}", when)), o, drift.Options{})
		if len(d.Findings) != 1 || (d.Findings[0].Status == drift.Unknown) != (want != "") || !strings.Contains(d.Findings[0].Reason, want) {
			t.Errorf("%s: got %+v", when, d.Findings)
		}
	}
}
