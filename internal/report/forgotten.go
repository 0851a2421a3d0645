package report

import (
	"fmt"
	"io"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
)

// WriteForgotten prints the findings of forget, and how to take it back.
func (r *Report) WriteForgotten(w io.Writer, style Style) error {
	forgotten := 0
	for _, f := range r.Findings {
		if f.Result == drift.Done || f.Result == drift.Planned {
			forgotten++
		}
	}
	for _, line := range FindingLines(r.Findings, style) {
		fmt.Fprintln(w, line)
	}
	summary := "Forgot " + hint.Count(forgotten, "key") + "."
	if r.DryRun {
		summary = "Would forget " + hint.Count(forgotten, "key") + " (dry run)."
	} else if r.Summary.Written > 0 {
		summary += " To take that back, run: metadrift undo " + r.Revision + " (with --source, if no daemon runs)"
	}
	_, err := fmt.Fprintln(w, "\n"+summary)
	return err
}
