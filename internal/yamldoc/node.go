package yamldoc

import (
	"bytes"
	"iter"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Pairs yields a mapping's keys and values, and nothing for any other node.
func Pairs(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(k, v *yaml.Node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// Get returns the node at a path of keys, or nil.
func Get(n *yaml.Node, path ...string) *yaml.Node {
	if len(path) == 0 {
		return n
	}
	for k, v := range Pairs(n) {
		if k.Value == path[0] {
			return Get(v, path[1:]...)
		}
	}
	return nil
}

// Scalar returns the text at a path of keys, or "".
func Scalar(n *yaml.Node, path ...string) string {
	n = Get(n, path...)
	if n == nil || IsNull(n) {
		return ""
	}
	return n.Value
}

// IsNull reports whether n is null, ~ or nothing at all.
func IsNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// String returns a scalar that every YAML reader takes as exactly s.
func String(s string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: s}
}

// Encode writes values as a stream of documents, indented as kubectl does.
func Encode[T any](documents ...T) ([]byte, error) {
	var out bytes.Buffer
	for i, d := range documents {
		if i > 0 {
			out.WriteString("---\n")
		}
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)
		if err := encoder.Encode(d); err != nil {
			return nil, err
		}
		if err := encoder.Close(); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

// Split yields the documents that Encode joined. It is not for what people have typed, which has other separators too.
func Split(stream []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for document := range bytes.SplitSeq(bytes.TrimSuffix(stream, []byte("\n")), []byte("\n---\n")) {
			if len(document) > 0 && !yield(document) {
				return
			}
		}
	}
}

// FieldNames returns the keys that a struct's yaml tags give its fields, in their order.
func FieldNames(t reflect.Type) []string {
	var names []string
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		names = append(names, name)
	}
	return names
}
