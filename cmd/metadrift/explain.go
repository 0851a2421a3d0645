package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/inspect"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
)

type explainCommand struct {
	engineFlags
	output outputFlags
}

func newExplain() *cobra.Command {
	c := &explainCommand{}
	cmd := &cobra.Command{
		Use:               "explain KIND/NAME",
		Short:             "Show each of an object's keys with its value, its managers and its policy",
		Example:           "  metadrift explain node/worker-1\n  metadrift explain deploy/checkout -n shop --source ./policies",
		Args:              objectArguments(1),
		ValidArgsFunction: c.cluster.completeKinds,
		RunE:              c.run,
	}
	c.addOptionalSource(cmd)
	c.output.add(cmd, "text", "json")
	return cmd
}

func (c *explainCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	members, err := c.checkOptionalSource(cmd)
	if err != nil {
		return err
	}
	m := members[0]
	client, found, err := m.cluster.findObject(ctx, args)
	if err != nil {
		return err
	}
	m.scope.Namespace = "" // Here -n says where the object is, and narrows nothing.
	binding, err := m.bindOptionalSource(ctx, found.catalog)
	if err != nil {
		return err
	}
	var target *reconcile.Target
	if binding != nil {
		if target = binding.Target(found.Kind.ID()); target != nil {
			found.Kind, found.Whole = target.Kind, target.Whole
		}
	}
	o, err := client.Get(ctx, found.Query, found.Name)
	if o == nil {
		return cmp.Or(err, fmt.Errorf("%s %s does not exist; check the name and -n", found.Kind.Name, report.ObjectName(found.Namespace, found.Name)))
	}
	var decision drift.Decision
	var problems report.Report
	if target != nil {
		decision = (&reconcile.Engine{Settings: m.settings, Reader: client}).Decide(ctx, binding, target, o)
	} else if binding != nil {
		problems.Warnings = []string{"no policy targets " + found.Kind.String()}
	}
	for _, f := range decision.Failures {
		problems.Fail(f.Policy, f.Err)
	}
	problems.WriteProblems(cmd.ErrOrStderr())
	explanation, err := inspect.Explain(o, decision)
	switch {
	case err != nil:
	case c.output.format == "json":
		err = report.WriteJSON(cmd.OutOrStdout(), explanation)
	default:
		err = explanation.WriteText(cmd.OutOrStdout(), c.output.style())
	}
	return cmp.Or(err, verdict(problems.Incomplete(), false))
}
