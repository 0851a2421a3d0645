package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
)

func newValidate() *cobra.Command {
	var src sourceFlags
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "validate [SOURCE]",
		Short: "Check policies, without a cluster",
		Long: "Check policies without a cluster, and list every problem with its file, line and fix.\n\n" +
			"Exits 1 if any is invalid, and 2 if the source could not be read.",
		Example: "  metadrift validate clusters/prod",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var v report.Validation
			loaded, err := src.load(cmd.Context(), args)
			if invalid := (*revision.InvalidError)(nil); errors.As(err, &invalid) {
				v = report.Validation{Revision: invalid.Revision, Errors: invalid.Problems}
			} else if err != nil {
				return err
			} else {
				v = report.Validation{Revision: loaded.ID, Policies: len(loaded.Set.Policies()), Warnings: loaded.Warnings}
			}
			if err := v.Write(cmd.OutOrStdout(), output.format); err != nil {
				return err
			}
			return verdict(false, len(v.Errors) > 0)
		},
	}
	src.add(cmd)
	output.add(cmd, "text", "json", "github")
	return cmd
}
