package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/state"
)

func newStatus() *cobra.Command {
	var flags stateFlags
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a daemon's revision, last sweep, held changes and pauses",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			store, err := flags.open(cmd, "get")
			if err != nil {
				return err
			}
			current, err := store.Read(cmd.Context())
			if err != nil {
				return err
			}
			status := state.Status{Namespace: store.Namespace, Name: store.Name, State: current}
			return status.Write(cmd.OutOrStdout(), output.format, time.Now())
		},
	}
	flags.add(cmd)
	output.add(cmd, "text", "json")
	return cmd
}
