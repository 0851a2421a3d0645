package drift_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

// onNode returns the findings for a Node with the label pool=a and some taints, each KEY=VALUE:EFFECT.
func onNode(t *testing.T, options drift.Options, taints string, specs ...string) string {
	t.Helper()
	var text string
	for i, spec := range specs {
		if !strings.Contains(spec, "target:") {
			spec = "target: {kinds: Node}, " + spec
		}
		text += fmt.Sprintf("{apiVersion: metadrift.dev/v1, kind: MetadataPolicy, metadata: {name: p%d}, spec: {%s}}\n---\n", i, spec)
	}
	set, err := policies.Load(policies.Document{Data: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	keys := map[policies.Key]string{{Field: policies.Labels, Name: "pool"}: "a"}
	for taint := range strings.FieldsSeq(taints) {
		keyAndValue, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(keyAndValue, "=")
		keys[policies.Key{Field: policies.Taints, Name: key + ":" + effect}] = value
	}
	node := &policies.Object{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
	node.Annotations = map[string]string{"cluster.x-k8s.io/taints-from-machine": "capi:NoSchedule", "talos.dev/owned-taints": `["talos"]`}
	var words []string
	for _, f := range drift.Evaluate(t.Context(), policies.NewRules(set.Policies(), nil, nil), node.With(keys, nil), options).Findings {
		words = append(words, fmt.Sprint(f.Key, " ", f.Status, " ", f.Result))
	}
	return strings.Join(words, "; ")
}

func TestATaintIsJudgedAsALabelIs(t *testing.T) {
	const system = "node.kubernetes.io/not-ready:NoSchedule karpenter.sh/disrupted:NoSchedule node.cilium.io/agent-not-ready:NoExecute " +
		"ToBeDeletedByClusterAutoscaler=1:NoSchedule node-role.kubernetes.io/control-plane:NoSchedule capi:NoSchedule talos:NoExecute "
	for _, c := range []struct{ taints, spec, want string }{
		{"", `taints: {"a:NoSchedule": b}`, "a:NoSchedule missing planned"},
		{"a=b:NoExecute", `taints: {"a:NoSchedule": b}`, "a:NoSchedule missing planned"},
		{"a=b:NoSchedule", `taints: {"a:NoSchedule": b}`, ""},
		{"a=c:NoSchedule", `taints: {"a:NoSchedule": b}`, "a:NoSchedule conflict reported"},
		{"a=c:NoSchedule", `taints: {"a:NoSchedule": b}, mode: fill`, ""},
		{"a=c:NoSchedule", `taints: {"a:NoSchedule": b}, mode: enforce`, "a:NoSchedule conflict planned"},
		{"a=a:NoSchedule", `taints: {"a:NoSchedule": {expr: object.metadata.labels.pool}}`, ""},
		{"a:NoSchedule a:NoExecute ab:NoSchedule", "remove: {taints: a}", "a:NoExecute unwanted planned; a:NoSchedule unwanted planned"},
		{"a:NoSchedule a:NoExecute", `remove: {taints: "a:NoExecute"}`, "a:NoExecute unwanted planned"},
		{"a:NoSchedule", `taints: {"a:NoExecute": ""}, remove: {taints: a}`, "a:NoExecute missing planned; a:NoSchedule unwanted planned"},
		{"x/old:NoSchedule x/new:NoSchedule", `remove: {taints: "*/old"}`, "x/old:NoSchedule unwanted planned"},
		{system + "a:NoSchedule", `remove: {taints: "*"}`, "a:NoSchedule unwanted planned"},
		{system, "remove: {taints: karpenter.sh/disrupted}", "karpenter.sh/disrupted:NoSchedule unwanted planned"},
		{"a:NoSchedule", `remove: {taints: "*"}, require: {taints: a}`, ""},
		{"", "require: {taints: a}", "a required reported"},
		{"a:NoExecute", "require: {taints: a}", ""},
		{"a:NoExecute", `require: {taints: "a:NoSchedule"}`, "a:NoSchedule required reported"},
		{"", `require: {taints: a}, taints: {"a:NoSchedule": ""}`, "a:NoSchedule missing planned"},
	} {
		if got := onNode(t, drift.Options{}, c.taints, c.spec); got != c.want {
			t.Errorf("%s on %q: got %q, want %q", c.spec, c.taints, got, c.want)
		}
	}
}

func TestTheStartupTaintIsLiftedOnlyFromAWholeNode(t *testing.T) {
	const startup, cloud = "metadrift.dev/uninitialized:NoSchedule", "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule"
	for _, c := range []struct{ taints, spec, want string }{
		{"", "labels: {a: b}", "planned"},
		{"", "target: {kinds: Node, selector: pool=b}, labels: {a: b}", "planned"},
		{"", "labels: {held: b}", "blocked"},
		{"", "labels: {pool: b}", "blocked"},
		{"", "labels: {pool: b}, mode: audit", "planned"},
		{"", "labels: {a: b}, suspend: true", "planned"},
		{"", "require: {labels: a}", "blocked"},
		{"", `labels: {a: {expr: object.metadata.labels.absent}}`, "blocked"},
		{"held:NoSchedule", "remove: {taints: held}", "planned"},
		{cloud, "labels: {a: b}", "planned"},
		{cloud, "target: {kinds: Node, selector: node.kubernetes.io/instance-type=gpu}, labels: {a: b}", "skipped"},
	} {
		hold := func(f drift.Finding) (drift.Result, string) {
			if strings.HasPrefix(f.Key, "held") {
				return drift.Blocked, "held"
			}
			return "", ""
		}
		if got := onNode(t, drift.Options{Hold: hold}, startup+" "+c.taints, c.spec); !strings.Contains(got, startup+" uninitialized "+c.want) {
			t.Errorf("%s on %q: got %q, want the lift %s", c.spec, c.taints, got, c.want)
		}
	}
}

func TestALabelWaitsForItsPolicysRefusedTaint(t *testing.T) {
	refuse := func(f drift.Finding) (drift.Result, string) {
		if f.Field == policies.Taints {
			return drift.Failed, "refused"
		}
		return "", ""
	}
	got := onNode(t, drift.Options{Hold: refuse}, "", `labels: {gpu: v}, taints: {"a:NoSchedule": b}`, "labels: {other: v}")
	if want := "gpu missing blocked; other missing planned; a:NoSchedule missing failed"; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}
