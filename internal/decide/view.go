package decide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// chainDepth bounds how many objects a chain of policies may cross and still converge in one sync.
const chainDepth = 8

// ObjectID names an object.
type ObjectID struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

// String returns "Kind namespace/name".
func (id ObjectID) String() string {
	if selector, isList := strings.CutPrefix(id.Name, listPrefix); isList {
		return strings.TrimSpace("the " + id.Kind.Kind + " list " + report.Line(selector))
	}
	return id.Kind.Kind + " " + report.ObjectName(id.Namespace, id.Name)
}

// Compare orders by kind, namespace and name.
func (id ObjectID) Compare(other ObjectID) int {
	return cmp.Or(cmp.Compare(id.Kind.Kind, other.Kind.Kind), cmp.Compare(id.Kind.Group, other.Kind.Group),
		cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name))
}

// ID names one of the target's objects.
func (t *Target) ID(o *policies.Object) ObjectID { return ObjectID{t.Kind.ID(), o.Namespace, o.Name} }

// Verdict is a decision, and what it rests on.
type Verdict struct {
	drift.Decision
	Revision string
	// Holds has the gates' answers for the keys that they held.
	Holds map[policies.Key]Hold
	// WaitingFor are the related objects that it took for repaired, though they are not yet.
	WaitingFor []ObjectID
	Checked

	inputs []input
	reads  []relatedObject // the inputs, and what their own repairs rest on
}

// outlook is how a decision is to see a related object that has a repair of its own planned.
type outlook int

const (
	// waitForRelated sees it as repaired, and lists it in WaitingFor.
	waitForRelated outlook = iota
	// asItIs is for an object whose repair has had its turn.
	asItIs
	// asRepaired is for an object that cannot be waited for, because it is waiting for this one.
	asRepaired
)

// view decides about objects. It shows related objects as they will be once they are repaired: were a
// Namespace's lost label taken at face value, the keys that depend on it would be pruned just before it is put back.
type view struct {
	engine  *Engine
	binding *Binding
	gates   gates
	// since is the earliest that a related object may have been read from the server.
	since    time.Time
	outlooks map[ObjectID]outlook
	// reading, if set, is called just before a decision about one object reads another.
	reading func(self, other ObjectID)

	// plainLists has list() show objects as they are. It keeps the work of one list from being multiplied by another's.
	plainLists bool
	// withoutImpact leaves out the impact check, and so its reads.
	withoutImpact bool

	projections memo.Table[projectionKey, projection]
}

type projection struct {
	findings []drift.Finding
	reads    []relatedObject
}

type projectionKey struct {
	ObjectID
	resourceVersion string
	depth           int
}

// decide decides about one object. The last gate, which may be nil, is asked only about what the impact
// check lets pass, and not about related objects.
func (v *view) decide(ctx context.Context, t *Target, o *policies.Object, last Gate) Verdict {
	return v.decideAt(ctx, t, o, chainDepth, last)
}

func (v *view) decideAt(ctx context.Context, t *Target, o *policies.Object, depth int, last Gate) Verdict {
	if names.IsLedger(o.APIVersion, o.Kind, o.Name) {
		return Verdict{Decision: drift.Decision{Change: drift.Change{Object: o}}, Revision: v.binding.Revision.ID}
	}
	r := &resolver{view: v, self: t.ID(o), depth: depth}
	settings := &v.binding.Revision.Settings
	options := drift.Options{Manager: settings.Manager, Prune: settings.Prune, Resolver: r}
	var holds map[policies.Key]Hold
	impacts := impactGate{binding: v.binding}
	var orphans origins
	options.Displaced, options.Unrecorded = orphans.of(ctx, v, o)
	var preserved recall
	options.Remembered = preserved.remembered(ctx, r, t, o)
	all := append(slices.Clip(v.gates), orphans.gate, preserved.gate, impacts.ask)
	options.Hold = func(f drift.Finding) (drift.Result, string) {
		hold := all.ask(Planned{r.self, o, f, v.binding.Revision})
		if !hold.Held() {
			delete(holds, f.ID())
			return "", ""
		}
		if holds == nil {
			holds = map[policies.Key]Hold{}
		}
		holds[f.ID()] = hold
		return hold.Result(), hold.String()
	}
	evaluate := func() drift.Decision {
		decision := v.binding.evaluate(ctx, t, o, options)
		for v.checkImpact(ctx, t, decision, &impacts) {
			decision = v.binding.evaluate(ctx, t, o, options)
		}
		return decision
	}
	decision := evaluate()
	if last != nil && slices.ContainsFunc(decision.Findings, func(f drift.Finding) bool {
		return f.Result == drift.Planned && last(Planned{r.self, o, f, v.binding.Revision}).Held()
	}) {
		all = append(all, last)
		decision = evaluate()
	}
	decision.Failures = append(decision.Failures, impacts.failures...)
	preserved.finish(&decision)
	return Verdict{
		Decision: decision, Revision: v.binding.Revision.ID, Holds: holds, WaitingFor: r.waitingFor, Checked: impacts.Checked,
		inputs: r.inputs, reads: r.reads,
	}
}

