package report

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
)

// Style says how text is printed.
type Style struct {
	Color bool
	Fold  bool // show the same findings on many objects once
}

// ANSI colours.
const (
	Bold   = "1"
	dim    = "2"
	Red    = "31"
	green  = "32"
	yellow = "33"
)

// Paint colours text, if the style has colour.
func (s Style) Paint(color, text string) string {
	if !s.Color {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[0m"
}

var signColors = map[string]string{"+": green, "~": yellow, "-": Red, "!": Bold + ";" + Red}

// WriteText prints the findings like a diff, and a closing line of totals.
func (r *Report) WriteText(w io.Writer, style Style, wrote bool) error {
	var b bytes.Buffer
	writeFindings(&b, r.Findings, style)
	b.WriteString(r.Totals(wrote) + "\n")
	_, err := b.WriteTo(w)
	return err
}

func writeFindings(b *bytes.Buffer, findings []Finding, style Style) {
	for _, g := range groups(findings, style.Fold) {
		fmt.Fprintln(b, style.Paint(Bold, Title(g.context, g.kind, g.names)))
		for i, f := range g.findings {
			s := sign(f.Finding)
			fmt.Fprintf(b, "  %s  %s\n", style.Paint(signColors[s], s+" "+change(f.Finding)), style.Paint(dim, "("+details(f.Finding)+")"))
			// Keys that share a reason have it said once.
			if f.Reason != "" && (i+1 == len(g.findings) || why(g.findings[i+1].Finding) != why(f.Finding)) {
				fmt.Fprintf(b, "      %s\n", why(f.Finding))
			}
		}
		b.WriteString("\n")
	}
}

// Totals is the closing line. wrote says that the command is one that writes.
func (r *Report) Totals(wrote bool) string {
	parts := []string{hint.Count(r.Summary.Objects, "object") + " checked",
		fmt.Sprint(r.Summary.Matched, " matched"), fmt.Sprint(r.Summary.Drifted, " drifted")}
	if wrote {
		parts = append(parts, fmt.Sprint(r.Summary.Written, " written"))
	}
	line := strings.Join(parts, ", ")
	keys := map[drift.Result]int{}
	for _, f := range r.Findings {
		keys[f.Result]++
	}
	for _, result := range []drift.Result{drift.Failed, drift.Blocked, drift.Reported, drift.Skipped} {
		if keys[result] > 0 {
			line += fmt.Sprintf("; %s %s", hint.Count(keys[result], "key"), result)
		}
	}
	if len(r.Errors) > 0 {
		line += "; incomplete: " + hint.Count(len(r.ErrorLines()), "error")
	}
	if r.DryRun {
		line += " (dry run)"
	}
	return line + "."
}

// ErrorLines says each message once, with the policies that it hit.
func (r *Report) ErrorLines() []string {
	var order []Error
	hit := map[Error][]string{}
	for _, e := range r.Errors {
		key := Error{Context: e.Context, Message: e.Message}
		if _, seen := hit[key]; !seen {
			order = append(order, key)
			hit[key] = nil
		}
		if e.Policy != "" {
			hit[key] = append(hit[key], fmt.Sprintf("%q", e.Policy))
		}
	}
	lines := make([]string, len(order))
	for i, e := range order {
		who := ""
		if len(hit[e]) == 1 {
			who = "policy " + hit[e][0] + ": "
		} else if len(hit[e]) > 1 {
			who = "policies " + Some(hit[e], 3) + ": "
		}
		lines[i] = InContext(e.Context, who+e.Message)
	}
	return lines
}

// FindingLines returns the findings as WriteText shows them.
func FindingLines(findings []Finding, style Style) []string {
	var b bytes.Buffer
	writeFindings(&b, findings, style)
	return slices.Collect(strings.SplitSeq(strings.TrimSuffix(b.String(), "\n\n"), "\n"))
}

// WriteProblems prints the warnings and errors, which belong on stderr.
func (r *Report) WriteProblems(w io.Writer) {
	for _, warning := range r.Warnings {
		fmt.Fprintln(w, "warning:", Line(warning))
	}
	for _, line := range r.ErrorLines() {
		fmt.Fprintln(w, "error:", Line(line))
	}
}
