package fleet

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/home"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/internal/status"
)

// sourceWait bounds the wait for Git, which an emergency stop must not depend on.
const sourceWait = 10 * time.Second

// Daemon is the way to one cluster's daemon, which is through its state.
type Daemon struct {
	*Member
	Manager string
	// Newest is the revision that the source has now, or "" if that is not known.
	Newest string
	// Err, if set, is why the field manager is not known.
	Err error

	source *revision.Loader // nil if none was given
	origin revision.Origin
}

// Store finds the daemon's state. If that is forbidden, its errors ask for these verbs.
func (d Daemon) Store(ctx context.Context, verbs ...string) (*state.Store, error) {
	if d.Err != nil {
		return nil, d.Err
	}
	found, err := d.Home(ctx, d.Manager)
	if err != nil {
		return nil, err
	}
	config, err := d.stateConfig()
	if err != nil {
		return nil, err
	}
	if found.Found < home.ByState { // A pause that is written where no daemon reads would be worse than an error.
		return nil, d.notFound(ctx, config)
	}
	return state.NewStore(config, found.Namespace, d.Manager, verbs...)
}

// Presence says what is known of the daemon of a state that has just been read.
func (m *Member) Presence(ctx context.Context, store *state.Store, current state.State) state.Presence {
	config, _ := m.stateConfig() // The store was made from it.
	return store.Presence(ctx, config, current, time.Now())
}

// Status reads all that the status command shows, but for the Others.
func (d Daemon) Status(ctx context.Context) (status.Status, error) {
	store, err := d.Store(ctx, "get")
	if err != nil {
		return status.Status{Context: d.Name}, err
	}
	s, err := d.readStatus(ctx, store)
	if err == nil {
		s.Ledger = d.ledgerStatus(ctx, store)
	}
	return s, err
}

// readStatus leaves out the ledger, which takes many requests.
func (d Daemon) readStatus(ctx context.Context, store *state.Store) (status.Status, error) {
	s := status.Status{Context: d.Name, Namespace: store.Namespace, Name: store.Name}
	current, err := store.Read(ctx)
	if apierrors.IsNotFound(err) {
		return s, d.notStarted(ctx, store, err)
	} else if err != nil {
		return s, err
	}
	s.State, s.NoLeaderSince = current, d.Presence(ctx, store, current).NoLeaderSince
	if d.knowsSource(current) && newestSeen(current) != d.Newest {
		s.Unseen = d.Newest
	}
	return s, nil
}

func newestSeen(s state.State) string {
	if s.Source.Newest == "" && s.Revision != nil {
		return s.Revision.ID
	}
	return s.Source.Newest
}

// knowsSource reports whether Newest is that of the daemon's source, or of the same branch by another address.
func (d Daemon) knowsSource(s state.State) bool {
	if s.Revision == nil || d.Newest == "" {
		return false
	}
	ref := revision.RefOf(d.Newest)
	return ref != "" && ref == revision.RefOf(newestSeen(s)) || d.source.Follows(s.Revision, d.Newest)
}

// ledgerStatus returns nil if the ledger is empty, or may not be read.
func (d Daemon) ledgerStatus(ctx context.Context, store *state.Store) *status.Ledger {
	config, _ := d.stateConfig() // The store was made from it.
	l, err := ledger.New(config, store.Manager, ledger.Place{Namespace: store.Namespace}, clock.RealClock{})
	if err == nil {
		err = l.Load(ctx, time.Now())
	}
	switch {
	case apierrors.IsForbidden(err):
		return nil
	case err != nil:
		return &status.Ledger{Error: err.Error()}
	}
	if usage := l.Usage(); usage.Entries > 0 {
		return &status.Ledger{Entries: usage.Entries, Used: usage.Used}
	}
	return nil
}

// ReadSource takes the daemon's field manager, and the newest revision, from a source. With an error the latter may still be set.
func (d *Daemon) ReadSource(ctx context.Context, origin revision.Origin) error {
	ctx, cancel := context.WithTimeout(ctx, sourceWait)
	defer cancel()
	loader, err := revision.NewLoader(origin)
	if err != nil {
		return err
	}
	d.source, d.origin = loader, origin
	loaded, err := loader.Load(ctx)
	if err != nil {
		d.Newest, _ = revision.Refusal(err)
		return err
	}
	d.Newest, d.Manager = loaded.ID, loaded.Settings.Manager
	return nil
}

// InContext puts a cluster's name before an error, if there are several.
func (m *Member) InContext(err error) error {
	if err == nil || m.Name == "" {
		return err
	}
	return fmt.Errorf("[%s] %w", m.Name, err)
}

// ClusterName is what to call the cluster in a report.
func (m *Member) ClusterName() string {
	return cmp.Or(m.Name, strings.Join(m.Dumps, ","), m.Access.Context(), "the cluster")
}
