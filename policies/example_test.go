package policies_test

import (
	"context"
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/policies"
)

func ExampleLoad() {
	_, err := policies.Load(policies.Document{File: "nodes.yaml", Data: []byte(`
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata: {name: workers}
spec:
  target: {kinds: [Node]}
  labels: {team: a b}`)})
	fmt.Println(err)
	// Output: nodes.yaml:7: policy "workers": label "team": value "a b" has a space; use letters, digits, '-', '_' or '.'
}

func ExampleRules_Intent() {
	set, err := policies.Load(policies.Document{File: "nodes.yaml", Data: []byte(`
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata: {name: hosts}
spec:
  target: {kinds: [Node]}
  labels:
    host: {expr: "vars.cluster + '-' + object.metadata.name"}`)})
	if err != nil {
		log.Fatal(err)
	}
	rules := policies.NewRules(set.Policies(), nil, map[string]string{"cluster": "eks-1"})
	node := &policies.Object{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}
	for key, want := range rules.Intent(context.Background(), node, nil, nil).Wants {
		fmt.Println(key, want.Goal, want.Value, want.Position)
	}
	// Output: label "host" present eks-1-n1 nodes.yaml:8
}
