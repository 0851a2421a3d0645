// Package daemon is the run command: it keeps a cluster repaired until it is stopped.
//
// Every replica polls the source and follows the state ConfigMap. The one that
// leads also watches the targets, sweeps, and writes.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/state"
)

// Config is everything that a daemon needs.
type Config struct {
	reconcile.Settings
	Scope  reconcile.Scope
	Loader *reconcile.Loader
	// SourceID says which source this is, ref and path included, without credentials.
	SourceID string
	Cluster  *rest.Config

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
	var errs [3]error
	var store *state.Store
	d.client, errs[0] = cluster.New(d.Cluster)
	d.writer, errs[1] = apply.New(d.Cluster, d.Options)
	store, errs[2] = state.NewStore(d.Cluster, d.StateNamespace, d.Manager)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	d.source, d.memory = newPoller(d), newMemory(d, store)
	stopServing, err := d.serve()
	if err != nil {
		return err
	}
	defer stopServing()
	d.Log.Info("started", "source", d.SourceID, "fieldManager", d.Manager, "schedule", d.Schedule.Spec, "watch", d.Watch, "dryRun", d.DryRun)

	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() { d.source.run(ctx) })
	background.Go(func() { d.memory.run(ctx) })
	if d.LeaderElect {
		err = d.elect(ctx)
	} else {
		err = d.lead(ctx, context.WithoutCancel(ctx))
	}
	d.Log.Info("stopped")
	return err
}

// notReady says why the replica is not ready, or "".
func (d *daemon) notReady() string {
	revision, _ := d.source.latest()
	switch {
	case revision == nil && !d.memory.hasRevision():
		return "no good revision has been loaded yet"
	case !d.served.Load():
		return "the first sweep has not finished"
	}
	return ""
}

func (d *daemon) serve() (stop func(), err error) {
	if d.Listen == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", d.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(d.metrics.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if why := d.notReady(); why != "" {
			http.Error(w, why, http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.Log.Error("the HTTP server stopped", "error", err)
		}
	}()
	d.Log.Info("listening", "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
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

// condition logs an error when it starts or changes, and again when it ends, but not on every retry.
type condition struct {
	mu   sync.Mutex
	last string
}

func (c *condition) set(log *slog.Logger, err error, failing, recovered string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil && err.Error() != c.last:
		c.last = err.Error()
		log.Error(failing, "error", err)
	case err == nil && c.last != "":
		c.last = ""
		log.Info(recovered)
	}
}
