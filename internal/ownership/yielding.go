package ownership

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/policies"
)

// An ordinary claim makes another tool's unforced apply of that key fail. A yielding claim is on KEY=HASH, where HASH is of the
// value. That names no real key, so it conflicts with nobody, and yet it keeps the server from deleting the map. It is in
// an Apply entry, because the server merges old Update entries. Nothing is ever applied under that entry's name.

func hashOf(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:8])
}

// IsYielding reports whether an entry holds yielding claims, ours or another install's.
func IsYielding(entry metav1.ManagedFieldsEntry) bool {
	return entry.Operation == metav1.ManagedFieldsOperationApply && strings.HasSuffix(entry.Manager, names.YieldingSuffix)
}

// ManagerOf returns the field manager that an entry stands for. Ours is needed only if its name is too long to take a suffix.
func ManagerOf(entry metav1.ManagedFieldsEntry, ours string) string {
	switch {
	case !IsYielding(entry):
		return entry.Manager
	case entry.Manager == names.Yielding(ours):
		return ours
	case entry.Manager == names.Yielding(names.Restored(ours)):
		return names.Restored(ours)
	}
	return strings.TrimSuffix(entry.Manager, names.YieldingSuffix)
}

// KeysOf returns the keys that one of an object's entries owns. A yielding claim
// holds while the key has the value that it was made for, and no manager has an ordinary claim on it.
func KeysOf(o *policies.Object, entry metav1.ManagedFieldsEntry) (map[policies.Key]bool, error) {
	claims, err := Read(entry)
	if len(claims.Yielding) == 0 || !IsYielding(entry) {
		return claims.Keys, err
	}
	keys := make(map[policies.Key]bool, len(claims.Yielding))
	for k, hash := range claims.Yielding {
		if value, present := o.Value(k); present && hashOf(value) == hash {
			keys[k] = true
		}
	}
	for _, other := range o.ManagedFields {
		theirs, err := Read(other)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(keys, func(k policies.Key, _ bool) bool { return theirs.Keys[k] })
	}
	return keys, nil
}

// HasOtherApplier reports whether our claims on an object have to yield. Helm 3 does not apply, but its objects may pass to Helm 4.
// A yielding entry counts too: an applier has no entry while we have taken its only key.
func HasOtherApplier(o *policies.Object, manager string) bool {
	_, released := o.Annotations["meta.helm.sh/release-name"]
	if released || o.Labels["app.kubernetes.io/managed-by"] == "Helm" && metav1.GetControllerOfNoCopy(o) == nil {
		return true
	}
	return slices.ContainsFunc(o.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == "helm" || IsApply(e) && e.Manager != manager && e.Manager != names.Restored(manager)
	})
}

// CanYield reports whether an entry holds the ordinary claims of our writes.
func CanYield(entry metav1.ManagedFieldsEntry, manager string) bool {
	return IsOurs(entry, manager) || entry.Subresource == "" && entry.Manager == names.Restored(manager)
}

// Fields returns the fieldsV1 of ordinary claims on some keys.
func Fields(keys []policies.Key) (*metav1.FieldsV1, error) {
	paths := fieldpath.NewSet()
	for _, k := range keys {
		paths.Insert(fieldpath.MakePathOrDie("metadata", string(k.Field), k.Name))
	}
	fields, err := paths.ToJSON()
	return metav1.NewFieldsV1(string(fields)), err
}

// YieldingFields returns the fieldsV1 of yielding claims on some of an object's keys, with the values that they have.
func YieldingFields(o *policies.Object, keys []policies.Key) (*metav1.FieldsV1, error) {
	hashed := make([]policies.Key, len(keys))
	for i, k := range keys {
		value, _ := o.Value(k)
		hashed[i] = policies.Key{Field: k.Field, Name: k.Name + "=" + hashOf(value)}
	}
	return Fields(hashed)
}
