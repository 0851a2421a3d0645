package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/daemon"
	"github.com/metadrift/metadrift/internal/revision"
)

func newRun() *cobra.Command {
	d := &daemonFlags{}
	cmd := &cobra.Command{
		Use:   "run [SOURCE]",
		Short: "Keep repairing: on watch events, on a schedule and on each new revision",
		Long: "Keep repairing: on watch events, on a schedule, on each new revision and on SIGHUP.\n\n" +
			"A bad revision, or a source that is down, leaves the last good revision in force.",
		Example: "  metadrift run https://git.example.com/platform/metadata.git --path clusters/prod --git-token-file token",
		Args:    arguments(0, 1),
		RunE:    d.run,
	}
	d.add(cmd)
	f := cmd.Flags()
	f.BoolVar(&d.config.LeaderElect, "leader-elect", false, "repair only while holding a Lease, so that several replicas can run")
	f.StringVar(&d.options.StateNamespace, "state-namespace", "",
		"where the state, the Lease and the ledger are (default: in a Pod, its namespace; else as for sync)")
	f.StringVar(&d.config.Listen, "listen", "127.0.0.1:8080", "address for /metrics, /healthz, /readyz and /hook; empty for none")
	return cmd
}

func (d *daemonFlags) run(cmd *cobra.Command, args []string) error {
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	m, err := d.member(cmd, args)
	if err != nil {
		return err
	}
	c := d.config
	if _, _, err := net.SplitHostPort(c.Listen); err != nil && c.Listen != "" {
		return fmt.Errorf("--listen %q: write it as host:port, such as 127.0.0.1:8080", c.Listen)
	}
	if c.Listen == "" && c.HookSecretFile != "" {
		return errors.New("--hook-secret-file needs an address to serve on, and --listen is empty")
	}
	if c.SetStatus, err = d.commitStatus.setter(); err != nil {
		return err
	}
	if flags := m.Origin.Flags; flags.Prune != nil && flags.FieldManager == "" {
		if _, err := m.Revision(); errors.Is(err, revision.ErrPruneNeedsManager) {
			return err
		}
	}
	if c.Cluster, err = m.Access.Config(); err != nil {
		return err
	}
	c.Manager, c.DryRun, c.Concurrency = m.Origin.Flags.FieldManager, m.DryRun, m.Concurrency
	c.Scope, c.Loader = m.Scope, m.Loader
	if c.Home = m.Search(c.Manager); m.Access.InPod() {
		c.Home.Named = cmp.Or(c.Home.Named, m.Access.Namespace())
	}
	c.Hangup = hangup
	c.Log = d.logger()
	return daemon.Run(cmd.Context(), c)
}
