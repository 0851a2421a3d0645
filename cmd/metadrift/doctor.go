package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/inspect"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
)

func newDoctor() *cobra.Command {
	var flags engineFlags
	var output outputFlags
	cmd := &cobra.Command{
		Use:               "doctor KINDS",
		Short:             "Find objects whose labels or annotations are at risk",
		Long:              "Find objects whose labels or annotations are at risk. It only reads.\n\nExits 1 if any is found.",
		Example:           "  metadrift doctor nodes,machines\n  metadrift doctor nodes --source ./policies",
		Args:              arguments(1, 1),
		ValidArgsFunction: flags.cluster.completeKinds,
		RunE: func(cmd *cobra.Command, args []string) error {
			members, err := flags.checkOptionalSource(cmd)
			if err != nil {
				return err
			}
			all := &inspect.Diagnosis{}
			for i, part := range onEach(members, func(m *member) *inspect.Diagnosis { return examine(cmd.Context(), m, strings.Split(args[0], ",")) }) {
				all.Add(members[i].name, part)
			}
			(&report.Report{Errors: all.Errors}).WriteProblems(cmd.ErrOrStderr())
			if output.format == "json" {
				err = report.WriteJSON(cmd.OutOrStdout(), all)
			} else {
				err = all.WriteText(cmd.OutOrStdout(), output.style())
			}
			return cmp.Or(err, verdict(len(all.Errors) > 0, len(all.Findings) > 0))
		},
	}
	flags.addOptionalSource(cmd)
	flags.addFleet(cmd)
	output.add(cmd, "text", "json")
	output.addFold(cmd)
	return cmd
}

func examine(ctx context.Context, m *member, kinds []string) *inspect.Diagnosis {
	d := &inspect.Doctor{Objects: inspect.Objects{Kinds: kinds, Namespace: m.scope.Namespace}, Manager: m.settings.Manager}
	var err error
	if d.Client, d.Catalog, err = m.cluster.connect(ctx); err == nil {
		m.scope.Namespace = "" // Nodes are in none.
		d.Binding, err = m.bindOptionalSource(ctx, d.Catalog)
	}
	if err != nil {
		return &inspect.Diagnosis{Errors: failedReport(err).Errors}
	}
	d.Engine = &reconcile.Engine{Settings: m.settings, Reader: d.Client}
	return d.Examine(ctx)
}
