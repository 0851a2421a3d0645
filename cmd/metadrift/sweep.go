package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
)

// sweepCommand is what diff and sync share.
type sweepCommand struct {
	engineFlags
	output outputFlags
	writes bool
	found  func(drift.Finding) bool
}

func (c *sweepCommand) run(cmd *cobra.Command, args []string) error {
	loader, err := c.check(cmd, args)
	if err != nil {
		return err
	}
	r, err := c.sweep(cmd.Context(), loader)
	if err != nil && c.output.format == "json" {
		return errors.Join(err, report.WriteJSON(cmd.OutOrStdout(), failedReport(err)))
	} else if err != nil {
		return err
	}
	r.WriteProblems(cmd.ErrOrStderr())
	if c.output.format == "json" {
		err = report.WriteJSON(cmd.OutOrStdout(), r)
	} else {
		err = r.WriteText(cmd.OutOrStdout(), c.output.style(), c.writes)
	}
	if err != nil {
		return err
	}
	return verdict(r.Incomplete(), r.Any(c.found))
}

func (c *sweepCommand) sweep(ctx context.Context, loader *reconcile.Loader) (*report.Report, error) {
	revision, err := loader.Load(ctx)
	if err != nil {
		return nil, err
	}
	engine, catalog, warnings, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	binding := reconcile.Bind(revision, catalog, c.scope)
	binding.Warnings = append(binding.Warnings, warnings...)
	if c.writes {
		return engine.Sync(ctx, binding), nil
	}
	return engine.Scan(ctx, binding).Report(), nil
}
