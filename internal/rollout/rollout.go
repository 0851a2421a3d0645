package rollout

import (
	"cmp"
	"time"

	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/schedule"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// Facts are all that the choice depends on.
type Facts struct {
	Now time.Time
	// InForce is nil until this leader has put one in force.
	InForce *revision.Revision
	// Polled is the last good revision of the source, or nil. PolledInTerm says that its poll began after this leader did.
	Polled       *revision.Revision
	PolledInTerm bool
	// Saved is what the state says is in force. StateReadable is false if that is not known.
	Saved         Saved
	StateReadable bool
	// Paused says that new revisions are, and Approved that Newest has been.
	Paused, Approved bool
	// WithinCap has the results of the counts for this sweep, by the revision's id.
	WithinCap map[string]bool
}

// Saved is the state's revision. The zero one stands for none.
type Saved struct {
	ID string
	// Revision is nil if it cannot be used. It is needed only while none is in force.
	Revision *revision.Revision
	// SameSource says that it came from this daemon's source, and Counted that it was within the cap.
	SameSource, Counted bool
}

// Step is what the leader does next.
type Step struct {
	// Count, if set, has to be counted first. Nothing else is set then.
	Count *revision.Revision
	// Use is the one to be in force, or nil.
	Use *revision.Revision
	// Held, if set, is only counted, and Use is then not swept: the held one may be the fix for it.
	Held *revision.Revision
	// Waits, if set, is why the newest may not take over. Opens is when its window does, if that is known.
	Waits state.Waits
	Opens time.Time
}

// Newest returns the revision that should be in force if nothing kept it out, or nil. It never moves back by itself: a poll from
// before the term may be older than what the last leader applied, so it is used only if the state shows that it is not.
func (f Facts) Newest() *revision.Revision {
	switch {
	case f.Polled != nil && (f.PolledInTerm || f.Saved.SameSource && f.Saved.ID == f.Polled.ID):
		return f.Polled
	case f.Saved.SameSource:
		return cmp.Or(f.InForce, f.Saved.Revision)
	case f.Polled != nil && f.StateReadable:
		return f.Polled
	}
	return f.InForce
}

// Next returns the zero Step if there is no revision yet.
func Next(f Facts) (step Step) {
	newest := f.Newest()
	if newest == nil {
		return step
	}
	step.Use = newest
	if step.Waits, step.Opens = f.freeze(newest); step.Waits != "" {
		if step.Use = cmp.Or(f.InForce, f.Saved.Revision); step.Use == nil {
			step.Held = newest
			return step
		}
	}
	// An earlier leader counted the saved revision, so a restart need not.
	resumable := f.InForce == nil && f.Saved.SameSource && f.Saved.Counted
	switch within, counted := f.WithinCap[step.Use.ID]; {
	case step.Use.Settings.MaxChanges == caps.None, within, resumable && f.Saved.ID == step.Use.ID:
	case !counted:
		return Step{Count: step.Use}
	case f.InForce != nil && f.InForce.ID == step.Use.ID: // Its own sweep holds what is past the cap.
	case resumable:
		step.Held, step.Use = step.Use, f.Saved.Revision
	default:
		step.Held, step.Use = step.Use, f.InForce
	}
	return step
}

// freeze says whether a pause or a window keeps the newest revision out.
func (f Facts) freeze(newest *revision.Revision) (state.Waits, time.Time) {
	id, kept := f.Saved.ID, f.Saved.Revision
	if f.InForce != nil {
		id, kept = f.InForce.ID, f.InForce
	}
	switch {
	case id == "" || id == newest.ID:
	case f.Paused:
		return state.WaitsForResume, time.Time{}
	case kept != nil && !f.Approved:
		if open, opens := windowsOf(kept.Settings.Windows).Open(f.Now); !open && !kept.SaysTheSame(newest) {
			return state.WaitsForWindow, opens.UTC()
		}
	}
	return "", time.Time{}
}

func windowsOf(given []policies.Window) (windows schedule.Windows) {
	for _, w := range given {
		starts, _ := schedule.Parse(w.Schedule) // Loading has checked it.
		windows = append(windows, schedule.Window{Deny: w.Kind == "deny", Starts: starts, Duration: w.Duration})
	}
	return windows
}
