package source

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

const batchSize = 128

// run builds the staged files. Kustomize compares each resource with every other,
// so a large build is made in batches wherever that cannot change the result.
func (b *build) run(top *folder) ([]*yaml.Node, error) {
	if len(b.resources) > batchSize && !b.crossReferences {
		if output, ok := b.runBatches(top); ok {
			return output, nil
		}
	}
	// After a batch has failed, this also gives the error as kustomize would give it.
	return runKustomize(b.staged, top.staged)
}

func (b *build) runBatches(top *folder) (output []*yaml.Node, ok bool) {
	// A patch without a target fails unless its resource is there, so that goes into every batch.
	everywhere := make([]bool, len(b.resources))
	repeated := 0
	for i, r := range b.resources {
		name := yamldoc.Scalar(r.node, "metadata", "name")
		everywhere[i] = slices.ContainsFunc(b.patchedByName, func(patched string) bool { return strings.Contains(patched, name) })
		if everywhere[i] {
			repeated++
		}
	}
	if repeated > batchSize {
		return nil, false
	}
	seen := map[string]bool{}
	for batch := 0; batch*batchSize < len(b.resources); batch++ {
		staged := maps.Clone(b.staged)
		for name, span := range b.resourceFiles {
			var documents []*yaml.Node
			for i := span[0]; i < span[1]; i++ {
				if i/batchSize == batch || everywhere[i] {
					documents = append(documents, b.resources[i].node)
				}
			}
			if len(documents) < span[1]-span[0] {
				staged[name] = b.encode(top.file, documents...)
			}
		}
		built, err := runKustomize(staged, top.staged)
		if err != nil {
			return nil, false
		}
		for _, n := range built {
			if text := string(b.encode(top.file, quoteScalars(n, "", nil))); !seen[text] {
				seen[text] = true
				output = append(output, n)
			}
		}
	}
	return output, true
}
