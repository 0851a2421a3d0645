package ledger

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/metadrift/metadrift/internal/cmstore"
	"github.com/metadrift/metadrift/policies"
)

const (
	// shards is how many ConfigMaps hold remembered values. It is part of the format, as is the hash that picks one.
	shards    = 16
	valuesKey = "values.json.gz"
)

// identity is what values are remembered under.
type identity struct {
	Kind      string `json:"kind"` // with its group
	Namespace string `json:"namespace,omitempty"`
	Identity  string `json:"identity"`
}

func (id identity) shard() int {
	h := fnv.New32a()
	h.Write([]byte(id.Kind + "/" + id.Namespace + "/" + id.Identity))
	return int(h.Sum32() >> 8 % shards)
}

// remembered is the values of one identity. Its JSON is the stored format. It is immutable.
type remembered struct {
	identity
	// Name, UID and ResourceVersion are those of the object that last had the identity, when its values last changed.
	Name            string    `json:"name"`
	UID             types.UID `json:"uid"`
	ResourceVersion string    `json:"resourceVersion"`

	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Taints      map[string]string `json:"taints,omitempty"`
	// Inherited are the keys, as FIELD/KEY, that have not been seen on that object yet. Their absence is no removal.
	Inherited []string `json:"inherited,omitempty"`

	// Gone is when the object was found to be gone. The values are kept for ForSeconds from then.
	Gone       time.Time `json:"gone,omitzero"`
	ForSeconds int64     `json:"forSeconds"`
	// ForgottenAt is the resourceVersion from which forget is about to remove keys. Whoever still sees them there must not remember them.
	ForgottenAt string `json:"forgottenAt,omitempty"`
}

// values returns a copy. r may be nil.
func (r *remembered) values() map[policies.Key]string {
	if r == nil {
		return map[policies.Key]string{}
	}
	values := make(map[policies.Key]string, len(r.Labels)+len(r.Annotations))
	for field, m := range map[policies.Field]map[string]string{policies.Labels: r.Labels, policies.Annotations: r.Annotations, policies.Taints: r.Taints} {
		for name, value := range m {
			values[policies.Key{Field: field, Name: name}] = value
		}
	}
	return values
}

func (r remembered) with(values map[policies.Key]string) *remembered {
	inherited := r.Inherited
	r.Labels, r.Annotations, r.Taints, r.Inherited = nil, nil, nil, nil
	byField := map[policies.Field]*map[string]string{policies.Labels: &r.Labels, policies.Annotations: &r.Annotations, policies.Taints: &r.Taints}
	for k, value := range values {
		if slices.Contains(inherited, storedKey(k)) {
			r.Inherited = append(r.Inherited, storedKey(k))
		}
		m := byField[k.Field]
		if *m == nil {
			*m = map[string]string{}
		}
		(*m)[k.Name] = value
	}
	slices.Sort(r.Inherited)
	return &r
}

func storedKey(k policies.Key) string { return string(k.Field) + "/" + k.Name }

// size is the bytes of its keys and values. r may be nil.
func (r *remembered) size() (n int) {
	for k, value := range r.values() {
		n += len(k.Name) + len(value)
	}
	return n
}

func (r *remembered) expired(now time.Time) bool {
	return !r.Gone.IsZero() && now.Sub(r.Gone) > time.Duration(r.ForSeconds)*time.Second
}

// alike compares all but the resourceVersions, and the values by sameValue. Either may be nil.
func (r *remembered) alike(other *remembered, sameValue func(a, b string) bool) bool {
	if r == nil || other == nil {
		return r == other
	}
	return r.Name == other.Name && r.UID == other.UID && r.Gone.Equal(other.Gone) && r.ForSeconds == other.ForSeconds &&
		maps.EqualFunc(r.Labels, other.Labels, sameValue) && maps.EqualFunc(r.Annotations, other.Annotations, sameValue) &&
		maps.EqualFunc(r.Taints, other.Taints, sameValue) && slices.Equal(r.Inherited, other.Inherited)
}

func (r *remembered) equal(other *remembered) bool {
	return r.alike(other, func(a, b string) bool { return a == b }) && (r == nil || r.ForgottenAt == other.ForgottenAt)
}

// compareVersions gives 0 for two that cannot be compared.
func compareVersions(a, b string) int {
	order, _ := resourceversion.CompareResourceVersion(a, b)
	return order
}

// merge joins our change of base with another process's. The one from the newer object wins, and what either has dropped stays dropped.
func merge(base, ours, theirs *remembered) *remembered {
	switch {
	case theirs.equal(base):
		return ours
	case ours.equal(base), ours == nil:
		return theirs
	case theirs == nil:
		return ours
	}
	merged := *theirs
	if compareVersions(ours.ResourceVersion, theirs.ResourceVersion) > 0 {
		merged = *ours
	}
	if base == nil {
		merged.ForgottenAt = cmp.Or(theirs.ForgottenAt, ours.ForgottenAt)
		return &merged
	}
	values, ourValues, theirValues := merged.values(), ours.values(), theirs.values()
	for k := range base.values() {
		_, weHave := ourValues[k]
		if _, theyHave := theirValues[k]; !weHave || !theyHave {
			delete(values, k)
		}
	}
	if merged.ForgottenAt = theirs.ForgottenAt; theirs.ForgottenAt == base.ForgottenAt {
		merged.ForgottenAt = ours.ForgottenAt
	}
	return merged.with(values)
}

// packValues returns the content of a ConfigMap: one line of JSON for each identity.
func packValues(all []*remembered) (corev1.ConfigMap, error) {
	slices.SortFunc(all, func(a, b *remembered) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Identity, b.Identity))
	})
	packed, err := cmstore.PackJSON(all...)
	content := cmstore.Versioned(formatVersion)
	content.BinaryData[valuesKey] = packed
	return content, err
}

// unpackValues takes a ConfigMap that may be nil or empty.
func unpackValues(m *corev1.ConfigMap) (map[identity]*remembered, error) {
	all := map[identity]*remembered{}
	if cmstore.Empty(m) {
		return all, nil
	}
	if err := checkVersion(m); err != nil {
		return nil, err
	}
	if cmstore.UnpackJSON(m.BinaryData[valuesKey], func(r remembered) { all[r.identity] = &r }) != nil {
		return nil, corrupt(m, valuesKey)
	}
	return all, nil
}
