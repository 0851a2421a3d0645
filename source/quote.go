package source

import (
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// Fields that we add to each document and each patch, and take out of the result.
// They tell which file a document came from, and which patches reached it.
const (
	originField = "x-metadrift-origin"
	patchField  = "x-metadrift-patch-"
)

// nullText carries a null through kustomize, which would drop its key, so that it can be reported.
const nullText = "x-metadrift-null"

// quoteScalars returns a block-style copy of a tree with each scalar quoted. Kustomize would
// otherwise turn 1.20 into 1.2 and 010 into 8. Null, and the values of keys that keep accepts, stay as they are.
func quoteScalars(n *yaml.Node, under string, keep func(key string) bool) *yaml.Node {
	out := &yaml.Node{Kind: n.Kind, Line: n.Line}
	switch {
	case n.Kind == yaml.MappingNode:
		for k, v := range yamldoc.Pairs(n) {
			key := yamldoc.String(k.Value)
			key.Line = k.Line
			out.Content = append(out.Content, key, quoteScalars(v, k.Value, keep))
		}
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			out.Content = append(out.Content, quoteScalars(item, under, keep))
		}
	case yamldoc.IsNull(n):
		out.Tag, out.Value = n.Tag, "null"
	case keep != nil && keep(under):
		out.Tag, out.Style, out.Value = n.Tag, n.Style, n.Value
	default:
		out.Tag, out.Style, out.Value = "!!str", yaml.DoubleQuotedStyle, n.Value
	}
	return out
}

// visit calls f for every value below n, with its path of keys, and its own key if it has one.
func visit(n *yaml.Node, at []string, f func(at []string, key, value *yaml.Node)) {
	for k, v := range yamldoc.Pairs(n) {
		f(append(at, k.Value), k, v)
		visit(v, append(at, k.Value), f)
	}
	if n.Kind == yaml.SequenceNode {
		for _, item := range n.Content {
			f(at, nil, item)
			visit(item, at, f)
		}
	}
}

// protectNulls replaces the nulls that mean a forgotten value, and leaves those that mean an empty section.
func protectNulls(n *yaml.Node, at []string) {
	isSettings := yamldoc.Scalar(n, "kind") == settingsKind
	protect := func(at []string, _, value *yaml.Node) {
		inPolicy := len(at) > 2 && !slices.Contains([]string{"remove", "require", "copy"}, at[1]) && at[2] != "exclude"
		if yamldoc.IsNull(value) && (inPolicy || isSettings && len(at) == 2) && at[0] == "spec" {
			value.Tag = "!!str"
			value.Style = yaml.DoubleQuotedStyle
			value.Value = nullText
		}
	}
	protect(at, nil, n)
	visit(n, at, protect)
}

func addField(n *yaml.Node, name, value string) {
	n.Content = append(n.Content, yamldoc.String(name), yamldoc.String(value))
}

// stageDocuments stages a file of resources.
func (b *build) stageDocuments(f *folder, actual string) string {
	data, _ := b.read(actual)
	var documents []*yaml.Node
	for _, d := range yamldoc.Items(b.parse(actual, 0, data)) {
		if yamldoc.Scalar(d, "kind") == "" || yamldoc.Scalar(d, "metadata", "name") == "" {
			b.problem(actual, d.Line, "kustomize needs kind and metadata.name in every resource; "+
				"add what is missing, and check the spelling and indentation")
			continue
		}
		d = quoteScalars(d, "", nil)
		protectNulls(d, nil)
		addField(d, originField, strconv.Itoa(len(b.resources)))
		b.resources = append(b.resources, origin{file: actual, node: d})
		documents = append(documents, d)
	}
	f.documents += len(documents)
	name := b.stage(f, actual, "", b.encode(actual, documents...))
	b.resourceFiles[f.staged+"/"+name] = [2]int{len(b.resources) - len(documents), len(b.resources)}
	return name
}
