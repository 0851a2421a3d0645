package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/fleet"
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
	c.options.Coverage = c.output.coverage()
	members, err := c.members(cmd, sourceLocation(args))
	if err != nil {
		return err
	}
	r := fleet.Sweep(cmd.Context(), members, c.writes)
	r.WriteProblems(cmd.ErrOrStderr())
	switch out := cmd.OutOrStdout(); {
	case c.output.format == "json":
		err = report.WriteFindingsJSON(out, r, r)
	case c.output.format == "html":
		title := "metadrift diff for " + clusterNames(members)
		err = r.WriteHTML(out, report.Page{Title: title, Totals: []string{r.Totals(false)}, Coverage: c.options.Coverage})
	case r.Summary.Objects > 0 || len(r.Errors) == 0:
		err = r.WriteText(out, c.output.style(), c.writes)
	}
	return cmp.Or(err, verdict(r.Incomplete(), r.Any(c.found)))
}

func clusterNames(members []*fleet.Member) string {
	var names []string
	for _, m := range members {
		names = append(names, m.ClusterName())
	}
	return strings.Join(names, ", ")
}
