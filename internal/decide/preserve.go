package decide

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// rereadWait is how long a lost value waits for the ledger. After that it is put back as it was last known.
const rereadWait = time.Second

// preservedOf returns where a target's values are remembered, or nil if they are not.
func (e *Engine) preservedOf(t *Target) *ledger.Preserved {
	if t == nil || !t.Rules.Preserves() {
		return nil
	}
	return e.config.Preserved
}

// remembers reports whether what is decided by a binding that is in force changes what is remembered.
func (e *Engine) remembers(b *Binding) bool {
	return e.config.Writer != nil && !e.config.DryRun && b.command == nil
}

func (e *Engine) observe(t *Target, o *policies.Object, v Verdict) {
	if v.Remember != nil {
		e.preservedOf(t).Observe(o, v.Remember)
	}
}

// Remember scans, and only remembers the values that the policies preserve.
func (e *Engine) Remember(ctx context.Context, b *Binding) *Sweep {
	return e.scan(ctx, b, scanOptions{remember: true})
}

// expirePreserved drops the values whose time is up. It costs one request if none has ever been remembered.
func (e *Engine) expirePreserved(ctx context.Context, b *Binding) {
	p := e.config.Preserved
	if p == nil || e.ledgerOf(b) == nil || !e.remembers(b) || len(b.Errors) > 0 { // With errors, a kind may only be unavailable.
		return
	}
	preserved := func(kind schema.GroupKind) bool { return e.preservedOf(b.Target(kind)) != nil }
	if !b.preserves() && (!p.Exists(ctx) || p.Read(ctx, e.config.Clock.Now()) != nil) {
		return
	}
	p.Expire(b.Scope.Namespace, preserved)
}

func (e *Engine) flushPreserved(ctx context.Context, r *report.Report) {
	if err := e.config.Preserved.Flush(ctx); err != nil {
		r.Fail("", fmt.Errorf("the values to preserve could not all be stored: %w", err))
	}
}

// ExpirePreserved drops the preserved values whose time is up.
func (r *Reconciler) ExpirePreserved(ctx context.Context) {
	if b := r.Binding(); b != nil {
		r.engine.expirePreserved(ctx, b)
	}
}

func (b *Binding) preserves() bool {
	return slices.ContainsFunc(b.Targets, func(t *Target) bool { return t.Rules.Preserves() })
}

// recall asks the ledger about one object's preserved keys.
type recall struct {
	// failed is why it could not be asked. Nothing is then overwritten or removed, since a policy may be going by a key that is only lost.
	failed error
}

func (c *recall) remembered(ctx context.Context, r *resolver, t *Target, o *policies.Object) func(string) (map[policies.Key]string, error) {
	p := r.view.engine.preservedOf(t)
	if p == nil {
		return nil
	}
	return func(identity string) (map[policies.Key]string, error) {
		values, rival, err := p.Recall(ctx, o, identity)
		if rival != nil {
			id, q := ObjectID{t.Kind.ID(), o.Namespace, rival.Name}, t.Query
			q.Namespace, q.Name = o.Namespace, ""
			found := r.read(ctx, id, q)
			if err = found.err; err == nil && found.object != nil && found.object.UID == rival.UID && found.object.DeletionTimestamp == nil {
				return values, fmt.Errorf("preserve.identity is the same for %s, so this object inherits nothing; make it unique", id)
			}
			if err == nil {
				p.Gone(id.Kind, id.Namespace, id.Name, rival.UID)
				values, _, err = p.Recall(ctx, o, identity)
			}
		}
		if err != nil {
			c.failed = err
		}
		return values, nil
	}
}

func (c *recall) gate(p Planned) Hold {
	if c.failed != nil && isDestructive(p.Finding) {
		return notRecorded(c.failed)
	}
	return Hold{}
}

// finish makes a failure the decision's.
func (c *recall) finish(d *drift.Decision) {
	if c.failed != nil {
		d.Remember = nil
		d.Failures = append(d.Failures, policies.Failure{Err: fmt.Errorf("the preserved values cannot be read: %w", c.failed)})
	}
}

// restored returns the keys of these findings that get a remembered value back.
func (v Verdict) restored(findings []drift.Finding, result drift.Result) (keys []policies.Key) {
	for _, f := range findings {
		if f.Result == result && f.Action == drift.PutBack && v.Remember.Has(f.ID()) && v.byPreserver(f) {
			keys = append(keys, f.ID())
		}
	}
	return keys
}

// byPreserver tells a value that comes from the ledger's preserved ones from one that is renamed, or that pruning puts back.
func (v Verdict) byPreserver(f drift.Finding) bool {
	return f.Status != drift.Orphaned && slices.ContainsFunc(v.Intent.Preservers, func(p policies.Preserver) bool { return p.Policy == f.Policy })
}

// rereadPreserved makes sure that a lost key was not removed by forget, which drops it from the ledger first. So the
// ledger has to be read later than the object was. It reports whether it has decided again.
func (r *repair) rereadPreserved(ctx context.Context) bool {
	if r.rereadFor == r.object || len(r.verdict.restored(r.verdict.Findings, drift.Planned)) == 0 {
		return false
	}
	r.rereadFor = r.object
	since := r.engine.config.Clock.Now()
	if r.object == r.ticket.object && !r.ticket.scanEnded.IsZero() {
		since = r.ticket.scanEnded
	}
	bounded, cancel := context.WithTimeout(ctx, rereadWait)
	defer cancel()
	_ = r.engine.preservedOf(r.target).Reread(bounded, r.object, slices.Collect(maps.Keys(r.verdict.Remember.ByIdentity)), since) // Its Err has it.
	r.decide(ctx)
	return true
}

// deletedObjects holds the last state of each until its turn, since no worker may have seen the values that it ended with.
type deletedObjects struct {
	mu   sync.Mutex
	last map[ObjectID][]*policies.Object
}

func (d *deletedObjects) add(id ObjectID, o *policies.Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.last == nil {
		d.last = map[ObjectID][]*policies.Object{}
	}
	d.last[id] = append(d.last[id], o)
}

func (d *deletedObjects) take(id ObjectID) []*policies.Object {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer delete(d.last, id)
	return d.last[id]
}

// rememberDeleted notes the last values of the objects of one name that have been deleted, and that they are gone.
func (r *Reconciler) rememberDeleted(b *Binding, id ObjectID) {
	e, t := r.engine, b.Target(id.Kind)
	for _, o := range r.deleted.take(id) {
		if p := e.preservedOf(t); p != nil {
			ctx, cancel := context.WithTimeout(r.abort, repairTimeout)
			e.observe(t, o, (&view{engine: e, binding: b}).decide(ctx, t, o, nil))
			cancel()
			p.Gone(id.Kind, id.Namespace, id.Name, o.UID)
		}
	}
}
