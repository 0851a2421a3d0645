package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/locks"
	"github.com/metadrift/metadrift/internal/report"
)

type locksCommand struct {
	engineFlags
	output         outputFlags
	allow          []string
	offline, check bool
}

func newLocks() *cobra.Command {
	c := &locksCommand{}
	cmd := &cobra.Command{
		Use:   "locks [SOURCE]",
		Short: "Print admission policies that warn of, or refuse, the removal of locked keys",
		Long: "Print a ValidatingAdmissionPolicy and its binding for each policy that has a lock. An administrator applies them.\n\n" +
			"The install's ServiceAccount may remove a locked key, and so may the users of --allow.",
		Example: "  metadrift locks ./policies --allow alice@example.com | kubectl apply -f -\n  metadrift locks ./policies --check",
		Args:    arguments(0, 1),
		RunE:    c.run,
	}
	c.addReading(cmd)
	f := cmd.Flags()
	f.StringArrayVar(&c.allow, "allow", nil, "a `user` who may remove locked keys, as kubectl auth whoami names them; may be repeated")
	f.StringVar(&c.options.StateNamespace, "state-namespace", "", "where the install runs (default: where its daemon is found, else that of -n, else metadrift)")
	f.BoolVar(&c.offline, "offline", false, "do not ask the cluster for its kinds")
	f.BoolVar(&c.check, "check", false, "print which locks are missing or stale in the cluster instead, and exit 1 if any is")
	c.output.add(cmd, "yaml", "json")
	return cmd
}

func (c *locksCommand) run(cmd *cobra.Command, args []string) error {
	if slices.Contains(c.allow, "") {
		return errors.New("--allow is empty; give a user's name, as kubectl auth whoami prints it")
	}
	members, err := c.members(cmd, sourceLocation(args))
	if err != nil {
		return err
	}
	set, warnings, err := members[0].Locks(cmd.Context(), c.allow, c.offline)
	if err != nil {
		return err
	}
	if c.check {
		return checkLocks(cmd, members[0], set)
	}
	(&report.Report{Warnings: warnings}).WriteProblems(cmd.ErrOrStderr())
	manifests, err := set.YAML()
	if err != nil {
		return err
	}
	return report.WriteManifests(cmd.OutOrStdout(), manifests, c.output.format)
}

func checkLocks(cmd *cobra.Command, m *fleet.Member, set *locks.Set) error {
	config, err := m.Access.Config()
	if err != nil {
		return err
	}
	problems, err := set.Check(cmd.Context(), config)
	if err != nil {
		return err
	}
	for _, problem := range problems {
		fmt.Fprintln(cmd.OutOrStdout(), report.Line(problem))
	}
	if len(problems) == 0 {
		fmt.Fprintln(cmd.OutOrStdout(), "The cluster's locks are as the policies say.")
	}
	return verdict(false, len(problems) > 0)
}
