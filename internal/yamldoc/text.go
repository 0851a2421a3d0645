package yamldoc

import (
	"bytes"
	"encoding/json"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

var bom = []byte("\uFEFF")

// Text returns a file's content as UTF-8 with LF line ends and no byte order marks.
func Text(data []byte) ([]byte, error) {
	if order, ok := utf16Order(data); ok {
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) {
			return nil, errorAt(1, "the file is damaged UTF-16; save it as UTF-8")
		}
		data = decoded
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	// Joining files leaves their marks at the start of a line.
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, bom), append([]byte("\n"), bom...), []byte("\n"))
	number := 0
	for line := range bytes.Lines(data) {
		number++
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

func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return unicode.LittleEndian, false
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
