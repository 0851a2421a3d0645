package daemon

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/home"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/schedule"
	"github.com/metadrift/metadrift/internal/state"
)

// Config is everything that a daemon needs.
type Config struct {
	// Manager is the field manager that a flag gave. If it is "", the source decides.
	Manager     string
	DryRun      bool
	Concurrency int
	Scope       revision.Scope
	Loader      *revision.Loader
	Cluster     *rest.Config

	Interval      time.Duration
	Schedule      schedule.Schedule
	Watch         bool
	LeaderElect   bool
	LeaseDuration time.Duration
	// Home says where to look for the state. Its Manager is filled in once that is known.
	Home   home.Search
	Listen string // "" for no server
	Log    *slog.Logger
	// HookSecretFile, if set, turns on the push hook. SetStatus may be nil.
	HookSecretFile string
	SetStatus      SetStatus
	// Hangup asks for a poll and a sweep.
	Hangup <-chan os.Signal
}

// daemon is what lasts from one term of leading to the next.
type daemon struct {
	config  Config
	log     *slog.Logger
	client  *cluster.Client
	writer  *apply.Writer
	metrics *metrics
	poller  *poller
	manager *fieldManager

	// These are set once the field manager is known, which stateKnown then says.
	store      *state.Store
	state      *stateWatcher
	stateKnown atomic.Bool

	// served is set once this replica has swept, or has seen another lead.
	served atomic.Bool
}

// Run returns nil once ctx has ended and the writes under way have finished.
func Run(ctx context.Context, config Config) error {
	d, err := newDaemon(config)
	if err != nil {
		return err
	}
	var pushed *hook
	if config.HookSecretFile != "" {
		if pushed, err = newHook(config.HookSecretFile, config.Log); err != nil {
			return err
		}
	}
	stopServing, err := serve(config.Listen, config.Log, d.metrics.registry, d.notReady, pushed)
	if err != nil {
		return err
	}
	defer stopServing()
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() { d.poller.run(ctx) })
	background.Go(func() { d.poller.answerHangups(ctx, config.Hangup) })
	if pushed != nil {
		background.Go(func() { pushed.askForPolls(ctx, clock.RealClock{}, d.pollEverywhere) })
	}
	err = d.work(ctx, &background)
	cancel()
	background.Wait()
	config.Log.Info("stopped")
	return err
}

func (d *daemon) work(ctx context.Context, background *sync.WaitGroup) error {
	c := &d.config
	stateConfig := cluster.AskPermits(ownConnection(c.Cluster))
	findStore := func(manager string) (*state.Store, error) {
		bounded, cancel := context.WithTimeout(ctx, stateTimeout)
		defer cancel()
		search := c.Home
		search.Manager = manager
		found, err := home.Find(bounded, stateConfig, search)
		if err != nil {
			return nil, err
		}
		return state.NewStore(stateConfig, found.Namespace, manager, "get", "list", "watch", "create", "update", "patch")
	}
	c.Manager = d.manager.await(ctx, func() bool {
		store, err := findStore(drift.DefaultManager)
		if err != nil {
			return false
		}
		bounded, cancel := context.WithTimeout(ctx, stateTimeout)
		defer cancel()
		saved, err := store.Read(bounded)
		return err == nil && knownState{State: saved}.revisionOf(c.Loader) != nil
	})
	var trouble condition
	stopped := wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (found bool, err error) {
		if d.store, err = findStore(c.Manager); ctx.Err() == nil {
			trouble.set(c.Log, err, "the state cannot be found", "the state has been found")
		}
		return err == nil && ctx.Err() == nil, nil
	})
	if stopped != nil {
		return nil //nolint:nilerr // Being stopped is no failure.
	}
	c.Log.Info("started", "source", c.Loader.String(), "fieldManager", c.Manager, "stateNamespace", d.store.Namespace,
		"schedule", c.Schedule.Spec, "watch", c.Watch, "dryRun", c.DryRun)
	stateClient, err := cluster.New(stateConfig)
	if err != nil {
		return err
	}
	d.state = newStateWatcher(stateClient, d.store, c.Log, d.metrics, d.poller.answer)
	d.stateKnown.Store(true)
	background.Go(func() { d.state.run(ctx) })
	if c.LeaderElect {
		return d.elect(ctx)
	}
	return d.lead(ctx, mandate{held: context.WithoutCancel(ctx), expired: func() bool { return false }})
}

func newDaemon(config Config) (*daemon, error) {
	config.Cluster = rest.CopyConfig(config.Cluster)
	config.Cluster.WarningHandler = rest.NewWarningWriter(serverWarnings{config.Log}, rest.WarningWriterOptions{Deduplicate: true})
	d := &daemon{config: config, log: config.Log, metrics: newMetrics()}
	var err error
	if d.client, err = cluster.New(config.Cluster); err != nil {
		return nil, err
	}
	if d.writer, err = reconcile.NewWriter(config.Cluster); err != nil {
		return nil, err
	}
	d.manager = newFieldManager(config.Manager)
	d.poller = newPoller(d.manager.checking(config.Loader.Load), config.Interval, config.Log, d.metrics.sourceHealthy)
	return d, nil
}

// ownConnection returns a configuration with no rate limit and a connection of its own.
// Neither a pause nor the renewal of the lease may queue behind a sweep.
func ownConnection(shared *rest.Config) *rest.Config {
	config := rest.CopyConfig(shared)
	config.QPS, config.RateLimiter = -1, nil
	config.WrapTransport = nil
	if config.Proxy == nil {
		config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment) // client-go shares transports that leave this unset.
	}
	return config
}

// pollEverywhere passes the request on if another replica leads, since a Service sends a hook to only one.
func (d *daemon) pollEverywhere(ctx context.Context) {
	d.poller.asked.send()
	if !d.config.LeaderElect || !d.stateKnown.Load() || d.metrics.leader.Load() != nil {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	if _, err := d.store.RequestPoll(bounded); err != nil && ctx.Err() == nil {
		d.config.Log.Warn("a push hook cannot be passed on to the leader, which will see the push at its next poll", "error", err)
	}
}

// notReady says why the replica is not ready, or "".
func (d *daemon) notReady() string {
	var saved *state.Saved
	if d.stateKnown.Load() {
		saved = d.state.current().revisionOf(d.config.Loader)
	}
	switch {
	case d.poller.latest().revision == nil && (saved == nil || saved.TooLarge):
		return "no good revision has been loaded yet"
	case !d.served.Load():
		return "the first sweep has not finished"
	}
	return ""
}
