package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/apistatus"
	"github.com/metadrift/metadrift/internal/cluster"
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

var errWithdrawn = errors.New("the write was withdrawn before it was sent")

// repair is one object's turn: it decides, writes, and decides again whenever something turns out to have changed.
type repair struct {
	reconciler *Reconciler
	engine     *Engine
	binding    *Binding
	target     *Target
	task       task

	ticket    ticket
	gates     gates // for this object and related ones
	ownGate   Gate
	since     time.Time
	object    *policies.Object
	verdict   Verdict
	rereadFor *policies.Object // the state after which the preserved values were read
	done      []drift.Finding
	checked   Checked // of what is done
	latest    *policies.Object
	sent      bool
	probes    int                      // dry runs spent on finding refused keys
	waits     func(drift.Finding) bool // if set, says what waits until the missing keys are written
	opened    []string                 // labels that are removed without waiting for a sweep
	outdated  int                      // writes that were withdrawn because a related object had changed
}

func (r *Reconciler) newRepair(b *Binding, target *Target, t task) *repair {
	one := &repair{reconciler: r, engine: r.engine, binding: b, target: target, task: t}
	one.prepare()
	return one
}

func (r *repair) prepare() {
	e, t := r.engine, r.task
	r.gates = e.gates(r.binding)
	if t.entry != nil {
		r.ticket = t.entry.kind.sweep.ticket(t.entry)
		r.gates = append(r.gates, holdRemovals(r.ticket.removalCap))
		if !t.entry.removes {
			r.ownGate = holdRemovals(Hold{Reason: RemovalNotCounted})
		}
		r.gates = append(r.gates, r.reconciler.held.gate)
	} else {
		r.gates = append(r.gates, r.onlySweepsRemove, r.reconciler.held.gate, r.afterMissing)
	}
	switch {
	case !t.eventTime.IsZero():
		r.since = t.eventTime
	case t.entry != nil && t.failures == 0:
		r.since = r.ticket.started
	default:
		r.since = e.config.Clock.Now()
	}
}

// run reports interrupted if the object's sweep was stopped before anything was sent, and no event wants it repaired.
func (r *repair) run(abort context.Context) (result Result, interrupted bool) {
	ctx, cancel := context.WithTimeout(abort, repairTimeout)
	defer cancel()
	if err := r.load(ctx); err != nil {
		result = r.result()
		result.Failures, result.Requeue = []policies.Failure{{Err: err}}, true
		return result, false
	}
	if r.task.entry == nil && r.object != nil {
		return r.answerEvent(ctx), false
	}
	r.decideOrKeep(ctx)
	return r.converge(ctx)
}

// converge writes what is planned.
func (r *repair) converge(ctx context.Context) (result Result, interrupted bool) {
	for conflicts, failures := 0, 0; r.planned() && len(r.verdict.WaitingFor) == 0; {
		if r.rereadPreserved(ctx) {
			continue
		}
		change := drift.NewChange(r.object, r.verdict.Findings)
		change.Hidden = r.verdict.Change.Hidden
		busy := conflicts == conflictTries
		if busy && !change.OnlyAdds() || conflicts > conflictTries {
			r.giveUp(drift.Failed, "the object changes too often to be written safely; sync again when it is quieter")
			break
		}
		err := r.write(ctx, change, busy, failures+1 < transientTries)
		if err == nil {
			break
		}
		decideAgain := errors.Is(err, errWithdrawn) || errors.Is(err, errRefused)
		switch {
		case r.sweepStopped() && !r.task.event:
			return Result{}, true
		case r.sweepStopped(), r.superseded():
			result = r.result()
			result.Findings, result.Superseded = r.done, true
			return result, false
		case decideAgain && r.latest == nil:
			r.decide(ctx)
		case decideAgain:
			r.reread(ctx)
		case errors.Is(err, apply.ErrStale):
			conflicts++
			r.reread(ctx)
		default:
			failures++
			cluster.Backoff(ctx, failures)
			r.reread(ctx)
		}
	}
	return r.result(), false
}

func (r *repair) decideOrKeep(ctx context.Context) {
	if r.scanStands() {
		r.verdict.Findings, r.verdict.Change = r.ticket.findings, drift.Change{Object: r.object}
	} else if r.object != nil {
		r.decide(ctx)
	}
}

