package gate

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// table is in the order in which the gates are asked.
var table = []struct {
	ask func(*Facts, Write) Verdict
	// inCounts is false for what holds a write only for now. Else a pause that ended during a scan would let half of a change in under the cap.
	inCounts bool
}{
	{pausedByName, true},
	{allPaused, false},
	{contested, true},
	{leaseExpired, false},
	{kindNotCounted, false},
	{excluded, true},
	{pastACap, true},
	{leftForSweep, false},
	{awaitsApproval, false},
	{afterMissing, false},
	{notRecorded, true},
	{notRecalled, true},
	{keptWaiting, true},
	{refused, false},
	{hasImpact, true},
	{removalNotCounted, false},
}

// Write is a change to one key that is planned.
type Write struct {
	ID      object.ID
	Object  *policies.Object
	Finding drift.Finding
	Binding *revision.Binding
}

// Reason tells one gate's verdicts from another's.
type Reason string

// Verdict is a gate's answer.
type Verdict struct {
	Reason Reason
	// Result is Skipped for what is meant or passes by itself, and Blocked or Failed if a person should look.
	Result  drift.Result
	Message string
	// RetryAfter, if set, is when the gate may let the write pass.
	RetryAfter time.Duration
}

// Held reports whether the write has to wait.
func (v Verdict) Held() bool { return v.Reason != "" }

func skip(reason Reason, message string) Verdict {
	return Verdict{Reason: reason, Result: drift.Skipped, Message: message}
}

func block(reason Reason, message string) Verdict {
	return Verdict{Reason: reason, Result: drift.Blocked, Message: message}
}

// Purpose is why an object is being decided about.
type Purpose int

// The purposes.
const (
	ForCount Purpose = iota // or for a report
	ForSweep                // which has counted it
	ForEvent
)

// Facts are all that the gates go by. Each that is left out holds nothing.
type Facts struct {
	// These last as long as a command, or a term of leading. The functions must not block.
	Pauses       func() state.Pauses
	LeaseExpired func() bool
	Fights       *Fights
	Held         *caps.Holder
	Ledger       *ledger.Ledger
	// Included, if set, has the only objects that may be written.
	Included func(object.ID) bool
	Exceeded caps.Exceeded
	// KeptWaiting are the Nodes that another install has found not to be whole.
	KeptWaiting []string

	Purpose Purpose
	// Turn is about the object that is being repaired, and holds nothing of those that it reads.
	Turn Turn
	// Decision is about the object that is being decided about.
	Decision Decision
}

// Turn is what one repair has found out.
type Turn struct {
	ID object.ID
	// RemovalsCounted says that the sweep has counted it as one that loses a key.
	RemovalsCounted bool
	// Opened are the labels that are removed without waiting for a sweep.
	Opened []string
	// AfterMissing, if set, says what waits until the missing keys are written.
	AfterMissing func(drift.Finding) bool
	// RecordErr is why the ledger has not taken its entries.
	RecordErr error
	Undoing   bool
	// Refused has the server's answer to the keys that a dry run has shown it to refuse.
	Refused map[policies.Key]error
}

// Decision is what one decision has found out.
type Decision struct {
	// OriginErr is why the ledger cannot say what an orphan has displaced, and RecallErr why it cannot say what is preserved.
	OriginErr, RecallErr error
	// Objections has, by the name of a label or taint, why the impact check blocks it. ImpactChecked says that there will be no more.
	Objections    map[string]string
	ImpactChecked bool
}

// Ask returns the first verdict that holds a write, or the zero one.
func (f *Facts) Ask(w Write) Verdict {
	for _, gate := range table {
		if f.Purpose == ForCount && !gate.inCounts {
			continue
		}
		if v := gate.ask(f, w); v.Held() {
			return v
		}
	}
	return Verdict{}
}

// Wrote tells the fights of a write, and uses up its approval. It returns the keys that are contested.
func (f *Facts) Wrote(revision string, uid types.UID, findings []drift.Finding) (contested []state.Contested) {
	if f.Fights != nil {
		contested = f.Fights.record(uid, findings)
	}
	if f.Held != nil {
		f.Held.Wrote(revision, func(yield func(caps.ChangeID) bool) {
			for _, finding := range findings {
				if finding.Result == drift.Done && !yield(ChangeID(uid, finding)) {
					return
				}
			}
		}, time.Now())
	}
	return contested
}

// HoldsAny reports whether a gate holds one of an object's findings that are planned.
func (f *Facts) HoldsAny(w Write, findings []drift.Finding) bool {
	return slices.ContainsFunc(findings, func(finding drift.Finding) bool {
		w.Finding = finding
		return finding.IsPlanned() && f.Ask(w).Held()
	})
}
