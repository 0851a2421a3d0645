// Package yamldoc parses YAML and JSON files into plain trees. A scalar keeps
// the text that was typed, every node keeps its line, and aliases, merge keys
// and Lists are gone by the time a caller sees them.
//
// No error quotes a document unless it is [Ours], and none passes on a library's message.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on input. The totals count what aliases expand to.
const (
	MaxFileBytes  = 4 << 20
	MaxTotalBytes = 32 << 20
	maxTotalNodes = 2_000_000
	MaxDepth      = 100
)

// Error is a fault at a line of a file.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func errorAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// Parser parses the files of one source, and holds them to the limits together.
type Parser struct{ used size }

// Parse returns the documents of a file, without the empty ones. Its error is an *Error.
// Documents may share nodes.
func (p *Parser) Parse(data []byte) ([]*yaml.Node, error) {
	if len(data) > MaxFileBytes {
		return nil, errorAt(1, "the file is larger than %d MiB; split it", MaxFileBytes>>20)
	}
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	e := expander{lines: bytes.Split(text, []byte("\n")), anchored: map[*yaml.Node]size{}}
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			d := Diagnose(err, text)
			return nil, errorAt(d.Line, "%s; %s", d.Cause, d.Fix)
		}
		root, s, err := e.expand(document.Content[0], 0)
		if err != nil {
			return nil, err
		}
		if err := p.used.add(s, root.Line); err != nil {
			return nil, err
		}
		if !IsNull(root) {
			documents = append(documents, root)
		}
	}
}

// Items replaces each List among the documents with its items.
func Items(documents []*yaml.Node) []*yaml.Node {
	var out []*yaml.Node
	for _, d := range documents {
		items := Get(d, "items")
		switch {
		case d.Kind == yaml.SequenceNode:
			out = append(out, Items(d.Content)...)
		case strings.HasSuffix(Scalar(d, "kind"), "List") && items != nil && items.Kind == yaml.SequenceNode && len(Duplicates(d, 1)) == 0:
			out = append(out, Items(items.Content)...)
		default:
			out = append(out, d)
		}
	}
	return out
}

// HasExtension reports whether a file is named as YAML or JSON.
func HasExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}
