package cluster

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/policies"
)

const (
	maxShared      = 4096
	maxSharedBytes = 2048
)

// Compactor shrinks objects that are to be kept. Objects are never changed in place, so those
// that have the same labels or the same owners can share them. It is safe for concurrent use.
type Compactor struct {
	mu      sync.Mutex
	trimmed map[string]*metav1.FieldsV1
	entries map[string][]metav1.ManagedFieldsEntry
	maps    map[string]map[string]string
}

// shared returns the value that was first built for a key. It forgets all once it holds many.
func shared[V any](table *map[string]V, key string, build func() V) V {
	v, ok := (*table)[key]
	if ok {
		return v
	}
	v = build()
	if len(key) <= maxSharedBytes {
		if *table == nil || len(*table) >= maxShared {
			*table = map[string]V{}
		}
		(*table)[key] = v
	}
	return v
}

// Compacted returns a copy whose managedFields say only who owns which label and annotation.
func (c *Compactor) Compacted(o *policies.Object) *policies.Object {
	if !slices.ContainsFunc(o.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Time != nil }) {
		return o // It comes from a watch, which has done this already.
	}
	smaller := *o
	c.compact(&smaller)
	return &smaller
}

// compact changes o, which must not have been handed to anyone yet.
func (c *Compactor) compact(o *policies.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o.Labels, o.Annotations = c.shareMap(o.Labels), c.shareMap(o.Annotations)
	entries := slices.Clone(o.ManagedFields)
	var key strings.Builder
	for i := range entries {
		e := &entries[i]
		e.Time = nil
		if e.FieldsV1 != nil {
			e.FieldsV1 = shared(&c.trimmed, e.FieldsV1.GetRawString(), func() *metav1.FieldsV1 { return trimFields(e.FieldsV1) })
		}
		for _, part := range []string{e.Manager, string(e.Operation), e.APIVersion, e.Subresource, e.FieldsV1.GetRawString()} {
			key.WriteString(part + "\x00")
		}
	}
	o.ManagedFields = shared(&c.entries, key.String(), func() []metav1.ManagedFieldsEntry { return entries })
}

func (c *Compactor) shareMap(m map[string]string) map[string]string {
	size := 0
	for k, v := range m {
		size += len(k) + len(v)
	}
	if size == 0 || size > maxSharedBytes {
		return m
	}
	key := make([]byte, 0, size+4*len(m))
	for _, k := range slices.Sorted(maps.Keys(m)) {
		// A key cannot hold a NUL, and the length says where the value ends.
		key = append(append(append(key, k...), 0, byte(len(m[k])>>8), byte(len(m[k]))), m[k]...)
	}
	return shared(&c.maps, string(key), func() map[string]string { return m })
}

// trimFields keeps an entry's labels and annotations, and of all else only one name, to show that there is more.
func trimFields(fields *metav1.FieldsV1) *metav1.FieldsV1 {
	var top, metadata map[string]json.RawMessage
	if json.Unmarshal(fields.GetRawBytes(), &top) != nil ||
		top["f:metadata"] != nil && json.Unmarshal(top["f:metadata"], &metadata) != nil {
		return fields // Whoever reads it will report it.
	}
	keep := func(m map[string]json.RawMessage, wanted ...string) {
		others := slices.Sorted(maps.Keys(m))
		others = slices.DeleteFunc(others, func(name string) bool { return name == "." || slices.Contains(wanted, name) })
		for _, name := range others {
			delete(m, name)
		}
		if len(others) > 0 {
			m[others[0]] = json.RawMessage("{}")
		}
	}
	keep(top, "f:metadata")
	keep(metadata, "f:labels", "f:annotations")
	var err error
	if metadata != nil {
		if top["f:metadata"], err = json.Marshal(metadata); err != nil {
			return fields
		}
	}
	trimmed, err := json.Marshal(top)
	if err != nil {
		return fields
	}
	return metav1.NewFieldsV1(string(trimmed))
}
