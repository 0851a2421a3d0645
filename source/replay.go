package source

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/filters/patchjson6902"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// Kustomize gives only the end of a build. To see what one patch did to a spec, we apply it again, with kustomize's own filters.

// specOnly returns a copy of a document with nothing but its spec. With no kind, a merge leaves the global OpenAPI state alone.
func specOnly(document *yaml.Node) *yaml.Node {
	out := &yaml.Node{Kind: yaml.MappingNode}
	if spec := yamldoc.Get(document, "spec"); spec != nil {
		out.Content = []*yaml.Node{yamldoc.String("spec"), quoteScalars(spec, "", nil)}
	}
	return out
}

// applyTo returns the spec of a document after the patch.
func (p *patch) applyTo(document *yaml.Node) *yaml.Node {
	if p.node.Kind == yaml.SequenceNode {
		return applyOperations(document, p.operations())
	}
	out, _ := filter(document, func(n *kyaml.RNode) (*kyaml.RNode, error) {
		return merge2.Merge(kyaml.NewRNode(specOnly(p.node)), n, kyaml.MergeOptions{})
	})
	return out
}

// applyRemovalsTo returns the spec of a document after only those parts of the patch that can have no other purpose than to take
// something away: null, $patch: delete and replace, op: remove, and op: replace of one entry of a list.
// An op: add or op: replace of a whole value is how any field is set, by someone who may never have seen the base's.
func (p *patch) applyRemovalsTo(document *yaml.Node) *yaml.Node {
	if p.node.Kind == yaml.MappingNode {
		out := specOnly(document)
		removeMarked(out, p.node)
		return out
	}
	var operations []*yaml.Node
	last := 0
	for _, operation := range p.operations() {
		parts := strings.Split(yamldoc.Scalar(operation, "path"), "/")
		inList := slices.ContainsFunc(parts, listIndex.MatchString)
		value := yamldoc.Get(operation, "value")
		switch op := yamldoc.Scalar(operation, "op"); {
		case op == "remove", op == "replace" && inList && value != nil && value.Kind != yaml.SequenceNode:
			operations = append(operations, operation)
			last = len(operations)
		case op == "add" && listIndex.MatchString(parts[len(parts)-1]):
			operations = append(operations, operation) // It moves the entry that a later one names.
		}
	}
	return applyOperations(document, operations[:last])
}

func removeMarked(document, patch *yaml.Node) {
	for key, value := range yamldoc.Pairs(patch) {
		i := -1
		for j := 0; document.Kind == yaml.MappingNode && j < len(document.Content) && i < 0; j += 2 {
			if document.Content[j].Value == key.Value {
				i = j
			}
		}
		switch directive := yamldoc.Scalar(value, "$patch"); {
		case i < 0:
		case yamldoc.IsNull(value), directive == "delete", directive == "replace":
			document.Content = slices.Delete(document.Content, i, i+2)
		default:
			removeMarked(document.Content[i+1], value)
		}
	}
}

// applyOperations passes over an operation that does not apply: its path may be one that a replacement made.
func applyOperations(document *yaml.Node, operations []*yaml.Node) *yaml.Node {
	operations = slices.DeleteFunc(slices.Clone(operations), func(operation *yaml.Node) bool {
		return yamldoc.Scalar(operation, "op") == "test" || pointer(operation)[0] != "spec"
	})
	if len(operations) == 0 {
		return document
	}
	out, ok := filter(document, func(n *kyaml.RNode) (*kyaml.RNode, error) {
		text, err := yamldoc.Encode(&yaml.Node{Kind: yaml.SequenceNode, Content: operations})
		if err == nil {
			_, err = patchjson6902.Filter{Patch: string(text)}.Filter([]*kyaml.RNode{n})
		}
		return n, err
	})
	if half := len(operations) / 2; !ok && half > 0 {
		return applyOperations(applyOperations(document, operations[:half]), operations[half:])
	}
	return out
}

// filter runs one of kustomize's on a copy of a document's spec. If that fails, or panics, it returns the document as it was.
func filter(document *yaml.Node, f func(*kyaml.RNode) (*kyaml.RNode, error)) (out *yaml.Node, ok bool) {
	defer func() {
		if recover() != nil {
			out, ok = document, false
		}
	}()
	result, err := f(kyaml.NewRNode(specOnly(document)))
	if err != nil || result.IsNil() {
		return document, false
	}
	return result.YNode(), true
}
