package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
)

type undoCommand struct {
	engineFlags
	output      outputFlags
	allowImpact []string
}

func newUndo() *cobra.Command {
	c := &undoCommand{}
	cmd := &cobra.Command{
		Use:   "undo REVISION",
		Short: "Put back what a revision overwrote or removed, and remove what it added",
		Long: "Put back what a revision overwrote or removed, and remove what it added. Revert the commit first, or pause its policy.\n\n" +
			"It goes by the ledger, and by the policies in force: the daemon's, or those of --source. " +
			"Exits 1 if it left a key alone, and 2 if anything could not be read or written.",
		Example: "  metadrift undo 4f53c1a --dry-run\n  metadrift undo 4f53c1a --source ./policies",
		Args:    arguments(1, 1),
		RunE:    c.run,
	}
	c.addOptionalSource(cmd)
	c.addStateNamespace(cmd)
	c.addFleet(cmd)
	c.addConcurrency(cmd)
	c.settings.addImpact(cmd)
	c.addWriting(cmd, "have the server check each change and store none")
	addAllowImpact(cmd, &c.allowImpact)
	c.output.add(cmd, "text", "json")
	c.output.addFold(cmd)
	return cmd
}

func (c *undoCommand) run(cmd *cobra.Command, args []string) error {
	if err := checkGlobs("--allow-impact", names.CheckGlob, c.allowImpact...); err != nil {
		return err
	}
	c.source.AllowEmpty = true // The revert may have taken the only policy.
	members, err := c.members(cmd, c.source.Location)
	if err != nil {
		return err
	}
	r := fleet.Undo(cmd.Context(), members, args[0], c.allowImpact)
	r.WriteProblems(cmd.ErrOrStderr())
	if c.output.format == "json" {
		err = report.WriteFindingsJSON(cmd.OutOrStdout(), r, r)
	} else if len(r.Findings) > 0 || len(r.Errors) == 0 {
		err = r.WriteText(cmd.OutOrStdout(), c.output.style(), true)
	}
	return cmp.Or(err, verdict(r.Incomplete(), r.Any(report.NeedsAttention)))
}