func (b *Binding) evaluate(ctx context.Context, t *Target, o *policies.Object, options drift.Options) drift.Decision {
	if b.command != nil {
		return b.command.decide(ctx, t, o, options)
	}
	return drift.Evaluate(ctx, t.Rules, o, options)
}

// resolver serves one decision. Each step along a chain has less depth, so objects that read each other cannot deadlock.
type resolver struct {
	view       *view
	self       ObjectID
	depth      int
	inputs     []input
	reads      []relatedObject
	waitingFor []ObjectID
}

func (r *resolver) Get(ctx context.Context, ref policies.Ref) (*policies.Object, error) {
	b := r.view.binding
	kind, err := b.resolveRelated(ref.Kind)
	switch {
	case ref.Optional && errors.Is(err, cluster.ErrNoSuchKind):
		return nil, nil
	case err != nil:
		return nil, err
	case ref.Optional && kind.Namespaced && ref.Namespace == "":
		return nil, fmt.Errorf("%s is namespaced, so give the namespace of %q; only list() takes '' for all of them", kind, ref.Name)
	}
	q := cluster.Query{Kind: kind, Whole: ref.Whole}.With(b.Related[kind])
	if kind.Namespaced {
		q.Namespace = ref.Namespace
	}
	id := ObjectID{kind.ID(), q.Namespace, ref.Name}
	t := b.Target(kind.ID())
	if t != nil && t.Namespace != "" && t.Namespace != id.Namespace {
		t = nil // It is out of scope, and stays as it is.
	}
	if t != nil {
		q = q.With(t.Query)
	}
	in := r.read(ctx, id, q)
	if in.object == nil || t == nil || r.depth == 0 {
		return in.object, in.err
	}
	return r.project(ctx, t, in.object), nil
}

// read gives one decision the same state of an object each time that it asks.
func (r *resolver) read(ctx context.Context, id ObjectID, q cluster.Query) input {
	for _, in := range r.inputs {
		if in.id == id && in.query == q {
			return in
		}
	}
	if r.view.reading != nil {
		r.view.reading(r.self, id)
	}
	in := r.view.engine.related.get(ctx, id, q, r.view.since)
	r.inputs = append(r.inputs, in)
	r.restsOn(relatedObject{id, in.object})
	return in
}

func (r *resolver) restsOn(objects ...relatedObject) {
	for _, o := range objects {
		if !slices.ContainsFunc(r.reads, func(known relatedObject) bool { return known.id == o.id }) {
			r.reads = append(r.reads, o)
		}
	}
}

// project returns a related object as its own repair will leave it.
func (r *resolver) project(ctx context.Context, t *Target, o *policies.Object) *policies.Object {
	v, id := r.view, t.ID(o)
	how := v.outlooks[id]
	// A dry run stores nothing, so what it would have stored still has to be shown.
	if how == asItIs && !v.engine.config.DryRun {
		return o
	}
	projected := v.projections.Get(projectionKey{id, o.ResourceVersion, r.depth}, func() projection {
		verdict := v.decideAt(ctx, t, o, r.depth-1, nil)
		return projection{verdict.Findings, verdict.reads}
	})
	change := drift.NewChange(o, v.engine.refused.without(id, projected.findings))
	if change.Empty() {
		return o
	}
	r.restsOn(projected.reads...)
	if how == waitForRelated && id != r.self && !slices.Contains(r.waitingFor, id) {
		r.waitingFor = append(r.waitingFor, id)
	}
	return change.After()
}

// refusedKeys are those whose dry run has failed since the last scan began.
type refusedKeys struct {
	mu   sync.RWMutex
	keys map[ObjectID][]policies.Key
}

func (r *refusedKeys) set(id ObjectID, findings []drift.Finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys == nil {
		r.keys = map[ObjectID][]policies.Key{}
	}
	delete(r.keys, id)
	for _, f := range findings {
		if f.Result == drift.Failed || f.Result == drift.Blocked {
			r.keys[id] = append(r.keys[id], f.ID())
		}
	}
}

func (r *refusedKeys) without(id ObjectID, findings []drift.Finding) []drift.Finding {
	r.mu.RLock()
	refused := r.keys[id]
	r.mu.RUnlock()
	if len(refused) == 0 {
		return findings
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f drift.Finding) bool { return slices.Contains(refused, f.ID()) })
}

func (r *refusedKeys) forgetAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys = nil
}
