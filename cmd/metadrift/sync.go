package main

import (
	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/report"
)

func newSync() *cobra.Command {
	c := &sweepCommand{writes: true, found: func(f drift.Finding) bool { return report.NeedsAttention(f) || gate.IsPaused(f) }}
	cmd := &cobra.Command{
		Use:   "sync [SOURCE]",
		Short: "Repair labels and annotations once",
		Long: "Repair labels and annotations once.\n\n" +
			"It obeys the pauses of its field manager, and refuses other policies than those of a daemon that runs with it. " +
			"Exits 1 if a conflict, or an ambiguous, unknown, blocked or paused key remains, and 2 if anything could not be read or written.",
		Example: `  metadrift sync ./policies --dry-run
  metadrift sync ./policies --prune --field-manager metadrift`,
		Args: arguments(0, 1),
		RunE: c.run,
	}
	c.add(cmd)
	c.addFleet(cmd)
	c.addStateNamespace(cmd)
	c.addWriting(cmd, "have the server check each change and store none")
	c.output.add(cmd, "text", "json")
	c.output.addFold(cmd)
	return cmd
}
