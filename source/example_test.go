package source_test

import (
	"context"
	"fmt"
	"log"

	"github.com/metadrift/metadrift/policies"
	"github.com/metadrift/metadrift/source"
)

func Example() {
	// A Git URL would do as well, with Options.Ref for the branch.
	src, err := source.New("../examples/policies", source.Options{Path: "clusters/demo"})
	if err != nil {
		log.Fatal(err)
	}
	revision, err := src.Load(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	var documents []policies.Document
	for _, d := range revision.Documents {
		documents = append(documents, policies.Document(d))
	}
	set, err := policies.Load(documents...)
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range set.Policies() {
		if p.Name() == "workers" {
			fmt.Println(p.Kinds(), p.Position())
		}
	}
	// Output: [Node] ../examples/policies/base/nodes.yaml:1
}
