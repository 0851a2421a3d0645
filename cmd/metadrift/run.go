package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/internal/daemon"
)

// daemonFlags are run's, which manifests takes too, to pass them on.
type daemonFlags struct {
	engineFlags
	config              daemon.Config
	schedule            string
	logFormat, logLevel string
}

func (d *daemonFlags) add(cmd *cobra.Command) {
	d.engineFlags.add(cmd)
	d.addWriting(cmd, "have the server check each change and store none; the state is not saved either")
	f, c := cmd.Flags(), &d.config
	f.DurationVar(&c.Interval, "interval", time.Minute, "how often to poll the source")
	f.StringVar(&d.schedule, "schedule", "@every 10m", "when to sweep: cron fields, in UTC unless they start with TZ=, or @every")
	f.BoolVar(&c.Watch, "watch", true, "repair as soon as a watch shows a loss")
	f.DurationVar(&c.LeaseDuration, "lease-duration", 15*time.Second, "how long a dead leader keeps the lease")
	addChoice(cmd, &d.logFormat, "log-format", "", "format of the log", "json", "text")
	addChoice(cmd, &d.logLevel, "log-level", "", "least level to log", "info", "warn", "error")
}

// check validates the flags and fills in config, all but the cluster.
func (d *daemonFlags) check(cmd *cobra.Command, args []string) (err error) {
	c := &d.config
	d.fillInContext()
	if c.Loader, err = d.engineFlags.check(cmd, args); err != nil {
		return err
	}
	if c.Schedule, err = daemon.ParseSchedule(d.schedule); err != nil {
		return err
	}
	switch {
	case c.Interval < 100*time.Millisecond:
		return errors.New("--interval: give a time of at least 100ms, such as 1m")
	case c.LeaseDuration < time.Second || c.LeaseDuration%time.Second != 0:
		return errors.New("--lease-duration: give whole seconds, such as 15s")
	case c.LeaderElect && d.settings.DryRun:
		return errors.New("--dry-run with --leader-elect would take the lease from the replica that repairs; leave one of them out")
	}
	c.Settings, c.Scope, c.SourceID = d.settings, d.scope, c.Loader.Source.String()
	if d.source.Ref != "" {
		c.SourceID += " --ref " + d.source.Ref
	}
	if d.source.Path != "" {
		c.SourceID += " --path " + d.source.Path
	}
	return checkNamespace("--state-namespace", c.StateNamespace)
}

func (d *daemonFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: map[string]slog.Level{"warn": slog.LevelWarn, "error": slog.LevelError}[d.logLevel]}
	if d.logFormat == "text" {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}

// logWarnings puts the API server's warnings in the log.
type logWarnings struct{ log *slog.Logger }

func (w logWarnings) Write(line []byte) (int, error) {
	w.log.Warn("the API server warns", "warning", strings.TrimSpace(strings.TrimPrefix(string(line), "Warning: ")))
	return len(line), nil
}

func newRun() *cobra.Command {
	var d daemonFlags
	cmd := &cobra.Command{
		Use:   "run [SOURCE]",
		Short: "Keep repairing: on watch events, on a schedule and on each new revision",
		Long: "Keep repairing: on watch events, on a schedule, on each new revision and on SIGHUP.\n\n" +
			"A bad revision, or a source that is down, leaves the last good revision in force.",
		Example: "  metadrift run https://git.example.com/platform/metadata.git --path clusters/prod --git-token-file token",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			hangup := make(chan os.Signal, 1)
			signal.Notify(hangup, syscall.SIGHUP)
			c := &d.config
			if err := d.check(cmd, args); err != nil {
				return err
			}
			if _, _, err := net.SplitHostPort(c.Listen); err != nil && c.Listen != "" {
				return fmt.Errorf("--listen %q: write it as host:port, such as 127.0.0.1:8080", c.Listen)
			}
			if c.Cluster, err = d.cluster.config(); err != nil {
				return err
			}
			c.Hangup, c.Log, c.StateNamespace = hangup, d.logger(), cmp.Or(c.StateNamespace, d.cluster.homeNamespace())
			c.Cluster.WarningHandler = rest.NewWarningWriter(logWarnings{c.Log}, rest.WarningWriterOptions{Deduplicate: true})
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(50) // Its heap is mostly the cache, which the default would let it double.
			}
			return daemon.Run(cmd.Context(), *c)
		},
	}
	d.add(cmd)
	f := cmd.Flags()
	f.BoolVar(&d.config.LeaderElect, "leader-elect", false, "repair only while holding a Lease, so that several replicas can run")
	f.StringVar(&d.config.StateNamespace, "state-namespace", "", "where the state and the Lease live (default: its own namespace, else the context's)")
	f.StringVar(&d.config.Listen, "listen", "127.0.0.1:8080", "address for /metrics, /healthz and /readyz; empty for none")
	return cmd
}
