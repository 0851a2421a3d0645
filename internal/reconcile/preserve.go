package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// rereadWait is how long a lost value waits for the ledger. After that it is put back as it was last known.
const rereadWait = time.Second

// remembers reports whether this engine's sweeps and repairs change what is remembered.
func (e *Engine) remembers() bool { return !e.config.DryRun && e.config.Decider.Asked().Name == "" }

func (e *Engine) observe(t *revision.Target, d decide.Decision) {
	if d.Remember != nil {
		e.world.PreservedOf(t).Observe(d.Change.Object, d.Remember)
	}
}

// ExpirePreserved drops the values whose time is up. It costs one request if none has ever been remembered.
func (e *Engine) ExpirePreserved(ctx context.Context, b *revision.Binding) {
	p := e.config.Preserved
	if e.world.LedgerOf(b) == nil || !e.remembers() || len(b.Errors) > 0 { // With errors, a kind may only be unavailable.
		return
	}
	if b.Preserves() || p.Exists(ctx) && p.Read(ctx, time.Now()) == nil {
		p.Expire(b.Scope.Namespace, func(kind schema.GroupKind) bool { return e.world.PreservedOf(b.Target(kind)) != nil })
	}
}

func (e *Engine) flushPreserved(ctx context.Context, r *report.Report) {
	if err := e.config.Preserved.Flush(ctx); err != nil {
		r.Fail("", fmt.Errorf("the values to preserve could not all be stored: %w", err))
	}
}

// rereadPreserved makes sure that a lost key was not removed by forget, which drops it from the ledger first. So the
// ledger has to be read later than the object was. It reports whether it has decided again.
func (r *repair) rereadPreserved(ctx context.Context) bool {
	if r.rereadFor == r.object || len(r.decision.Restored(r.decision.Findings, drift.Planned)) == 0 {
		return false
	}
	r.rereadFor = r.object
	since := time.Now()
	if r.object == r.ticket.object && !r.ticket.scanEnded.IsZero() {
		since = r.ticket.scanEnded
	}
	bounded, cancel := context.WithTimeout(ctx, rereadWait)
	defer cancel()
	_ = r.config.Preserved.Reread(bounded, r.object, slices.Collect(maps.Keys(r.decision.Remember.ByIdentity)), since) // Its Err has it.
	r.decide(ctx)
	return true
}

// deletedObjects holds the last state of each until its turn, since no worker may have seen the values that it ended with.
type deletedObjects struct {
	mu   sync.Mutex
	last map[object.ID][]*policies.Object
}

func (d *deletedObjects) add(id object.ID, o *policies.Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.last == nil {
		d.last = map[object.ID][]*policies.Object{}
	}
	d.last[id] = append(d.last[id], o)
}

func (d *deletedObjects) take(id object.ID) []*policies.Object {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer delete(d.last, id)
	return d.last[id]
}

// rememberDeleted notes the last values of the objects of one name that have been deleted, and that they are gone.
func (r *Reconciler) rememberDeleted(b *revision.Binding, id object.ID) {
	t := b.Target(id.GroupKind())
	for _, o := range r.deleted.take(id) {
		if p := r.world.PreservedOf(t); p != nil {
			ctx, cancel := context.WithTimeout(r.abort, repairTimeout)
			r.observe(t, (&decide.View{World: r.world, Binding: b}).Decide(ctx, t, o))
			cancel()
			p.Gone(id.GroupKind(), id.Namespace, id.Name, o.UID)
		}
	}
}
