package daemon

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// firstRevisionWait is how long a new leader may have no revision before it looks for Nodes that wait.
const firstRevisionWait = 3 * time.Second

// untargetedNodes looks after startup taints while no revision in force targets Nodes, so that deleting the last Node policy
// keeps no Node out of the cluster. With no revision at all it only reports. It is silent where the role has no Nodes.
type untargetedNodes struct {
	*term
	mu         sync.Mutex
	nodes      *cluster.Reads
	lifter     *reconcile.Reconciler // nil while it is not needed
	sweptFor   string
	refusedFor string // the revision under which the role had no Nodes
}

func (t *term) keepUntargetedNodes(ctx context.Context) {
	defer t.untargeted.stop()
	tick, started := time.NewTicker(time.Second), time.Now()
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if t.reconciler.Binding() != nil || time.Since(started) > firstRevisionWait {
			t.untargeted.update(ctx)
		}
	}
}

// update starts or stops it, and looks at the Nodes again if what could hold a lift has changed.
func (u *untargetedNodes) update(ctx context.Context) {
	inForce, id := u.reconciler.Binding(), "none"
	settings := revision.Defaults()
	if settings.Manager = u.config.Manager; inForce != nil {
		id, settings = inForce.Revision.ID, inForce.Revision.Settings
	}
	if !u.config.Watch || u.config.Scope.Namespace != "" || inForce != nil && inForce.Target(cluster.NodeKind) != nil {
		u.stop()
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	conditions := fmt.Sprint(id, u.state.pauses())
	if u.refusedFor == id || u.sweptFor == conditions || ctx.Err() != nil {
		return
	}
	if u.lifter == nil {
		u.start()
	}
	settings.MaxChanges, settings.Ledger = caps.None, false
	catalog := cluster.BuiltinCatalog()
	if inForce != nil {
		catalog = inForce.Catalog
	}
	b := revision.Bind(&revision.Revision{ID: id, Set: &policies.Set{}, Settings: settings}, catalog, revision.Scope{AlsoScan: []string{"Node."}})
	if len(b.Targets) == 0 {
		return
	}
	u.lifter.SetBinding(b)
	nodes := b.Targets[0].Query
	u.nodes.Follow(u.mandate.held, []cluster.Query{nodes})
	u.nodes.Await(ctx, nodes.Kind)
	switch err := u.nodes.Watch(nodes.Kind).Err(); {
	case apierrors.IsForbidden(err):
		u.refusedFor = id
		u.nodes.Close()
	case err == nil && !u.lifter.Sweep(ctx).ReadFailed():
		u.sweptFor = conditions
	}
}

func (u *untargetedNodes) start() {
	var lifter *reconcile.Reconciler
	u.nodes = cluster.NewWatchedReads(u.client, cluster.Handler{Changed: func(q cluster.Query, before, now *policies.Object) {
		if now == nil {
			u.waitingNodes.forget(before.Name)
		}
		lifter.Changed(q, before, now)
	}})
	gates := gate.Facts{Pauses: u.state.pauses, LeaseExpired: u.mandate.expired, Held: caps.NewHolder(nil), Included: func(object.ID) bool {
		b := u.reconciler.Binding()
		return b != nil && b.Target(cluster.NodeKind) == nil
	}}
	lifter = reconcile.New(reconcile.Config{
		Config: decide.Config{Decider: decide.Lifts{}, Reads: u.nodes, Selectors: u.reads, Gates: gates, DryRun: u.config.DryRun},
		Writer: u.writer, StallTimeout: stallTimeout, Repaired: u.recorder.repaired,
		Decided: func(_ *revision.Target, d decide.Decision) { u.waitingNodes.scanned(d.Change.Object) },
	}).Start(u.mandate.held)
	u.lifter = lifter
}

func (u *untargetedNodes) stop() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.lifter != nil {
		u.lifter.Stop()
		u.nodes.Close()
	}
	u.lifter, u.sweptFor = nil, ""
}
