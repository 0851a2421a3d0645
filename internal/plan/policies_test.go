package plan

import (
	"fmt"
	"testing"

	"github.com/metadrift/metadrift/policies"
)

func TestDroppedExclusions(t *testing.T) {
	excluding := func(exclude string) *policies.Set {
		text := "{apiVersion: metadrift.dev/v1, kind: MetadataPolicy, metadata: {name: 010}, spec: {target: {kinds: Pod, exclude: {" +
			exclude + `}}, annotations: {note: "a\n---\nb"}}}`
		set, err := policies.Load(policies.Document{Data: []byte(text)})
		if err != nil {
			t.Fatal(err)
		}
		return set
	}
	for _, c := range []struct{ base, head, want string }{
		{"names: a", "names: [a]", ""},
		{"names: [a, on, 1.20, y], namespaces: b", "names: a", "010 changed [names: on names: 1.20 names: y namespaces: b]"},
		{"names: a", "names: [a, b]", "010 changed []"},
		{`selector: "b, a=1"`, "", "010 changed [selector: a=1,b]"},
		{"selector: {matchLabels: {on: 010}}", "", "010 changed [selector: on=010]"},
		{"selector: {matchLabels: {a: 1}, matchExpressions: {key: b, operator: Exists}}", `selector: "b, a=1"`, "010 changed []"},
	} {
		changes := policyChanges(excluding(c.base), excluding(c.head), nil, nil)
		got := ""
		for _, change := range changes {
			got += fmt.Sprint(change.Name, " ", change.Change, " ", change.DroppedExclusions)
		}
		if got != c.want {
			t.Errorf("from %s to %s: got %q, want %q", c.base, c.head, got, c.want)
		}
	}
}
