package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
)

// answerWait is how long a daemon that holds no Lease has to show that it is running.
const answerWait = 3 * time.Second

// sync writes as the daemon of its field manager would: under the same pauses, and by the same policies.
func (m *Member) sync(ctx context.Context, config reconcile.Config, b *revision.Binding) *report.Report {
	store, current, err := m.sharedState(ctx, b.Revision.Settings.Manager)
	forbidden := apierrors.IsForbidden(err)
	if err == nil {
		err = m.checkDaemon(ctx, store, current, b.Revision)
	}
	switch {
	case errors.Is(err, errOtherPolicies) && m.DryRun:
		b = b.Reporting(b.Errors, append(slices.Clip(b.Warnings), "without --dry-run this would be refused: "+err.Error()))
	case err != nil && !forbidden:
		r := revision.Failed(err)
		r.Revision = b.Revision.ID
		return r
	}
	if current.Revision == nil { // A daemon's flags may give the ledger another retention than the settings do.
		reconcile.SetRetention(config.Ledger, b.Revision.Settings)
	}
	if !forbidden {
		following, stop := context.WithCancel(ctx)
		defer stop()
		config.Gates.Pauses = followPauses(following, store, current.Pauses)
	}
	if b.Target(cluster.NodeKind) != nil {
		config.Gates.KeptWaiting = m.keptWaiting(ctx, b.Revision.Settings.Manager)
	}
	warnings := len(b.Warnings)
	r := reconcile.New(config).Sync(ctx, b)
	switch {
	case r.Any(gate.IsPaused):
		r.Warnings = append(r.Warnings, fmt.Sprintf("paused: %s; metadrift resume ends a pause", config.Gates.Pauses()))
	case r.Summary.Written == 0 || !b.Revision.Settings.Ledger || config.Ledger.Err() != nil || len(r.Warnings) > warnings:
	case current.Revision == nil && m.mayShareManager(ctx, b.Revision.Settings.Manager):
		r.Warnings = append(r.Warnings, "this account cannot tell whether a daemon has the default field manager too, or is paused; "+
			"give a sync in one namespace a --field-manager of its own")
	case forbidden:
		r.Warnings = append(r.Warnings, fmt.Sprintf("it is not known whether anything is paused: %v; add that, or %s", err, b.Scope.Remedy))
	}
	return r
}

// mayShareManager reports whether a tenant has the default field manager, and may not look where that one's daemon usually is.
func (m *Member) mayShareManager(ctx context.Context, manager string) bool {
	config, err := m.stateConfig()
	if err != nil || m.Scope.Namespace == "" || m.StateNamespace != "" || manager != drift.DefaultManager {
		return false
	}
	usual, err := state.NewStore(config, state.DefaultNamespace, manager, "get")
	if err == nil {
		_, err = usual.Read(ctx)
	}
	return apierrors.IsForbidden(err)
}

// sharedState returns an empty state if there is none.
func (m *Member) sharedState(ctx context.Context, manager string) (*state.Store, state.State, error) {
	found, err := m.Home(ctx, manager)
	if err != nil {
		return nil, state.State{}, err
	}
	config, _ := m.stateConfig() // Home has used it.
	store, err := state.NewStore(config, found.Namespace, manager, "get")
	if err != nil {
		return nil, state.State{}, err
	}
	current, err := store.Read(ctx)
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return store, current, err
}

// Pauses returns those of a field manager. What is not known to be paused is not.
func (m *Member) Pauses(ctx context.Context, manager string) state.Pauses {
	if _, saved, err := m.sharedState(ctx, manager); err == nil {
		return saved.Pauses.At(time.Now())
	}
	return state.Pauses{}
}

// keptWaiting returns the Nodes whose startup taint the default field manager's daemon is holding, for a sync of another.
func (m *Member) keptWaiting(ctx context.Context, manager string) (nodes []string) {
	if manager == drift.DefaultManager {
		return nil
	}
	store, saved, err := m.sharedState(ctx, drift.DefaultManager)
	if err != nil || len(saved.WaitingNodes) == 0 || !m.Presence(ctx, store, saved).MayRun {
		return nil
	}
	for _, n := range saved.WaitingNodes {
		nodes = append(nodes, n.Name)
	}
	return nodes
}

// followPauses lets a pause stop a sync that is under way. While the state cannot be read, the pauses stay as they were.
func followPauses(ctx context.Context, store *state.Store, first state.Pauses) func() state.Pauses {
	var current atomic.Pointer[state.Pauses]
	current.Store(new(first.At(time.Now())))
	go func() {
		_ = wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
			if s, err := store.Read(ctx); !errors.As(err, new(*state.AccessError)) {
				current.Store(new(s.Pauses.At(time.Now())))
			}
			return false, nil
		})
	}()
	return func() state.Pauses { return *current.Load() }
}

var errOtherPolicies = errors.New("a daemon runs with this field manager and other policies, so each would take the other's keys for orphans")

// checkDaemon refuses a revision that a running daemon would undo, or that it has been told to keep out.
func (m *Member) checkDaemon(ctx context.Context, store *state.Store, current state.State, loaded *revision.Revision) error {
	saved, sameSource := current.Revision, false
	switch {
	case saved == nil && current.Source.Newest == loaded.ID, saved != nil && saved.ID == loaded.ID && m.Loader.Follows(saved, loaded.ID):
		return nil
	case saved != nil:
		if inForce, err := revision.CompileSaved(saved, nil); err == nil && inForce.SaysTheSame(loaded) {
			return nil
		}
		if current.Pauses.At(time.Now()).Revisions {
			return fmt.Errorf("new revisions are paused, and %s is the one in force; run metadrift resume --revisions, "+
				"or pass a --field-manager of its own", saved.ID)
		}
		sameSource = m.Loader.Follows(saved, loaded.ID)
		held := slices.ContainsFunc(current.Held, func(h state.Held) bool { return h.Revision != saved.ID })
		if sameSource && current.Source.Waits == "" && !held {
			if !m.DryRun { // Until the daemon has polled, it would write the older values back.
				_, _ = store.RequestPoll(ctx) // Otherwise its own poll is at most an interval away.
			}
			return nil
		}
	}
	presence := m.Presence(ctx, store, current)
	if !presence.MayRun {
		return nil
	}
	if !presence.Leads && !m.DryRun {
		if answers, err := store.Answers(ctx, answerWait); err == nil && !answers {
			return nil
		}
	}
	if sameSource {
		return fmt.Errorf("%w, since it keeps %s in force while a newer revision waits; metadrift status says how to let that in, "+
			"or pass a --field-manager of its own", errOtherPolicies, saved.ID)
	}
	source := "its source"
	if saved != nil {
		source = report.Line(saved.Source)
	}
	return fmt.Errorf("%w; pass a --field-manager of its own, or commit these policies to %s (the state is in %s/%s)",
		errOtherPolicies, source, store.Namespace, store.Name)
}
