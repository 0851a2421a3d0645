package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/policies"
)

// Dump is objects from a file, which stand in for a cluster.
type Dump struct {
	name    string
	builtin *Catalog
	kinds   map[schema.GroupKind]*dumpedKind
	// fromFiles is false in a policy test, whose objects need not be complete.
	fromFiles  bool
	progress   func()   // may be nil
	passedOver []string // files in its folders
	// customCategories are those that the CRDs in the dump give their kinds.
	customCategories map[schema.GroupKind][]string
}

type dumpedKind struct {
	Kind
	builtin bool
	aliases []string
	objects map[types.NamespacedName]dumpedObject
	owned   bool   // some object has managedFields
	bare    string // the name of an object with no namespace
}

// dumpedObject keeps its Body as JSON, which takes a small part of the memory, and which most policies never read.
type dumpedObject struct {
	metadata *policies.Object
	body     []byte // nil if it has none
	runsOn   string // the Node of a Pod that has not ended
}

func newDumpedObject(o *policies.Object) (dumped dumpedObject, err error) {
	if o.Body != nil {
		dumped.body, err = json.Marshal(o.Body)
	}
	if phase, _ := FieldText(o, "status.phase"); phase != "Succeeded" && phase != "Failed" {
		dumped.runsOn, _ = FieldText(o, "spec.nodeName")
	}
	o.Body, dumped.metadata = nil, o
	return dumped, err
}

// as returns the object with as much of it as a query asks for.
func (d dumpedObject) as(q Query) (*policies.Object, error) {
	if !q.Whole || d.body == nil {
		return d.metadata, nil
	}
	whole := *d.metadata
	err := json.Unmarshal(d.body, &whole.Body)
	return &whole, err
}

// NewDump returns an empty dump, which errors call by this name.
func NewDump(name string) *Dump {
	return &Dump{name: name, builtin: BuiltinCatalog(), kinds: map[schema.GroupKind]*dumpedKind{}, customCategories: map[schema.GroupKind][]string{}}
}

// GuessResource names a kind's resource as controller-gen does, for when there is no cluster to ask.
func GuessResource(kind string) string { return flect.Pluralize(strings.ToLower(kind)) }

// itemError is a fault in one item of a list.
type itemError struct {
	index int
	cause error
}

func (e *itemError) Error() string { return fmt.Sprintf("item %d: %v", e.index+1, e.cause) }

// Add takes an object, a list or an array of them, as JSON.
func (d *Dump) Add(data []byte) error {
	var content any
	if json.Unmarshal(data, &content) != nil {
		return errNoObject
	}
	return d.add(content, schema.GroupVersionKind{})
}

var errNoObject = errors.New("it is not an object; " + howToDump)

// add gives an object that has neither apiVersion nor kind those of its list.
func (d *Dump) add(content any, ofList schema.GroupVersionKind) error {
	if items, isArray := content.([]any); isArray {
		return d.addItems(items, ofList)
	}
	fields, isObject := content.(map[string]any)
	if !isObject {
		return errNoObject
	}
	u := &unstructured.Unstructured{Object: fields}
	if u.GetKind() == "" && u.GetAPIVersion() == "" {
		u.SetGroupVersionKind(ofList)
	}
	gvk := u.GroupVersionKind()
	_, hasItems := fields["items"]
	switch {
	case gvk.Group == "meta.k8s.io":
		return errors.New("it is a table or partial metadata, which does not say what kind its objects are; " + howToDump)
	case gvk.Group == "" && gvk.Kind == "Status":
		return errors.New("it is an error that the API server sent, and holds no objects; make the dump again")
	case strings.HasSuffix(gvk.Kind, "List") && u.GetName() == "" && hasItems:
		return d.addList(u)
	case gvk.Version == "" || gvk.Kind == "" || u.GetName() == "":
		return errors.New("it lacks apiVersion, kind or metadata.name; add what is missing")
	}
	o, err := FromUnstructured(u)
	if err != nil {
		return errors.New("its metadata is malformed; check that every label and annotation is a quoted string")
	}
	if d.progress != nil {
		d.progress()
	}
	return d.addObject(o)
}

func (d *Dump) addList(list *unstructured.Unstructured) error {
	items, isArray := list.Object["items"].([]any)
	switch {
	case !isArray && list.Object["items"] != nil:
		return errors.New("its items are not a list; " + howToDump)
	case list.GetContinue() != "":
		return errors.New("it is only one page of a list; make the dump without a limit")
	}
	itemKind := list.GroupVersionKind()
	itemKind.Kind = strings.TrimSuffix(itemKind.Kind, "List")
	if itemKind.Kind != "" && itemKind.Version != "" && len(items) == 0 {
		d.AddKind(itemKind, true) // Unlike kubectl's List, it says which kind has no objects.
	}
	return d.addItems(items, itemKind)
}

