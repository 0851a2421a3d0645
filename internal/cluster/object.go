package cluster

import (
	"strings"
	"sync"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/policies"
)

var mask = sync.OnceValue(func() string { return strings.Repeat("*", apivalidation.TotalAnnotationSizeLimitB) })

func masked(length int) string { return mask()[:min(length, len(mask()))] }

// FromMetadata makes an object of the metadata, which it takes over. The last-applied
// annotation keeps only its length, which counts towards the size limit: its text
// can hold a Secret's data, and can be most of an object's size.
func FromMetadata(kind Kind, meta metav1.ObjectMeta) *policies.Object {
	return newObject(metav1.TypeMeta{APIVersion: kind.APIVersion(), Kind: kind.Name}, meta)
}

func newObject(t metav1.TypeMeta, meta metav1.ObjectMeta) *policies.Object {
	o := &policies.Object{TypeMeta: t, ObjectMeta: meta}
	for name, v := range meta.Annotations {
		if o.Hides(policies.Key{Field: policies.Annotations, Name: name}) {
			meta.Annotations[name] = masked(len(v))
		}
	}
	return o
}

// MayHaveBody is false for a Secret and for a ledger, which keep only their metadata.
func MayHaveBody(o *policies.Object) bool {
	isSecret := o.Kind == "Secret" && o.APIVersion == "v1"
	return !isSecret && !names.IsLedger(o.APIVersion, o.Kind, o.Name)
}

// FromUnstructured makes a whole object of u, which it takes over.
func FromUnstructured(u *unstructured.Unstructured) (*policies.Object, error) {
	var partial metav1.PartialObjectMetadata
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &partial); err != nil {
		return nil, err
	}
	o := newObject(partial.TypeMeta, partial.ObjectMeta)
	if MayHaveBody(o) {
		delete(u.Object, "metadata")
		o.Body = u.Object
	}
	return o, nil
}
