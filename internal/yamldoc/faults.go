package yamldoc

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Ours reports whether a document is a policy or the settings, with no other document run into it.
// A message may quote only such a one: any other may hold a secret, in a value or, after a slip, in a key.
func Ours(document *yaml.Node) bool {
	for k, v := range Pairs(document) {
		if k.Value == "kind" && v.Value != "MetadataPolicy" && v.Value != "MetadataSettings" {
			return false
		}
	}
	return Get(document, "kind") != nil
}

// Faults lists what a YAML reader would silently lose from a document: repeated keys and tagged text.
func Faults(document *yaml.Node) []*Error {
	return append(Duplicates(document, MaxDepth), finder{Ours(document)}.tags(document)...)
}

// Duplicates lists the keys that a document's mappings repeat, down to depth levels.
func Duplicates(document *yaml.Node, depth int) []*Error {
	return finder{Ours(document)}.duplicates(document, depth)
}

// finder looks for the faults of one document.
type finder struct{ mayQuote bool }

// quote returns the text in quotes, or the words that stand in for it.
func (f finder) quote(text, otherwise string) string {
	if f.mayQuote {
		return strconv.Quote(text)
	}
	return otherwise
}

func (f finder) duplicates(n *yaml.Node, depth int) []*Error {
	if depth == 0 || len(n.Content) == 0 {
		return nil
	}
	var faults []*Error
	first := map[string]int{}
	for k := range Pairs(n) {
		line, repeated := first[k.Value]
		switch {
		case k.Kind != yaml.ScalarNode:
			faults = append(faults, errorAt(k.Line, "a key must be plain text; put a value that starts with { or [ in quotes"))
		case !repeated:
			first[k.Value] = k.Line
		case k.Value == "apiVersion":
			return []*Error{errorAt(k.Line, `"apiVersion" is already given on line %d; `+
				`did you mean to start a new document with ---?`, line)}
		default:
			faults = append(faults, errorAt(k.Line, "%s is already given on line %d; "+
				"did you mean another key? If not, keep one of the two", f.quote(k.Value, "this key"), line))
		}
	}
	for _, child := range n.Content {
		faults = append(faults, f.duplicates(child, depth-1)...)
	}
	return faults
}

var harmlessTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}

func (f finder) tags(n *yaml.Node) []*Error {
	var faults []*Error
	if n.Style&yaml.TaggedStyle != 0 && !slices.Contains(harmlessTags, n.Tag) {
		faults = append(faults, errorAt(n.Line, "YAML reads %s as a tag and drops it; put the value in quotes: %s",
			f.quote(n.Tag, "a word that starts with !"), f.quote(strings.TrimSpace(n.Tag+" "+n.Value), `"!..."`)))
	}
	for _, child := range n.Content {
		faults = append(faults, f.tags(child)...)
	}
	return faults
}
