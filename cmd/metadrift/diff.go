package main

import (
	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/drift"
)

func newDiff() *cobra.Command {
	c := &sweepCommand{found: drift.Finding.IsDrift}
	cmd := &cobra.Command{
		Use:   "diff [SOURCE]",
		Short: "Show how live labels and annotations differ from the policies",
		Long: "Show how live labels and annotations differ from the policies. It needs only get and list.\n\n" +
			"Exits 1 if there is drift, and 2 if anything could not be read.",
		Example: `  metadrift diff ./policies
  metadrift diff https://git.example.com/platform/metadata.git --path clusters/prod -o json`,
		Args: arguments(0, 1),
		RunE: c.run,
	}
	c.add(cmd)
	c.addFleet(cmd)
	c.addStateNamespace(cmd)
	c.addObjects(cmd)
	c.output.add(cmd, "text", "json", "html")
	c.output.addFold(cmd)
	return cmd
}
