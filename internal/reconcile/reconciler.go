package reconcile

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/policies"
)

// repairRetries is how often the daemon tries a failed repair again before it leaves it to the next sweep.
const repairRetries = 10

// Result is what became of one object's turn with a worker.
type Result struct {
	ID       ObjectID
	Revision string
	// Object is the state that was last decided about. It is nil if the object is gone, or could not be read.
	Object   *policies.Object
	Findings []drift.Finding
	Holds    map[policies.Key]Hold
	Failures []policies.Failure
	Checked
	// Latest is the object's metadata after our last write, or nil if there was none.
	Latest *policies.Object
	// Restored are the preserved keys that were put back.
	Restored []policies.Key
	// EventTime is when a watch event asked for the repair, or zero.
	EventTime time.Time

	// Requeue asks for another try, with backoff, because a read or a write failed.
	Requeue bool
	// RequeueAfter is when a gate will let a held key pass.
	RequeueAfter time.Duration
	// WaitingFor are related objects that should be repaired first. Findings has only what was done until then.
	WaitingFor []ObjectID
	// Superseded says that another revision came into force meanwhile. Findings has only what was done until then.
	Superseded bool
}

func (r Result) unfinished() bool { return len(r.WaitingFor) > 0 || r.Superseded }

// Partial reports whether Findings may lack keys that are still wrong.
func (r Result) Partial() bool { return r.unfinished() || r.Object == nil && r.Requeue }

// Reconciler repairs what sweeps and watch events put on its queue, by the binding that is in force at each write.
type Reconciler struct {
	engine     *Engine
	abort      context.Context
	queue      *queue
	binding    atomic.Pointer[Binding]
	dependents dependents
	held       *heldChanges
	edits      editCounter
	deleted    deletedObjects
}

// Start returns a reconciler, which does nothing until it has a binding. When abort ends, even the writes under way are cut off.
func (e *Engine) Start(abort context.Context) *Reconciler {
	return e.newReconciler(abort, queueOptions{retries: repairRetries})
}

func (e *Engine) newReconciler(abort context.Context, options queueOptions) *Reconciler {
	r := &Reconciler{engine: e, abort: abort, held: newHeldChanges(e.config.HeldChanged)}
	r.edits.ctx, r.edits.stop = context.WithCancel(abort)
	r.edits.reached = map[ObjectID]map[ObjectID]bool{}
	options.workers = e.config.Concurrency
	r.queue = newQueue(options, e.config.Clock, r.work)
	return r
}

// Stop lets the writes under way finish, and starts no others.
func (r *Reconciler) Stop() {
	r.queue.stop()
	r.edits.stopCounting()
}

// Held returns what the caps hold. It reports false until a scan has been counted.
func (r *Reconciler) Held() (held []*HeldChange, known bool) { return r.held.list() }

// NoteHeldBefore gives the objects whose edits the last leader held, so that the same changes are held in their name again.
func (r *Reconciler) NoteHeldBefore(edited []ObjectID) {
	r.held.mu.Lock()
	defer r.held.mu.Unlock()
	r.held.heldBefore = edited
}

// Approve lets exactly these changes through, once. Removals, and all but an edit's changes, need a sweep after it.
func (r *Reconciler) Approve(held *HeldChange) {
	r.held.approve(held)
	if r.Binding() != nil && r.Binding().Revision.ID == held.Revision {
		for _, id := range held.objects {
			r.queue.addEvent(id)
		}
	}
}

// Binding returns the one in force, or nil.
func (r *Reconciler) Binding() *Binding { return r.binding.Load() }

// SetBinding puts a binding in force. From then on, no request is sent for any other revision.
func (r *Reconciler) SetBinding(b *Binding) {
	switch l, settings := r.engine.ledgerOf(b), b.Revision.Settings; {
	case l == nil, b.command != nil, r.engine.config.BesideDaemon:
	case settings.retentionChosen:
		l.SetRetention(settings.LedgerRetention)
	default:
		l.SetDefaultRetention(settings.LedgerRetention)
	}
	r.binding.Store(b)
}

// QueueDepth returns how many objects wait for a worker after a watch event.
func (r *Reconciler) QueueDepth() int { return r.queue.eventsWaiting() }

// Count scans by a binding that need not be in force, to learn its Caps. It queues nothing.
// Config.Decided hears of the objects only while no binding is in force.
func (r *Reconciler) Count(ctx context.Context, b *Binding) *Sweep {
	options := scanOptions{review: r.held.review}
	if r.Binding() == nil {
		options.decided = r.engine.config.Decided
	}
	return r.engine.scan(ctx, b, options)
}

// CountForWindow returns all that a binding would change, so that an approval can let it through a closed window.
// It holds and queues nothing, and returns nil if ctx ends.
func (r *Reconciler) CountForWindow(ctx context.Context, b *Binding) (held *HeldChange) {
	r.engine.scan(ctx, b, scanOptions{countAll: true, review: func(c count) Caps {
		held = newHeldChange(ByWindow, c.revision, c.objects)
		held.Reason = "the window for new revisions is closed, and this one would change " + hint.Count(held.Count, "object")
		if !c.complete {
			held.Reason += " among those that could be read"
		}
		return Caps{}
	}})
	return held
}

