// Package daemon is the run command: it keeps a cluster repaired until it is stopped.
//
// Every replica polls the source and follows the state ConfigMap. The one that
// leads also watches the targets, sweeps, and writes.
package daemon

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/state"
)

// Config is everything that a daemon needs.
type Config struct {
	reconcile.Settings
	Scope   reconcile.Scope
	Loader  *reconcile.Loader
	Cluster *rest.Config

	Interval       time.Duration
	Schedule       Schedule
	Watch          bool
	LeaderElect    bool
	LeaseDuration  time.Duration
	StateNamespace string
	Listen         string // "" for no server
	Log            *slog.Logger
	// Hangup asks for a poll and a sweep.
	Hangup <-chan os.Signal
}

type daemon struct {
	Config
	client  *cluster.Client
	writer  *apply.Writer
	metrics *metrics
	source  *poller
	memory  *memory

	// served is set once this replica has swept, or has seen another lead.
	served atomic.Bool
}

// Run returns nil once ctx has ended and the writes under way have finished.
func Run(ctx context.Context, config Config) error {
	d := &daemon{Config: config, metrics: newMetrics()}
	d.Cluster = rest.CopyConfig(d.Cluster)
	d.Cluster.WarningHandler = rest.NewWarningWriter(serverWarnings{d.Log}, rest.WarningWriterOptions{Deduplicate: true})
	store, err := state.NewStore(d.Cluster, d.StateNamespace, d.Manager)
	if err != nil {
		return err
	}
	if d.client, err = cluster.New(d.Cluster); err != nil {
		return err
	}
	if d.writer, err = apply.New(d.Cluster, d.Options); err != nil {
		return err
	}
	d.source, d.memory = newPoller(d), newMemory(d, store)
	stopServing, err := d.serve()
	if err != nil {
		return err
	}
	defer stopServing()
	d.Log.Info("started", "source", d.Loader.String(), "fieldManager", d.Manager,
		"schedule", d.Schedule.Spec, "watch", d.Watch, "dryRun", d.DryRun)

	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() { d.source.run(ctx) })
	background.Go(func() { d.source.answerHangups(ctx) })
	background.Go(func() { d.memory.run(ctx) })
	if d.LeaderElect {
		err = d.elect(ctx)
	} else {
		err = d.lead(ctx, context.WithoutCancel(ctx))
	}
	d.Log.Info("stopped")
	return err
}

// signal wakes a goroutine. Signals that it has not got round to become one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
