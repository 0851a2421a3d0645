package reconcile

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/internal/apistatus"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

const (
	// aheadForEachWorker is how many queued objects are recorded along with one that needs it now.
	aheadForEachWorker = 128
	maxAheadTime       = 250 * time.Millisecond
)

// recording is the ledger's part in one request.
type recording struct {
	ledger                 *ledger.Ledger // nil if nothing is recorded
	destructive, additions []ledger.Entry
	records                []*ledger.Record // of the destructive ones
}

// record stores the destructive part of the planned change. If it cannot, and the gates then hold that part, it reports false.
func (r *repair) record(ctx context.Context) (rec recording, ok bool) {
	if rec.ledger = r.world.LedgerOf(r.binding); rec.ledger == nil || r.config.DryRun {
		return recording{}, true
	}
	if rec.destructive, rec.additions = r.decision.Entries(r.binding.Revision); len(rec.destructive) > 0 {
		rec.records, r.gates.Turn.RecordErr = rec.ledger.Record(ctx, rec.destructive, r.upcoming(ctx))
	}
	return rec, r.gates.Turn.RecordErr == nil || !r.holdsAny(r.decision.Findings)
}

// finish tells the ledger what became of each key of the request.
func (rec recording) finish(errorOf func(policies.Key) error) {
	if rec.ledger == nil {
		return
	}
	for i, record := range rec.records {
		rec.ledger.Finish(record, fateOf(errorOf(rec.destructive[i].KeyID())))
	}
	var added []ledger.Entry
	for _, e := range rec.additions {
		if fate := fateOf(errorOf(e.KeyID())); fate != ledger.NotWritten {
			e.Confirmed = fate == ledger.Written
			added = append(added, e)
		}
	}
	rec.ledger.Added(added)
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
func (r *repair) upcoming(ctx context.Context) iter.Seq[ledger.Entry] {
	return func(yield func(ledger.Entry) bool) {
		ctx, cancel := context.WithTimeout(ctx, maxAheadTime)
		defer cancel()
		for _, next := range r.queue.Peek(r.target.Kind.ID(), aheadForEachWorker*r.config.Concurrency) {
			if next.Entry != nil && next.Entry.kind.sweep.binding.Revision != r.binding.Revision {
				continue
			}
			repair := r.newRepair(r.binding, next)
			if !repair.loadKnown() || repair.object == nil {
				continue
			}
			repair.decideOrKeep(ctx)
			if ctx.Err() != nil {
				return
			}
			destructive, _ := repair.decision.Entries(r.binding.Revision)
			for _, e := range destructive {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// SetRetention tells a ledger how long the settings keep its entries. The default gives way to what it has stored.
func SetRetention(l *ledger.Ledger, s revision.Settings) {
	if s.RetentionChosen {
		l.SetRetention(s.LedgerRetention)
	} else {
		l.SetDefaultRetention(s.LedgerRetention)
	}
}

// keepLedger flushes the ledger during a sync. What it returns ends that, and adds any trouble to the report.
func (e *Engine) keepLedger(ctx context.Context, b *revision.Binding) (end func(*report.Report)) {
	l := e.world.LedgerOf(b)
	if l == nil || e.config.DryRun {
		return func(*report.Report) {}
	}
	lasting := context.WithoutCancel(ctx)
	flushing, stop := context.WithCancel(lasting)
	flushed := make(chan error, 1)
	go func() { flushed <- l.KeepFlushing(flushing) }()
	return func(r *report.Report) {
		e.ExpirePreserved(ctx, b)
		if e.remembers() {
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