// CountInForce stands in for Sweep while a newer revision is held. It finds the edits that are past the cap, and queues nothing.
func (r *Reconciler) CountInForce(ctx context.Context) {
	b := r.Binding()
	if b == nil || b.Revision.Settings.MaxChanges == NoCap {
		return
	}
	r.engine.scan(ctx, b, scanOptions{
		remember: r.engine.remembers(b),
		reading:  r.noteRead(),
		review: func(c count) Caps {
			c.inForce, c.newerIsHeld = true, true
			return r.held.review(c)
		},
	})
}

// Sweep scans by the binding in force, counts, and queues what is to be repaired. It returns without waiting for that.
// When ctx ends, what is still queued is dropped. The sweep's report has counts and errors, and no findings.
func (r *Reconciler) Sweep(ctx context.Context) *Sweep {
	b := r.Binding()
	s := r.engine.scan(ctx, b, scanOptions{
		remember: r.engine.remembers(b),
		decided:  r.engine.config.Decided,
		reading:  r.noteRead(),
		review: func(c count) Caps {
			c.inForce = true
			return r.held.review(c)
		},
		scanned: func(kind *kindScan) { r.queue.addSweep(kind.sweep.admitEarly(kind), nil) },
	})
	r.queue.addSweep(s.admit(), s.awaited)
	context.AfterFunc(ctx, r.queue.dropStopped)
	return s
}

// noteRead returns what records that one object's policies read another, or nil if no watch could make use of that.
func (r *Reconciler) noteRead() func(self, other ObjectID) {
	if r.engine.config.Cache == nil {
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
	id := ObjectID{q.Kind.ID(), o.Namespace, o.Name}
	edited := append(r.engine.listed.changedBy(b, id.Kind, before, now), id)
	for _, e := range edited {
		r.countEdit(b, e)
	}
	r.engine.lost.changed(before, now)
	if now == nil {
		r.dependents.keep(id, nil)
	}
	t := b.Target(id.Kind)
	deleted := before != nil && (now == nil || now.UID != before.UID)
	if deleted {
		r.engine.sightings.forget(id)
	}
	if now != nil && t != nil && b.checksImpact(t, now) {
		r.engine.sightings.note(id, b.Revision, before, now)
	}
	if deleted && r.engine.preservedOf(t) != nil && r.engine.remembers(b) {
		r.deleted.add(id, before)
		r.queue.addEvent(id)
	} else if now != nil && t != nil {
		r.queue.addEvent(id)
	}
	for _, e := range edited {
		for _, dependent := range r.dependentsOf(b, e) {
			r.queue.addEvent(dependent)
		}
	}
}

// work gives one object its turn.
func (r *Reconciler) work(t task) Result {
	if t.entry != nil && !t.event {
		t.entry.kind.sweep.yieldTo(r.engine.config.Cache.Watch(t.entry.kind.target.Kind))
	}
	b := r.Binding()
	if t.entry != nil && (t.entry.stopped() || t.entry.kind.sweep.binding.Revision != b.Revision) {
		t.entry = nil
	}
	if t.entry == nil && !t.event {
		return Result{}
	}
	r.rememberDeleted(b, t.id)
	r.engine.planned.byID.Delete(t.id) // What it reads may have changed.
	result := Result{ID: t.id, Revision: b.Revision.ID}
	target, seen := b.Target(t.id.Kind), r.engine.sightings.get(t.id)
	if target != nil {
		var interrupted bool
		repair := r.newRepair(b, target, t)
		result, interrupted = repair.run(r.abort)
		if interrupted {
			return Result{}
		}
		if result.Object != nil {
			r.dependents.keep(t.id, repair.verdict.reads)
		}
	}
	r.engine.sightings.answered(seen, result)
	if repaired := r.engine.config.Repaired; repaired != nil {
		repaired(result)
	}
	if result.Latest != nil {
		r.wrote(b, target, result.Latest)
		r.held.wrote(b.Revision.ID, result.Latest.UID, result.Findings, r.engine.config.Clock.Now())
	}
	if r.engine.config.DryRun && !result.unfinished() {
		r.engine.refused.set(t.id, result.Findings)
	}
	if t.entry != nil {
		t.entry.kind.sweep.record(t.entry, result)
	}
	return result
}

// wrote makes sure that the next decision sees a write of ours.
func (r *Reconciler) wrote(b *Binding, t *Target, latest *policies.Object) {
	r.engine.related.forget(t.ID(latest))
	r.engine.listed.wrote(t.Kind, latest)
	if w := r.engine.config.Cache.Watch(t.Kind); w != nil {
		w.Wrote(latest)
	}
	if r.Binding().Revision != b.Revision {
		r.queue.addEvent(t.ID(latest)) // The new revision's sweep may have seen it just before the write landed.
	}
}
