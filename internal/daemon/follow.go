package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/rollout"
)

const rediscoverEvery = 15 * time.Second

// offer is the newest revision, bound to the cluster's kinds, and the poll that it was chosen by.
type offer struct {
	polled  poll
	binding *revision.Binding // nil before the first
}

// follow makes a new offer whenever the revision or the cluster's kinds may have changed.
func (t *term) follow(ctx context.Context) {
	if t.mandate.started.IsZero() {
		t.poller.awaitSince(ctx, time.Time{})
	} else {
		t.poller.pollNow(ctx)
	}
	rediscover := time.NewTicker(rediscoverEvery)
	defer rediscover.Stop()
	var catalog *cluster.Catalog
	var newest *revision.Revision
	var trouble condition
	for due, hungUp := true, false; ctx.Err() == nil; {
		polled, before := t.poller.latest(), newest
		if newest = cmp.Or(t.facts(polled).Newest(), before); newest != before || due || catalog == nil {
			found, err := t.client.Discover(ctx)
			if ctx.Err() == nil {
				trouble.set(t.log, err, "the cluster cannot be reached", "the cluster can be reached again")
			}
			if catalog = cmp.Or(found, catalog); newest != nil && catalog != nil {
				t.offer(offer{polled, t.bind(newest, catalog)})
			}
		}
		if hungUp {
			t.requestSweep("SIGHUP")
		}
		var retry <-chan time.Time
		if catalog == nil {
			retry = time.After(time.Second)
		}
		due, hungUp = false, false
		select {
		case <-ctx.Done():
		case <-retry:
		case <-t.poller.polled:
		case <-rediscover.C:
			due = true
		case <-t.poller.hungUp:
			due, hungUp = true, true
		}
	}
}

// facts gathers what the choice of revision depends on, but for the counts and the approval.
func (t *term) facts(polled poll) rollout.Facts {
	known := t.state.current()
	f := rollout.Facts{
		Now: time.Now(), Polled: polled.revision, PolledInTerm: !polled.started.Before(t.mandate.started),
		StateReadable: known.readable, Paused: known.Pauses.Revisions,
	}
	if b := t.reconciler.Binding(); b != nil {
		f.InForce = b.Revision
	}
	saved := known.Revision
	if saved == nil {
		return f
	}
	f.Saved = rollout.Saved{ID: saved.ID, SameSource: t.config.Loader.Follows(saved, ""), Counted: saved.Counted}
	if f.InForce == nil && f.Newest() != nil && f.Newest().ID == saved.ID {
		return f // Compiling it would only delay the start.
	}
	if f.InForce == nil {
		f.Saved.Revision = t.saved.Get(saved.ID, func() *revision.Revision {
			compiled, err := revision.CompileSaved(saved, t.config.Loader.Flags())
			if err != nil {
				t.log.Error("the saved revision cannot be used", "error", err)
			}
			return compiled
		})
	}
	return f
}

// bind also scans the kinds that may still have keys of ours.
func (t *term) bind(r *revision.Revision, catalog *cluster.Catalog) *revision.Binding {
	scope := t.config.Scope
	for _, kind := range t.state.current().Kinds {
		if catalog.Resolve(kind).Err == nil {
			scope.AlsoScan = append(slices.Clip(scope.AlsoScan), kind)
		}
	}
	return revision.Bind(r, catalog, scope)
}

// offer gives the binding for the next sweep, and asks for one if the revision or its meaning in this cluster has changed.
func (t *term) offer(next offer) {
	t.sweeps.mu.Lock()
	defer t.sweeps.mu.Unlock()
	before, b := t.sweeps.offer.binding, next.binding
	t.sweeps.offer = next
	switch {
	case before == nil:
		t.requestSweep("start")
	case before.Revision != b.Revision:
		t.sweeps.stopLast() // It may be writing what the new revision reverts.
		t.requestSweep("new revision")
	case shape(before) != shape(b):
		t.requestSweep("the cluster's kinds changed")
	default:
		return
	}
	for _, warning := range b.Warnings {
		t.log.Warn(warning)
	}
}

func (t *term) offered() offer {
	t.sweeps.mu.Lock()
	defer t.sweeps.mu.Unlock()
	return t.sweeps.offer
}

// shape is what a binding reads and cannot read. Kinds that are only scanned for orphans come and go without a sweep.
func shape(b *revision.Binding) string {
	var targeted []cluster.Query
	for _, t := range b.Targets {
		if len(t.Rules.Policies()) > 0 {
			targeted = append(targeted, t.Query)
		}
	}
	return fmt.Sprintf("%#v %d %v", targeted, len(b.Related), b.Errors)
}