func (d *Dump) addItems(items []any, kind schema.GroupVersionKind) error {
	for i, item := range items {
		if err := d.add(item, kind); err != nil {
			return &itemError{i, err}
		}
	}
	return nil
}

func (d *Dump) addObject(o *policies.Object) (err error) {
	kind := d.kind(o.GroupVersionKind())
	switch {
	case !kind.builtin || !d.fromFiles:
		kind.Namespaced = o.Namespace != "" || kind.Namespaced && len(kind.objects) > 0
	case !kind.Namespaced:
		o.Namespace = "" // Charts often give one, and the server ignores it.
	}
	if o.Namespace == "" {
		kind.bare = o.Name
	}
	name := types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
	earlier := kind.objects[name].metadata
	switch {
	case earlier == nil || !d.fromFiles || Newer(o, earlier):
	case Newer(earlier, o):
		return nil
	case !maps.Equal(earlier.Labels, o.Labels) || !maps.Equal(earlier.Annotations, o.Annotations):
		return fmt.Errorf("%s %q is in the dump twice, with different labels or annotations; keep one of the two",
			o.Kind, strings.TrimPrefix(name.String(), "/"))
	case len(o.ManagedFields) == 0 || o.APIVersion != kind.APIVersion():
		return nil
	}
	if kind.ID() == (schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}) {
		var defined schema.GroupKind
		defined.Group, _ = FieldText(o, "spec.group")
		defined.Kind, _ = FieldText(o, "spec.names.kind")
		d.customCategories[defined], _, _ = unstructured.NestedStringSlice(o.Body, "spec", "names", "categories")
	}
	kind.owned = kind.owned || len(o.ManagedFields) > 0
	kind.objects[name], err = newDumpedObject(o)
	return err
}

func (d *Dump) kind(gvk schema.GroupVersionKind) *dumpedKind {
	if known := d.kinds[gvk.GroupKind()]; known != nil {
		return known
	}
	kind := &dumpedKind{objects: map[types.NamespacedName]dumpedObject{}}
	kind.Kind = Kind{Resource: gvk.GroupVersion().WithResource(GuessResource(gvk.Kind)), Name: gvk.Kind}
	kind.aliases = []string{strings.ToLower(gvk.Kind), kind.Resource.Resource}
	for _, e := range d.builtin.entries {
		if e.ID() == gvk.GroupKind() {
			kind.builtin, kind.aliases = true, e.aliases
			kind.Resource.Resource, kind.Namespaced = e.Resource.Resource, e.Namespaced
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

// Catalog has only the kinds in the dump: one that is missing was not read, and must not pass for empty.
func (d *Dump) Catalog() *Catalog {
	c := &Catalog{dump: d.name}
	for _, kind := range d.kinds {
		c.entries = append(c.entries, entry{Kind: kind.Kind, aliases: kind.aliases, categories: d.categories(kind), verbs: offlineVerbs})
	}
	return c
}

// categories are known for a custom kind only if the dump has its CRD.
func (d *Dump) categories(kind *dumpedKind) []string {
	if kind.builtin {
		return categoriesOf(kind.Name)
	}
	return d.customCategories[kind.ID()]
}

// Warnings says what the dump cannot tell.
func (d *Dump) Warnings() []string {
	warnings := d.ownershipWarnings()
	if len(d.passedOver) > 0 {
		warnings = append(warnings, fmt.Sprintf("only .yaml, .yml and .json files are read from a folder, which leaves out %s, such as %s",
			hint.Count(len(d.passedOver), "file"), d.passedOver[0]))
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
func (d *Dump) objects(id schema.GroupKind) (map[types.NamespacedName]dumpedObject, error) {
	kind := d.kinds[id]
	switch {
	case kind == nil:
		return nil, nil
	case d.fromFiles && kind.Namespaced && kind.bare != "":
		return nil, fmt.Errorf("in %s, %s %q has no metadata.namespace, so it is not known where it would be; "+
			"render it with its namespace, as kustomize's namespace field does", d.name, kind.Name, kind.bare)
	}
	return kind.objects, nil
}

// List calls visit with each page of objects.
func (d *Dump) List(ctx context.Context, q Query, visit func([]*policies.Object)) error {
	objects, err := d.objects(q.Kind.ID())
	matching := func(yield func(*policies.Object) bool) {
		for name, dumped := range objects {
			if q.namespace() != "" && name.Namespace != q.namespace() || q.Node != "" && dumped.runsOn != q.Node {
				continue
			}
			var o *policies.Object
			if o, err = dumped.as(q); err != nil || !yield(o) {
				return
			}
		}
	}
	interrupted := inPages(ctx, matching, visit)
	return cmp.Or(err, interrupted)
}

// Get returns an object, or nil.
func (d *Dump) Get(_ context.Context, q Query, name string) (*policies.Object, error) {
	objects, err := d.objects(q.Kind.ID())
	if err != nil {
		return nil, err
	}
	return objects[types.NamespacedName{Namespace: q.namespace(), Name: name}].as(q)
}
