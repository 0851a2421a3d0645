package reconcile

import (
	"context"
	"sync"
	"time"
	"unique"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// counting says which changes a scan keeps for the daemon's caps.
type counting int

const (
	countNone   counting = iota
	countCapped          // those that the revision's caps can hold
	countAll
)

// object returns a decision's changes, or nil if there are none to keep.
func (c counting) object(id object.ID, d decide.Decision, limits caps.Limits) *caps.Object {
	var changes []caps.Change
	for _, f := range d.Findings {
		capped := limits.Changes != caps.None || f.IsRemoval() && limits.Removals != caps.None
		if f.IsCounted() && (c == countAll || c == countCapped && capped) {
			changes = append(changes, caps.Change{
				ID: gate.ChangeID(d.Change.Object.UID, f), Words: unique.Make(describe(f)), Destructive: f.IsDestructive(), Removal: f.IsRemoval(),
			})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return &caps.Object{ID: id, Changes: changes, Reads: d.RestsOn}
}

func describe(f drift.Finding) string {
	key := report.Key(f.Field, f.Key)
	switch {
	case f.Action != drift.Set:
		return string(f.Action) + " " + key
	case f.Have != nil:
		return "overwrite " + key + " with " + report.Value(*f.Want)
	}
	return "set " + key + "=" + report.Value(*f.Want)
}

// Count scans by a binding that need not be in force, to learn its Caps. It queues nothing.
// Config.Decided hears of the objects only while no binding is in force.
func (r *Reconciler) Count(ctx context.Context, b *revision.Binding) *Sweep {
	s := r.scan(ctx, b, scanOptions{count: countCapped, tell: r.Binding() == nil})
	s.review(r.config.Gates.Held, caps.Count{})
	return s
}

// CountForWindow holds all that a binding would change, so that an approval can let it through a closed window.
func (r *Reconciler) CountForWindow(ctx context.Context, b *revision.Binding) {
	if s := r.scan(ctx, b, scanOptions{count: countAll}); ctx.Err() == nil {
		r.config.Gates.Held.HoldForWindow(s.takeCount(caps.Count{}))
	}
}

// CountInForce stands in for Sweep while a newer revision is held. It finds the edits that are past the cap,
// and queues only the Nodes that wait for their startup taint to be lifted.
func (r *Reconciler) CountInForce(ctx context.Context) {
	switch b := r.Binding(); {
	case b == nil:
	case b.Revision.Settings.MaxChanges != caps.None:
		s := r.scan(ctx, b, scanOptions{count: countCapped, remember: r.remembers(), reading: r.noteRead(), waiting: r.queue.AddEvent})
		s.review(r.config.Gates.Held, caps.Count{InForce: true, NewerIsHeld: true})
	default:
		nodes := b.Only(func(t *revision.Target) bool { return t.Kind.ID() == cluster.NodeKind })
		r.scan(ctx, nodes, scanOptions{reading: r.noteRead(), waiting: r.queue.AddEvent})
	}
}

// Approve lets exactly these changes through, once. Removals, and all but an edit's changes, need a sweep after it.
func (r *Reconciler) Approve(held *caps.Held) {
	r.config.Gates.Held.Approve(held)
	if b := r.Binding(); b != nil && b.Revision.ID == held.Revision {
		for _, id := range held.Objects {
			r.queue.AddEvent(id)
		}
	}
}

// countEdit has an edit counted if it reaches more objects than the cap. Their missing keys do not wait for that.
func (r *Reconciler) countEdit(b *revision.Binding, id object.ID) {
	held, limit := r.config.Gates.Held, b.Revision.Settings.MaxChanges
	if limit != caps.None && held.NoteEdit(id, limit, func() map[object.ID]bool { return r.reach(b, id) }, time.Now()) {
		go held.CountEdits(r.abort, id, r.countObjects)
	}
}

// countObjects goes by the cache even if its watch is down. That is near enough for a count, and nothing is written from it.
func (r *Reconciler) countObjects(ids []object.ID) caps.Count {
	b := r.Binding()
	c := caps.Count{Revision: b.Revision.ID, Limits: b.Revision.Settings.Caps(), Started: time.Now()}
	view := r.world.View(b, c.Started)
	var mu sync.Mutex
	each(ids, r.config.Concurrency, func(id object.ID) {
		t := b.Target(id.GroupKind())
		if t == nil || r.abort.Err() != nil {
			return
		}
		var o *policies.Object
		if w := r.config.Reads.Watch(t.Kind); w != nil {
			o = w.Get(id.Namespace, id.Name)
		}
		if o == nil {
			return
		}
		if counted := countCapped.object(id, view.Decide(r.abort, t, o), c.Limits); counted != nil {
			mu.Lock()
			defer mu.Unlock()
			c.Objects = append(c.Objects, *counted)
		}
	})
	return c
}
