package dump

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/fieldpath"
	"github.com/metadrift/metadrift/policies"
)

// itemError is a fault in one item of a list.
type itemError struct {
	index int
	cause error
}

func (e *itemError) Error() string { return fmt.Sprintf("item %d: %v", e.index+1, e.cause) }

// Add takes an object, a list or an array of them, as JSON.
func (d *Dump) Add(data []byte) error {
	if !jsontext.Value(data).IsValid(lenient...) {
		return errNoObject
	}
	return d.addValid(data)
}

func (d *Dump) addValid(data []byte) error {
	content, ok := compact(data)
	if !ok {
		return errNoObject
	}
	err := d.add(content, schema.GroupVersionKind{})
	if err != nil && !mayHoldObjects(content) {
		return otherDataError{err}
	}
	return err
}

// otherDataError is for a document that is not a faulty object, but something else.
type otherDataError struct{ error }

func (e otherDataError) Unwrap() error { return e.error }

func mayHoldObjects(content gjson.Result) bool {
	if content.IsArray() {
		for _, item := range content.ForEach {
			if mayHoldObjects(item) {
				return true
			}
		}
		return false
	}
	fields := members(content)
	metadata := members(fields["metadata"])
	has := func(name string) bool { return metadata[name].Type != gjson.Null }
	typed, isList, kind := fields["apiVersion"].Exists(), fields["items"].Exists(), fields["kind"]
	named := has("name") && (typed || kind.Type != gjson.Null || has("uid") || has("resourceVersion"))
	hasKeys := typed && (has("labels") || has("annotations") || has("namespace"))
	return named || hasKeys || typed && (isList || kind.Str == "Status" || kind.Str == "Table") || isList && mayHoldObjects(fields["items"])
}

var errNoObject = errors.New("it is not an object; " + howToDump)

// kindOf gives an object that has neither apiVersion nor kind those of its list.
func kindOf(fields map[string]gjson.Result, ofList schema.GroupVersionKind) schema.GroupVersionKind {
	apiVersion, kind := textOf(fields["apiVersion"]), textOf(fields["kind"])
	if apiVersion == "" && kind == "" {
		apiVersion, kind = ofList.ToAPIVersionAndKind()
	}
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return schema.GroupVersionKind{}
	}
	return version.WithKind(kind)
}

func itemKindOf(list schema.GroupVersionKind) schema.GroupVersionKind {
	return list.GroupVersion().WithKind(strings.TrimSuffix(list.Kind, "List"))
}

// add parses no more than the metadata.
func (d *Dump) add(content gjson.Result, ofList schema.GroupVersionKind) error {
	if content.IsArray() {
		return d.addItems(content, ofList)
	}
	if !content.IsObject() {
		return errNoObject
	}
	fields := members(content)
	gvk := kindOf(fields, ofList)
	meta, wellFormed := d.metadata.read(fields["metadata"])
	switch {
	case gvk.Group == "meta.k8s.io":
		return errors.New("it is a table or partial metadata, which does not say what kind its objects are; " + howToDump)
	case gvk.Group == "" && gvk.Kind == "Status":
		return errors.New("it is an error that the API server sent, and holds no objects; make the dump again")
	case strings.HasSuffix(gvk.Kind, "List") && meta.Name == "" && fields["items"].Exists():
		return d.addList(fields, itemKindOf(gvk))
	case gvk.Version == "" || gvk.Kind == "" || meta.Name == "":
		return errors.New("it lacks apiVersion, kind or metadata.name; add what is missing")
	case !wellFormed:
		return errors.New("its metadata is malformed; check that every label and annotation is a quoted string")
	}
	if d.progress != nil {
		d.progress()
	}
	kind := cluster.Kind{Resource: gvk.GroupVersion().WithResource(""), Name: gvk.Kind}
	return d.addObject(cluster.FromMetadata(kind, meta), content)
}

func (d *Dump) addList(list map[string]gjson.Result, itemKind schema.GroupVersionKind) error {
	items := list["items"]
	switch {
	case !items.IsArray() && items.Type != gjson.Null:
		return errors.New("its items are not a list; " + howToDump)
	case textOf(member(list["metadata"], "continue")) != "":
		return errors.New("it is only one page of a list; make the dump without a limit")
	case items.IsArray() && items.Raw != "[]":
		return d.addItems(items, itemKind)
	case itemKind.Kind != "" && itemKind.Version != "":
		d.AddKind(itemKind, true) // Unlike kubectl's List, it says which kind has no objects.
	}
	return nil
}

func (d *Dump) addItems(items gjson.Result, kind schema.GroupVersionKind) error {
	i := 0
	for _, item := range items.ForEach {
		if err := d.add(item, kind); err != nil {
			return &itemError{i, err}
		}
		i++
	}
	return nil
}

func (d *Dump) addObject(o *policies.Object, whole gjson.Result) (err error) {
	kind := d.kind(o.GroupVersionKind())
	// What has come from a server has its namespace, if it needs one.
	if o.Namespace == "" && o.ResourceVersion == "" && !d.clusterScoped[kind.ID()] {
		o.Namespace = d.namespace
	}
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
	case earlier == nil || !d.fromFiles || cluster.Newer(o, earlier):
	case cluster.Newer(earlier, o):
		return nil
	case !maps.Equal(earlier.Labels, o.Labels) || !maps.Equal(earlier.Annotations, o.Annotations):
		return fmt.Errorf("%s %q is in the dump twice, with different labels or annotations; keep one of the two",
			o.Kind, strings.TrimPrefix(name.String(), "/"))
	case len(o.ManagedFields) == 0 || o.APIVersion != kind.APIVersion():
		return nil
	}
	kind.owned = kind.owned || len(o.ManagedFields) > 0
	kind.objects[name], err = d.bodies.keep(o, whole)
	if err == nil && kind.ID() == (schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}) {
		return d.define(kind.objects[name])
	}
	return err
}

var definition = fieldpath.NewTree([]string{"spec.group", "spec.names", "spec.scope"})

// define takes what a CRD says of its kind.
func (d *Dump) define(crd dumpedObject) error {
	o, err := d.bodies.whole(crd, definition)
	if err != nil {
		return err
	}
	var defined schema.GroupKind
	defined.Group, _ = cluster.FieldText(o, "spec.group")
	defined.Kind, _ = cluster.FieldText(o, "spec.names.kind")
	d.customCategories[defined], _, _ = unstructured.NestedStringSlice(o.Body, "spec", "names", "categories")
	scope, _ := cluster.FieldText(o, "spec.scope")
	d.clusterScoped[defined] = scope == "Cluster"
	return nil
}
