package daemon

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// leader is one term of leading.
type leader struct {
	*daemon
	engine  reconcile.Engine
	cache   *cluster.Cache
	journal *journal
	fights  *fights
	repairs *repairs
	sweeps  *sweeps

	binding   atomic.Pointer[reconcile.Binding]
	rebinding sync.Mutex

	// These belong to the goroutine that runs lead.
	revision                *reconcile.Revision
	packed                  *state.Revision
	catalog                 *cluster.Catalog
	discovery, savedTrouble condition
}

// lead repairs until ctx ends, and then drains. When held ends, even the writes under way are cut off.
func (d *daemon) lead(ctx, held context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(held, cancel)()
	l := &leader{daemon: d, fights: newFights(d.Manager, time.Now)}
	var err error
	if l.journal, err = newJournal(l); err != nil {
		return err
	}
	defer l.journal.close()
	l.repairs, l.sweeps = newRepairs(l), newSweeps(l)
	l.cache = cluster.NewCache(d.client, cluster.Handler{Changed: l.repairs.changed, Health: l.watchHealth})
	l.engine = reconcile.Engine{Settings: d.Settings, Reader: l.cache, Live: d.client, Writer: d.writer, Abort: held,
		Hold: reconcile.Hold(d.memory.hold).Or(l.fights.hold), Seen: l.journal.seen, Around: l.around}
	if d.Watch {
		l.engine.Reading = l.repairs.dependents.add
	}
	d.metrics.leader.Store(l)
	defer d.metrics.leader.Store(nil)

	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { l.sweeps.run(ctx) })
	workers.Go(func() { l.repairs.run(ctx) })
	l.steer(ctx)
	return nil
}

func (l *leader) watchHealth(q cluster.Query, err error) {
	if apierrors.IsForbidden(err) {
		l.rebinding.Lock()
		b := l.binding.Load()
		l.rebinding.Unlock()
		verbs := []string{"get", "list", "watch"}
		if b.Target(q.Kind.ID()) != nil {
			verbs = append(verbs, "patch")
		}
		l.Log.Error("a permission is missing; apply the output of metadrift manifests again, or add the rule "+
			cluster.Rule(q.Kind.Resource.GroupResource(), verbs...), "kind", q.Kind.String())
		return
	}
	if err != nil {
		l.Log.Warn("a watch is down; its kind is read from the server meanwhile", "kind", q.Kind.String(), "error", err)
		return
	}
	l.Log.Info("a watch is back", "kind", q.Kind.String())
	l.sweeps.request("a watch is back")
}

// around records each repair, by a sweep or after an event.
func (l *leader) around(t *reconcile.Target, o *policies.Object, repair func() reconcile.Outcome) {
	outcome := repair()
	l.journal.repaired(t, o, outcome)
	if outcome.Latest == nil {
		return
	}
	l.fights.record(outcome.Latest.UID, outcome.Findings)
	if w := l.cache.Watch(t.Kind); w != nil {
		w.Wrote(outcome.Latest)
	}
}
