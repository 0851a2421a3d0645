package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
)

type forgetCommand struct {
	engineFlags
	output outputFlags
	forget decide.Forget
}

func newForget() *cobra.Command {
	c := &forgetCommand{}
	cmd := &cobra.Command{
		Use:   "forget KIND/NAME",
		Short: "Remove preserved keys from an object for good",
		Long: "Drop what the ledger remembers of an object's preserved keys, and remove those keys from the object. " +
			"Removed in any other way, they come back.\n\n" +
			"The object need not exist any more. Exits 1 if it left a key alone, and 2 if anything could not be read or written.",
		Example:           "  metadrift forget node/worker-1 --keys 'logging-*'\n  metadrift forget node/worker-1 --dry-run",
		Args:              objectArguments(1),
		ValidArgsFunction: c.cluster.completeKinds,
		RunE:              c.run,
	}
	c.addOptionalSource(cmd)
	c.addStateNamespace(cmd)
	c.settings.addImpact(cmd)
	c.addDryRun(cmd, "show what would go, and change nothing")
	cmd.Flags().StringSliceVar(&c.forget.Keys, "keys", nil, "`globs` of the keys to forget (default: all that are remembered)")
	addAllowImpact(cmd, &c.forget.AllowImpact)
	c.output.add(cmd, "text", "json")
	return cmd
}

func (c *forgetCommand) run(cmd *cobra.Command, args []string) error {
	if cmd.Flags().Changed("keys") && len(c.forget.Keys) == 0 {
		return fmt.Errorf("--keys is empty; give globs, or leave it out to forget all that is remembered")
	}
	if err := cmp.Or(checkGlobs("--keys", names.CheckKeyGlob, c.forget.Keys...), checkGlobs("--allow-impact", names.CheckGlob, c.forget.AllowImpact...)); err != nil {
		return err
	}
	c.source.AllowEmpty = true
	members, err := c.members(cmd, c.source.Location)
	if err != nil {
		return err
	}
	kind, name := splitObject(args)
	r := members[0].Forget(cmd.Context(), kind, name, c.forget)
	r.WriteProblems(cmd.ErrOrStderr())
	if c.output.format == "json" {
		err = report.WriteJSON(cmd.OutOrStdout(), r)
	} else if len(r.Findings) > 0 {
		err = r.WriteForgotten(cmd.OutOrStdout(), c.output.style())
	}
	return cmp.Or(err, verdict(r.Incomplete(), r.Any(report.NeedsAttention)))
}
