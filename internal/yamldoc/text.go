package yamldoc

import (
	"bytes"
	"encoding/json"
	"io"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var bom = []byte("\uFEFF")

// Decode returns a reader of UTF-8. Input is taken for UTF-8 already, unless a byte order mark says that it is UTF-16.
func Decode(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// Text returns a file's content as UTF-8 with LF line ends and no byte order marks.
func Text(file []byte) ([]byte, error) {
	data, err := io.ReadAll(Decode(bytes.NewReader(file)))
	replaced := []byte(string(utf8.RuneError))
	if err != nil || bytes.Contains(data, replaced) && !bytes.Contains(file, replaced) {
		return nil, errorAt(1, "the file is damaged UTF-16; save it as UTF-8")
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	// Joining files leaves their marks at the start of a line.
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, bom), append([]byte("\n"), bom...), []byte("\n"))
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if bytes.IndexByte(line, 0) >= 0 {
			return nil, errorAt(number, "this line holds a NUL byte, as UTF-16 without a byte order mark does; save the file as UTF-8")
		}
		if !utf8.Valid(line) {
			return nil, errorAt(number, "this line is not UTF-8; save the file as UTF-8")
		}
		if i := bytes.IndexFunc(line, unprintable); i >= 0 {
			r, _ := utf8.DecodeRune(line[i:])
			return nil, errorAt(number, `this line holds the invisible character %U; `+
				`delete it, or write it as \u%04X in double quotes`, r, r)
		}
	}
	if json.Valid(data) {
		data = jsonEscapes.ReplaceAllFunc(bytes.ReplaceAll(data, []byte("\t"), []byte(" ")), unescapeForYAML)
	}
	return data, nil
}

// unprintable covers what YAML forbids, and the Unicode line breaks that it would fold into spaces.
func unprintable(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' || r >= 0x7f && r <= 0x9f || r == 0x2028 || r == 0x2029
}

// jsonEscapes matches the escapes that the YAML parser lacks, and \\ so as to stay in step.
var jsonEscapes = regexp.MustCompile(`\\\\|\\/|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)

func unescapeForYAML(escape []byte) []byte {
	var s string
	if escape[1] == '\\' || json.Unmarshal([]byte(`"`+string(escape)+`"`), &s) != nil {
		return escape
	}
	return []byte(s)
}
