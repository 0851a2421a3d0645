package yamldoc

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// size is what a tree would take if its aliases were written out.
type size struct{ nodes, bytes, depth int }

func (s *size) add(other size, line int) error {
	s.nodes += other.nodes
	s.bytes += other.bytes
	s.depth = max(s.depth, other.depth)
	if s.nodes > maxTotalNodes || s.bytes > MaxTotalBytes {
		return errorAt(line, "with aliases expanded, the source holds more than %d values or %d MiB; "+
			"repeat less, or point --path at a smaller folder",
			maxTotalNodes, MaxTotalBytes>>20)
	}
	return nil
}

// expander replaces aliases by their targets. It shares those and never copies
// them, so that an alias bomb is refused without being built.
type expander struct {
	lines    [][]byte
	anchored map[*yaml.Node]size // anchored nodes that are complete

	// Where startsWithBang last looked; nodes come in order, so one long line is scanned once.
	line, column, offset int
}

func (e *expander) expand(n *yaml.Node, depth int) (*yaml.Node, size, error) {
	if n.Kind == yaml.AliasNode {
		s, complete := e.anchored[n.Alias]
		if !complete {
			return nil, s, errorAt(n.Line, "an alias is used inside its own anchor; move it out")
		}
		return n.Alias, s, checkDepth(depth+s.depth, n.Line)
	}
	s := size{nodes: 1, bytes: len(n.Value)}
	if err := checkDepth(depth, n.Line); err != nil {
		return nil, s, err
	}
	if n.Kind == yaml.ScalarNode && n.Style&yaml.TaggedStyle == 0 && e.startsWithBang(n) {
		// The parser drops a lone "!", which would turn the selector "! a" into "a".
		n.Style |= yaml.TaggedStyle
		n.Tag = "!"
	}
	for i, child := range n.Content {
		child, childSize, err := e.expand(child, depth+1)
		if err != nil {
			return nil, s, err
		}
		childSize.depth++
		if err := s.add(childSize, n.Content[i].Line); err != nil {
			return nil, s, err
		}
		n.Content[i] = child
	}
	if n.Anchor != "" {
		e.anchored[n] = s
	}
	n.Anchor, n.HeadComment, n.LineComment, n.FootComment = "", "", "", ""
	return n, s, merge(n)
}

func checkDepth(depth, line int) error {
	if depth > MaxDepth {
		return errorAt(line, "values are nested more than %d deep; check the brackets and the indentation", MaxDepth)
	}
	return nil
}

func (e *expander) startsWithBang(n *yaml.Node) bool {
	if n.Line < 1 || n.Line > len(e.lines) {
		return false
	}
	if n.Line != e.line || n.Column < e.column {
		e.line, e.column, e.offset = n.Line, 1, 0
	}
	text := e.lines[n.Line-1]
	for ; e.column < n.Column && e.offset < len(text); e.column++ {
		_, width := utf8.DecodeRune(text[e.offset:])
		e.offset += width
	}
	return bytes.HasPrefix(text[e.offset:], []byte("!"))
}

// merge resolves a mapping's "<<" keys: its own keys win, then the earlier source.
func merge(n *yaml.Node) error {
	isMergeKey := func(k *yaml.Node) bool { return k.Tag == "!!merge" }
	if n.Kind != yaml.MappingNode || !slices.ContainsFunc(n.Content, isMergeKey) {
		return nil
	}
	var content, sources []*yaml.Node
	seen := map[string]bool{}
	for k, v := range Pairs(n) {
		switch {
		case !isMergeKey(k):
			content = append(content, k, v)
			seen[k.Value] = true
		case v.Kind == yaml.SequenceNode:
			sources = append(sources, v.Content...)
		default:
			sources = append(sources, v)
		}
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return errorAt(n.Line, "<< merges only maps; give it an alias of one, such as *common")
		}
		from := len(content)
		for k, v := range Pairs(source) {
			if !seen[k.Value] {
				content = append(content, k, v)
			}
		}
		// Marked afterwards, so that a key repeated within one source is still found by Duplicates.
		for i := from; i < len(content); i += 2 {
			seen[content[i].Value] = true
		}
	}
	n.Content = content
	return nil
}
