package daemon

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/schedule"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// freeze keeps a new revision out while revisions are paused, or the windows of the one in force are closed.
// That one goes on being swept. After a restart it is the saved one, whatever source the daemon has been given.
type freeze struct {
	loader     *reconcile.Loader
	reconciler *reconcile.Reconciler
	state      func() knownState
	clock      clock.PassiveClock
	log        *slog.Logger
	saved      *reconcile.Revision // compiled from the state; only the sweeper uses it

	mu       sync.Mutex
	waiting  waiting
	approved *reconcile.HeldChange // of a revision that is not in force yet
}

// waiting is a revision that is kept out. The zero one stands for none.
type waiting struct {
	revision string
	waits    state.Waits
	opens    time.Time
	held     *reconcile.HeldChange // what an approval would let through the window
}

func (f *freeze) current() waiting {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.waiting
}

// approve lets a held revision through a closed window.
func (f *freeze) approve(held *reconcile.HeldChange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.approved, f.waiting.held = held, nil
}

// kept returns the id of the revision in force, which after a restart is the saved one, and that revision if it can be used.
func (f *freeze) kept() (id string, revision *reconcile.Revision) {
	if b := f.reconciler.Binding(); b != nil {
		return b.Revision.ID, b.Revision
	}
	saved := f.state().Revision
	if saved == nil {
		return "", nil
	}
	if f.saved == nil || f.saved.ID != saved.ID {
		f.saved, _ = f.loader.CompileSaved(saved) // The state's own errors say why not.
	}
	return saved.ID, f.saved
}

// check says whether a revision has to wait, and returns the one to go on with if so. That is nil if it cannot be used.
func (f *freeze) check(offered *reconcile.Revision) (waiting, *reconcile.Revision) {
	if saved := f.state().Revision; f.reconciler.Binding() == nil && (saved == nil || saved.ID == offered.ID) {
		return waiting{}, nil
	}
	id, kept := f.kept()
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case id == offered.ID:
	case f.state().Pauses.Revisions:
		return waiting{revision: offered.ID, waits: state.WaitsForResume}, kept
	case kept != nil && (f.approved == nil || f.approved.Revision != offered.ID):
		if open, opens := windowsOf(kept.Settings.Windows).Open(f.clock.Now()); !open && !kept.SaysTheSame(offered) {
			return waiting{revision: offered.ID, waits: state.WaitsForWindow, opens: opens.UTC()}, kept
		}
	}
	return waiting{}, kept
}

// choose returns the binding to sweep by: the offered one, or while that waits, the one in force.
func (f *freeze) choose(ctx context.Context, offered *reconcile.Binding) *reconcile.Binding {
	w, kept := f.check(offered.Revision)
	if w.waits == state.WaitsForWindow {
		w.held = f.reconciler.CountForWindow(ctx, offered)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if w.waits != "" && (w.revision != f.waiting.revision || w.waits != f.waiting.waits) {
		f.log.Warn("a new revision waits, and the one in force goes on repairing", "revision", w.revision, "for", string(w.waits))
	}
	f.waiting = w
	switch approved := f.approved; {
	case approved == nil:
	case approved.Revision != offered.Revision.ID:
		f.approved = nil // Its revision is no longer the newest.
	case w.waits == "":
		f.reconciler.Approve(approved) // A sweep of the revision in force has ended any earlier approval.
	default:
		f.waiting.held = nil
	}
	if w.waits == "" || kept == nil {
		return offered
	}
	return reconcile.Bind(kept, offered.Catalog, offered.Scope)
}

// inForce ends the approval of a revision that has taken over.
func (f *freeze) inForce(revision *reconcile.Revision) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.approved != nil && f.approved.Revision == revision.ID {
		f.approved = nil
	}
}

func windowsOf(given []policies.Window) (windows schedule.Windows) {
	for _, w := range given {
		starts, _ := schedule.Parse(w.Schedule) // Loading has checked it.
		windows = append(windows, schedule.Window{Deny: w.Kind == "deny", Starts: starts, Duration: w.Duration})
	}
	return windows
}
