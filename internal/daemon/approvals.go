package daemon

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// heldInStatus keeps the state small. The others show as these are dealt with.
const heldInStatus = 50

// approvals tells of the changes that the caps hold, and answers the approve command.
type approvals struct {
	reconciler *reconcile.Reconciler
	freeze     *freeze
	store      *state.Store
	current    func() knownState
	saver      *stateSaver
	recorder   *recorder
	log        *slog.Logger
	sweep      func(why string)
	dryRun     bool
	// heldChanged and asked wake it.
	heldChanged, asked signal
	trouble            condition

	mu   sync.Mutex
	told map[string]bool // by id
}

func (a *approvals) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.heldChanged:
		case <-a.asked:
		}
		a.answer(ctx)
		a.publish(ctx)
	}
}

// held returns what the caps and a closed window hold. It reports false until a scan has been counted.
func (a *approvals) held() ([]*reconcile.HeldChange, bool) {
	held, known := a.reconciler.Held()
	if window := a.freeze.current().held; window != nil {
		held = append([]*reconcile.HeldChange{window}, held...)
	}
	return held, known
}

// publish puts what is held into the state, and tells of each change once, in the log and in an Event.
func (a *approvals) publish(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	held, known := a.held()
	if !known {
		return
	}
	told := map[string]bool{}
	var saving []state.Held
	for _, h := range held[:min(len(held), heldInStatus)] {
		saving = append(saving, heldAsSaved(h))
		told[h.ID] = true
		if !a.told[h.ID] {
			a.recorder.held(a.about(h), h)
		}
	}
	a.told = told
	a.saver.saveHeld(ctx, saving)
}

// about returns what a held change's Event is about: the edited object, or else the state.
func (a *approvals) about(h *reconcile.HeldChange) *policies.Object {
	if h.EditedObject != nil {
		return h.EditedObject
	}
	return &policies.Object{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: a.store.Namespace, Name: a.store.Name, UID: a.current().UID},
	}
}

func heldAsSaved(h *reconcile.HeldChange) state.Held {
	saved := state.Held{ID: h.ID, Cause: string(h.Cause), Revision: h.Revision, Count: h.Count, Reason: h.Reason}
	if h.Cause == reconcile.ByEdit {
		saved.Object = new(h.Edited.StateObject())
	}
	for _, c := range h.Commonest {
		saved.Changes = append(saved.Changes, state.Change{Change: c.Words, Objects: c.Objects})
	}
	for _, id := range h.Examples {
		saved.Examples = append(saved.Examples, id.String())
	}
	return saved
}

func editedObjects(held []state.Held) (ids []reconcile.ObjectID) {
	for _, h := range held {
		if o := h.Object; o != nil {
			ids = append(ids, reconcile.ObjectID{Kind: schema.GroupKind{Group: o.Group, Kind: o.Kind}, Namespace: o.Namespace, Name: o.Name})
		}
	}
	return ids
}

// answer saves its answer before it acts on it, so that no later leader can use the approval again.
// A failure is tried again after the state's next reading.
func (a *approvals) answer(ctx context.Context) {
	approval := a.current().Approval
	held, known := a.held()
	if approval == nil || approval.Answer != "" || !known || a.dryRun {
		return
	}
	answer := state.Outdated
	i := slices.IndexFunc(held, func(h *reconcile.HeldChange) bool { return h.ID == approval.ID })
	if i >= 0 {
		answer = state.Accepted
	}
	bounded, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	answered, err := a.store.Answer(cluster.WithPermit(bounded, a.saver.permit), *approval, answer)
	if ctx.Err() == nil {
		a.trouble.set(a.log, err, "an approval is ignored, because the answer to it cannot be saved in the state", "the approval is answered")
	}
	switch {
	case !answered:
	case i < 0:
		a.log.Warn("an approval is ignored, because the held change is no longer the one that was approved", "id", approval.ID)
	default:
		a.log.Info("approved", "id", approval.ID, "revision", held[i].Revision, "objects", held[i].Count)
		a.reconciler.Approve(held[i])
		if cause := held[i].Cause; cause == reconcile.ByRevision || cause == reconcile.ByWindow {
			a.freeze.approve(held[i])
		}
		a.sweep("approved")
	}
}
