// Package ownership reads from managedFields who owns which label and annotation, and from an annotation who owns which taint.
package ownership

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// Yielding has the hash in each yielding claim.
	Yielding map[policies.Key]string
	// Maps has each map that the entry names, with or without keys.
	Maps map[policies.Field]bool
	// Other is a field that it owns besides labels and annotations, or "".
	Other string
}

// IsOurs reports whether an entry is the one that our applies maintain. The same name can also have an Update entry.
func IsOurs(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && IsApply(entry)
}

// IsApply reports whether an entry is that of a tool which applies to the object itself, and not to a subresource.
func IsApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// Claim is how a key is ours. The zero one says that it is not.
type Claim int

// The claims.
const (
	Ordinary Claim = iota + 1
	Yielding
)

// Owned has the keys that are ours.
type Owned map[policies.Key]Claim

// Ours returns the keys of our field manager.
func Ours(o *policies.Object, manager string) (Owned, error) {
	owned := Owned{}
	for k, managers := range TaintManagers(o) {
		if slices.Contains(managers, manager) {
			owned[k] = Ordinary
		}
	}
	for _, entry := range o.ManagedFields {
		if claim := claimIn(entry, manager); claim != 0 {
			keys, err := KeysOf(o, entry)
			if err != nil {
				return nil, err
			}
			for k := range keys {
				owned[k] = claim
			}
		}
	}
	return owned, nil
}

func claimIn(entry metav1.ManagedFieldsEntry, manager string) Claim {
	switch {
	case IsOurs(entry, manager):
		return Ordinary
	case IsYielding(entry) && ManagerOf(entry, manager) == manager:
		return Yielding
	}
	return 0
}

// Applied reads the entry that our applies maintain. It is empty if there is none.
func Applied(o *policies.Object, manager string) (Claims, error) {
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
	c := Claims{Keys: map[policies.Key]bool{}, Yielding: map[policies.Key]string{}, Maps: map[policies.Field]bool{}}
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
			if key, hash, yields := strings.Cut(name(2), "="); yields {
				c.Yielding[policies.Key{Field: field, Name: key}] = hash
			} else if len(path) > 2 {
				c.Keys[policies.Key{Field: field, Name: key}] = true
			}
		case c.Other == "" && (name(0) != "metadata" || len(path) > 1):
			c.Other = path.String()
		}
	})
	return c, nil
}

// Others maps each key to the sorted names of its managers, our own entries aside.
func Others(o *policies.Object, manager string) (map[policies.Key][]string, error) {
	managers := map[policies.Key][]string{}
	for k, all := range TaintManagers(o) {
		if others := slices.DeleteFunc(all, func(m string) bool { return m == manager }); len(others) > 0 {
			managers[k] = others
		}
	}
	for _, entry := range o.ManagedFields {
		if claimIn(entry, manager) != 0 {
			continue
		}
		keys, err := KeysOf(o, entry)
		if err != nil {
			return nil, err
		}
		for k := range keys {
			managers[k] = With(managers[k], ManagerOf(entry, manager))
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

// After returns an object with some keys set as ours, put back, or removed. Its managedFields say who then
// owns which key and nothing else, so it is only for deciding from.
func After(o *policies.Object, manager string, set, putBack map[policies.Key]string, remove []policies.Key) (*policies.Object, error) {
	disowned := slices.AppendSeq(slices.Clone(remove), maps.Keys(putBack))
	fields, err := Fields(slices.DeleteFunc(slices.Collect(maps.Keys(set)), func(k policies.Key) bool { return k.Field == policies.Taints }))
	entries := []metav1.ManagedFieldsEntry{{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: fields}}
	for _, entry := range o.ManagedFields {
		keys, readErr := KeysOf(o, entry)
		fields, writeErr := Fields(slices.DeleteFunc(slices.Collect(maps.Keys(keys)), func(k policies.Key) bool {
			_, taken := set[k]
			return taken || slices.Contains(disowned, k)
		}))
		entry.Manager, entry.FieldsV1, err = ManagerOf(entry, manager), fields, cmp.Or(err, readErr, writeErr)
		entries = append(entries, entry)
	}
	after := *WithTaints(o, manager, set, putBack, remove, nil).With(set, remove).With(putBack, nil)
	after.ManagedFields = entries
	return &after, err
}
