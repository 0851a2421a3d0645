package policies

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Field is one of an object's two metadata maps, or a Node's taints.
type Field string

// The fields.
const (
	Labels      Field = "labels"
	Annotations Field = "annotations"
	Taints      Field = "taints"
)

// fields is in the order in which keys are listed.
var fields = []Field{Labels, Annotations, Taints}

// Key names one label, annotation or taint. A taint's name is KEY:EFFECT.
type Key struct {
	Field Field
	Name  string
}

// LastApplied is kubectl's copy of a whole object, a Secret's data included.
// Its value is never shown, copied or handed to an expression.
var LastApplied = Key{Annotations, "kubectl.kubernetes.io/last-applied-configuration"}

// Ignore exempts an object from all but enforce policies, if it is "true".
var Ignore = Key{Annotations, "metadrift.dev/ignore"}

// String returns the key as messages name it: label "team".
func (k Key) String() string {
	return strings.TrimSuffix(string(k.Field), "s") + " " + quote(k.Name)
}

// Compare orders labels, then annotations, then taints, each by name.
func (k Key) Compare(other Key) int {
	return cmp.Or(slices.Index(fields, k.Field)-slices.Index(fields, other.Field), cmp.Compare(k.Name, other.Name))
}

// Object is a Kubernetes object as policies see it. Nothing in this module changes one in place.
type Object struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// Body holds the other top-level fields, such as spec. It is nil if only metadata was read. A Node's taints are in it.
	Body map[string]any
}

// Map returns one field's keys and values.
func (o *Object) Map(f Field) map[string]string {
	switch f {
	case Labels:
		return o.Labels
	case Taints:
		return o.taintValues()
	default:
		return o.Annotations
	}
}

// Value returns a key's value, and whether the key is present.
func (o *Object) Value(k Key) (string, bool) {
	v, ok := o.Map(k.Field)[k.Name]
	return v, ok
}

// All yields every key and its value, in no order.
func (o *Object) All() iter.Seq2[Key, string] {
	return func(yield func(Key, string) bool) {
		for _, field := range fields {
			for name, value := range o.Map(field) {
				if !yield(Key{field, name}, value) {
					return
				}
			}
		}
	}
}

// With returns a copy of the object with some keys set and others removed.
func (o *Object) With(set map[Key]string, remove []Key) *Object {
	if len(set)+len(remove) == 0 {
		return o
	}
	c, taints := *o, map[string]string{}
	c.Labels, c.Annotations = map[string]string{}, map[string]string{}
	byField := map[Field]map[string]string{Labels: c.Labels, Annotations: c.Annotations, Taints: taints}
	for k, v := range o.All() {
		byField[k.Field][k.Name] = v
	}
	for k, v := range set {
		byField[k.Field][k.Name] = v
	}
	for _, k := range remove {
		delete(byField[k.Field], k.Name)
	}
	c.Body = o.bodyWithTaints(taints)
	return &c
}

func (o *Object) isNamespace() bool { return o.Kind == "Namespace" && o.APIVersion == "v1" }

// namespace is what namespace conditions test: on a Namespace, its own name.
func (o *Object) namespace() string {
	if o.isNamespace() {
		return o.Name
	}
	return o.Namespace
}

// celValue is the object as an expression sees it. It lacks resourceVersion and
// managedFields, which our own writes change.
func (o *Object) celValue(copying bool) map[string]any {
	metadata := map[string]any{"name": o.Name, "uid": string(o.UID), "labels": o.Labels, "annotations": o.celAnnotations(copying)}
	put := func(name string, present bool, value any) {
		if present {
			metadata[name] = value
		}
	}
	put("namespace", o.Namespace != "", o.Namespace)
	put("generateName", o.GenerateName != "", o.GenerateName)
	put("generation", o.Generation != 0, o.Generation)
	put("finalizers", len(o.Finalizers) > 0, o.Finalizers)
	put("creationTimestamp", !o.CreationTimestamp.IsZero(), o.CreationTimestamp.UTC().Format(time.RFC3339))
	if o.DeletionTimestamp != nil {
		metadata["deletionTimestamp"] = o.DeletionTimestamp.UTC().Format(time.RFC3339)
	}
	var owners []map[string]any
	for _, r := range o.OwnerReferences {
		owners = append(owners, map[string]any{"apiVersion": r.APIVersion, "kind": r.Kind, "name": r.Name, "uid": string(r.UID),
			"controller": r.Controller != nil && *r.Controller})
	}
	put("ownerReferences", len(owners) > 0, owners)

	value := make(map[string]any, len(o.Body)+3)
	maps.Copy(value, o.Body)
	value["apiVersion"] = o.APIVersion
	value["kind"] = o.Kind
	value["metadata"] = metadata
	return value
}

// Ref names an object that an expression reads.
type Ref struct {
	Kind      string // Kind, or Kind.group; "Kind." is in the core group
	Namespace string // to be ignored if the kind is cluster-scoped
	Name      string
	Whole     bool // the expression reads more than metadata
	Optional  bool // if the kind does not exist, that is no error: the object does not exist either
}

// Resolver finds related objects.
type Resolver interface {
	// Get returns nil and no error if the object does not exist. An error means that it could not be read.
	Get(ctx context.Context, ref Ref) (*Object, error)
}

// ListRef names the objects that a call of list() reads.
type ListRef struct {
	Kind      string // as in Ref
	Namespace string // "" for all; to be ignored if the kind is cluster-scoped
	// Match has the values that fields must have, by paths such as spec.nodeName and metadata.labels.app.
	Match map[string]string
	// Fields are the paths of all that the expression reads of each object. The path "" is the whole object.
	Fields []string
}

// Lister is a Resolver that can serve list().
type Lister interface {
	Resolver
	// List returns the objects, ordered by namespace and name.
	List(ctx context.Context, ref ListRef) ([]*Object, error)
}
