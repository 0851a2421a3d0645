package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

type outputFlags struct {
	format   string
	fold     bool
	coverage report.Coverage
}

// watch has the engine count what the HTML page's charts need.
func (o *outputFlags) watch(engine *reconcile.Engine) {
	if o.format == "html" {
		engine.Seen = func(_ *reconcile.Target, object *policies.Object, v reconcile.Verdict) {
			o.coverage.Add(object.Kind, object.Namespace, v.Decision)
		}
	}
}

func (o *outputFlags) add(cmd *cobra.Command, formats ...string) {
	addChoice(cmd, &o.format, "output", "o", "format of the result", formats...)
}

func (o *outputFlags) addFold(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.fold, "fold", true, "show the same findings on many objects once")
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

func (o *outputFlags) style() report.Style {
	return report.Style{Fold: o.fold, Color: isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""}
}

func progress() *report.Progress {
	if isTerminal(os.Stderr) {
		return report.NewProgress(os.Stderr)
	}
	return nil
}

// errorLines splits an error into the separate faults that it stands for.
func errorLines(err error) []string {
	var lines []string
	var invalid *reconcile.InvalidError
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			lines = append(lines, errorLines(err)...)
		}
	} else if errors.As(err, &invalid) {
		for _, p := range invalid.Problems {
			lines = append(lines, p.String())
		}
	} else {
		lines = []string{err.Error()}
	}
	return lines
}

// failedReport is the document for a command that could not start, so that -o json always prints one.
func failedReport(err error) *report.Report {
	r := &report.Report{}
	if invalid := (*reconcile.InvalidError)(nil); errors.As(err, &invalid) {
		r.Revision = invalid.Revision
		for _, p := range invalid.Problems {
			r.Errors = append(r.Errors, report.Error{Policy: p.Policy, Message: p.Position.String() + ": " + p.Message})
		}
	} else {
		r.Fail("", err)
	}
	r.Sort()
	return r
}

// verdict is the exit code: an incomplete answer beats a finding.
func verdict(incomplete, found bool) error {
	switch {
	case incomplete:
		return exitFailed
	case found:
		return exitFound
	}
	return nil
}
