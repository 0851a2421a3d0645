package policies

import (
	"strings"
	"testing"
)

func TestRedactedTextHasNoHiddenValue(t *testing.T) {
	set := mustLoad(t, policy("quiet", `target: {kinds: Node, when: "object.metadata.name != 's3cret'"}, record: false,
		labels: {token: s3cret}, annotations: {sum: {expr: "'s3cret'"}}, taints: {"t:NoSchedule": s3cret}, remove: {annotations: "old/*"}`)+
		policy("rival", `target: {kinds: Node, selector: token=s3cret}, priority: 1, labels: {token: s3cret, team: shown}`)+
		policy("plain", `target: {kinds: Node, selector: token}, labels: {team: shown}`))
	before := mustRender(t, set)
	for _, p := range set.Policies() {
		text, err := set.Redacted(p, "MASK")
		if err != nil {
			t.Fatal(err)
		}
		masked, shown := strings.Contains(string(text), "MASK"), strings.Contains(string(text), "team: shown")
		if strings.Contains(string(text), "s3cret") || masked == (p.Name() == "plain") || shown == (p.Name() == "quiet") || masked != set.HidesConditions(p) {
			t.Errorf("got:\n%s", text)
		}
	}
	if after := mustRender(t, set); after != before {
		t.Errorf("the set has changed to:\n%s", after)
	}
	for k, want := range map[Key]bool{{Labels, "token"}: true, {Annotations, "old/key"}: true, LastApplied: true, {Annotations, "token"}: false} {
		if set.Hides(k) != want {
			t.Errorf("Hides(%s) is not %v", k, want)
		}
	}
}
