package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/inspect"
	"github.com/metadrift/metadrift/internal/report"
)

func newHistoryCommand() *cobra.Command {
	var flags engineFlags
	var output outputFlags
	var revision string
	cmd := &cobra.Command{
		Use:               "history [KIND/NAME]",
		Short:             "Show what the ledger has recorded: its revisions, or one object's or one revision's writes",
		Example:           "  metadrift history\n  metadrift history --revision 4f53c1a\n  metadrift history sa/deployer -n shop",
		Args:              objectArguments(0),
		ValidArgsFunction: flags.cluster.completeKinds,
		RunE: func(cmd *cobra.Command, args []string) error {
			members, err := flags.members(cmd, flags.source.Location)
			if err != nil {
				return err
			}
			kind, name := splitObject(args)
			history := inspect.ReadHistory(cmd.Context(), members, kind, name, revision)
			(&report.Report{Warnings: history.Warnings}).WriteProblems(cmd.ErrOrStderr())
			if len(members) == 1 && len(history.Errors) == 1 {
				return members[0].InContext(history.Errors[0].Cause)
			}
			(&report.Report{Errors: history.Errors}).WriteProblems(cmd.ErrOrStderr())
			return cmp.Or(output.print(cmd, history), verdict(len(history.Errors) > 0, false))
		},
	}
	flags.addOptionalSource(cmd)
	flags.addFleet(cmd)
	flags.addStateNamespace(cmd)
	cmd.Flags().StringVar(&revision, "revision", "", "show the writes of this revision; the first characters of a commit are enough")
	output.add(cmd, "text", "json")
	return cmd
}