// scanStands reports whether a decision now would rest on nothing but what the scan's did, as in most of a sync.
func (r *repair) scanStands() bool {
	sameObject := r.ticket.findings != nil && r.object == r.ticket.object
	return sameObject && !r.target.Related && !r.target.Rules.Preserves() && !r.ticket.removalCap.Held() && !r.holdsAny(r.ticket.findings)
}

// holdsAny reports whether a gate holds one of the findings that are planned.
func (r *repair) holdsAny(findings []drift.Finding) bool {
	return slices.ContainsFunc(findings, func(f drift.Finding) bool {
		return f.Result == drift.Planned && r.gates.ask(Planned{r.task.id, r.object, f, r.binding.Revision}).Held()
	})
}

func (r *repair) query() cluster.Query {
	q := r.target.Query
	q.Namespace = r.task.id.Namespace
	return q
}

// loadKnown finds the newest state of the object that costs no request, and reports whether there is one.
func (r *repair) loadKnown() bool {
	if w := r.engine.config.Cache.Serving(r.query()); w != nil {
		r.object = w.Get(r.task.id.Namespace, r.task.id.Name)
		return true
	}
	if r.ticket.object != nil && !r.task.event && r.task.entry.kind.target.Query == r.target.Query {
		r.object = r.ticket.object
		return true
	}
	return false
}

func (r *repair) load(ctx context.Context) (err error) {
	if !r.loadKnown() {
		r.object, err = r.engine.config.Live.Get(ctx, r.query(), r.task.id.Name)
	}
	return err
}

