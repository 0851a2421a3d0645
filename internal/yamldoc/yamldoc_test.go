package yamldoc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

func utf16(t *testing.T, text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func parse(t *testing.T, text string) []*yaml.Node {
	t.Helper()
	documents, err := new(Parser).Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return documents
}

func TestTextIsTheSameHoweverItWasSaved(t *testing.T) {
	const want = "a: é\nb: 😀\n"
	windows := strings.ReplaceAll(want, "\n", "\r\n")
	for name, file := range map[string]string{
		"plain":             want,
		"CRLF":              windows,
		"CR":                strings.ReplaceAll(want, "\n", "\r"),
		"a mark":            "\uFEFF" + windows,
		"two files joined":  "\uFEFFa: é\n\uFEFFb: 😀\n",
		"UTF-16":            utf16(t, windows, unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 big-endian": utf16(t, windows, unicode.BigEndian, unicode.UseBOM),
	} {
		if got, err := Text([]byte(file)); string(got) != want || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 9; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for _, c := range []struct{ file, want string }{
		{utf16(t, "a: b\n", unicode.LittleEndian, unicode.IgnoreBOM), "line 1: this line holds a NUL byte, as UTF-16 without"},
		{utf16(t, "a: b\n", unicode.BigEndian, unicode.IgnoreBOM), "line 1: this line holds a NUL byte"},
		{utf16(t, "a: b", unicode.LittleEndian, unicode.UseBOM) + "\x00\xd8", "line 1: the file is damaged UTF-16"},
		{"a: b\nc: caf\xe9\n", "line 2: this line is not UTF-8"},
		{"a: b\nc: \x1b[0m\n", "line 2: this line holds the invisible character U+001B"},
		{"a:\n\tb: c\n", "line 2: this line is indented with a tab"},
		{"a: b\nc: *all\n", "line 2: a word that starts with * refers to no anchor"},
		{"a: &a [*a]\n", "line 1: an alias is used inside its own anchor"},
		{"a: {<<: text}\n", "line 1: << merges only maps"},
		{strings.Repeat("[", MaxDepth+2) + strings.Repeat("]", MaxDepth+2), "line 1: values are nested more than"},
		{bomb, "with aliases expanded"},
		{strings.Repeat("#", MaxFileBytes+1), "line 1: the file is larger than"},
	} {
		_, err := new(Parser).Parse([]byte(c.file))
		if !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %s", c.file, err, c.want)
		}
	}
}

func TestScalarsKeepTheTextThatWasTyped(t *testing.T) {
	root := parse(t, "base: &base {version: 1.20, id: 010, on: yes}\nderived: {<<: *base, id: 0x1F, none: ~}\n")[0]
	for key, want := range map[string]string{"version": "1.20", "id": "0x1F", "on": "yes", "none": "", "absent": ""} {
		if got := Scalar(root, "derived", key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	if got := Scalar(parse(t, "{\n\t\"a\": \"x\\/y \\ud83d\\ude00 \\\\/\"}")[0], "a"); got != `x/y 😀 \/` {
		t.Errorf("JSON's escapes gave %q", got)
	}
}

func TestListsAndEmptyDocumentsAreGone(t *testing.T) {
	var names []string
	for _, item := range Items(parse(t, "---\n---\nname: a\n---\n{kind: List, items: [{name: b}, {kind: PodList, items: [{name: c}]}]}\n---\n- name: d\n")) {
		names = append(names, fmt.Sprint(Scalar(item, "name"), item.Line))
	}
	if want := []string{"a3", "b5", "c5", "d7"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestWhatAReaderWouldLoseIsAFault(t *testing.T) {
	for file, want := range map[string]string{
		"a: 1\nb: !!str 2\n":                         "[]",
		"a: {b: 1,\n  b: 2}\n":                       "line 2: this key is already given on line 1",
		"{kind: MetadataPolicy, b: 1, b: 2}":         `"b" is already given`,
		"apiVersion: v1\napiVersion: v1\n":           "start a new document with ---",
		"selector: !legacy\n":                        "YAML reads a word that starts with ! as a tag",
		"kind: MetadataPolicy\nselector: ! legacy\n": `"! legacy"`,
		"labels: {team: {{ .Values.x }} }\n":         "a key must be plain text",
	} {
		if got := fmt.Sprint(Faults(parse(t, file)[0])); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", file, got, want)
		}
	}
}

func TestSplitUndoesEncode(t *testing.T) {
	values := []string{"a\n---\nb", "", "null", "1.20"}
	var documents []map[string]*yaml.Node
	for _, v := range values {
		documents = append(documents, map[string]*yaml.Node{"v": String(v)})
	}
	stream, err := Encode(documents...)
	var got []string
	for document := range Split(stream) {
		got = append(got, Scalar(parse(t, string(document))[0], "v"))
	}
	if err != nil || !slices.Equal(got, values) {
		t.Errorf("got %q, %v", got, err)
	}
}
