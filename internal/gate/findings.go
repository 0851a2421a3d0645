package gate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/policies"
)

// The reasons that a repair or a decision finds out as it goes.
const (
	AfterMissing Reason = "after missing"
	NotRecorded  Reason = "not recorded"
	Refused      Reason = "refused"
	HasImpact    Reason = "has impact"
	KeptWaiting  Reason = "kept waiting"
)

const ledgerRetry = 5 * time.Second

func afterMissing(f *Facts, w Write) Verdict {
	if f.Turn.AfterMissing != nil && w.ID == f.Turn.ID && f.Turn.AfterMissing(w.Finding) {
		return skip(AfterMissing, "it waits until the missing keys are written")
	}
	return Verdict{}
}

func notRecorded(f *Facts, w Write) Verdict {
	k := w.Finding
	// What the way back overwrites is in the ledger already, and the merge that filled it may be the one to undo.
	wayBack := f.Turn.Undoing || k.Action == drift.PutBack && k.Status == drift.Orphaned
	var err error
	switch {
	case !k.IsDestructive():
	case f.Turn.RecordErr != nil && w.ID == f.Turn.ID && (!wayBack || !errors.Is(f.Turn.RecordErr, ledger.ErrFull)):
		err = f.Turn.RecordErr
	case f.Decision.OriginErr != nil && k.Status == drift.Orphaned: // Pruning would delete what it should put back.
		err = f.Decision.OriginErr
	default: // A policy may be going by a key that is only lost.
		err = f.Decision.RecallErr
	}
	if err == nil {
		return Verdict{}
	}
	v := block(NotRecorded, fmt.Sprint("the old value would be lost, since the ledger cannot be used: ", err))
	// Where waiting cannot help, the next sweep is soon enough.
	if !errors.Is(err, ledger.ErrFull) && !apierrors.IsForbidden(err) && !errors.As(err, new(*ledger.UnreadableError)) {
		v.RetryAfter = ledgerRetry
	}
	return v
}

// notRecalled keeps a startup taint on while it is not known what is preserved of the Node.
func notRecalled(f *Facts, w Write) Verdict {
	if err := f.Decision.RecallErr; err != nil && w.Finding.Action == drift.Lift {
		return Verdict{NotRecorded, drift.Blocked, fmt.Sprint("the Node may not be whole, since its preserved values cannot be read: ", err), ledgerRetry}
	}
	return Verdict{}
}

func keptWaiting(f *Facts, w Write) Verdict {
	if w.Finding.Action == drift.Lift && slices.Contains(f.KeptWaiting, w.ID.Name) {
		return skip(KeptWaiting, "the Node is not whole by the daemon's policies; metadrift status says why")
	}
	return Verdict{}
}

func refused(f *Facts, w Write) Verdict {
	if cause := f.Turn.Refused[w.Finding.ID()]; cause != nil && w.ID == f.Turn.ID {
		return Verdict{Reason: Refused, Result: drift.Failed, Message: cause.Error()}
	}
	return Verdict{}
}

func hasImpact(f *Facts, w Write) Verdict {
	if objection, found := f.Decision.Objections[w.Finding.Key]; found && w.Finding.Field != policies.Annotations {
		return block(HasImpact, objection)
	}
	return Verdict{}
}
