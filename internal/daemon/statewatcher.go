package daemon

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

const (
	stateTimeout = 10 * time.Second
	// rereadState is how often the state is read though its watch shows nothing: a watch can go silent unnoticed.
	rereadState = 5 * time.Second
)

// knownState is the state as it was last read.
type knownState struct {
	state.State
	// readable is false if it is not known what the ConfigMap holds, apart from the pauses.
	readable bool
}

// revisionOf returns the saved revision, or nil if there is none of this source.
func (s knownState) revisionOf(source *revision.Loader) *state.Saved {
	if s.Revision == nil || !source.Follows(s.Revision, "") {
		return nil
	}
	return s.Revision
}

// stateWatcher follows the state ConfigMap.
type stateWatcher struct {
	client  *cluster.Client
	store   *state.Store
	log     *slog.Logger
	metrics *metrics
	trouble condition

	resumed signal // a pause has ended
	changed signal // it has been read, or the leader wants another

	// poll is called when status, or another replica, asks for one.
	poll func(request string)

	reading sync.Mutex // so that an earlier read cannot overwrite a later one
	known   atomic.Pointer[knownState]
}

func newStateWatcher(client *cluster.Client, store *state.Store, log *slog.Logger, m *metrics, poll func(string)) *stateWatcher {
	w := &stateWatcher{
		client: client, store: store, log: log, metrics: m, poll: poll, resumed: newSignal(), changed: newSignal(),
	}
	w.known.Store(&knownState{})
	return w
}

func (w *stateWatcher) current() knownState { return *w.known.Load() }

func (w *stateWatcher) pauses() state.Pauses { return w.known.Load().Pauses }

func (w *stateWatcher) run(ctx context.Context) {
	changed := newSignal()
	configMaps := cluster.Kind{Resource: corev1.SchemeGroupVersion.WithResource("configmaps"), Name: "ConfigMap", Namespaced: true}
	query := cluster.Query{Kind: configMaps, Namespace: w.store.Namespace, Name: w.store.Name, Whole: true}
	watch := w.client.Watch(ctx, query, cluster.Handler{
		Changed: func(cluster.Query, *policies.Object, *policies.Object) { changed.send() },
		Health:  func(cluster.Query, error) { changed.send() },
	})
	defer watch.Stop()
	for ctx.Err() == nil {
		watching := watch.Err() == nil
		pause := rereadState
		switch err := w.read(ctx); {
		case apierrors.IsForbidden(err):
			pause = 10 * time.Second
		case err != nil:
			pause = time.Second
		case !watching:
			pause = 500 * time.Millisecond // A pause must still take effect within a second.
		}
		if end := w.pauses().NextEnd(); !end.IsZero() {
			pause = min(pause, time.Until(end))
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(pause):
		}
	}
}

// refresh reads the state, and tries until it has or ctx ends: nothing may be written before the pauses are known.
// It gives up if the read is forbidden, since repairs matter more than a state that we may not have.
func (w *stateWatcher) refresh(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		err := w.read(ctx)
		return err == nil || apierrors.IsForbidden(err), nil
	})
}

// read returns an error only if the ConfigMap could not be fetched. The pauses then stay as they were.
func (w *stateWatcher) read(ctx context.Context) error {
	w.reading.Lock()
	defer w.reading.Unlock()
	bounded, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	next, err := w.store.Read(bounded)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if apierrors.IsNotFound(err) {
		err = nil
	}
	w.trouble.set(w.log, err, "the state cannot be read", "the state can be read again")
	w.metrics.stateReadable.Store(err == nil)
	before := w.current()
	if errors.As(err, new(*state.AccessError)) {
		next = before.State
		next.Pauses = next.Pauses.At(time.Now())
		w.known.Store(&knownState{State: next})
		w.notePauses(before.Pauses, next.Pauses)
		return err
	}
	next.Pauses = next.Pauses.At(time.Now())
	if next.PollRequest != before.PollRequest {
		w.poll(next.PollRequest)
	}
	w.known.Store(&knownState{State: next, readable: err == nil})
	w.notePauses(before.Pauses, next.Pauses)
	w.changed.send()
	return nil
}

func (w *stateWatcher) notePauses(before, now state.Pauses) {
	if before.String() != now.String() {
		w.log.Warn("the pauses changed", "paused", now.String())
		w.metrics.paused.Set(number(now.All))
		w.metrics.pausedObjects.Set(float64(len(now.Objects)))
		w.metrics.pausedPolicies.Set(float64(len(now.Policies)))
	}
	if slices.ContainsFunc(before.Selectors(), func(s state.Selector) bool { return !now.Has(s) }) {
		w.resumed.send()
	}
}
