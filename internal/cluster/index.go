package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/fieldpath"
	"github.com/metadrift/metadrift/policies"
)

// NamespacePath is the field by which a selection keeps to one namespace.
const NamespacePath = "metadata.namespace"

// field returns the value at a path. Of the metadata it knows only what a list can select by.
func field(o *policies.Object, path string) (value any, found, known bool) {
	if in, name, isKey := fieldpath.Key(path); isKey {
		k := policies.Key{Field: policies.Field(in), Name: name}
		value, found = o.Value(k)
		return value, found && !o.Hides(k), true
	}
	switch path {
	case "metadata.name":
		return o.Name, true, true
	case NamespacePath:
		return o.Namespace, o.Namespace != "", true
	case "metadata.uid":
		return string(o.UID), true, true
	}
	value, found, _ = unstructured.NestedFieldNoCopy(o.Body, fieldpath.Split(path)...)
	return value, found, path != "" && fieldpath.InBody(path)
}

// FieldText returns a field that is a string, a whole number or a boolean.
func FieldText(o *policies.Object, path string) (string, bool) {
	switch value, found, _ := field(o, path); v := value.(type) {
	case string:
		return v, found
	case int64, bool:
		return fmt.Sprint(v), found
	}
	return "", false
}

// SameFields reports whether two states of an object are known to agree in these fields. Either may be nil.
func SameFields(a, b *policies.Object, paths []string) bool {
	return a != nil && b != nil && a.UID == b.UID && !slices.ContainsFunc(paths, func(path string) bool {
		inA, foundInA, known := field(a, path)
		inB, foundInB, _ := field(b, path)
		return !known || foundInA != foundInB || !reflect.DeepEqual(inA, inB)
	})
}

// index groups objects by their values in some fields. It leaves out those that lack one.
type index struct {
	paths  []string
	groups map[string]*indexGroup
}

type indexGroup struct {
	names    map[types.NamespacedName]struct{}
	unpacked []*policies.Object // nil after a change, and in a small group
}

// keepUnpackedFrom is the size from which a group is too costly to unpack for each of the targets that read it.
const keepUnpackedFrom = 256

func (x *index) keyOf(text func(path string) (string, bool)) (key string, ok bool) {
	for _, path := range x.paths {
		value, found := text(path)
		if !found {
			return "", false
		}
		key += value + "\x00"
	}
	return key, true
}

func (x *index) set(o *policies.Object, present bool) {
	key, ok := x.keyOf(func(path string) (string, bool) { return FieldText(o, path) })
	if !ok {
		return
	}
	if x.groups[key] == nil {
		x.groups[key] = &indexGroup{names: map[types.NamespacedName]struct{}{}}
	}
	group, name := x.groups[key], types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
	group.unpacked = nil
	if present {
		group.names[name] = struct{}{}
	} else if delete(group.names, name); len(group.names) == 0 {
		delete(x.groups, key)
	}
}

// reindex takes a change of one object. Either state may be nil.
func (s *store) reindex(before, now *policies.Object) {
	for _, x := range s.indexes {
		if before != nil {
			x.set(before, false)
		}
		if now != nil {
			x.set(now, true)
		}
	}
}

// Select returns the objects whose fields have these values, by namespace and name. The caller must not change the slice.
// The first call for a set of fields builds an index, which is then kept up to date.
func (s *store) Select(match map[string]string) []*policies.Object {
	paths := slices.Sorted(maps.Keys(match))
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.indexes, func(x *index) bool { return slices.Equal(x.paths, paths) })
	if at < 0 {
		at, s.indexes = len(s.indexes), append(s.indexes, &index{paths, map[string]*indexGroup{}})
		for namespace, names := range s.objects {
			for name, o := range names {
				s.indexes[at].set(o.Unpack(namespace, name), true)
			}
		}
	}
	key, _ := s.indexes[at].keyOf(func(path string) (string, bool) { return match[path], true })
	group := s.indexes[at].groups[key]
	if group == nil {
		return nil
	}
	if group.unpacked != nil {
		return group.unpacked
	}
	objects := make([]*policies.Object, 0, len(group.names))
	for name := range group.names {
		objects = append(objects, s.get(name.Namespace, name.Name))
	}
	slices.SortFunc(objects, func(a, b *policies.Object) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	if len(objects) >= keepUnpackedFrom {
		group.unpacked = objects
	}
	return objects
}
