package report

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/policies"
)

// Validation is the outcome of validate.
type Validation struct {
	Revision string             `json:"revision"`
	Policies int                `json:"policies"`
	Errors   []policies.Problem `json:"errors"`
	Warnings []policies.Problem `json:"warnings"`
}

// Write prints it as text, json, or github: workflow commands that annotate a pull request.
func (v Validation) Write(w io.Writer, format string) error {
	if format == "json" {
		v.Errors, v.Warnings = NotNull(v.Errors), NotNull(v.Warnings)
		return WriteJSON(w, v)
	}
	var b bytes.Buffer
	write := func(level, prefix string, problems []policies.Problem) {
		for _, p := range problems {
			if format == "github" {
				b.WriteString(annotation(level, p))
			} else {
				b.WriteString(prefix + Line(p.String()) + "\n")
			}
		}
	}
	write("warning", "warning: ", v.Warnings)
	write("error", "", v.Errors)
	switch {
	case len(v.Errors) > 0:
		fmt.Fprintf(&b, "%s found.\n", hint.Count(len(v.Errors), "problem"))
	case v.Policies == 1:
		b.WriteString("1 policy is valid.\n")
	default:
		fmt.Fprintf(&b, "%d policies are valid.\n", v.Policies)
	}
	_, err := b.WriteTo(w)
	return err
}

var (
	escapeMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

func annotation(level string, p policies.Problem) string {
	message := p.Message
	if p.Policy != "" {
		message = fmt.Sprintf("policy %q: %s", p.Policy, message)
	}
	file := escapeProperty.Replace(Line(filepath.ToSlash(p.File)))
	return fmt.Sprintf("::%s file=%s,line=%d::%s\n", level, file, max(p.Line, 1), escapeMessage.Replace(Line(message)))
}
