package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/dump"
	"github.com/metadrift/metadrift/internal/home"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/revision"
)

// Member is the options as they apply to one cluster.
type Member struct {
	Options
	Name   string           // "" unless it is one of --contexts
	Loader *revision.Loader // nil if there are no policies

	revision func() (*revision.Revision, error)
	polls    *polls
	homes    memo.Recent[string, home.Home]
}

func (m *Member) prepareSource(ctx context.Context) (err error) {
	if m.Origin.Location == "" {
		return nil
	}
	m.Loader, err = revision.NewLoader(m.Origin)
	m.polls = &polls{}
	m.revision = sync.OnceValues(func() (*revision.Revision, error) { return m.Loader.Load(ctx) })
	return err
}

// Revision returns the policies, which are loaded the first time that any member with the same path asks.
func (m *Member) Revision() (*revision.Revision, error) { return m.revision() }

// ErrNoDaemon means that the cluster has no state with a revision in it.
var ErrNoDaemon = errors.New("no daemon has saved a revision")

// InForce returns the source's revision, or without a source the one that the daemon has saved.
func (m *Member) InForce(ctx context.Context) (*revision.Revision, error) {
	if m.Loader != nil {
		return m.Revision()
	}
	flags := *m.Origin.Flags
	flags.FieldManager = revision.Defaults().With(flags).Manager // The state is this manager's.
	_, saved, err := m.sharedState(ctx, flags.FieldManager)
	if err == nil && saved.Revision == nil {
		err = ErrNoDaemon
	}
	if err != nil {
		return nil, err
	}
	return revision.CompileSaved(saved.Revision, &flags)
}

// Manager returns our field manager. It loads the policies, if there are any.
func (m *Member) Manager() (string, error) {
	if m.Loader == nil {
		return revision.Defaults().With(*m.Origin.Flags).Manager, nil
	}
	revision, err := m.Revision()
	if err != nil {
		return "", err
	}
	return revision.Settings.Manager, nil
}

// Opened is a cluster that has answered, or a dump that has been read.
type Opened struct {
	Config   reconcile.Config // for an engine that works on it
	Catalog  *cluster.Catalog
	Warnings []string
}

// Open connects to the cluster, or reads the dump.
func (m *Member) Open(ctx context.Context) (Opened, error) {
	config := reconcile.Config{Config: decide.Config{DryRun: m.DryRun}, Concurrency: m.Concurrency, Progress: m.Progress}
	if m.Coverage != nil {
		config.Decided = func(t *revision.Target, d decide.Decision) { m.Coverage.Add(t.Rules, d.Decision) }
	}
	if len(m.Dumps) > 0 {
		m.Progress.Begin("reading the dump")
		defer m.Progress.End()
		objects, err := dump.Read(m.Dumps, m.Scope.Namespace, os.Stdin, func() { m.Progress.Add(1) })
		if err != nil {
			return Opened{}, err
		}
		config.Reads = cluster.NewReads(objects)
		return Opened{config, objects.Catalog(), objects.Warnings()}, nil
	}
	client, catalog, err := m.Access.Connect(ctx)
	if err != nil {
		return Opened{}, err
	}
	config.Reads = cluster.NewReads(client)
	if config.Writer, err = reconcile.NewWriter(client.Config()); err != nil {
		return Opened{}, err
	}
	config.Ledger, err = m.Ledger()
	return Opened{Config: config, Catalog: catalog}, err
}

// Ledger returns our field manager's. It does not connect.
func (m *Member) Ledger() (*ledger.Ledger, error) {
	manager, err := m.Manager()
	if err != nil {
		return nil, err
	}
	config, err := m.Access.Config()
	if err != nil {
		return nil, err
	}
	place := ledger.Place{Remedy: m.Scope.Remedy, Find: func(ctx context.Context) (string, error) {
		found, err := m.Home(ctx, manager)
		return found.Namespace, err
	}}
	l, err := ledger.New(config, manager, place, clock.RealClock{})
	if flags := m.Origin.Flags; err == nil && flags != nil {
		l.SetRetention(flags.LedgerRetention)
	}
	return l, err
}

// Search returns what the flags and the kubeconfig say of where a field manager's state and ledger are.
func (m *Member) Search(manager string) home.Search {
	s := home.Search{Manager: manager, Named: m.StateNamespace, Limit: m.Scope.Namespace, Nearby: []string{m.Access.ContextNamespace()}}
	if m.NamesObject {
		s.Limit, s.Nearby = "", append([]string{s.Limit}, s.Nearby...)
	}
	return s
}

// Home finds a field manager's state and ledger. It gives the same answer each time, so that a command cannot use two.
func (m *Member) Home(ctx context.Context, manager string) (home.Home, error) {
	got := m.homes.Get(ctx, manager, time.Time{}, time.Now, func() (home.Home, error) {
		config, err := m.stateConfig()
		if err != nil {
			return home.Home{}, err
		}
		return home.Find(ctx, config, m.Search(manager))
	})
	return got.Value, got.Err
}

// OtherLedgers warns of each trusted namespace but the one in use that has a ledger of our field manager too.
func (m *Member) OtherLedgers(ctx context.Context, inUse string) (warnings []string) {
	manager, errManager := m.Manager()
	config, errConfig := m.stateConfig()
	if errManager != nil || errConfig != nil || m.StateNamespace != "" {
		return nil
	}
	found, _ := home.Existing(ctx, config, m.Search(manager)) // The ledger in use has just been read, and this only adds to that.
	for _, other := range found {
		if other.Found == home.ByLedger && other.Namespace != inUse {
			warnings = append(warnings, fmt.Sprintf("namespace %s has a ledger of this field manager too; to use it, pass --state-namespace %[1]s", other.Namespace))
		}
	}
	return warnings
}

// stateTimeout bounds each request, so that a cluster which does not answer holds up a fleet's result for no longer.
const stateTimeout = 10 * time.Second

// stateConfig has no rate limit: a pause must not queue behind the writes that it is to stop.
func (m *Member) stateConfig() (*rest.Config, error) {
	config, err := m.Access.Config()
	if err == nil {
		config.Timeout, config.RateLimiter = cmp.Or(config.Timeout, stateTimeout), nil
	}
	return config, err
}

// Kinds returns the cluster's. Offline it returns the built-in ones and no client, and so it does with the error if there is no cluster.
func (m *Member) Kinds(ctx context.Context, offline bool) (*cluster.Client, *cluster.Catalog, error) {
	if offline {
		return nil, cluster.BuiltinCatalog(), nil
	}
	client, catalog, err := m.Access.Connect(ctx)
	if err != nil {
		return nil, cluster.BuiltinCatalog(), fmt.Errorf("only built-in kinds are known: %w", err)
	}
	return client, catalog, nil
}
