package decide

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

type projectionKey struct {
	id              object.ID
	resourceVersion string
	depth           int
}

// projection is what a related object's own repair would do.
type projection struct {
	findings []drift.Finding
	restsOn  []object.Related
}

// Get implements policies.Resolver. It shows an object as it will be once it is repaired: were a Namespace's
// lost label taken at face value, the keys that depend on it would be pruned just before it is put back.
func (x *decision) Get(_ context.Context, ref policies.Ref) (*policies.Object, error) {
	b := x.Binding
	kind, err := b.ResolveRelated(ref.Kind)
	switch {
	case ref.Optional && errors.Is(err, cluster.ErrNoSuchKind):
		return nil, nil
	case err != nil:
		return nil, err
	case ref.Optional && kind.Namespaced && ref.Namespace == "":
		return nil, fmt.Errorf("%s is namespaced, so give the namespace of %q; only list() takes '' for all of them", kind, ref.Name)
	}
	q := cluster.Query{Kind: kind, Name: ref.Name, Whole: ref.Whole}.With(b.Related[kind])
	if kind.Namespaced {
		q.Namespace = ref.Namespace
	}
	t := b.Target(kind.ID())
	if t != nil && t.Namespace != "" && t.Namespace != q.Namespace {
		t = nil // It is out of scope, and stays as it is.
	}
	if t != nil {
		q = q.With(t.Query)
	}
	in := x.read(q)
	if in.Object == nil || t == nil || x.depth == 0 {
		return in.Object, in.Err
	}
	return x.project(t, in.Object), nil
}

// read gives one decision the same state of an object each time that it asks.
func (x *decision) read(q cluster.Query) cluster.Read {
	for _, in := range x.out.Inputs {
		if in.Query == q {
			return in
		}
	}
	id, get := object.NewID(q.Kind.ID(), q.Namespace, q.Name), x.World.Reads.Get
	if x.Reading != nil {
		x.Reading(x.write.ID, id)
	}
	if x.Fetch {
		get = x.World.Reads.Fetch
	}
	in := get(x.ctx, q, x.Since)
	x.out.Inputs = append(x.out.Inputs, in)
	x.restsOn(object.Related{ID: id, Object: in.Object})
	return in
}

func (x *decision) restsOn(objects ...object.Related) {
	for _, o := range objects {
		if !slices.ContainsFunc(x.out.RestsOn, func(known object.Related) bool { return known.ID == o.ID }) {
			x.out.RestsOn = append(x.out.RestsOn, o)
		}
	}
}

// showsAsItIs reports whether an object's repair has had its turn. A dry run stores nothing, so what it would have stored still has to be shown.
func (x *decision) showsAsItIs(id object.ID) bool { return x.Waited[id] && !x.World.DryRun }

func (x *decision) waitFor(id object.ID) {
	if _, waited := x.Waited[id]; !waited && id != x.write.ID && !slices.Contains(x.out.WaitingFor, id) {
		x.out.WaitingFor = append(x.out.WaitingFor, id)
	}
}

// project returns a related object as its own repair will leave it.
func (x *decision) project(t *revision.Target, o *policies.Object) *policies.Object {
	id := t.ID(o)
	if x.showsAsItIs(id) {
		return o
	}
	projected := x.projections.Get(projectionKey{id, o.ResourceVersion, x.depth}, func() projection {
		d := x.decideAt(x.ctx, t, o, x.depth-1)
		return projection{d.Findings, d.RestsOn}
	})
	after := x.World.repaired(id, o, projected.findings)
	if after != o {
		x.restsOn(projected.restsOn...)
		x.waitFor(id)
	}
	return after
}
