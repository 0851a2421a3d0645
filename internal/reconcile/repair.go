package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

const (
	// conflictTries is how often a write goes with a resourceVersion before the object counts as too busy.
	conflictTries  = 5
	transientTries = 3
	// relatedTries is how often a write is withdrawn because a related object has changed. One that changes
	// all the time must not hold the repair up for ever, and its next event brings the object back.
	relatedTries = 2
	// maxRelatedAge is how old a read from the server may be for a value to be overwritten or removed because of it.
	maxRelatedAge = time.Second
	repairTimeout = 2 * time.Minute
)

// repair is one object's turn: it decides, writes, and decides again whenever something turns out to have changed.
type repair struct {
	*Reconciler
	binding *revision.Binding
	target  *revision.Target // nil if no policy is for its kind any more
	task    task
	ticket  ticket
	gates   gate.Facts

	since     time.Time // the earliest that a related object may have been read
	object    *policies.Object
	decision  decide.Decision
	rereadFor *policies.Object // the state after which the preserved values were read

	done                []drift.Finding
	checked             decide.Checked // of what is done
	latest, writtenFrom *policies.Object
	sent                bool
	probes              int // dry runs spent on finding refused keys
	outdated            int // writes that were withdrawn because a related object had changed
	// interrupted says that its sweep was stopped before anything was sent, and that no event wants it repaired.
	interrupted bool
	// superseded says that it has to begin again, as the revision or the sweep that it went by is no more.
	superseded bool
}

func (r *Reconciler) newRepair(b *revision.Binding, t task) *repair {
	one := &repair{Reconciler: r, binding: b, target: b.Target(t.ID.GroupKind()), task: t, gates: r.world.Gates, since: time.Now()}
	one.gates.Purpose, one.gates.Turn.ID = gate.ForEvent, t.ID
	if t.Entry != nil {
		one.ticket = t.Entry.kind.sweep.ticket(t.Entry)
		one.gates.Purpose, one.gates.Exceeded.Removals, one.gates.Turn.RemovalsCounted = gate.ForSweep, one.ticket.removalCap, t.Entry.removes
	}
	switch {
	case !t.EventTime.IsZero():
		one.since = t.EventTime
	case t.Entry != nil && t.Failures == 0:
		one.since = one.ticket.started
	}
	return one
}

func (r *repair) run() {
	defer func() {
		if cause := recover(); cause != nil {
			r.decision = decide.Decision{}
			r.decision.Failures = []policies.Failure{decide.Bug(r.task.ID, cause)}
		}
	}()
	if r.target == nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.abort, repairTimeout)
	defer cancel()
	var err error
	if !r.loadKnown() {
		r.object, err = r.config.Reads.Live.Get(ctx, r.query(), r.task.ID.Name)
	}
	switch {
	case err != nil:
		r.decision.Failures = []policies.Failure{{Err: err}}
	case r.object == nil:
	case r.gates.Purpose == gate.ForEvent:
		r.answerEvent(ctx)
	default:
		r.decideOrKeep(ctx)
		r.converge(ctx)
	}
}

// converge writes what is planned.
func (r *repair) converge(ctx context.Context) {
	backoff := cluster.Backoff()
	for conflicts, failures := 0, 0; r.planned() && len(r.decision.WaitingFor) == 0; {
		if r.rereadPreserved(ctx) {
			continue
		}
		change := drift.NewChange(r.object, r.decision.Findings)
		change.Hidden = r.decision.Change.Hidden
		busy := conflicts == conflictTries
		if busy && !change.OnlyAdds() || conflicts > conflictTries {
			r.giveUp(drift.Failed, "the object changes too often to be written safely; sync again when it is quieter")
			return
		}
		err := r.write(ctx, change, busy, failures+1 < transientTries)
		decideAgain := errors.Is(err, errWithdrawn) || errors.Is(err, errRefused)
		switch {
		case err == nil:
			return
		case r.sweepStopped() || r.revisionChanged():
			r.interrupted, r.superseded = r.sweepStopped() && !r.task.Event, true
			return
		case decideAgain && r.latest == nil:
			r.decide(ctx)
		case decideAgain:
			r.reread(ctx)
		case errors.Is(err, apply.ErrStale):
			conflicts++
			r.reread(ctx)
		default:
			failures++
			time.Sleep(backoff.Step())
			r.reread(ctx)
		}
	}
}

