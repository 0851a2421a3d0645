package main

import (
	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/inspect"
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
			history, err := inspect.ReadHistory(cmd.Context(), members[0], kind, name, revision)
			if err != nil {
				return err
			}
			return output.print(cmd, history)
		},
	}
	flags.addOptionalSource(cmd)
	flags.addStateNamespace(cmd)
	cmd.Flags().StringVar(&revision, "revision", "", "only this revision's writes; the start of a commit will do")
	output.add(cmd, "text", "json")
	return cmd
}
