package report

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"
)

// invisible are the characters that steer a terminal or reorder text, and that JSON and YAML encoders leave as they are.
var invisible = regexp.MustCompile(`[\x{7f}-\x{9f}\x{61c}\x{200e}\x{200f}\x{2028}-\x{202e}\x{2066}-\x{2069}\x{feff}]`)

// Escaping returns a writer of JSON, or of YAML whose text is in double quotes, that is safe on a terminal and
// means the same. Each write must hold whole characters.
func Escaping(w io.Writer) io.Writer { return escaping{w} }

type escaping struct{ next io.Writer }

func (e escaping) Write(p []byte) (int, error) {
	if !slices.ContainsFunc(p, func(b byte) bool { return b >= 0x7f }) {
		return e.next.Write(p) // Nearly all output is ASCII, and there can be a great deal of it.
	}
	_, err := e.next.Write(invisible.ReplaceAllFunc(p, func(character []byte) []byte {
		r, _ := utf8.DecodeRune(character)
		return fmt.Appendf(nil, `\u%04x`, r)
	}))
	return len(p), err
}

// WriteJSON prints one document.
func WriteJSON[T any](w io.Writer, document T) error {
	encoder := json.NewEncoder(Escaping(w))
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}
