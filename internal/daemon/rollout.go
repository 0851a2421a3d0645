package daemon

import (
	"context"
	"log/slog"
	"slices"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// rollout puts bindings in force. With maxChanges it counts a new revision first, and until that
// is within the cap the one in force goes on repairing after events. Only one goroutine may use it.
type rollout struct {
	loader     *reconcile.Loader
	reconciler *reconcile.Reconciler
	counted    *countedKinds
	saver      *stateSaver
	freeze     *freeze
	state      func() knownState
	log        *slog.Logger
	// watch has the cache follow these queries, and no others.
	watch func([]cluster.Query)
	// sweepAgain asks for another sweep.
	sweepAgain func(why string)
	// newRevision is called just before one with another id comes into force.
	newRevision func(*reconcile.Revision)

	packed *state.Revision // the revision in force, as it is saved
}

// tryToEnforce puts a binding in force and returns nil, or returns the count that holds it back.
func (r *rollout) tryToEnforce(ctx context.Context, b *reconcile.Binding) (held *reconcile.Sweep) {
	inForce := r.reconciler.Binding()
	saved := r.state().revisionOf(r.loader)
	// An earlier leader counted the saved revision, so a restart need not.
	resumable := inForce == nil && saved != nil && saved.Counted
	if resumable && saved.ID == b.Revision.ID {
		r.counted.add(saved.ID, b.Targets)
	}
	if b.Revision.Settings.MaxChanges != reconcile.NoCap && !r.counted.cover(b) {
		r.watch(queries(b, inForce))
		count := r.reconciler.Count(ctx, b)
		withinCap := !count.Caps().Changes.Held() && len(count.Scanned()) > 0
		switch {
		case ctx.Err() != nil:
			return count
		case withinCap:
			r.counted.add(b.Revision.ID, count.Scanned())
		case resumable:
			r.fallBack(ctx, saved, b)
			r.reconciler.CountInForce(ctx)
			return r.reconciler.Count(ctx, b) // Now without the edits that are held by themselves.
		case inForce == nil || inForce.Revision.ID != b.Revision.ID:
			r.reconciler.CountInForce(ctx)
			return count
		}
	}
	// A pause may have come, or a window closed, during the count.
	if w, kept := r.freeze.check(b.Revision); w.waits != "" {
		if kept != nil {
			r.sweepAgain("the new revision has to wait")
		}
		return r.reconciler.Count(ctx, b)
	}
	r.enforce(ctx, b, nil)
	r.freeze.inForce(b.Revision)
	return nil
}

// fallBack puts the saved revision in force while a newer one is held.
func (r *rollout) fallBack(ctx context.Context, saved *state.Revision, held *reconcile.Binding) {
	revision, err := r.loader.CompileSaved(saved)
	if err != nil {
		r.log.Error("the saved revision cannot be used", "error", err)
		return
	}
	r.log.Warn("starting from the saved revision", "revision", saved.ID)
	b := reconcile.Bind(revision, held.Catalog, held.Scope)
	r.counted.add(saved.ID, b.Targets)
	r.enforce(ctx, b, held)
}

// enforce keeps the watches of a held binding too, if there is one.
func (r *rollout) enforce(ctx context.Context, b, held *reconcile.Binding) {
	before := r.reconciler.Binding()
	if before == nil || before.Revision != b.Revision {
		r.pack(b.Revision)
	}
	saving := *r.packed
	saving.Counted = b.Revision.Settings.MaxChanges == reconcile.NoCap || r.counted.cover(b)
	// Saved before anything is written, so that a crash cannot leave keys that the state knows nothing of.
	r.saver.saveRevision(ctx, &saving, writtenKinds(b))
	if before == nil || before.Revision.ID != b.Revision.ID {
		r.log.Info("new revision", "revision", b.Revision.ID, "policies", len(b.Revision.Set.Policies()))
		r.newRevision(b.Revision)
	}
	r.reconciler.SetBinding(b)
	r.watch(queries(b, held))
}

func (r *rollout) pack(revision *reconcile.Revision) {
	rendered, err := revision.Set.YAML()
	if err == nil {
		r.packed, err = state.NewRevision(revision.ID, revision.Source, rendered)
	}
	if err != nil {
		r.log.Error("the revision cannot be saved", "error", err)
		// Its id still keeps the next leader from going back to an earlier one.
		r.packed = &state.Revision{ID: revision.ID, Source: revision.Source, TooLarge: true}
	}
}

func writtenKinds(b *reconcile.Binding) (kinds []string) {
	for _, t := range b.Targets {
		if slices.ContainsFunc(t.Rules.Policies(), (*policies.Policy).Writes) {
			kinds = append(kinds, t.Kind.String())
		}
	}
	return kinds
}

// queries merges what some bindings read into one query for each kind. A binding may be nil.
func queries(bindings ...*reconcile.Binding) (merged []cluster.Query) {
	for _, b := range bindings {
		if b == nil {
			continue
		}
		for _, q := range b.Queries() {
			i := slices.IndexFunc(merged, func(other cluster.Query) bool { return other.Kind == q.Kind })
			switch {
			case i >= 0:
				merged[i] = merged[i].With(q)
			case q.Kind.Namespaced || b.Scope.Namespace == "": // A tenant's Role cannot watch the others.
				merged = append(merged, cluster.Query{Kind: q.Kind, Namespace: b.Scope.Namespace}.With(q))
			}
		}
	}
	return merged
}
