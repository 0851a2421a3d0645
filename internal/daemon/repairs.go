package daemon

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/policies"
)

const (
	repairRetries = 10
	// patientTries is how often an object waits for a related one to be repaired before it takes that as it is.
	patientTries = 2
)

// repairs handles watch events. Its workers are not the sweep's, so a new Node never waits behind a back-fill.
type repairs struct {
	*leader
	queue      workqueue.TypedRateLimitingInterface[reconcile.ObjectID]
	dependents dependents

	mu sync.Mutex
	// counted has, for each kind, the last revision whose sweep of it passed the caps.
	counted map[schema.GroupKind]string
	waiting map[reconcile.ObjectID]bool // until theirs does
	since   map[reconcile.ObjectID]time.Time
}

func newRepairs(l *leader) *repairs {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.ObjectID](200*time.Millisecond, time.Minute)
	return &repairs{
		leader:  l,
		counted: map[schema.GroupKind]string{},
		waiting: map[reconcile.ObjectID]bool{},
		since:   map[reconcile.ObjectID]time.Time{},
		queue:   workqueue.NewTypedRateLimitingQueue(backoff),
	}
}

func (r *repairs) add(id reconcile.ObjectID) {
	r.mu.Lock()
	if _, queued := r.since[id]; !queued {
		r.since[id] = time.Now()
	}
	r.mu.Unlock()
	r.queue.Add(id)
}

// changed queues an object, and those whose policies read it.
func (r *repairs) changed(q cluster.Query, before, now *policies.Object) {
	b, o := r.binding.Load(), cmp.Or(now, before)
	if b == nil {
		return // The first sweep is still to come.
	}
	id := reconcile.ObjectID{Kind: q.Kind.ID(), Namespace: o.Namespace, Name: o.Name}
	if now == nil {
		r.forget(id)
	} else if b.Target(id.Kind) != nil {
		r.add(id)
	}
	for _, dependent := range r.dependents.of(id) {
		r.add(dependent)
	}
	if id.Kind != namespaceKind {
		return
	}
	for _, t := range b.Targets {
		if w := r.cache.Watch(t.Kind); w != nil && t.Related {
			for _, inside := range w.Objects(o.Name) {
				r.add(t.ID(inside))
			}
		}
	}
}

func (r *repairs) forget(id reconcile.ObjectID) {
	r.dependents.forget(id)
	r.journal.drifted.set(id, nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.waiting, id)
}

// open lets events on these targets be acted on, for as long as the revision stays.
func (r *repairs) open(revision string, targets []*reconcile.Target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range targets {
		r.counted[t.Kind.ID()] = revision
	}
	for id := range r.waiting {
		r.queue.Add(id)
	}
	clear(r.waiting)
}

// take returns when the object was queued, and false if it has to wait for a sweep.
func (r *repairs) take(id reconcile.ObjectID, b *reconcile.Binding) (time.Time, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	since := r.since[id]
	delete(r.since, id)
	switch {
	case b.Target(id.Kind) == nil:
		return since, false
	case r.counted[id.Kind] != b.Revision.ID:
		r.waiting[id] = true
		return since, false
	}
	return since, true
}

func (r *repairs) run(ctx context.Context) {
	engine := r.engine
	engine.Hold = engine.Hold.Or(onlySweepsRemove)
	var workers sync.WaitGroup
	for range r.Concurrency {
		workers.Go(func() {
			for id, closed := r.queue.Get(); !closed && ctx.Err() == nil; id, closed = r.queue.Get() {
				if r.repair(ctx, &engine, id) || r.queue.NumRequeues(id) >= repairRetries {
					r.queue.Forget(id)
				} else {
					r.queue.AddRateLimited(id)
				}
				r.queue.Done(id)
			}
		})
	}
	<-ctx.Done()
	r.queue.ShutDown()
	workers.Wait()
}

func onlySweepsRemove(_ reconcile.ObjectID, _ *policies.Object, f drift.Finding) (drift.Result, string) {
	if f.Action == drift.Remove || f.Action == drift.Release {
		return drift.Skipped, reasonNextSweep
	}
	return "", ""
}

const reasonNextSweep = "left for the next sweep, which counts removals first"

// repair returns false if the object should be tried again.
func (r *repairs) repair(ctx context.Context, engine *reconcile.Engine, id reconcile.ObjectID) bool {
	b := r.binding.Load()
	since, ok := r.take(id, b)
	if !ok {
		return true
	}
	t := b.Target(id.Kind)
	o, err := r.cache.Get(ctx, cluster.Query{Kind: t.Kind, Namespace: id.Namespace, Whole: t.Whole}, id.Name)
	if o == nil {
		return err == nil
	}
	r.dependents.forget(id) // Deciding notes them afresh.
	findings, settled := engine.RepairOne(ctx, b, t, o, r.queue.NumRequeues(id) < patientTries)
	if slices.ContainsFunc(findings, isContested) {
		r.queue.AddAfter(id, r.fights.remaining(o.UID, findings...))
	}
	has := func(result drift.Result) bool {
		return slices.ContainsFunc(findings, func(f drift.Finding) bool { return f.Result == result })
	}
	if has(drift.Done) && !since.IsZero() {
		r.metrics.latency.Observe(time.Since(since).Seconds())
	}
	return settled && !has(drift.Failed)
}
