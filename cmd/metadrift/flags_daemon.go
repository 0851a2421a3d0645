package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/daemon"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/schedule"
)

// daemonFlags are run's, which manifests takes too, to pass them on.
type daemonFlags struct {
	engineFlags
	config              daemon.Config
	schedule            string
	logFormat, logLevel string
	commitStatus        commitStatusFlags
}

func (d *daemonFlags) add(cmd *cobra.Command) {
	d.engineFlags.add(cmd)
	d.addWriting(cmd, "have the daemon send each change as a dry run, and not save its state")
	f, c := cmd.Flags(), &d.config
	f.DurationVar(&c.Interval, "interval", time.Minute, "how often to poll the source")
	f.StringVar(&d.schedule, "schedule", "@every 10m", "when to sweep: cron fields, in UTC unless they start with TZ=, or @every")
	f.BoolVar(&c.Watch, "watch", true, "repair as soon as a watch shows a loss")
	f.DurationVar(&c.LeaseDuration, "lease-duration", 15*time.Second,
		"how long the other replicas wait before they take over from a leader that has died")
	f.StringVar(&c.HookSecretFile, "hook-secret-file", "", "serve POST /hook for push hooks that are signed with the secret in this file")
	d.commitStatus.add(cmd)
	addChoice(cmd, &d.logFormat, "log-format", "", "format of the log", "json", "text")
	addChoice(cmd, &d.logLevel, "log-level", "", "lowest level of message to log", "info", "warn", "error")
}

// member checks every flag, and returns the one cluster that a daemon serves. It connects to nothing.
func (d *daemonFlags) member(cmd *cobra.Command, args []string) (*fleet.Member, error) {
	members, err := d.members(cmd, sourceLocation(args))
	if err != nil {
		return nil, err
	}
	c := &d.config
	if c.Schedule, err = schedule.Parse(d.schedule); err != nil {
		return nil, fmt.Errorf(`--schedule %q: %w; write five cron fields such as "*/10 * * * *", or "@every 10m"`, d.schedule, err)
	}
	switch {
	case c.Interval < 100*time.Millisecond:
		return nil, errors.New("--interval: give a time of at least 100ms, such as 1m")
	case c.LeaseDuration < time.Second || c.LeaseDuration%time.Second != 0:
		return nil, errors.New("--lease-duration: give whole seconds, such as 15s")
	case c.LeaderElect && d.options.DryRun:
		return nil, errors.New("--dry-run with --leader-elect would take the lease from the replica that repairs; leave one of them out")
	}
	return members[0], d.commitStatus.complete(members[0])
}

func (d *daemonFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: map[string]slog.Level{"warn": slog.LevelWarn, "error": slog.LevelError}[d.logLevel]}
	if d.logFormat == "text" {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(report.Escaping(os.Stderr), options))
}
