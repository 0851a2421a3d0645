package report

import (
	"bufio"
	"bytes"
	"cmp"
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
func WriteJSON[T any](w io.Writer, document T) error { return newEncoder(w, "").Encode(document) }

func newEncoder(w io.Writer, indent string) *json.Encoder {
	encoder := json.NewEncoder(Escaping(w))
	encoder.SetIndent(indent, "  ")
	encoder.SetEscapeHTML(false)
	return encoder
}

// WriteFindingsJSON prints a document that is or embeds r, as WriteJSON would, without holding the text of all its findings at once.
func WriteFindingsJSON[T any](w io.Writer, document T, r *Report) error {
	findings := r.Findings
	if len(findings) == 0 {
		return WriteJSON(w, document)
	}
	var rest, one bytes.Buffer
	r.Findings = []Finding{}
	err := WriteJSON(&rest, document)
	r.Findings = findings

	const opening = "\n  \"findings\": [" // No string has a line break in it.
	before, after, _ := bytes.Cut(rest.Bytes(), []byte(opening))
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s%s", before, opening)
	encoder := newEncoder(&one, "    ")
	for i, separator := 0, "\n    "; i < len(findings) && err == nil; i, separator = i+1, ",\n    " {
		one.Reset()
		err = encoder.Encode(&findings[i])
		fmt.Fprintf(out, "%s%s", separator, bytes.TrimSpace(one.Bytes()))
	}
	fmt.Fprintf(out, "\n  %s", after)
	return cmp.Or(err, out.Flush())
}
