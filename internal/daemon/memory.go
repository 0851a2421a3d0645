package daemon

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/internal/yamldoc"
	"github.com/metadrift/metadrift/policies"
)

const stateTimeout = 10 * time.Second

// memory follows the state ConfigMap.
type memory struct {
	*daemon
	store   *state.Store
	known   chan struct{} // closed once the pauses have been read; nothing is written before
	resumed signal

	reading, writing condition

	mu                sync.RWMutex
	state             state.State
	readErr, writeErr error
}

func newMemory(d *daemon, store *state.Store) *memory {
	return &memory{daemon: d, store: store, known: make(chan struct{}), resumed: newSignal()}
}

func (m *memory) run(ctx context.Context) {
	changed := newSignal()
	markKnown := sync.OnceFunc(func() { close(m.known) })
	configMaps := cluster.Kind{Resource: corev1.SchemeGroupVersion.WithResource("configmaps"), Name: "ConfigMap", Namespaced: true}
	query := cluster.Query{Kind: configMaps, Namespace: m.store.Namespace, Name: m.store.Name, Whole: true}
	watch := m.client.Watch(ctx, query, cluster.Handler{
		Changed: func(cluster.Query, *policies.Object, *policies.Object) { changed.send() },
		Health:  func(cluster.Query, error) { changed.send() },
	})
	for ctx.Err() == nil {
		// While the watch is down, a pause must still take effect within a second.
		var retry <-chan time.Time
		watchErr := watch.Wait(ctx)
		switch err := m.read(ctx); {
		case apierrors.IsForbidden(err):
			markKnown() // Repairs matter more than a state that we may not have.
			retry = time.After(10 * time.Second)
		case err != nil:
			retry = time.After(time.Second)
		case watchErr != nil:
			retry = time.After(500 * time.Millisecond)
			fallthrough
		default:
			markKnown()
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-retry:
		}
	}
}

// read returns an error only if the ConfigMap could not be fetched. The pauses then stay as they were.
func (m *memory) read(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	next, err := m.store.Read(bounded)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if apierrors.IsNotFound(err) {
		err = nil
	}
	m.reading.set(m.Log, err, "the state cannot be read", "the state can be read again")
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readErr = err
	m.metrics.stateHealthy.Set(number(m.readErr == nil && m.writeErr == nil))
	if errors.As(err, new(*state.AccessError)) {
		return err
	}
	before := m.state.Pauses
	m.state = next
	if before.String() != next.Pauses.String() {
		m.Log.Warn("the pauses changed", "paused", next.Pauses.String())
		m.metrics.paused.Set(number(next.Pauses.All))
		m.metrics.pausedObjects.Set(float64(len(next.Pauses.Objects)))
	}
	resumed := func(o state.Object) bool { return !slices.Contains(next.Pauses.Objects, o) }
	if before.All && !next.Pauses.All || slices.ContainsFunc(before.Objects, resumed) {
		m.resumed.send()
	}
	return nil
}

func (m *memory) current() state.State {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.state
}

// hold is the pauses, as the engine takes them.
func (m *memory) hold(id reconcile.ObjectID, _ *policies.Object, _ drift.Finding) (drift.Result, string) {
	object := state.Object{Group: id.Kind.Group, Kind: id.Kind.Kind, Namespace: id.Namespace, Name: id.Name}
	if p := m.current().Pauses; p.All || slices.Contains(p.Objects, object) {
		return drift.Skipped, "paused"
	}
	return "", ""
}

func (m *memory) hasRevision() bool {
	r := m.current().Revision
	return r != nil && r.Source == m.Loader.String() && !r.TooLarge
}

// revision returns the saved revision, or nil if there is none of this source.
func (m *memory) revision() (*reconcile.Revision, error) {
	saved := m.current().Revision
	if saved == nil || saved.Source != m.Loader.String() {
		return nil, nil
	}
	rendered, err := saved.Policies()
	if err != nil {
		return nil, err
	}
	// Each policy is a document of its own, since together they may be more than one file can hold.
	var documents []policies.Document
	for text := range yamldoc.Split(rendered) {
		documents = append(documents, policies.Document{File: "the saved revision", Data: text})
	}
	return m.Loader.Compile(saved.ID, documents)
}

// save changes the state if that would change anything. A failure is reported, and repairs go on.
func (m *memory) save(ctx context.Context, change func(*state.State)) {
	before := m.current()
	after := before
	change(&after)
	if m.DryRun || reflect.DeepEqual(before, after) {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	err := m.store.Update(bounded, change)
	if ctx.Err() != nil {
		return
	}
	if err == nil && after.Revision != nil && after.Revision.TooLarge {
		err = state.ErrTooLarge
	}
	m.writing.set(m.Log, err, "the state cannot be saved", "the state is saved again")
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writeErr = err
	m.metrics.stateHealthy.Set(number(m.readErr == nil && m.writeErr == nil))
}
