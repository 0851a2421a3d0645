package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/inspect"
	"github.com/metadrift/metadrift/internal/report"
)

type explainCommand struct {
	engineFlags
	output outputFlags
}

func newExplain() *cobra.Command {
	c := &explainCommand{}
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Show each of an object's keys with its value, its managers, its policy and its history",
		Long: "Show each of an object's keys with its value, its managers, its policy and its history.\n\n" +
			"Without --source it goes by the policies that the daemon has in force.",
		Example:           "  metadrift explain node/worker-1\n  metadrift explain deploy/checkout -n shop --source ./policies",
		Args:              objectArguments(1),
		ValidArgsFunction: c.cluster.completeKinds,
		RunE:              c.run,
	}
	c.addOptionalSource(cmd)
	c.addStateNamespace(cmd)
	c.output.add(cmd, "text", "json")
	return cmd
}

func (c *explainCommand) run(cmd *cobra.Command, args []string) error {
	members, err := c.members(cmd, c.source.Location)
	if err != nil {
		return err
	}
	kind, name := splitObject(args)
	var problems report.Report
	explanation, err := inspect.Explain(cmd.Context(), members[0], kind, name, &problems)
	problems.WriteProblems(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	return cmp.Or(c.output.print(cmd, explanation), verdict(problems.Incomplete(), false))
}