func (r *repair) reread(ctx context.Context) {
	r.since = r.engine.config.Clock.Now() // Whoever changed the object may have gone by newer related objects than ours.
	live, err := r.engine.config.Live.Get(ctx, r.query(), r.task.id.Name)
	switch {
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

func (r *repair) view(since time.Time) *view {
	return &view{engine: r.engine, binding: r.binding, gates: r.gates, since: since, outlooks: r.task.outlooks, reading: r.reconciler.noteRead()}
}

func (r *repair) decide(ctx context.Context) {
	decideSince := func(since time.Time) Verdict {
		verdict := r.view(since).decide(ctx, r.target, r.object, r.ownGate)
		if r.engine.remembers(r.binding) && ctx.Err() == nil {
			r.engine.observe(r.target, r.object, verdict)
		}
		return verdict
	}
	r.verdict = decideSince(r.since)
	if len(r.verdict.inputs) == 0 || r.verdict.Change.OnlyAdds() {
		return
	}
	// The value that would be lost may have come from a newer state of a related object than the one that we read.
	recent := later(r.ticket.scanEnded, r.engine.config.Clock.Now().Add(-maxRelatedAge))
	if slices.ContainsFunc(r.verdict.inputs, func(in input) bool { return !in.readAt.IsZero() && in.readAt.Before(recent) }) {
		r.verdict = decideSince(later(r.since, recent))
	}
}

func (r *repair) planned() bool {
	return slices.ContainsFunc(r.verdict.Findings, func(f drift.Finding) bool { return f.Result == drift.Planned })
}

func (r *repair) giveUp(result drift.Result, reason string) {
	resolvePlanned(r.verdict.Findings, result, reason)
}

func (r *repair) superseded() bool { return r.reconciler.Binding().Revision != r.binding.Revision }

// sweepStopped is false once a request has been sent: Ctrl-C must not leave a rename half done.
func (r *repair) sweepStopped() bool { return r.task.entry != nil && !r.sent && r.task.entry.stopped() }

// permit is asked just before each request goes out, which under a rate limit can be long after the decision.
func (r *repair) permit() error {
	if r.superseded() || r.sweepStopped() || r.holdsAny(r.verdict.Findings) {
		return errWithdrawn
	}
	if r.outdated < relatedTries && slices.ContainsFunc(r.verdict.inputs, r.engine.related.changed) {
		r.outdated++
		return errWithdrawn
	}
	r.sent = true
	return nil
}

// write records each key's result. It leaves planned, and returns the error of, those that deserve another try.
func (r *repair) write(ctx context.Context, change drift.Change, busy, retryTransient bool) (again error) {
	config := &r.engine.config
	request := apply.Request{
		Resource: r.target.Kind.Resource, Change: change, Busy: busy,
		Guard: r.engine.guarded(ctx, r.binding, r.target.Kind, r.mutatorsSince()),
	}
	writer, err := config.Writer.of(r.binding.Revision, config.DryRun)
	if err != nil {
		r.giveUp(drift.Failed, err.Error())
		return nil
	}
	recording, recorded := r.record(ctx)
	if !recorded {
		return errWithdrawn
	}
	if c := r.binding.command; c != nil && c.beforeWrite != nil && !config.DryRun {
		if err := c.beforeWrite(ctx, change); err != nil {
			r.finishRecording(recording, notSent(change))
			r.giveUp(drift.Failed, err.Error())
			return nil
		}
	}
	ctx = cluster.WithRedaction(cluster.WithPermit(ctx, r.permit), change.Redact)
	if config.Warned != nil {
		ctx = cluster.WithWarnings(ctx, func(text string) { config.Warned(r.task.id, text) })
	}
	if r.verdict.unknownSelector && config.Cache != nil {
		r.engine.lost.writing(r.object, r.verdict.Findings)
	}
	r.engine.cohorts.use(r.verdict.letGo)
	out := writer.Write(ctx, request)
	refusals := slices.DeleteFunc(slices.Collect(maps.Values(out.Errors)), func(err error) bool { return !apistatus.IsRefusal(err) })
	search := len(refusals) > 1 && r.probes < maxProbes
	for i := range r.verdict.Findings {
		f := &r.verdict.Findings[i]
		var blocked *apply.BlockedError
		switch err := out.Errors[f.ID()]; {
		case f.Result != drift.Planned:
		case search && apistatus.IsRefusal(err):
			again = errRefused
		case deservesRetry(err) && (retryTransient || !cluster.Transient(err)):
			again = err
		case errors.As(err, &blocked):
			f.Result, f.Reason = drift.Blocked, blocked.Reason
		case err != nil:
			f.Result, f.Reason = drift.Failed, err.Error()
		case !config.DryRun:
			f.Result = drift.Done
			r.done = append(r.done, *f)
		}
	}
	r.finishRecording(recording, out)
	if out.Latest != nil {
		r.checked = r.checked.after(r.verdict.Checked, r.done)
		r.latest = cluster.FromMetadata(r.target.Kind, *out.Latest)
	} else if search { // After a part was stored, the search waits for the next try, on the object as it is now.
		return cmp.Or(r.findRefused(ctx, request, refusals[0]), errRefused)
	}
	return again
}

// notSent is the outcome of removals that were never sent.
func notSent(c drift.Change) apply.Outcome {
	out := apply.Outcome{Errors: map[policies.Key]error{}}
	for _, k := range c.Remove {
		out.Errors[k] = errWithdrawn
	}
	return out
}

func deservesRetry(err error) bool {
	return errors.Is(err, errWithdrawn) || errors.Is(err, apply.ErrStale) || cluster.Transient(err)
}

// mutatorsSince is how recently the webhook configurations must have been read, where no watch has them.
func (r *repair) mutatorsSince() time.Time {
	if r.task.event {
		return r.since
	}
	return r.ticket.started
}

func (r *repair) result() Result {
	v := r.verdict
	result := Result{ID: r.task.id, Revision: r.binding.Revision.ID, Object: r.object, Latest: r.latest, EventTime: r.task.eventTime}
	result.Restored = v.restored(r.done, drift.Done)
	if len(v.WaitingFor) > 0 {
		result.Findings, result.Checked, result.WaitingFor = r.done, r.checked, v.WaitingFor
		return result
	}
	result.Findings, result.Holds, result.Failures = withDone(v.Findings, r.done), v.Holds, v.Failures
	result.Checked = v.after(r.checked, r.done)
	failed := slices.ContainsFunc(result.Findings, func(f drift.Finding) bool { return f.Result == drift.Failed })
	result.Requeue = failed || len(v.Failures) > 0
	for _, hold := range v.Holds {
		if hold.RetryAfter > 0 && (result.RequeueAfter == 0 || hold.RetryAfter < result.RequeueAfter) {
			result.RequeueAfter = hold.RetryAfter
		}
	}
	return result
}
