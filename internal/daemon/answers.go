package daemon

import (
	"context"
	"slices"

	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/state"
)

// confirmPauses answers the pause and resume commands. A failure is tried again after the state's next reading.
func (t *term) confirmPauses(ctx context.Context, trouble *condition) {
	request := t.state.current().Unconfirmed
	if request == "" {
		return
	}
	if err := t.writeState(ctx, func(ctx context.Context) error { return t.store.Confirm(ctx, request) }); ctx.Err() == nil {
		trouble.set(t.log, err,
			"the pauses are in effect, but the state cannot be saved, so metadrift pause and resume get no confirmation", "the pauses are confirmed")
	}
}

// answerApproval saves its answer before it acts on it, so that no later leader can use the approval again.
// A failure is tried again after the state's next reading.
func (t *term) answerApproval(ctx context.Context, trouble *condition) {
	approval := t.state.current().Approval
	held, known := t.held.List()
	if approval == nil || approval.Answer != "" || !known {
		return
	}
	answer, answered := state.Outdated, false
	i := slices.IndexFunc(held, func(h *caps.Held) bool { return h.ID == approval.ID })
	if i >= 0 {
		answer = state.Accepted
	}
	err := t.writeState(ctx, func(ctx context.Context) (err error) {
		answered, err = t.store.Answer(ctx, *approval, answer)
		return err
	})
	if ctx.Err() == nil {
		trouble.set(t.log, err, "an approval is ignored, because the answer to it cannot be saved in the state", "the approval is answered")
	}
	switch {
	case !answered:
	case i < 0:
		t.log.Warn("an approval is ignored, because the held change is no longer the one that was approved", "id", approval.ID)
	default:
		t.log.Info("approved", "id", approval.ID, "revision", held[i].Revision, "objects", held[i].Count)
		t.reconciler.Approve(held[i])
		t.requestSweep("approved")
	}
}
