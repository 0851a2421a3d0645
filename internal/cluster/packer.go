package cluster

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/policies"
)

// maxShared is how many values a table remembers.
const maxShared = 4096

// Packer packs objects that are to be kept. It is safe for concurrent use.
type Packer struct {
	mu       sync.Mutex
	trimmed  table[*metav1.FieldsV1]
	layouts  table[*layout]
	families table[*family]
	text     []byte // of which the next digest is taken
}

// layout is what most objects of a kind have in common: which keys they have, and who owns them.
type layout struct {
	metav1.TypeMeta
	labels, annotations []string // sorted
	managedFields       []metav1.ManagedFieldsEntry
}

// family is what the objects of one controller have in common.
type family struct {
	*layout
	digest       digest
	generateName string
	owners       []metav1.OwnerReference
	finalizers   []string
}

type digest = [sha256.Size]byte

// table has values by a digest of their content. It forgets them all once it holds many.
type table[V any] map[digest]V

// get returns the value that was first built for a digest.
func (t *table[V]) get(d digest, build func() V) V {
	v, known := (*t)[d]
	if !known {
		if *t == nil || len(*t) >= maxShared {
			*t = table[V]{}
		}
		v = build()
		(*t)[d] = v
	}
	return v
}

// write adds a list of texts to the next digest.
func (p *Packer) write(texts ...string) {
	p.text = binary.AppendVarint(p.text, int64(len(texts)))
	for _, text := range texts {
		p.text = appendText(p.text, text)
	}
}

func (p *Packer) digest() digest {
	d := sha256.Sum256(p.text)
	p.text = p.text[:0]
	return d
}

// familyOf returns earlier, which may be nil, if the object is still of that family.
func (p *Packer) familyOf(o *policies.Object, labels, annotations []string, earlier *family) *family {
	p.mu.Lock()
	defer p.mu.Unlock()
	entries := p.trim(o.ManagedFields)
	p.write(o.APIVersion, o.Kind)
	p.write(labels...)
	p.write(annotations...)
	for _, e := range entries {
		p.write(e.Manager, string(e.Operation), e.APIVersion, e.Subresource, e.FieldsV1.GetRawString())
	}
	ofLayout := p.digest()

	p.write(string(ofLayout[:]), o.GenerateName)
	p.write(o.Finalizers...)
	for _, r := range o.OwnerReferences {
		p.write(r.APIVersion, r.Kind, r.Name, string(r.UID), optionalBool(r.Controller), optionalBool(r.BlockOwnerDeletion))
	}
	ofFamily := p.digest()
	if earlier != nil && earlier.digest == ofFamily {
		return earlier
	}
	return p.families.get(ofFamily, func() *family {
		l := p.layouts.get(ofLayout, func() *layout { return &layout{o.TypeMeta, labels, annotations, entries} })
		return &family{l, ofFamily, o.GenerateName, o.OwnerReferences, o.Finalizers}
	})
}

func optionalBool(b *bool) string {
	if b == nil {
		return ""
	}
	return strconv.FormatBool(*b)
}

// trim returns managedFields that say only who owns which label and annotation.
func (p *Packer) trim(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	entries = slices.Clone(entries)
	for i := range entries {
		e := &entries[i]
		e.Time = nil
		if e.FieldsV1 != nil {
			e.FieldsV1 = p.trimmed.get(sha256.Sum256(e.FieldsV1.GetRawBytes()), func() *metav1.FieldsV1 { return trimFields(e.FieldsV1) })
		}
	}
	return entries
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
