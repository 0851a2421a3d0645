package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/scaffold"
)

func newInit() *cobra.Command {
	var ci string
	var libraries []string
	cmd := &cobra.Command{
		Use:     "init [DIR]",
		Short:   "Start a policy repository: a base, an overlay, a test and a CI workflow",
		Example: "  metadrift init metadata --library cluster-api",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := cmp.Or(cmp.Or(args...), ".")
			names, err := scaffold.Write(dir, ci, libraries)
			if err != nil {
				return err
			}
			for _, name := range names {
				fmt.Fprintln(cmd.OutOrStdout(), filepath.Join(dir, name))
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "\nIn that folder, edit base/nodes.yaml, then run:\n  metadrift test\n"+
				"  metadrift diff clusters/prod")
			offerInventory(cmd)
			return nil
		},
	}
	addChoice(cmd, &ci, "ci", "", "which workflow to write", "github", "gitlab", "gitea", "none")
	cmd.Flags().StringSliceVar(&libraries, "library", nil, "ready-made policies to copy in: "+strings.Join(scaffold.Libraries(), ", "))
	complete(cmd, "library", cobra.FixedCompletions(scaffold.Libraries(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// offerInventory says nothing unless a cluster answers at once, since init needs none.
func offerInventory(cmd *cobra.Command) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	if (cluster.Access{}).Answers(ctx) {
		fmt.Fprintln(cmd.ErrOrStderr(), "\nOr start from the labels that your cluster has, and add the new file to base/kustomization.yaml:\n"+
			"  metadrift inventory --require team\n  metadrift inventory --require team --suggest > base/team.yaml")
	}
}
