package object

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// ID names an object, whichever one has that name. Its JSON is part of the state.
type ID struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// NewID takes "" for the namespace of a cluster-scoped object.
func NewID(kind schema.GroupKind, namespace, name string) ID {
	return ID{kind.Group, kind.Kind, namespace, name}
}

// listPrefix begins the name of a list. No object's name has a slash.
const listPrefix = "*/"

// ListID names a selection, so that it can be depended on, and edited, as one object is.
func ListID(kind schema.GroupKind, match map[string]string) ID {
	var conditions []string
	for _, path := range slices.Sorted(maps.Keys(match)) {
		conditions = append(conditions, path+"="+strconv.Quote(match[path]))
	}
	return NewID(kind, "", listPrefix+strings.Join(conditions, ","))
}

// GroupKind returns the object's.
func (id ID) GroupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

// String returns "Kind namespace/name".
func (id ID) String() string {
	if selector, isList := strings.CutPrefix(id.Name, listPrefix); isList {
		return strings.TrimSpace("the " + id.Kind + " list " + report.Line(selector))
	}
	return id.Kind + " " + report.ObjectName(id.Namespace, id.Name)
}

// Compare orders by kind, namespace and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group),
		cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name))
}

// Related is an object that a decision about another rests on.
type Related struct {
	ID ID
	// Object is nil if it does not exist, and for a list.
	Object *policies.Object
}
