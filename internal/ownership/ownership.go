// Package ownership reads from managedFields who owns which label and annotation.
package ownership

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/policies"
)

const (
	// BeforeFirstApply is the manager that gets all of an object when it is applied to while it has no managedFields.
	BeforeFirstApply = names.BeforeFirstApply
	// BeforeFirstApplyMeans goes with that name wherever it is shown.
	BeforeFirstApplyMeans = "the server's name for whoever wrote the object while it had no managedFields"
)

// Claims is what one managedFields entry owns. Its maps are shared, and must not be changed.
type Claims struct {
	// Keys may name keys that the object lacks: a webhook can drop a key and leave the claim.
	Keys map[policies.Key]bool
	// Maps has each map that the entry names, with or without keys.
	Maps map[policies.Field]bool
	// Other is a field that it owns besides labels and annotations, or "".
	Other string
}

// IsOurs reports whether an entry is the one that our applies maintain. The same name can also have an Update entry.
func IsOurs(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// Ours reads the entry of our field manager. It is empty if there is none.
func Ours(o *policies.Object, manager string) (Claims, error) {
	for _, entry := range o.ManagedFields {
		if IsOurs(entry, manager) {
			return Read(entry)
		}
	}
	return Claims{}, nil
}

// recent spares most of the parsing, which is half the cost of a decision: the objects of a kind mostly have the same entries.
var recent = lru.New(256)

const maxRecentBytes = 2048

// Read parses one entry.
func Read(entry metav1.ManagedFieldsEntry) (Claims, error) {
	fields := entry.FieldsV1.GetRawString()
	cached, _ := recent.Get(fields)
	if c, ok := cached.(Claims); ok {
		return c, nil
	}
	c, err := parse(entry)
	if err == nil && len(fields) <= maxRecentBytes && fields != "" {
		recent.Add(fields, c)
	}
	return c, err
}

func parse(entry metav1.ManagedFieldsEntry) (Claims, error) {
	c := Claims{Keys: map[policies.Key]bool{}, Maps: map[policies.Field]bool{}}
	if entry.FieldsV1 == nil {
		return c, nil
	}
	set := fieldpath.NewSet()
	if err := set.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
		return c, fmt.Errorf("reading the managedFields entry of %q: %w", entry.Manager, err)
	}
	set.Iterate(func(path fieldpath.Path) {
		name := func(i int) string {
			if i < len(path) && path[i].FieldName != nil {
				return *path[i].FieldName
			}
			return ""
		}
		switch field := policies.Field(name(1)); {
		case name(0) == "metadata" && (field == policies.Labels || field == policies.Annotations):
			c.Maps[field] = true
			if len(path) > 2 {
				c.Keys[policies.Key{Field: field, Name: name(2)}] = true
			}
		case c.Other == "" && (name(0) != "metadata" || len(path) > 1):
			c.Other = path.String()
		}
	})
	return c, nil
}

// Others maps each key to the sorted names of its managers, our own entry aside.
func Others(o *policies.Object, manager string) (map[policies.Key][]string, error) {
	managers := map[policies.Key][]string{}
	for _, entry := range o.ManagedFields {
		if IsOurs(entry, manager) {
			continue
		}
		claims, err := Read(entry)
		if err != nil {
			return nil, err
		}
		for k := range claims.Keys {
			managers[k] = With(managers[k], entry.Manager)
		}
	}
	return managers, nil
}

// With returns a sorted list of managers with one more. It does not change the list.
func With(names []string, name string) []string {
	at, found := slices.BinarySearch(names, name)
	if found {
		return names
	}
	return slices.Insert(slices.Clone(names), at, name)
}

// After returns managedFields that say who owns which key once we have set some, and others have lost their owners.
// They say nothing else, so they are only for deciding from.
func After(o *policies.Object, manager string, set map[policies.Key]string, disowned []policies.Key) ([]metav1.ManagedFieldsEntry, error) {
	entries := slices.Clone(o.ManagedFields)
	if !slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return IsOurs(e, manager) }) {
		entries = append(entries, metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationApply})
	}
	for i, entry := range entries {
		claims, err := Read(entry)
		if err != nil {
			return nil, err
		}
		paths := fieldpath.NewSet()
		own := func(k policies.Key) { paths.Insert(fieldpath.MakePathOrDie("metadata", string(k.Field), k.Name)) }
		for k := range claims.Keys {
			if _, taken := set[k]; !taken && !slices.Contains(disowned, k) {
				own(k)
			}
		}
		for k := range set {
			if IsOurs(entry, manager) {
				own(k)
			}
		}
		fields, err := paths.ToJSON()
		if err != nil {
			return nil, err
		}
		entries[i].FieldsV1 = metav1.NewFieldsV1(string(fields))
	}
	return entries, nil
}
