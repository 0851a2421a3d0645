package reconcile

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/policies"
)

// chainDepth bounds how many objects a chain of policies may cross and still settle in one sync.
const chainDepth = 8

// ObjectID names an object.
type ObjectID struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

// ID names one of the target's objects.
func (t *Target) ID(o *policies.Object) ObjectID { return ObjectID{t.Kind.ID(), o.Namespace, o.Name} }

// view shows related objects as they will be once this pass has repaired them, and
// reads each only once. Were a Namespace's lost label taken at face value, the
// keys that depend on it would be pruned just before it is put back.
type view struct {
	engine  *Engine
	binding *Binding
	hold    Hold
	depth   int // 0 shows them as they are

	reads       memo.Table[readKey, read]
	projections *memo.Table[projectionKey, drift.Change]
	written     sync.Map // ObjectID -> *policies.Object, nil if it is gone
}

type readKey struct {
	ObjectID
	whole bool
}

type read struct {
	object *policies.Object
	err    error
}

type projectionKey struct {
	ObjectID
	depth int
}

func (e *Engine) newView(b *Binding, hold Hold) *view {
	v := &view{engine: e, binding: b, depth: chainDepth}
	v.setHold(hold)
	return v
}

// setHold may be called only while nothing else uses the view.
func (v *view) setHold(hold Hold) {
	v.hold = hold
	v.projections = &memo.Table[projectionKey, drift.Change]{}
}

// Verdict is a decision, and the other objects that it rests on.
type Verdict struct {
	drift.Decision
	// Awaits are the related objects that it took for repaired.
	Awaits []ObjectID
}

func (v *view) decide(ctx context.Context, t *Target, o *policies.Object, depth int, extra Hold) Verdict {
	r := &resolver{view: v, self: t.ID(o), depth: depth}
	opts := drift.Options{Manager: v.engine.Manager, Prune: v.engine.Prune, Resolver: r}
	if hold := v.hold.Or(extra); hold != nil {
		opts.Hold = func(f drift.Finding) (drift.Result, string) { return hold(r.self, o, f) }
	}
	decision := drift.Evaluate(ctx, t.Rules, o, opts)
	return Verdict{decision, r.awaits}
}

// resolver serves one decision. Each step along a chain has less depth, so objects that read each other cannot deadlock.
type resolver struct {
	*view
	self   ObjectID
	depth  int
	awaits []ObjectID
}

func (r *resolver) Get(ctx context.Context, ref policies.Ref) (*policies.Object, error) {
	kind, err := r.binding.resolveRelated(ref.Kind)
	if err != nil {
		return nil, err
	}
	q := cluster.Query{Kind: kind, Whole: ref.Whole || r.binding.Related[kind]}
	if kind.Namespaced {
		q.Namespace = ref.Namespace
	}
	id := ObjectID{kind.ID(), q.Namespace, ref.Name}
	t := r.binding.Target(kind.ID())
	if t != nil && t.Namespace != "" && t.Namespace != id.Namespace {
		t = nil // It is out of scope, and stays as it is.
	}
	q.Whole = q.Whole || t != nil && t.Whole
	if r.engine.Reading != nil {
		r.engine.Reading(r.self, id)
	}
	got := r.reads.Get(readKey{id, q.Whole}, func() read {
		o, err := r.engine.Reader.Get(ctx, q, ref.Name)
		return read{o, err}
	})
	if got.object == nil || t == nil || r.depth == 0 {
		return got.object, got.err
	}
	if stored, ok := r.written.Load(id); ok {
		written, _ := stored.(*policies.Object)
		if written == nil {
			return nil, nil
		}
		now := *got.object
		now.UID = written.UID
		now.Labels = written.Labels
		now.Annotations = written.Annotations
		return &now, nil
	}
	change := r.projections.Get(projectionKey{id, r.depth}, func() drift.Change {
		return r.decide(ctx, t, got.object, r.depth-1, nil).Change
	})
	if !change.Empty() && id != r.self && !slices.Contains(r.awaits, id) {
		r.awaits = append(r.awaits, id)
	}
	return got.object.With(change.Set, change.Remove), nil
}
