package daemon

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/policies"
)

// stallTimeout is how long a sweep waits for a kind that makes no progress, when there is no rate limit.
const stallTimeout = 15 * time.Second

// mandate is the right to lead.
type mandate struct {
	// held ends when it is lost. Then even the writes under way are cut off.
	held context.Context
	// expired reports that it can no longer be relied on, which may be before held ends.
	expired func() bool
	// started is when it was won, or zero if there was no election.
	started time.Time
}

// term is the parts of one term of leading.
type term struct {
	cache      *cluster.Cache // nil with --watch=false
	reconciler *reconcile.Reconciler
	drifted    *driftedObjects
	recorder   *recorder
	saver      *stateSaver
	sweeper    *sweeper
	follower   *revisionFollower
	approvals  *approvals
	ledger     *ledgerKeeper
	locks      *lockChecker
	observer   *observer
}

// lead repairs until ctx ends or the mandate is lost, and then waits for the writes under way.
func (d *daemon) lead(ctx context.Context, m mandate) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.held, cancel)()
	t, err := d.newTerm(ctx, m)
	if err != nil {
		return err
	}
	defer t.recorder.close()
	d.metrics.setLeader(t.status)
	defer d.metrics.setLeader(nil)

	d.state.refresh(ctx) // The last leader may have saved a revision a moment ago.
	d.state.resumed.clear()
	t.reconciler.NoteHeldBefore(editedObjects(d.state.current().Held))
	var parts sync.WaitGroup
	parts.Go(func() { t.approvals.run(ctx) })
	parts.Go(func() { t.saver.run(ctx) })
	parts.Go(func() { t.saver.confirmPauses(ctx, d.state.unconfirmed) })
	parts.Go(func() { t.sweeper.run(ctx) })
	parts.Go(func() { t.locks.run(ctx) })
	parts.Go(func() { t.follower.followRevisions(ctx) })
	parts.Go(func() { t.observer.run(ctx) })
	if set := d.config.SetStatus; set != nil {
		parts.Go(func() {
			(&commitStatuses{set: set, state: t.saver.intended, clock: d.clock, log: d.config.Log}).run(ctx)
		})
	}
	writing, wrote := context.WithCancel(context.WithoutCancel(ctx))
	parts.Go(func() { t.ledger.run(writing) })
	<-ctx.Done()
	t.reconciler.Stop()
	wrote()
	parts.Wait()
	if t.cache != nil {
		t.cache.Close()
	}
	return nil
}

