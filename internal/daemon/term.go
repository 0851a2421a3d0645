package daemon

import (
	"context"
	"math"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/revision"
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

// term is one term of leading. Its work is in the loops that lead starts.
type term struct {
	*daemon
	mandate      mandate
	reads        *cluster.Reads
	reconciler   *reconcile.Reconciler
	held         *caps.Holder
	fights       *gate.Fights
	ledger       *ledger.Ledger
	recorder     *recorder
	drifted      driftedObjects
	waitingNodes waitingNodes
	untargeted   *untargetedNodes
	saved        memo.Table[string, *revision.Revision] // compiled from the state, by id

	sweeps    sweeps
	published published
	swept     signal
}

// lead repairs until ctx ends or the mandate is lost, and then waits for the writes under way.
func (d *daemon) lead(ctx context.Context, m mandate) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.held, cancel)()
	d.state.refresh(ctx) // The last leader may have saved a revision a moment ago.
	d.state.resumed.clear()
	t, err := d.newTerm(m)
	if err != nil {
		return err
	}
	defer t.recorder.close()
	d.metrics.leader.Store(t)
	defer d.metrics.leader.Store(nil)

	var loops sync.WaitGroup
	loops.Go(func() { t.follow(ctx) })
	loops.Go(func() { t.runSweeps(ctx) })
	loops.Go(func() { t.keepState(ctx) })
	loops.Go(func() { t.keepUntargetedNodes(ctx) })
	if d.config.Watch {
		loops.Go(func() { t.retryWaitingNodes(ctx) })
	}
	if set := d.config.SetStatus; set != nil {
		loops.Go(func() {
			(&commitStatuses{set: set, state: t.intendedState, clock: clock.RealClock{}, log: d.log}).run(ctx)
		})
	}
	writing, wrote := context.WithCancel(context.WithoutCancel(ctx))
	loops.Go(func() { t.keepLedger(writing) })
	loops.Go(func() { t.sumUpEvents(writing) })
	<-ctx.Done()
	t.reconciler.Stop()
	wrote()
	loops.Wait()
	t.reads.Close()
	if !d.config.LeaderElect {
		t.saveStop(m.held)
	}
	return nil
}

func (d *daemon) newTerm(m mandate) (t *term, err error) {
	c, saved := d.config, d.state.current()
	t = &term{daemon: d, mandate: m, reads: cluster.NewReads(d.client), fights: gate.NewFights(c.Manager, clock.RealClock{}), swept: newSignal()}
	t.sweeps.requests, t.published.observed, t.published.failures = make(chan string, 1), saved.Observed, saved.Failures
	t.published.observed.Stopped = time.Time{}
	t.untargeted = &untargetedNodes{term: t}
	var edited []object.ID
	for _, h := range saved.Held {
		if h.Object != nil {
			edited = append(edited, *h.Object)
		}
	}
	t.held = caps.NewHolder(edited)
	if c.Watch {
		t.reads = cluster.NewWatchedReads(d.client, cluster.Handler{Changed: t.changed, Health: t.watchHealth})
	}
	place := ledger.Place{Namespace: d.store.Namespace, Remedy: c.Scope.Remedy}
	if t.ledger, err = ledger.New(ownConnection(c.Cluster), c.Manager, place, clock.RealClock{}); err != nil {
		return nil, err
	}
	if t.recorder, err = newRecorder(c, d.metrics, &t.drifted, &t.waitingNodes); err != nil {
		return nil, err
	}
	gates := gate.Facts{Pauses: d.state.pauses, LeaseExpired: m.expired, Fights: t.fights, Held: t.held}
	engine := reconcile.Config{
		Config: decide.Config{Reads: t.reads, Ledger: t.ledger, Gates: gates, DryRun: c.DryRun},
		Writer: d.writer, Concurrency: c.Concurrency, StallTimeout: stallTimeout, Decided: t.recorder.decided, Repaired: t.recorder.repaired,
	}
	if limiter := c.Cluster.RateLimiter; limiter != nil {
		// More workers would only wait in line for the limit, and a new Node behind them.
		qps := float64(limiter.QPS())
		engine.Concurrency = min(engine.Concurrency, int(math.Ceil(qps)))
		engine.StallTimeout += time.Duration(64 / qps * float64(time.Second))
	}
	t.reconciler = reconcile.New(engine).Start(m.held)
	return t, nil
}

func (t *term) changed(q cluster.Query, before, now *policies.Object) {
	if now == nil {
		t.drifted.set(object.NewID(q.Kind.ID(), before.Namespace, before.Name), nil, nil)
	}
	if now == nil && before.IsNode() {
		t.waitingNodes.forget(before.Name)
	}
	t.reconciler.Changed(q, before, now)
}

func (t *term) watchHealth(q cluster.Query, err error) {
	switch {
	case err == nil:
		t.log.Info("a watch is back", "kind", q.Kind.String())
		t.requestSweep("a watch is back")
	case apierrors.IsForbidden(err):
		verbs := []string{"get", "list", "watch"}
		if t.offered().binding.Target(q.Kind.ID()) != nil {
			verbs = append(verbs, "patch")
		}
		t.log.Error("a permission is missing; add the rule "+cluster.Rule(q.Kind.Resource.GroupResource(), verbs...)+
			", or "+t.config.Scope.Remedy, "kind", q.Kind.String())
	default:
		t.log.Warn("a watch is down; its kind is read from the server meanwhile", "kind", q.Kind.String(), "error", err)
	}
}
