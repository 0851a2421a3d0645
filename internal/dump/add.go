package dump

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/metadrift/metadrift/internal/cluster"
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
	var content any
	if json.Unmarshal(data, &content) != nil {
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

func mayHoldObjects(content any) bool {
	if items, isArray := content.([]any); isArray {
		return slices.ContainsFunc(items, mayHoldObjects)
	}
	fields, _ := content.(map[string]any)
	metadata, _ := fields["metadata"].(map[string]any)
	_, typed := fields["apiVersion"]
	_, isList := fields["items"]
	named := metadata["name"] != nil && (typed || fields["kind"] != nil || metadata["uid"] != nil || metadata["resourceVersion"] != nil)
	hasKeys := typed && (metadata["labels"] != nil || metadata["annotations"] != nil || metadata["namespace"] != nil)
	return named || hasKeys || typed && (isList || fields["kind"] == "Status" || fields["kind"] == "Table") || isList && mayHoldObjects(fields["items"])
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
	if u.GetName() == "" && u.GetGenerateName() != "" { // as a chart's hook may have it
		u.SetName(u.GetGenerateName())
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
	o, err := cluster.FromUnstructured(u)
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
	if kind.ID() == (schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}) {
		var defined schema.GroupKind
		defined.Group, _ = cluster.FieldText(o, "spec.group")
		defined.Kind, _ = cluster.FieldText(o, "spec.names.kind")
		d.customCategories[defined], _, _ = unstructured.NestedStringSlice(o.Body, "spec", "names", "categories")
		scope, _ := cluster.FieldText(o, "spec.scope")
		d.clusterScoped[defined] = scope == "Cluster"
	}
	kind.owned = kind.owned || len(o.ManagedFields) > 0
	kind.objects[name], err = newDumpedObject(o)
	return err
}
