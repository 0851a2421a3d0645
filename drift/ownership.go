package drift

import (
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/ssa"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/metadrift/metadrift/policies"
)

// Claims is what one managedFields entry owns.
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

// OurClaims reads the entry of our field manager. It is empty if there is none.
func OurClaims(o *policies.Object, manager string) (Claims, error) {
	for _, entry := range o.ManagedFields {
		if IsOurs(entry, manager) {
			return ReadClaims(entry)
		}
	}
	return Claims{}, nil
}

// ReadClaims parses one entry.
func ReadClaims(entry metav1.ManagedFieldsEntry) (Claims, error) {
	c := Claims{Keys: map[policies.Key]bool{}, Maps: map[policies.Field]bool{}}
	if entry.FieldsV1 == nil {
		return c, nil
	}
	set, err := ssa.FieldsToSet(*entry.FieldsV1)
	if err != nil {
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
			if c.Maps[field] = true; len(path) > 2 {
				c.Keys[policies.Key{Field: field, Name: name(2)}] = true
			}
		case c.Other == "" && (name(0) != "metadata" || len(path) > 1):
			c.Other = path.String()
		}
	})
	return c, nil
}

// otherManagers maps each key to the sorted names of its managers, our own entry aside.
func otherManagers(o *policies.Object, manager string) (map[policies.Key][]string, error) {
	managers := map[policies.Key][]string{}
	for _, entry := range o.ManagedFields {
		if IsOurs(entry, manager) {
			continue
		}
		claims, err := ReadClaims(entry)
		if err != nil {
			return nil, err
		}
		for k := range claims.Keys {
			managers[k] = insertSorted(managers[k], entry.Manager)
		}
	}
	return managers, nil
}

func insertSorted(names []string, name string) []string {
	at, found := slices.BinarySearch(names, name)
	if found {
		return names
	}
	return slices.Insert(slices.Clone(names), at, name)
}
