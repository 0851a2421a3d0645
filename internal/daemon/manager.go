package daemon

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/revision"
)

// fieldManager is the daemon's. The state and the Lease are named after it, so once it is known it cannot change.
type fieldManager struct {
	once  sync.Once
	name  string
	known chan struct{}
}

// newFieldManager takes the name that a flag gave, or "".
func newFieldManager(given string) *fieldManager {
	m := &fieldManager{known: make(chan struct{})}
	if given != "" {
		m.propose(given)
	}
	return m
}

// propose returns the first name that was proposed.
func (m *fieldManager) propose(name string) string {
	m.once.Do(func() {
		m.name = name
		close(m.known)
	})
	return m.name
}

type loadFunc func(context.Context) (*revision.Revision, error)

// checking returns a load that takes the name from the first good revision, and refuses any that has another.
func (m *fieldManager) checking(load loadFunc) loadFunc {
	return func(ctx context.Context) (*revision.Revision, error) {
		loaded, err := load(ctx)
		if err != nil {
			return nil, err
		}
		if name := m.propose(loaded.Settings.Manager); name != loaded.Settings.Manager {
			err := fmt.Errorf("by the settings of %s the field manager is %q, and this daemon runs as %q; "+
				"revert that, or start a daemon under the new name and stop this one", loaded.ID, loaded.Settings.Manager, name)
			return nil, &revision.RefusedError{Revision: loaded.ID, Err: err}
		}
		return loaded, nil
	}
}

// await returns the name once it is known, or "" if ctx ends first. While the source cannot be read,
// it takes the default name if the state of that name has a saved revision of the source.
func (m *fieldManager) await(ctx context.Context, savedUnderDefault func() bool) string {
	for backoff := (wait.Backoff{Duration: time.Second, Factor: 2, Cap: 10 * time.Second, Steps: math.MaxInt}); ; {
		select {
		case <-m.known:
			return m.name
		case <-ctx.Done():
			return ""
		case <-time.After(backoff.Step()):
		}
		if savedUnderDefault() {
			m.propose(drift.DefaultManager)
		}
	}
}
