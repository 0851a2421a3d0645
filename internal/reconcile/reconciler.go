package reconcile

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/queue"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// repairRetries is how often the daemon tries a failed repair again before it leaves it to the next sweep.
const repairRetries = 10

type task = queue.Task[*entry]

// Reconciler repairs what sweeps and watch events put on its queue, by the binding that is in force at each write.
type Reconciler struct {
	*Engine
	abort      context.Context
	queue      *queue.Queue[*entry]
	inForce    atomic.Pointer[revision.Binding]
	dependents dependents
	deleted    deletedObjects
	arrivals   arrivals
}

// Start returns a reconciler, which does nothing until it has a binding. Its Config has to have Gates.Held.
// When abort ends, even the writes under way are cut off.
func (e *Engine) Start(abort context.Context) *Reconciler {
	return e.newReconciler(abort, queue.Options{Retries: repairRetries})
}

func (e *Engine) newReconciler(abort context.Context, options queue.Options) *Reconciler {
	r := &Reconciler{Engine: e, abort: abort}
	options.Workers = e.config.Concurrency
	r.queue = queue.New(options, clock.RealClock{}, r.work)
	return r
}

// Stop lets the writes under way finish, and starts no others.
func (r *Reconciler) Stop() { r.queue.Stop() }

// Binding returns the one in force, or nil.
func (r *Reconciler) Binding() *revision.Binding { return r.inForce.Load() }

// SetBinding puts a binding in force. From then on, no request is sent for any other revision.
func (r *Reconciler) SetBinding(b *revision.Binding) { r.inForce.Store(b) }

// QueueDepth returns how many objects wait for a worker after a watch event.
func (r *Reconciler) QueueDepth() int { return r.queue.EventsWaiting() }

// Sweep scans by the binding in force, counts, and queues what is to be repaired. It returns without waiting for that.
// When ctx ends, what is still queued is dropped. The sweep's report has counts and errors, and no findings.
func (r *Reconciler) Sweep(ctx context.Context) *Sweep {
	s := r.scan(ctx, r.Binding(), scanOptions{
		tell: true, repairs: true, remember: r.remembers(), count: countCapped, reading: r.noteRead(), waiting: r.queue.AddEvent,
		scanned: func(kind *kindScan) { r.queue.AddSweep(kind.sweep.admitEarly(kind), nil) },
	})
	s.review(r.config.Gates.Held, caps.Count{InForce: true})
	r.queue.AddSweep(s.admit(), s.awaited)
	context.AfterFunc(ctx, r.queue.DropStopped)
	return s
}

// noteRead returns what records that one object's policies read another, or nil if no watch could make use of that.
func (r *Reconciler) noteRead() func(self, other object.ID) {
	if !r.config.Reads.Watched() {
		return nil
	}
	return r.dependents.add
}

// Changed takes a watch event. It queues the object, and those whose policies read it.
func (r *Reconciler) Changed(q cluster.Query, before, now *policies.Object) {
	b, o := r.Binding(), cmp.Or(now, before)
	if b == nil {
		return // The first sweep is still to come.
	}
	id, t := object.NewID(q.Kind.ID(), o.Namespace, o.Name), b.Target(q.Kind.ID())
	edited := append(r.world.Changed(b, id, before, now), id)
	for _, e := range edited {
		r.countEdit(b, e)
	}
	if now == nil {
		r.dependents.keep(id, nil)
	}
	if t != nil && isArrival(before, now) {
		r.arrivals.begin(id, time.Now())
	}
	deleted := before != nil && (now == nil || now.UID != before.UID)
	if deleted && r.world.PreservedOf(t) != nil && r.remembers() {
		r.deleted.add(id, before)
		r.queue.AddEvent(id)
	} else if now != nil && t != nil {
		r.queue.AddEvent(id)
	}
	for _, e := range edited {
		for _, dependent := range r.dependentsOf(b, e) {
			r.queue.AddEvent(dependent)
		}
	}
}

// LookAgain gives an object a turn as a watch event would, if the binding in force has its kind.
func (r *Reconciler) LookAgain(id object.ID) {
	if b := r.Binding(); b != nil && b.Target(id.GroupKind()) != nil {
		r.queue.AddEvent(id)
	}
}

// work gives one object its turn.
func (r *Reconciler) work(t task) queue.Outcome {
	if t.Entry != nil && !t.Event {
		w := r.config.Reads.Watch(t.Entry.kind.target.Kind)
		t.Entry.kind.sweep.giveWay(func() bool { return w != nil && w.CatchingUp() || r.arrivals.any(time.Now()) })
	} else {
		defer r.arrivals.end(t.ID)
	}
	b := r.Binding()
	if t.Entry != nil && (t.Entry.Stopped() || t.Entry.kind.sweep.binding.Revision != b.Revision) {
		t.Entry = nil
	}
	if t.Entry == nil && !t.Event {
		return queue.Outcome{}
	}
	r.rememberDeleted(b, t.ID)
	endTurn := r.world.BeginTurn(t.ID)
	one := r.newRepair(b, t)
	one.run()
	if one.interrupted {
		return queue.Outcome{}
	}
	result := one.result()
	if result.Object != nil {
		r.dependents.keep(t.ID, one.decision.RestsOn)
	}
	if !result.Partial() {
		endTurn(result.Findings, result.Failed)
	}
	if result.Latest != nil {
		r.wrote(one, &result)
	}
	if r.config.Repaired != nil {
		r.config.Repaired(result)
	}
	if t.Entry != nil {
		t.Entry.kind.sweep.record(t.Entry, result)
	}
	return result.Outcome
}

// wrote makes sure that the gates, and the next decision, know of a write of ours.
func (r *Reconciler) wrote(one *repair, result *Result) {
	result.Contested = r.config.Gates.Wrote(result.Revision, result.Latest.UID, result.Findings)
	r.config.Reads.Wrote(one.target.Kind, one.writtenFrom, result.Latest)
	if p := r.world.PreservedOf(one.target); p != nil && r.remembers() {
		p.Wrote(result.Latest)
	}
	if r.Binding().Revision != one.binding.Revision {
		r.queue.AddEvent(result.ID) // The new revision's sweep may have seen it just before the write landed.
	}
}
