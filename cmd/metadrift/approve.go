package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/fleet"
)

func newApprove() *cobra.Command {
	var flags stateFlags
	cmd := &cobra.Command{
		Use:   "approve [ID...]",
		Short: "Let a change that a cap or a closed window holds go through, once",
		Long: "Let a change that a cap or a closed window holds go through, once.\n\n" +
			"The ID, which status shows, stands for exactly those changes under that revision, in one cluster. " +
			"Without one it takes what is held now, and on a terminal it asks first.",
		Example: "  metadrift status\n  metadrift approve 3f9a1c07be\n  metadrift approve --contexts 'prod-*'",
		RunE: func(cmd *cobra.Command, ids []string) error {
			daemons, err := flags.daemons(cmd)
			if err != nil {
				return err
			}
			mayGoOn := func() bool { return len(ids) > 0 || !isTerminal(os.Stdin) || confirmed(cmd, "Approve this?") }
			return fleet.Approve(cmd.Context(), daemons, ids, mayGoOn, newLines(cmd).output())
		},
	}
	flags.add(cmd)
	return cmd
}
