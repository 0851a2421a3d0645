package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/report"
)

func newRender() *cobra.Command {
	var src sourceFlags
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "render [SOURCE]",
		Short: "Print the policies after kustomize",
		Args:  arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			revision, err := src.load(cmd.Context(), args)
			if err != nil {
				return err
			}
			for _, w := range revision.Warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", report.Line(w.String()))
			}
			rendered, err := revision.Set.YAML()
			if err != nil {
				return err
			}
			return report.WriteManifests(cmd.OutOrStdout(), rendered, output.format)
		},
	}
	src.add(cmd)
	output.add(cmd, "yaml", "json")
	return cmd
}
