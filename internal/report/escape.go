package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/policies"
)

// Line makes text from a cluster or a policy safe on a terminal: one line, with no control characters.
func Line(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

var plainValue = regexp.MustCompile(`^[\w./:@+-]+$`)

const maxShownValue = 120

// Value shows a label's or annotation's value, quoted unless it is a plain word, and cut short if it is long.
func Value(s string) string {
	switch start, ellipsis := hint.Start(s, maxShownValue); {
	case ellipsis != "":
		return fmt.Sprintf("%q%s (%d bytes)", start, ellipsis, len(s))
	case plainValue.MatchString(s):
		return s
	}
	return strconv.Quote(s)
}

// Key returns "label team" or "annotation note".
func Key(field policies.Field, name string) string {
	return strings.TrimSuffix(string(field), "s") + " " + Line(name)
}

// ObjectName returns "namespace/name", or "name" for a cluster-scoped object.
func ObjectName(namespace, name string) string {
	if namespace == "" {
		return Line(name)
	}
	return Line(namespace + "/" + name)
}