// decideOrKeep keeps the scan's findings if a decision now would rest on nothing else than those did, as in most of a sync.
func (r *repair) decideOrKeep(ctx context.Context) {
	sameObject := r.ticket.findings != nil && r.object == r.ticket.object
	if sameObject && !r.target.Related && !r.target.Rules.Preserves() && !r.ticket.removalCap.Held() && !r.holdsAny(r.ticket.findings) {
		r.decision.Findings, r.decision.Change = r.ticket.findings, drift.Change{Object: r.object}
	} else {
		r.decide(ctx)
	}
}

func (r *repair) holdsAny(findings []drift.Finding) bool {
	return r.gates.HoldsAny(gate.Write{ID: r.task.ID, Object: r.object, Binding: r.binding}, findings)
}

func (r *repair) query() cluster.Query {
	q := r.target.Query
	q.Namespace = r.task.ID.Namespace
	return q
}

// loadKnown finds the newest state of the object that costs no request, and reports whether there is one.
func (r *repair) loadKnown() bool {
	if w := r.config.Reads.Serving(r.query()); w != nil {
		r.object = w.Get(r.task.ID.Namespace, r.task.ID.Name)
		return true
	}
	if r.ticket.object != nil && !r.task.Event && r.task.Entry.kind.target.Query == r.target.Query {
		r.object = r.ticket.object
		return true
	}
	return false
}

func (r *repair) reread(ctx context.Context) {
	r.since = time.Now() // Whoever changed the object may have gone by newer related objects than ours.
	r.task.LastEvent = r.since
	switch live, err := r.config.Reads.Live.Get(ctx, r.query(), r.task.ID.Name); {
	case err != nil:
		r.giveUp(drift.Failed, err.Error())
	case live == nil || live.DeletionTimestamp != nil:
		r.object = nil
		r.giveUp(drift.Skipped, "the object is gone")
	default:
		r.object = live
		r.decide(ctx)
	}
}

func (r *repair) view() *decide.View {
	return &decide.View{World: r.world, Binding: r.binding, Gates: r.gates, Since: r.since, Waited: r.task.Waited, Reading: r.noteRead()}
}

func (r *repair) decide(ctx context.Context) {
	r.decision = r.view().Decide(ctx, r.target, r.object)
	// The value that would be lost may have come from a newer state of a related object than the one that we read.
	// A watch may be behind too, which matters if the object has only just changed.
	recent := cluster.Later(cluster.Later(r.ticket.scanEnded, r.task.LastEvent), time.Now().Add(-maxRelatedAge))
	justChanged := !r.task.LastEvent.IsZero()
	mayBeOlder := func(in cluster.Read) bool { return in.At.Before(recent) && (justChanged || !in.At.IsZero()) }
	if slices.ContainsFunc(r.decision.Inputs, mayBeOlder) && !r.decision.Change.OnlyAdds() {
		v := r.view()
		v.Since, v.Fetch = cluster.Later(r.since, recent), justChanged
		r.decision = v.Decide(ctx, r.target, r.object)
	}
	if r.remembers() && ctx.Err() == nil {
		r.observe(r.target, r.decision)
	}
}

func (r *repair) planned() bool {
	return slices.ContainsFunc(r.decision.Findings, drift.Finding.IsPlanned)
}

func (r *repair) giveUp(result drift.Result, reason string) {
	drift.Resolve(r.decision.Findings, result, reason)
}

func (r *repair) revisionChanged() bool { return r.Binding().Revision != r.binding.Revision }

// sweepStopped is false once a request has been sent: Ctrl-C must not leave a rename half done.
func (r *repair) sweepStopped() bool { return r.task.Entry != nil && !r.sent && r.task.Entry.Stopped() }
