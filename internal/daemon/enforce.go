package daemon

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/rollout"
	"github.com/metadrift/metadrift/internal/state"
)

// choice is a step of the rollout, with the counts that led to it.
type choice struct {
	rollout.Step
	offer
	counts map[string]*reconcile.Sweep // by revision; nil for one that needed no scan
}

// choose counts revisions for as long as the rollout asks for that. The facts are gathered anew each time,
// since a pause may have come, or a window closed, during a count.
func (t *term) choose(ctx context.Context, o offer) choice {
	c, withinCap := choice{offer: o, counts: map[string]*reconcile.Sweep{}}, map[string]bool{}
	for ctx.Err() == nil {
		f := t.facts(o.polled)
		f.WithinCap, f.Approved = withinCap, t.held.Admits(o.binding.Revision.ID)
		if c.Step = rollout.Next(f); c.Count == nil {
			break
		}
		b := t.bound(o, c.Count)
		if withinCap[c.Count.ID] = len(t.uncounted(b)) == 0; !withinCap[c.Count.ID] {
			t.reads.Follow(t.mandate.held, revision.Queries(b, t.reconciler.Binding()))
			count := t.reconciler.Count(ctx, b)
			c.counts[c.Count.ID], withinCap[c.Count.ID] = count, !count.Caps().Changes.Held() && len(count.Scanned()) > 0
		}
	}
	return c
}

func (t *term) bound(o offer, r *revision.Revision) *revision.Binding {
	if o.binding.Revision == r {
		return o.binding
	}
	return revision.Bind(r, o.binding.Catalog, o.binding.Scope)
}

// uncounted returns the targets that have not been counted while their revision was in force.
func (t *term) uncounted(b *revision.Binding) []*revision.Target {
	inForce := t.reconciler.Binding()
	return slices.DeleteFunc(slices.Clone(b.Targets), func(target *revision.Target) bool {
		kind := target.Kind.ID()
		return inForce != nil && inForce.Revision.ID == b.Revision.ID && inForce.Target(kind) != nil && !inForce.IsUncounted(kind)
	})
}

// enforce puts the chosen revision in force. It keeps the watches of a held binding too, if there is one.
func (t *term) enforce(ctx context.Context, c choice, held *revision.Binding) {
	before, b := t.reconciler.Binding(), t.bound(c.offer, c.Use)
	var uncounted []*revision.Target
	if count := c.counts[c.Use.ID]; count != nil {
		uncounted = slices.DeleteFunc(t.uncounted(b), func(target *revision.Target) bool {
			return !count.Caps().Changes.Held() && slices.ContainsFunc(count.Scanned(), func(s *revision.Target) bool { return s.Kind == target.Kind })
		})
	}
	t.beginRevision(before, c.Use)
	// Saved before anything is written, so that a crash cannot leave keys that the state knows nothing of.
	t.saveRevision(ctx, b, before == nil || before.Revision != c.Use, len(uncounted) == 0)
	if before == nil && c.Use != c.polled.revision {
		t.log.Warn("starting from the saved revision", "revision", c.Use.ID)
	}
	if before == nil || before.Revision.ID != c.Use.ID {
		t.log.Info("new revision", "revision", c.Use.ID, "policies", len(c.Use.Set.Policies()))
		t.fights.Forget()
		t.metrics.repairs.setPolicies(c.Use)
	}
	reconcile.SetRetention(t.ledger, c.Use.Settings)
	t.reconciler.SetBinding(b.WithUncounted(uncounted))
	t.reads.Follow(t.mandate.held, revision.Queries(b, held))
}

// noteWaiting tells of a revision that a pause or a window keeps out, and holds it for an approval if that could let it in.
func (t *term) noteWaiting(ctx context.Context, c choice) {
	if c.Waits == state.WaitsForWindow {
		t.reconciler.CountForWindow(ctx, c.binding)
	} else {
		t.held.EndWindow()
	}
	now := waiting{c.binding.Revision.ID, c.Waits, c.Opens}
	if before := t.sweeps.waiting.Swap(&now); c.Waits != "" && (before == nil || before.revision != now.revision || before.waits != now.waits) {
		t.log.Warn("a new revision waits, and the one in force goes on repairing", "revision", now.revision, "for", string(now.waits))
	}
}

// waiting is the newest revision, and what keeps it out, if anything.
type waiting struct {
	revision string
	waits    state.Waits
	opens    time.Time
}

func (t *term) waiting() waiting { return ptr.Deref(t.sweeps.waiting.Load(), waiting{}) }
