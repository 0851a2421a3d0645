package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/yamldoc"
	"github.com/metadrift/metadrift/internal/yamljson"
)

// document is one of a file's.
type document struct {
	text   []byte
	line   int // on which it starts
	isJSON bool
}

// cutJSON takes a JSON object or array off the start of a document.
func (d document) cutJSON() (first, rest document, found bool) {
	trimmed := bytes.TrimLeft(d.text, jsonSpace)
	if len(trimmed) == 0 || trimmed[0] != '{' && trimmed[0] != '[' {
		return first, d, false
	}
	value, err := jsontext.NewDecoder(bytes.NewBuffer(trimmed), lenient...).ReadValue()
	if err != nil {
		return first, d, false
	}
	line := d.line + bytes.Count(d.text[:len(d.text)-len(trimmed)], []byte("\n"))
	return document{trimmed[:len(value)], line, true}, document{text: trimmed[len(value):], line: line + bytes.Count(value, []byte("\n"))}, true
}

// toJSON also returns the line of its error.
func (d document) toJSON() (data []byte, line int, err error) {
	if d.isJSON {
		return d.text, d.line, nil
	}
	data, err = yamljson.Convert(d.text)
	if err == nil {
		return data, d.line, nil
	}
	diagnosis := yamldoc.Diagnose(err, d.text)
	line = d.line + diagnosis.Line - 1
	if _, err := sigsyaml.YAMLToJSON(d.text); err == nil {
		return nil, line, errors.New("a key is repeated here, so one of the two would be lost; if two files were joined, --- is missing between them")
	}
	return nil, line, fmt.Errorf("this is not YAML or JSON, or is cut short (%s); %s", diagnosis.Cause, howToDump)
}

// lineOf returns the line of the item that an error of Add is about.
func (d document) lineOf(err error) int {
	var root yaml.Node
	if err == nil || !bytes.Contains(d.text, []byte("\n")) || yaml.Unmarshal(d.text, &root) != nil || len(root.Content) == 0 {
		return d.line
	}
	node := root.Content[0]
	for item := (*itemError)(nil); errors.As(err, &item); err = item.cause {
		items := cmp.Or(yamldoc.Get(node, "items"), node)
		if item.index < len(items.Content) {
			node = items.Content[item.index]
		}
	}
	return d.line + node.Line - 1
}
