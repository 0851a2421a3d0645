package daemon

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/state"
)

const rediscoverEvery = 15 * time.Second

// choice is where a leader takes its revision from.
type choice int

const (
	useNone choice = iota // wait for a poll
	usePolled
	useSaved
)

// chooseRevision never lets the revision move back by itself. A poll from before the term began may be older
// than what the last leader applied, so it is used only if the state shows that it is not.
// saved is nil if the state has no revision of this source.
func chooseRevision(polled poll, termStarted time.Time, saved *state.Revision, stateReadable bool) choice {
	havePoll := polled.revision != nil
	switch {
	case havePoll && !polled.started.Before(termStarted):
		return usePolled
	case havePoll && saved != nil && saved.ID == polled.revision.ID:
		return usePolled
	case saved != nil:
		return useSaved
	case havePoll && stateReadable:
		return usePolled
	}
	return useNone
}

// revisionFollower works out which binding should be in force, from the source, the state and the cluster's kinds.
type revisionFollower struct {
	loader   *reconcile.Loader
	scope    reconcile.Scope
	poller   *poller
	state    func() knownState
	discover func(context.Context) (*cluster.Catalog, error)
	clock    clock.WithTicker
	log      *slog.Logger
	// termStarted is zero without an election, where no other replica can have led.
	termStarted time.Time
	offer       func(*reconcile.Binding)
	sweep       func(why string)

	revision                       *reconcile.Revision
	catalog                        *cluster.Catalog
	discoveryTrouble, savedTrouble condition
}

// followRevisions offers a new binding whenever the revision or the cluster's kinds may have changed.
func (f *revisionFollower) followRevisions(ctx context.Context) {
	if f.termStarted.IsZero() {
		f.poller.awaitFirst(ctx)
	} else {
		f.poller.pollNow(ctx)
	}
	rediscover := f.clock.NewTicker(rediscoverEvery)
	defer rediscover.Stop()
	for due, hungUp := true, false; ctx.Err() == nil; {
		if f.updateRevision() || due || f.catalog == nil {
			f.updateCatalog(ctx)
			f.bind()
		}
		if hungUp {
			f.sweep("SIGHUP")
		}
		var retry <-chan time.Time
		if f.catalog == nil {
			retry = f.clock.After(time.Second)
		}
		due, hungUp = false, false
		select {
		case <-ctx.Done():
		case <-retry:
		case <-f.poller.polled:
		case <-rediscover.C():
			due = true
		case <-f.poller.hungUp:
			due, hungUp = true, true
		}
	}
}

// updateRevision reports whether the revision changed.
func (f *revisionFollower) updateRevision() bool {
	polled, known := f.poller.latest(), f.state()
	saved := known.revisionOf(f.loader)
	before := f.revision
	switch chooseRevision(polled, f.termStarted, saved, known.readable) {
	case usePolled:
		f.revision = polled.revision
	case useSaved:
		if f.revision == nil {
			f.startFromSaved(saved)
		}
	case useNone:
	}
	return f.revision != before
}

func (f *revisionFollower) startFromSaved(saved *state.Revision) {
	revision, err := f.loader.CompileSaved(saved)
	f.savedTrouble.set(f.log, err, "the saved revision cannot be used", "the saved revision can be used")
	if err == nil {
		f.log.Warn("starting from the saved revision", "revision", saved.ID)
		f.revision = revision
	}
}

func (f *revisionFollower) updateCatalog(ctx context.Context) {
	catalog, err := f.discover(ctx)
	if ctx.Err() == nil {
		f.discoveryTrouble.set(f.log, err, "the cluster cannot be reached", "the cluster can be reached again")
	}
	if err == nil {
		f.catalog = catalog
	}
}

func (f *revisionFollower) bind() {
	if f.revision == nil || f.catalog == nil {
		return
	}
	scope := f.scope
	for _, kind := range f.state().Kinds {
		if f.catalog.Resolve(kind).Err == nil {
			scope.AlsoScan = append(slices.Clip(scope.AlsoScan), kind)
		}
	}
	f.offer(reconcile.Bind(f.revision, f.catalog, scope))
}
