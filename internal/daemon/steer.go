package daemon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

const rediscoverEvery = 15 * time.Second

// steer keeps the binding current: it follows the source and the cluster's kinds.
func (l *leader) steer(ctx context.Context) {
	select {
	case <-l.source.polled: // from before this term
		l.source.now.send()
	default:
	}
	select {
	case <-ctx.Done():
		return
	case <-l.memory.known:
	}
	select {
	case <-ctx.Done():
	case <-l.source.polled:
	case <-time.After(pollWait):
	}
	rediscover := time.NewTicker(rediscoverEvery)
	defer rediscover.Stop()
	for discover, why := true, ""; ctx.Err() == nil; {
		if l.chooseRevision() || discover || l.catalog == nil {
			l.discover(ctx)
		}
		l.rebind(ctx)
		if why != "" {
			l.sweeps.request(why)
		}
		var retry <-chan time.Time
		if l.catalog == nil {
			retry = time.After(time.Second)
		}
		discover, why = false, ""
		select {
		case <-ctx.Done():
		case <-retry:
		case <-l.source.polled:
		case <-rediscover.C:
			discover = true
		case <-l.source.hungUp:
			discover, why = true, "SIGHUP"
		}
	}
}

// chooseRevision reports whether the revision changed. While the source is bad, the
// saved one comes before this replica's own: the last leader may have seen a later one.
func (l *leader) chooseRevision() bool {
	next, healthy := l.source.latest()
	if !healthy && l.revision != nil {
		return false
	}
	if !healthy {
		saved, err := l.memory.revision()
		l.savedTrouble.set(l.Log, err, "the saved revision cannot be used", "the saved revision can be used")
		if saved != nil {
			l.Log.Warn("starting from the saved revision", "revision", saved.ID)
			next = saved
		}
	}
	if next == nil || next == l.revision {
		return false
	}
	if l.revision == nil || l.revision.ID != next.ID {
		l.Log.Info("new revision", "revision", next.ID, "policies", len(next.Set.Policies()))
		l.fights.forget()
		l.metrics.startCounters(next)
	}
	rendered, err := next.Set.YAML()
	if err == nil {
		l.packed, err = state.NewRevision(next.ID, l.Loader.String(), rendered)
	}
	l.revision = next
	if err != nil {
		l.packed = nil
		l.Log.Error("the revision cannot be saved", "error", err)
	}
	return true
}

func (l *leader) discover(ctx context.Context) {
	catalog, err := l.client.Discover(ctx)
	if ctx.Err() == nil {
		l.discovery.set(l.Log, err, "the cluster cannot be reached", "the cluster can be reached again")
	}
	if err == nil {
		l.catalog = catalog
	}
}

// rebind puts a new binding in force, and sweeps, if the revision or what it means in this cluster has changed.
func (l *leader) rebind(ctx context.Context) {
	if l.revision == nil || l.catalog == nil {
		return
	}
	old := l.binding.Load()
	scope := l.Scope
	for _, kind := range l.memory.current().Kinds {
		if l.catalog.Resolve(kind).Err == nil {
			scope.AlsoScan = append(slices.Clip(scope.AlsoScan), kind)
		}
	}
	b := old
	if old == nil || old.Revision != l.revision || old.Catalog != l.catalog {
		b = reconcile.Bind(l.revision, l.catalog, scope)
	}
	// Saved before anything is written, so that a crash cannot leave keys that the state knows nothing of.
	l.memory.save(ctx, func(s *state.State) {
		s.Revision = l.packed
		s.Kinds = withWrittenKinds(s.Kinds, b)
	})
	if b == old {
		return
	}
	if old != nil && old.Revision != b.Revision {
		l.sweeps.interrupt() // It may be writing what the new revision reverts.
	}
	// A sweep that finds the binding must find its watches, and a watch's first error must find the binding.
	l.rebinding.Lock()
	if l.Watch {
		l.cache.Follow(ctx, l.watched(b))
	}
	l.binding.Store(b)
	l.rebinding.Unlock()
	switch {
	case old == nil:
		l.sweeps.request("start")
	case old.Revision != b.Revision:
		l.sweeps.request("new revision")
	case shape(old) != shape(b):
		l.sweeps.request("the cluster's kinds changed")
	default:
		return
	}
	for _, warning := range b.Warnings {
		l.Log.Warn(warning)
	}
}

func withWrittenKinds(kinds []string, b *reconcile.Binding) []string {
	kinds = slices.Clone(kinds)
	for _, t := range b.Targets {
		if slices.ContainsFunc(t.Rules.Policies(), (*policies.Policy).Writes) {
			kinds = append(kinds, t.Kind.String())
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// shape is what a binding reads and cannot read. Kinds that are only scanned for orphans come and go without a sweep.
func shape(b *reconcile.Binding) string {
	var targeted []cluster.Query
	for _, t := range b.Targets {
		if len(t.Rules.Policies()) > 0 {
			targeted = append(targeted, t.Query)
		}
	}
	return fmt.Sprintf("%#v %d %v", targeted, len(b.Related), b.Errors)
}

// watched merges what the targets, the expressions and the guard read into one query a kind.
func (l *leader) watched(b *reconcile.Binding) []cluster.Query {
	var queries []cluster.Query
	add := func(q cluster.Query) {
		if i := slices.IndexFunc(queries, func(other cluster.Query) bool { return other.Kind == q.Kind }); i >= 0 {
			queries[i].Whole = queries[i].Whole || q.Whole
		} else if q.Kind.Namespaced || b.Scope.Namespace == "" { // A tenant's Role cannot watch the others.
			queries = append(queries, cluster.Query{Kind: q.Kind, Namespace: b.Scope.Namespace, Whole: q.Whole})
		}
	}
	for _, t := range b.Targets {
		add(t.Query)
	}
	for kind, whole := range b.Related {
		add(cluster.Query{Kind: kind, Whole: whole})
	}
	if mutators, err := cluster.MutatorQueries(b.Catalog); err == nil && l.Guard == reconcile.GuardAuto {
		for _, q := range mutators {
			add(q)
		}
	}
	return queries
}
