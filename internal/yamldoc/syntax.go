package yamldoc

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Diagnosis is a YAML library's error in words that hold nothing of the text: what does not parse may be a Secret.
type Diagnosis struct {
	Line       int
	Cause, Fix string
}

// plainCauses are the library's phrases that may be shown. It has others, which quote the text.
var plainCauses = []string{
	"block sequence entries are not allowed in this context",
	"could not find expected ':'",
	"did not find expected ',' or ']'",
	"did not find expected ',' or '}'",
	"did not find expected '-' indicator",
	"did not find expected <document start>",
	"did not find expected alphabetic or numeric character",
	"did not find expected comment or line break",
	"did not find expected hexdecimal number",
	"did not find expected key",
	"did not find expected node content",
	"did not find expected whitespace or line break",
	"document contains excessive aliasing",
	"found character that cannot start any token",
	"found invalid Unicode character escape code",
	"found undefined tag handle",
	"found unexpected document indicator",
	"found unexpected end of stream",
	"found unknown directive name",
	"found unknown escape character",
	"invalid map key",
	"map merge requires map or sequence of maps as the value",
	"mapping keys are not allowed in this context",
	"mapping values are not allowed in this context",
}

var (
	parserMessage = regexp.MustCompile(`(?s)^yaml: (?:unmarshal errors:\s+)?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	tabIndent     = regexp.MustCompile(`^[ -]*\t`)
)

// Diagnose words the error that a YAML library gave for this text. Its errors have no types, so their messages are read.
func Diagnose(err error, text []byte) Diagnosis {
	lines := bytes.Split(text, []byte("\n"))
	line, message := 1, err.Error()
	if m := parserMessage.FindStringSubmatch(message); m != nil {
		message = m[2]
		if n, err := strconv.Atoi(m[1]); err == nil {
			line = min(max(n, 1), len(lines))
		}
	}
	if m := unknownAnchor.FindStringSubmatch(message); m != nil {
		i := slices.IndexFunc(lines, func(l []byte) bool { return bytes.Contains(l, []byte("*"+m[1])) })
		return Diagnosis{max(i+1, 1), "a word that starts with * refers to no anchor", "if it is a value, put it in quotes"}
	}
	// The parser names the line where the construct began, which can be before the tab.
	blamesTab := strings.Contains(message, "tab character")
	for i := line - 1; i < len(lines) && (i <= line || blamesTab); i++ {
		if tabIndent.Match(lines[i]) {
			return Diagnosis{i + 1, "this line is indented with a tab", "did you mean spaces?"}
		}
	}
	for i := max(line-2, 0); i < len(lines) && i <= line; i++ {
		if bytes.ContainsRune(lines[i], '\u00a0') {
			return Diagnosis{i + 1, "this line holds a no-break space (U+00A0)", "use plain spaces"}
		}
	}
	if strings.HasPrefix(message, "cannot decode ") || strings.HasPrefix(message, "!!binary ") {
		return Diagnosis{line, "a value is not of the type that its !! tag names", "delete the tag"}
	}
	cause := "not valid YAML"
	if i := slices.IndexFunc(plainCauses, func(c string) bool { return strings.HasPrefix(message, c) }); i >= 0 {
		cause += ": " + plainCauses[i]
	}
	return Diagnosis{line, cause, "check the indentation near here, and quote any value that holds ': ' or starts with one of * & ! % @ { ["}
}
