package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/inspect"
	"github.com/metadrift/metadrift/internal/report"
)

func newDoctor() *cobra.Command {
	var flags engineFlags
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "doctor KINDS",
		Short: "Find objects whose labels, annotations or taints are at risk",
		Long: "Find objects whose labels, annotations or taints are at risk. It only reads.\n" +
			"For Nodes it prints a policy that keeps what a new registration would lose.\n\nExits 1 if any is found.",
		Example:           "  metadrift doctor nodes,machines\n  metadrift doctor nodes --source ./policies",
		Args:              arguments(1, 1),
		ValidArgsFunction: flags.cluster.completeKinds,
		RunE: func(cmd *cobra.Command, args []string) error {
			members, err := flags.members(cmd, flags.source.Location)
			if err != nil {
				return err
			}
			d := inspect.Examine(cmd.Context(), members, strings.Split(args[0], ","))
			(&report.Report{Errors: d.Errors, Warnings: d.Warnings}).WriteProblems(cmd.ErrOrStderr())
			return cmp.Or(output.print(cmd, d), verdict(len(d.Errors) > 0, len(d.Findings) > 0))
		},
	}
	flags.addOptionalSource(cmd)
	flags.addStateNamespace(cmd)
	flags.addFleet(cmd)
	output.add(cmd, "text", "json")
	output.addFold(cmd)
	return cmd
}
