package source

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// origin is a resource or a patch as it was written.
type origin struct {
	file  string
	node  *yaml.Node
	lines map[string]int // by fingerprint; made when first needed
}

// fingerprints name a value by its path and text, and by its path alone.
func fingerprints(at []string, value *yaml.Node) [2]string {
	path := strings.Join(at, "\x00")
	return [2]string{path + "\x01" + value.Value, path}
}

func (o *origin) line(fingerprint string) int {
	if o.lines == nil {
		o.lines = map[string]int{}
		note := func(at []string, key, value *yaml.Node) {
			for _, f := range fingerprints(at, value) {
				o.lines[f] = cmp.Or(o.lines[f], cmp.Or(key, value).Line)
			}
		}
		if o.node.Kind == yaml.MappingNode {
			visit(o.node, nil, note)
		}
		for _, operation := range o.node.Content {
			if value := yamldoc.Get(operation, "value"); value != nil && o.node.Kind == yaml.SequenceNode {
				note(pointer(operation), nil, value)
				visit(value, pointer(operation), note)
			}
		}
	}
	return o.lines[fingerprint]
}

// documents takes our markers out of kustomize's output, and traces each line back to its file.
func (b *build) documents(output []*yaml.Node, top *folder) []Document {
	var documents []Document
	applied, built, size := map[*patch]bool{}, map[*origin]bool{}, 0
	for _, n := range output {
		n = quoteScalars(n, "", nil)
		base, patches := b.takeMarkers(n, top)
		// The last patch to give a value is the one that counts.
		var origins []*origin
		for _, p := range slices.Backward(patches) {
			applied[p] = true
			origins = append(origins, &p.origin)
		}
		built[base] = true
		if yamldoc.Ours(n) {
			b.refuseBareKeys(base, patches)
			b.refuseWidening(n, base, patches, top)
		}
		d, err := b.trace(n, base, origins)
		size += len(d.Data)
		if err != nil || size > yamldoc.MaxTotalBytes {
			b.problem(top.file, 1, "the result is too large or too deeply nested; have patches and replacements add less")
			return nil
		}
		documents = append(documents, d)
	}
	b.checkUnmatched(applied, built)
	return documents
}

func (b *build) takeMarkers(n *yaml.Node, top *folder) (*origin, []*patch) {
	base := &origin{file: top.file, node: &yaml.Node{Line: 1}}
	var content []*yaml.Node
	var indexes []int
	for k, v := range yamldoc.Pairs(n) {
		number, isPatch := strings.CutPrefix(k.Value, patchField)
		switch {
		case isPatch:
			if i, ok := index(number, len(b.patches)); ok {
				indexes = append(indexes, i)
			}
		case k.Value == originField:
			if i, ok := index(v.Value, len(b.resources)); ok {
				base = &b.resources[i]
			}
		default:
			content = append(content, k, v)
		}
	}
	n.Content = content
	var patches []*patch
	for _, i := range slices.Sorted(slices.Values(indexes)) {
		patches = append(patches, b.patches[i])
	}
	return base, patches
}

// index reads back a number of ours, which a patch may have changed to anything.
func index(text string, length int) (int, bool) {
	i, err := strconv.Atoi(text)
	return i, err == nil && i >= 0 && i < length
}

func (b *build) trace(n *yaml.Node, base *origin, patches []*origin) (Document, error) {
	places := []Problem{{File: b.display(base.file), Line: base.node.Line}}
	visit(n, nil, func(at []string, _, value *yaml.Node) {
		candidates := append(slices.Clone(patches), base)
		if len(at) < 3 && (value.Kind != yaml.ScalarNode || at[0] != "spec") {
			candidates = append([]*origin{base}, patches...) // Every patch repeats these.
		}
		place := places[len(places)-1]
	search:
		for _, f := range fingerprints(at, value) {
			for _, o := range candidates {
				if line := o.line(f); line > 0 {
					place = Problem{File: b.display(o.file), Line: line}
					break search
				}
			}
		}
		if slices.Equal(at, []string{"metadata", "namespace"}) {
			place = cmp.Or(b.namespaceSetAt(value.Value), place)
		}
		places = append(places, place)
		if value.Value == nullText {
			value.Tag, value.Style, value.Value = "!!null", 0, "null"
		}
	})
	data, err := yamldoc.Encode(n)
	if err != nil {
		return Document{}, err
	}
	// Parsing the result again tells which line each value landed on.
	written, err := new(yamldoc.Parser).Parse(data)
	if err != nil || len(written) != 1 {
		return Document{}, errors.Join(errors.New("not one document"), err)
	}
	byLine, next := map[int]Problem{}, 1
	visit(written[0], nil, func(_ []string, key, value *yaml.Node) {
		byLine[cmp.Or(key, value).Line] = places[min(next, len(places)-1)]
		next++
	})
	return Document{File: places[0].File, Data: data, Locate: func(line int) (string, int) {
		place, ok := byLine[line]
		if !ok || line == 1 {
			place = places[0]
		}
		return place.File, place.Line
	}}, nil
}

// namespaceSetAt finds the kustomization or the transformer that gives resources this namespace.
func (b *build) namespaceSetAt(namespace string) Problem {
	for _, s := range b.namespaces {
		if s.namespace == namespace {
			return Problem{File: b.display(s.file), Line: s.line}
		}
	}
	return Problem{}
}

// namespaceStamp is a place that sets the metadata.namespace of the resources that it reaches.
type namespaceStamp struct {
	namespace, file string
	line            int
}

// noteNamespace takes a node that may be nil, in a text that starts after line offset of file.
func (b *build) noteNamespace(file string, offset int, n *yaml.Node) {
	if n != nil && n.Value != "" {
		b.namespaces = append(b.namespaces, namespaceStamp{n.Value, file, n.Line + offset})
	}
}
