package drift_test

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

func ExampleEvaluate() {
	set, err := policies.Load(policies.Document{File: "nodes.yaml", Data: []byte(`
apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata: {name: workers}
spec:
  target: {kinds: [Node]}
  labels: {team: a}`)})
	if err != nil {
		panic(err)
	}
	node := &policies.Object{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}
	for _, f := range drift.Evaluate(context.Background(), policies.NewRules(set.Policies(), nil, nil), node, drift.Options{}).Findings {
		fmt.Println(f.Name, f.ID(), f.Status, f.Action, *f.Want)
	}
	// Output: n1 label "team" missing set a
}