func (d *daemon) newTerm(ctx context.Context, m mandate) (t *term, err error) {
	c := d.config
	t = &term{drifted: &driftedObjects{}}
	if t.recorder, err = newRecorder(c, d.metrics, t.drifted); err != nil {
		return nil, err
	}
	watch := func([]cluster.Query) {}
	if c.Watch {
		t.cache = cluster.NewCache(d.client, cluster.Handler{
			Changed: t.changed,
			Health:  func(q cluster.Query, err error) { t.watchHealth(c.Log, q, err) },
		})
		watch = func(queries []cluster.Query) { t.cache.Follow(ctx, queries) }
	}
	fights, counted := newFights(c.Manager, d.clock), &countedKinds{}
	gates := []reconcile.Gate{fights.gate, leaseGate(m.expired), counted.gate}
	heldChanged := newSignal()
	engine := reconcile.Config{
		Reader: d.client, Writer: d.writer, Cache: t.cache, Gates: gates, Pauses: d.state.pauses,
		DryRun: c.DryRun, Concurrency: c.Concurrency, Clock: d.clock, StallTimeout: stallTimeout,
		Decided: t.recorder.decided, HeldChanged: heldChanged.send,
		Repaired: func(result reconcile.Result) {
			t.recorder.repaired(result)
			if result.Latest != nil {
				fights.record(result.Latest.UID, result.Findings)
			}
		},
	}
	if limiter := c.Cluster.RateLimiter; limiter != nil {
		// More workers would only wait in line for the limit, and a new Node behind them.
		qps := float64(limiter.QPS())
		engine.Concurrency = min(engine.Concurrency, int(math.Ceil(qps)))
		engine.StallTimeout += time.Duration(64 / qps * float64(time.Second))
	}
	place := ledger.Place{Namespace: d.store.Namespace, Remedy: c.Scope.Remedy}
	if engine.Ledger, err = ledger.New(ownConnection(c.Cluster), c.Manager, place, d.clock); err != nil {
		return nil, err
	}
	t.reconciler = reconcile.New(engine).Start(m.held)
	t.ledger = &ledgerKeeper{
		ledger: engine.Ledger, reconciler: t.reconciler, clock: d.clock, log: c.Log, dryRun: c.DryRun, swept: newSignal(),
	}
	t.saver = &stateSaver{
		store: d.store, current: d.state.current, leaseExpired: m.expired, log: c.Log, metrics: d.metrics, dryRun: c.DryRun, changed: newSignal(),
	}
	t.locks = &lockChecker{
		cluster: c.Cluster, namespace: d.store.Namespace, inForce: t.reconciler.Binding, saver: t.saver, gauge: d.metrics.staleLocks,
		log: c.Log, swept: newSignal(), reported: func() []string { return d.state.current().Locks },
	}
	freeze := &freeze{loader: c.Loader, reconciler: t.reconciler, state: d.state.current, clock: d.clock, log: c.Log}
	t.observer = &observer{
		poller: d.poller, inForce: t.reconciler.Binding, freeze: freeze, drifted: t.drifted, fights: fights, saver: t.saver,
		clock: d.clock, termStarted: m.started,
	}
	rollout := &rollout{
		loader: c.Loader, reconciler: t.reconciler, counted: counted, saver: t.saver, state: d.state.current,
		freeze: freeze, log: c.Log, watch: watch,
		newRevision: func(revision *reconcile.Revision) {
			fights.forget()
			d.metrics.repairs.setPolicies(revision)
		},
	}
	t.sweeper = &sweeper{
		schedule: c.Schedule, rollout: rollout, reconciler: t.reconciler, drifted: t.drifted, saver: t.saver, metrics: d.metrics,
		clock: d.clock, log: c.Log, resumed: d.state.resumed, requests: make(chan string, 1),
		freeze: freeze, observer: t.observer, pauses: d.state.pauses,
		served: func() {
			d.served.Store(true)
			t.ledger.swept.send()
			t.locks.swept.send()
		},
	}
	t.approvals = &approvals{
		reconciler: t.reconciler, store: d.store, current: d.state.current, saver: t.saver, recorder: t.recorder, log: c.Log,
		sweep: t.sweeper.request, dryRun: c.DryRun, freeze: freeze, heldChanged: heldChanged, asked: d.state.approved,
	}
	t.sweeper.publishHeld, rollout.sweepAgain = t.approvals.publish, t.sweeper.request
	t.follower = &revisionFollower{
		loader: c.Loader, scope: c.Scope, poller: d.poller, state: d.state.current, discover: d.client.Discover, clock: d.clock, log: c.Log,
		termStarted: m.started, offer: t.sweeper.offer, sweep: t.sweeper.request,
	}
	return t, nil
}

func (t *term) changed(q cluster.Query, before, now *policies.Object) {
	if now == nil {
		t.drifted.set(reconcile.ObjectID{Kind: q.Kind.ID(), Namespace: before.Namespace, Name: before.Name}, nil, nil)
	}
	t.reconciler.Changed(q, before, now)
}

func (t *term) watchHealth(log *slog.Logger, q cluster.Query, err error) {
	switch {
	case err == nil:
		log.Info("a watch is back", "kind", q.Kind.String())
		t.sweeper.request("a watch is back")
	case apierrors.IsForbidden(err):
		verbs := []string{"get", "list", "watch"}
		if t.sweeper.offered().Target(q.Kind.ID()) != nil {
			verbs = append(verbs, "patch")
		}
		log.Error("a permission is missing; add the rule "+cluster.Rule(q.Kind.Resource.GroupResource(), verbs...)+
			", or "+t.sweeper.offered().Scope.Remedy, "kind", q.Kind.String())
	default:
		log.Warn("a watch is down; its kind is read from the server meanwhile", "kind", q.Kind.String(), "error", err)
	}
}

func (t *term) status() leaderStatus {
	status := leaderStatus{queueDepth: t.reconciler.QueueDepth(), ledger: t.ledger.status()}
	status.held, _ = t.approvals.held()
	status.observed = t.observer.current()
	inForce := t.reconciler.Binding()
	if inForce != nil {
		status.revision = inForce.Revision.ID
	}
	b := cmp.Or(inForce, t.sweeper.offered())
	if b == nil {
		return status
	}
	status.drifted = t.drifted.byPolicy(b.Revision)
	for _, target := range b.Targets {
		if w := t.cache.Watch(target.Kind); w != nil && w.Err() != nil {
			status.watchesDown++
		}
	}
	return status
}
