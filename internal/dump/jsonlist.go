package dump

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const jsonSpace = " \t\r\n"

// jsonList is the items of the JSON value that a stream's text starts with. It goes by tokens, and so takes any layout.
type jsonList struct {
	// start is where in the text the items that are still to be added begin, or 0 if that is not known yet.
	start int
	kind  schema.GroupVersionKind // of the items, if the list has said so before them
	added int
}

// findItems looks for the start of an array, or of a list's items.
func (l *jsonList) findItems(text []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient...)
	if decoder.PeekKind() == '{' {
		if !skipToItems(decoder) {
			return false
		}
		head, ok := compact(append(bytes.Clone(text[:decoder.InputOffset()]), ":[]}"...))
		fields := members(head)
		kind, named := kindOf(fields, schema.GroupVersionKind{}), member(fields["metadata"], "name").Exists()
		if !ok || named || kind.Kind != "" && !strings.HasSuffix(kind.Kind, "List") {
			return false
		}
		l.kind = itemKindOf(kind)
	}
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '[' {
		return false
	}
	l.start = int(decoder.InputOffset())
	return true
}

// skipToItems reads an object up to and with the key "items".
func skipToItems(decoder *jsontext.Decoder) bool {
	for _, err := decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; err = decoder.SkipValue() {
		if key, err := decoder.ReadToken(); err != nil || key.String() == "items" {
			return err == nil
		}
	}
	return false
}

// addItems adds each item that a comma follows, and returns the text with only line breaks in their place.
// It stops at one that does not stand alone: reading the document whole will do better, or give the error with its line.
func (l *jsonList) addItems(d *Dump, text []byte) []byte {
	if l.start == 0 && !l.findItems(text) {
		return text
	}
	var decoder jsontext.Decoder
	rest := text[l.start:]
	for {
		decoder.Reset(bytes.NewBuffer(rest), lenient...)
		item, err := decoder.ReadValue()
		after, isFollowed := bytes.CutPrefix(bytes.TrimLeft(rest[decoder.InputOffset():], jsonSpace), []byte(","))
		if err != nil || !isFollowed || item.Kind() != '{' {
			break
		}
		if value, ok := compact(item); !ok || d.add(value, l.kind) != nil {
			break
		}
		rest = after
		l.added++
	}
	text = blankOut(text, l.start, len(text)-len(rest))
	l.start = len(text) - len(rest)
	return text
}

// blankOut keeps only the line breaks of a part of a text, so that what follows is still on its line.
func blankOut(text []byte, from, to int) []byte {
	end := from + bytes.Count(text[from:to], []byte("\n"))
	for i := from; i < end; i++ {
		text[i] = '\n'
	}
	return append(text[:end], text[to:]...)
}
