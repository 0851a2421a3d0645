package policies

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestABadTaintIsRefusedWithItsLineAndOurForm(t *testing.T) {
	const ours = `write "dedicated:NoSchedule": "gpu"`
	for spec, want := range map[string]string{
		`taints: ["dedicated=gpu:NoSchedule"]`:                       ours,
		`taints: dedicated=gpu:NoSchedule`:                           ours,
		`taints: {"dedicated=gpu:NoSchedule": }`:                     ours,
		`taints: {dedicated: "gpu:NoSchedule"}`:                      ours,
		`taints: {dedicated=gpu: NoSchedule}`:                        ours,
		`taints: {dedicated: gpu}`:                                   ours,
		`taints: [{key: dedicated, value: gpu, effect: NoSchedule}]`: ours,
		`taints: {dedicated: NoExecute}`:                             `write "dedicated:NoExecute": ""`,
		`taints: {"dedicated:NoSchedul": gpu}`:                       `unknown effect "NoSchedul"; did you mean "NoSchedule"`,
		`taints: {"dedicated:": gpu}`:                                `unknown effect ""`,
		`taints: {"a b:NoSchedule": gpu}`:                            "the key has a space",
		`taints: {"a:NoSchedule": "x y"}`:                            `value "x y" has a space`,
		`taints: {"metadrift.dev/uninitialized:NoSchedule": ""}`:     "metadrift lifts it",
		`remove: {taints: ["dedicated=gpu:NoSchedule"]}`:             `kubectl's form; write "dedicated:NoSchedule"`,
		`remove: {taints: ["dedicated:NoSchedule-"]}`:                `kubectl's form; write "dedicated:NoSchedule"`,
		`remove: {taints: ["dedicated-"]}`:                           `kubectl's form; write "dedicated"`,
		`remove: {taints: ["legacy/*:Never"]}`:                       `unknown effect "Never"`,
		`require: {taints: ["a:noschedule"]}`:                        `unknown effect "noschedule"`,
		`preserve: {taints: ["a:Sometimes"]}`:                        `unknown effect "Sometimes"`,
		`preserve: {taints: a, removals: keep}`:                      `unknown preserve.removals "keep"`,
		`annotations: {metadrift.dev/taints: x}`:                     "notes which taints are its own",
	} {
		text := "apiVersion: metadrift.dev/v1\nkind: MetadataPolicy\nmetadata: {name: p}\nspec:\n  target: {kinds: [Node]}\n  " + spec
		_, err := Load(Document{File: "p.yaml", Data: []byte(text)})
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "p.yaml:6: ") || !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s: got %s, want one line with %s", spec, got, want)
		}
	}
}

func TestOnlyANodeHasTaints(t *testing.T) {
	for _, spec := range []string{`taints: {"a:NoSchedule": b}`, "remove: {taints: a}", "require: {taints: a}", "preserve: {taints: a}"} {
		text := "apiVersion: metadrift.dev/v1\nkind: MetadataPolicy\nmetadata: {name: p}\nspec:\n  target: {kinds: [nodes, Pod]}\n  " + spec
		if _, err := Load(Document{File: "p.yaml", Data: []byte(text)}); !strings.HasPrefix(fmt.Sprint(err), `p.yaml:5: policy "p": only a Node has taints`) {
			t.Errorf("%s: got %v", spec, err)
		}
	}
}

func TestWithKeepsOtherTaintsAsTheyAre(t *testing.T) {
	foreign := map[string]any{"key": "a", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z", "newField": true}
	old := map[string]any{"key": "a", "effect": "NoSchedule", "value": "old"}
	node := &Object{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
	node.Body = map[string]any{"spec": map[string]any{"providerID": "p", "taints": []any{old, foreign, map[string]any{"key": "b", "effect": "NoSchedule"}}}}

	after := node.With(map[Key]string{{Taints, "a:NoSchedule"}: ""}, []Key{{Taints, "b:NoSchedule"}})
	want := map[string]any{"providerID": "p", "taints": []any{foreign, map[string]any{"key": "a", "effect": "NoSchedule"}}}
	if !reflect.DeepEqual(after.Body["spec"], want) || len(node.TaintList()) != 3 || old["value"] != "old" {
		t.Fatalf("%v became %v", node.Body, after.Body)
	}
}
