package reconcile

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/apistatus"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

const (
	// aheadForEachWorker is how many queued objects are recorded along with one that needs it now.
	aheadForEachWorker = 128
	maxAheadTime       = 250 * time.Millisecond
	ledgerRetry        = 5 * time.Second
)

// ledgerOf returns the ledger, or nil if it is off for this binding.
func (e *Engine) ledgerOf(b *Binding) *ledger.Ledger {
	if b.Revision.Settings.Ledger {
		return e.config.Ledger
	}
	return nil
}

// ledgerEntries returns an entry for each planned change of a value.
func (r *repair) ledgerEntries() (destructive, additions []ledger.Entry) {
	revision, o := r.binding.Revision, r.object
	for _, f := range r.verdict.Findings {
		if f.Result != drift.Planned || !changesValue(f) {
			continue
		}
		e := ledger.Entry{
			Revision: revision.ID, Commit: revision.Commit, Policy: f.Policy,
			APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID, ResourceVersion: o.ResourceVersion,
			Field: f.Field, Key: f.Key, Old: f.Have, New: f.Want, Managers: f.Managers,
			WasOurs: slices.Equal(f.Managers, []string{revision.Settings.Manager}), PutBack: f.Action == drift.PutBack,
			Omitted: r.verdict.Change.Hides(f.ID()),
		}
		if f.Action == drift.Remove {
			e.New = nil
		}
		if c := r.verdict.letGo[f.Key]; c != nil && f.Field == policies.Labels {
			e.LetGo = &c.LetGo
		}
		if e.Destructive() {
			destructive = append(destructive, e)
		} else {
			additions = append(additions, e)
		}
	}
	return destructive, additions
}

// notRecorded is the hold for a ledger that failed. Where waiting cannot help, the next sweep is soon enough.
func notRecorded(err error) Hold {
	hold := Hold{Reason: NotRecorded, Cause: err}
	if !errors.Is(err, ledger.ErrFull) && !apierrors.IsForbidden(err) && !errors.As(err, new(*ledger.UnreadableError)) {
		hold.RetryAfter = ledgerRetry
	}
	return hold
}

// origins asks the ledger about one object's orphans.
type origins struct {
	// failed is why it could not be asked. Pruning then waits, or it would delete what it should put back.
	failed error
}

// of returns the drift.Options of these names.
func (s *origins) of(ctx context.Context, v *view, o *policies.Object) (displaced func(policies.Key) *string, unrecorded func(policies.Key) bool) {
	l := v.engine.ledgerOf(v.binding)
	if l == nil {
		return nil, nil
	}
	origin := func(k policies.Key) ledger.Origin {
		origin, err := l.Origin(ctx, *v.engine.lastScan.Load(), o.UID, k)
		if err != nil {
			s.failed, origin.Omitted = err, true // It may have been, so its value is not shown.
		}
		return origin
	}
	return func(k policies.Key) *string { return origin(k).Displaced }, func(k policies.Key) bool { return origin(k).Omitted }
}

func (s *origins) gate(p Planned) Hold {
	if s.failed != nil && p.Finding.Status == drift.Orphaned && isRemoval(p.Finding) {
		return notRecorded(s.failed)
	}
	return Hold{}
}

// recording is the ledger's part in one request.
type recording struct {
	destructive, additions []ledger.Entry
	records                []*ledger.Record // of the destructive ones
}

// record stores the destructive part of the planned change. If it cannot, it has a gate hold that part, and reports false.
func (r *repair) record(ctx context.Context) (rec recording, ok bool) {
	l := r.engine.ledgerOf(r.binding)
	if l == nil || r.engine.config.DryRun {
		return rec, true
	}
	rec.destructive, rec.additions = r.ledgerEntries()
	if len(rec.destructive) == 0 {
		return rec, true
	}
	var err error
	rec.records, err = l.Record(ctx, rec.destructive, r.reconciler.upcoming(ctx, r.binding, r.target))
	// What the way back overwrites is in the ledger already, and the merge that filled it may be the one to undo.
	wayBack := func(f drift.Finding) bool {
		return errors.Is(err, ledger.ErrFull) && r.binding.excusingCommand(f) == undoCommand
	}
	needsRecord := func(f drift.Finding) bool { return isDestructive(f) && !wayBack(f) }
	if err == nil || !slices.ContainsFunc(r.verdict.Findings, func(f drift.Finding) bool { return f.Result == drift.Planned && needsRecord(f) }) {
		return rec, true
	}
	r.gates = append(r.gates, func(p Planned) Hold {
		if p.ID == r.task.id && needsRecord(p.Finding) {
			return notRecorded(err)
		}
		return Hold{}
	})
	return rec, false
}

// finishRecording tells the ledger what became of a request.
func (r *repair) finishRecording(rec recording, out apply.Outcome) {
	l := r.engine.ledgerOf(r.binding)
	if l == nil || r.engine.config.DryRun {
		return
	}
	for i, record := range rec.records {
		l.Finish(record, fateOf(out.Errors[rec.destructive[i].KeyID()]))
	}
	var added []ledger.Entry
	for _, e := range rec.additions {
		if fate := fateOf(out.Errors[e.KeyID()]); fate != ledger.NotWritten {
			e.Confirmed = fate == ledger.Written
			added = append(added, e)
		}
	}
	l.Added(added)
}

func fateOf(err error) ledger.Fate {
	switch {
	case err == nil:
		return ledger.Written
	case errors.Is(err, errWithdrawn), errors.Is(err, apply.ErrStale), errors.As(err, new(*apply.BlockedError)),
		apistatus.IsRefusal(err), apierrors.IsForbidden(err), apierrors.IsTooManyRequests(err):
		return ledger.NotWritten
	}
	return ledger.Unknown
}

// upcoming yields the destructive writes that the objects next in the queue would get as things stand.
func (r *Reconciler) upcoming(ctx context.Context, b *Binding, t *Target) iter.Seq[ledger.Entry] {
	return func(yield func(ledger.Entry) bool) {
		ctx, cancel := context.WithTimeout(ctx, maxAheadTime)
		defer cancel()
		for _, next := range r.queue.peek(t.Kind.ID(), aheadForEachWorker*r.engine.config.Concurrency) {
			if next.entry != nil && next.entry.kind.sweep.binding.Revision != b.Revision {
				continue
			}
			repair := r.newRepair(b, t, next)
			if !repair.loadKnown() || repair.object == nil {
				continue
			}
			repair.decideOrKeep(ctx)
			if ctx.Err() != nil {
				return
			}
			destructive, _ := repair.ledgerEntries()
			for _, e := range destructive {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// keepLedger flushes the ledger during a sync. What it returns ends that, and adds any trouble to the report.
func (e *Engine) keepLedger(ctx context.Context, b *Binding) (end func(*report.Report)) {
	l := e.ledgerOf(b)
	if l == nil || e.config.DryRun {
		return func(*report.Report) {}
	}
	lasting := context.WithoutCancel(ctx)
	flushing, stop := context.WithCancel(lasting)
	flushed := make(chan error, 1)
	go func() { flushed <- l.KeepFlushing(flushing) }()
	return func(r *report.Report) {
		e.expirePreserved(ctx, b)
		if b.command == nil {
			e.flushPreserved(lasting, r)
		}
		stop()
		err := <-flushed
		if err == nil && r.Summary.Written > 0 {
			err = l.Tidy(lasting)
		}
		if err != nil {
			r.Warnings = append(r.Warnings, fmt.Sprint("the keys that were added may not all be in the ledger: ", err))
		}
	}
}
