package reconcile

import (
	"slices"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/queue"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// Result is what became of one object's turn with a worker.
type Result struct {
	ID       object.ID
	Revision string
	// Object is the state that was last decided about. It is nil if the object is gone, or could not be read.
	Object   *policies.Object
	Findings []drift.Finding
	Verdicts map[policies.Key]gate.Verdict
	Failures []policies.Failure
	decide.Checked
	// Latest is the object's metadata after our last write, or nil if there was none.
	Latest *policies.Object
	// Restored are the preserved keys that were put back.
	Restored []policies.Key
	// Contested are the keys that were written, and that something keeps undoing.
	Contested []state.Contested
	// EventTime is when a watch event asked for the repair, or zero.
	EventTime time.Time
	// Outcome is Unfinished if related objects should be repaired first, or another revision has come into force.
	// Findings then has only what was done until then.
	queue.Outcome
}

// Partial reports whether Findings may lack keys that are still wrong.
func (r Result) Partial() bool {
	return r.Unfinished || r.Failed && (r.Object == nil || len(r.Findings) == 0)
}

func (r *repair) result() Result {
	d := r.decision
	result := Result{ID: r.task.ID, Revision: r.binding.Revision.ID, Object: r.object, Latest: r.latest, EventTime: r.task.EventTime}
	result.Restored = d.Restored(r.done, drift.Done)
	if r.superseded || len(d.WaitingFor) > 0 {
		result.Findings, result.Checked, result.Outcome = r.done, r.checked, queue.Outcome{Unfinished: true, WaitingFor: d.WaitingFor}
		return result
	}
	result.Findings, result.Verdicts, result.Failures = withDone(d.Findings, r.done), d.Verdicts, d.Failures
	result.Checked = d.After(r.checked, r.done)
	result.Failed = len(d.Failures) > 0 || slices.ContainsFunc(result.Findings, func(f drift.Finding) bool { return f.Result == drift.Failed })
	for _, verdict := range d.Verdicts {
		if verdict.RetryAfter > 0 && (result.RetryAfter == 0 || verdict.RetryAfter < result.RetryAfter) {
			result.RetryAfter = verdict.RetryAfter
		}
	}
	return result
}
