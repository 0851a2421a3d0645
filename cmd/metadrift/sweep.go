package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
)

// sweepCommand is what diff and sync share.
type sweepCommand struct {
	engineFlags
	output outputFlags
	writes bool
	found  func(drift.Finding) bool
}

func (c *sweepCommand) run(cmd *cobra.Command, args []string) error {
	if _, err := c.check(cmd, args); err != nil {
		return err
	}
	members, err := c.members(args)
	if err != nil {
		return err
	}
	r := &report.Report{}
	for i, part := range onEach(members, func(m *member) *report.Report { return c.sweep(cmd.Context(), m) }) {
		r.Add(members[i].name, part)
	}
	r.WriteProblems(cmd.ErrOrStderr())
	switch out := cmd.OutOrStdout(); {
	case c.output.format == "json":
		err = report.WriteJSON(out, r)
	case c.output.format == "html":
		err = r.WriteHTML(out, report.Page{Title: "metadrift diff", Totals: []string{r.Totals(false)}, Coverage: &c.output.coverage})
	case r.Summary.Objects > 0 || len(r.Errors) == 0:
		err = r.WriteText(out, c.output.style(), c.writes)
	}
	return cmp.Or(err, verdict(r.Incomplete(), r.Any(c.found)))
}

func (c *sweepCommand) sweep(ctx context.Context, m *member) *report.Report {
	revision, err := m.load(ctx)
	if err != nil {
		return failedReport(err)
	}
	engine, catalog, warnings, err := m.open(ctx)
	if err != nil {
		return failedReport(err)
	}
	c.output.watch(engine)
	binding := reconcile.Bind(revision, catalog, m.scope)
	binding.Warnings = append(binding.Warnings, warnings...)
	if c.writes {
		return engine.Sync(ctx, binding)
	}
	return engine.Scan(ctx, binding).Report()
}
