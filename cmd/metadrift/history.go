package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/inspect"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
)

func newHistoryCommand() *cobra.Command {
	var flags engineFlags
	var output outputFlags
	var filter inspect.HistoryFilter
	cmd := &cobra.Command{
		Use:   "history [KIND/NAME]",
		Short: "Show what the ledger has recorded: its revisions, or the writes to an object, of a key, or since a time",
		Example: "  metadrift history\n  metadrift history --revision 4f53c1a\n  metadrift history sa/deployer -n shop\n" +
			"  metadrift history --since 1h --key team --policy owners",
		Args:              objectArguments(0),
		ValidArgsFunction: flags.cluster.completeKinds,
		RunE: func(cmd *cobra.Command, args []string) error {
			if filter.Since < 0 {
				return errors.New("--since: give a time such as 1h or 30m")
			}
			if err := cmp.Or(checkGlobs("--key", names.CheckKeyGlob, filter.Key), checkGlobs("--policy", names.CheckGlob, filter.Policy)); err != nil {
				return err
			}
			members, err := flags.members(cmd, flags.source.Location)
			if err != nil {
				return err
			}
			filter.Kind, filter.Name = splitObject(args)
			history := inspect.ReadHistory(cmd.Context(), members, filter)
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
	cmd.Flags().StringVar(&filter.Revision, "revision", "", "show the writes of this revision; the first characters of a commit are enough")
	cmd.Flags().DurationVar(&filter.Since, "since", 0, "show the writes that are no older than this, such as 1h")
	cmd.Flags().StringVar(&filter.Key, "key", "", "show the writes of the labels, annotations and taints that match this `glob`")
	cmd.Flags().StringVar(&filter.Policy, "policy", "", "show the writes of the policies that match this `glob`")
	output.add(cmd, "text", "json")
	return cmd
}
