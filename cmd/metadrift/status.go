package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/status"
)

type statusCommand struct {
	stateFlags
	output outputFlags
	check  bool
	wait   time.Duration
}

func newStatus() *cobra.Command {
	c := &statusCommand{stateFlags: stateFlags{wantsNewest: true}}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show whether the newest revision has landed, and what is held, refused, contested or paused",
		Long: "Show whether the newest revision has landed, and what is held, refused, contested or paused.\n\n" +
			"With --source it also compares with what Git has now. Without, --check has the daemon poll its source first. " +
			"Exits 2 if a cluster cannot be read.",
		Example: "  metadrift status\n  metadrift status --contexts 'prod-*' --source https://git.example.com/platform/metadata.git --wait 10m",
		Args:    arguments(0, 0),
		RunE:    c.run,
	}
	c.add(cmd)
	c.output.add(cmd, "text", "json")
	cmd.Flags().BoolVar(&c.check, "check", false, "exit 1 unless the newest revision is in force, nothing is held, and it has brought no failure")
	cmd.Flags().DurationVar(&c.wait, "wait", 0, "as --check, but wait up to this long, such as 10m, for it to pass")
	return cmd
}

func (c *statusCommand) run(cmd *cobra.Command, _ []string) error {
	if c.wait < 0 {
		return errors.New("--wait: give a time such as 10m")
	}
	c.check = c.check || cmd.Flags().Changed("wait")
	daemons, err := c.daemons(cmd)
	if err != nil {
		return err
	}
	if len(c.contexts) > 0 {
		return c.runOnFleet(cmd, daemons)
	}
	s, err := c.read(cmd, daemons[0])
	if err != nil {
		for _, i := range s.Installs {
			newLines(cmd).warn("", "there is another install: %s", daemons[0].CommandFor(i.Manager, i.Namespace, "status"))
		}
		return err
	}
	if namespace := c.cluster.namespace(); namespace != "" && namespace != s.Namespace && !cmd.Flags().Changed("field-manager") && c.source.Location == "" {
		newLines(cmd).warn("", "this is the daemon in namespace %s; for a tenant's, pass its --field-manager", s.Namespace)
	}
	now, out := time.Now(), cmd.OutOrStdout()
	if s = s.Judged(now); c.output.format == "json" {
		err = report.WriteJSON(out, s)
	} else {
		err = s.WriteText(out, now)
	}
	if c.check {
		for _, problem := range s.Problems {
			fmt.Fprintln(cmd.ErrOrStderr(), "not landed:", report.Line(problem))
		}
	}
	return cmp.Or(err, verdict(false, c.check && len(s.Problems) > 0))
}

func (c *statusCommand) read(cmd *cobra.Command, d fleet.Daemon) (s status.Status, err error) {
	if c.check {
		s, err = d.Check(cmd.Context(), c.wait)
	} else {
		s, err = d.Status(cmd.Context())
	}
	if fleet.Answered(err) {
		s.Others = d.Others(cmd.Context())
	}
	return s, err
}

func (c *statusCommand) runOnFleet(cmd *cobra.Command, daemons []fleet.Daemon) (err error) {
	all := fleet.Each(daemons, func(d fleet.Daemon) status.Status {
		s, err := c.read(cmd, d)
		if err != nil {
			s.Error = err.Error()
		}
		return s.Judged(time.Now())
	})
	if c.output.format == "json" {
		err = report.WriteJSON(cmd.OutOrStdout(), struct {
			Clusters []status.Status `json:"clusters"`
		}{all})
	} else {
		err = status.WriteFleet(cmd.OutOrStdout(), all, time.Now())
	}
	unread := slices.ContainsFunc(all, func(s status.Status) bool { return s.Error != "" })
	return cmp.Or(err, verdict(unread, c.check && slices.ContainsFunc(all, func(s status.Status) bool { return len(s.Problems) > 0 })))
}
