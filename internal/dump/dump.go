package dump

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/policies"
)

// Dump is objects from a file, which stand in for a cluster.
type Dump struct {
	name       string
	builtin    []cluster.Kind
	kinds      map[schema.GroupKind]*dumpedKind
	metadata   *metadataReader
	batchBytes int
	bodies     bodies
	// fromFiles is false in a policy test, whose objects need not be complete.
	fromFiles bool
	progress  func() // may be nil
	namespace string // for the objects that need one and have none, or ""
	// passedOver are the files in its folders that are not YAML or JSON, and skipped are those that hold no objects.
	passedOver []string
	skipped    []skippedFile
	// customCategories are those that the CRDs in the dump give their kinds.
	customCategories map[schema.GroupKind][]string
	// clusterScoped has what those CRDs say of their kinds.
	clusterScoped map[schema.GroupKind]bool
}

type skippedFile struct {
	name string
	why  error
}

type dumpedKind struct {
	cluster.Kind
	builtin bool
	objects objectsByName
	owned   bool   // some object has managedFields
	bare    string // the name of an object with no namespace
	// byNode is worked out when it is first needed, since it takes a look into every Body.
	byNode func() (map[string]objectsByName, error)
}

// New returns an empty dump, which errors call by this name.
func New(name string) *Dump {
	return &Dump{
		name: name, builtin: cluster.BuiltinCatalog().Kinds(), metadata: newMetadataReader(), batchBytes: batchBytes,
		kinds: map[schema.GroupKind]*dumpedKind{}, customCategories: map[schema.GroupKind][]string{}, clusterScoped: map[schema.GroupKind]bool{},
	}
}

func (d *Dump) kind(gvk schema.GroupVersionKind) *dumpedKind {
	if known := d.kinds[gvk.GroupKind()]; known != nil {
		return known
	}
	kind := &dumpedKind{objects: objectsByName{}}
	kind.byNode = sync.OnceValues(func() (map[string]objectsByName, error) { return d.bodies.groupByNode(kind.objects) })
	kind.Kind = cluster.Kind{Resource: gvk.GroupVersion().WithResource(cluster.GuessResource(gvk.Kind)), Name: gvk.Kind}
	for _, builtin := range d.builtin {
		if builtin.ID() == gvk.GroupKind() {
			kind.builtin = true
			kind.Resource.Resource, kind.Namespaced = builtin.Resource.Resource, builtin.Namespaced
		}
	}
	d.kinds[gvk.GroupKind()] = kind
	return kind
}

// AddKind makes a kind known even if it has no objects.
func (d *Dump) AddKind(gvk schema.GroupVersionKind, namespaced bool) {
	if kind := d.kind(gvk); !kind.builtin && len(kind.objects) == 0 {
		kind.Namespaced = namespaced
	}
}

// Catalog has only the kinds in the dump.
func (d *Dump) Catalog() *cluster.Catalog {
	var kinds []cluster.Kind
	for _, kind := range d.kinds {
		kinds = append(kinds, kind.Kind)
	}
	return cluster.DumpCatalog(d.name, kinds, d.customCategories)
}

// Warnings says what the dump cannot tell.
func (d *Dump) Warnings() []string {
	warnings := d.ownershipWarnings()
	if len(d.passedOver) > 0 {
		warnings = append(warnings, fmt.Sprintf("only .yaml, .yml and .json files are read from a folder, which leaves out %s, such as %s",
			hint.Count(len(d.passedOver), "file"), d.passedOver[0]))
	}
	if len(d.skipped) > 0 {
		warnings = append(warnings, fmt.Sprintf("skipped %s with no Kubernetes objects, such as %s", hint.Count(len(d.skipped), "file"), d.skipped[0].name))
	}
	return warnings
}

func (d *Dump) ownershipWarnings() []string {
	var unowned []string
	someOwned := false
	for _, kind := range d.kinds {
		someOwned = someOwned || kind.owned
		if !kind.owned && len(kind.objects) > 0 {
			unowned = append(unowned, kind.String())
		}
	}
	if len(unowned) == 0 {
		return nil
	}
	which := ""
	if someOwned {
		slices.Sort(unowned)
		which = " for " + hint.List(unowned, "or")
	}
	return []string{d.name + " has no managedFields" + which + ", so ownership is unknown: metadrift's own keys look like conflicts, " +
		"and no orphan shows; make it with --show-managed-fields"}
}

// objects fails for a kind whose objects cannot be told apart, or tested against a policy's namespaces.
func (d *Dump) objects(q cluster.Query) (objectsByName, error) {
	kind := d.kinds[q.Kind.ID()]
	switch {
	case kind == nil:
		return nil, nil
	case d.fromFiles && kind.Namespaced && kind.bare != "":
		return nil, fmt.Errorf("in %s, %s %q has no metadata.namespace, so it is not known where it would be; "+
			"pass -n, as you would to helm or kubectl", d.name, kind.Name, kind.bare)
	case q.Node != "":
		byNode, err := kind.byNode()
		return byNode[q.Node], err
	}
	return kind.objects, nil
}

// pageSize is how many objects List unpacks at once.
const pageSize = 500

// List calls visit with each page of objects.
func (d *Dump) List(ctx context.Context, q cluster.Query, visit func([]*policies.Object)) error {
	objects, err := d.objects(q)
	if err != nil {
		return err
	}
	var page []*policies.Object
	kept := q.Kept()
	for _, dumped := range objects.inOrder(namespaceOf(q)) {
		o := dumped.metadata
		if q.Whole {
			o, err = d.bodies.whole(dumped, kept)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if page = append(page, o); len(page) == pageSize {
			visit(page)
			page = nil
		}
	}
	if len(page) > 0 {
		visit(page)
	}
	return nil
}

// Get returns an object, or nil.
func (d *Dump) Get(_ context.Context, q cluster.Query, name string) (*policies.Object, error) {
	objects, err := d.objects(q)
	if err != nil {
		return nil, err
	}
	dumped := objects[types.NamespacedName{Namespace: namespaceOf(q), Name: name}]
	if q.Whole {
		return d.bodies.whole(dumped, nil)
	}
	return dumped.metadata, nil
}

func namespaceOf(q cluster.Query) string {
	if q.Kind.Namespaced {
		return q.Namespace
	}
	return ""
}
