package cmstore

import (
	"bytes"
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Set is some ConfigMaps of one namespace, which are known by their index in Names.
type Set struct {
	Client corev1client.ConfigMapsGetter
	// Namespace is called before each request.
	Namespace    func(context.Context) (string, error)
	Names        []string
	FieldManager string
	Creation     Creation
	// Explain adds what to do about it to the error of a request. It returns nil for nil.
	Explain func(err error, namespace string) error
}

// Creation is how a ConfigMap that does not exist is made.
type Creation int

const (
	// ByCreate needs the verb create, which RBAC cannot keep to some names.
	ByCreate Creation = iota
	// ByApply needs create and patch, on that name alone. It takes a second request.
	ByApply
)

// Get reads one ConfigMap from the server. It returns nil if that does not exist.
func (s Set) Get(ctx context.Context, i int) (*corev1.ConfigMap, error) {
	namespace, err := s.Namespace(ctx)
	if err != nil {
		return nil, err
	}
	m, err := s.Client.ConfigMaps(namespace).Get(ctx, s.Names[i], metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return m, s.Explain(err, namespace)
}

// conflictError is a ConfigMap that another process has changed since we read it.
type conflictError struct {
	index int
	name  string
}

func (e conflictError) Error() string { return "other processes keep writing to ConfigMap " + e.name }

// swap gives a ConfigMap the data of content, if it is still as it was seen. seen is nil if it did not exist.
func (s Set) swap(ctx context.Context, i int, seen *corev1.ConfigMap, content corev1.ConfigMap) (*corev1.ConfigMap, error) {
	namespace, err := s.Namespace(ctx)
	if err != nil {
		return nil, err
	}
	client, conflict := s.Client.ConfigMaps(namespace), conflictError{i, namespace + "/" + s.Names[i]}
	if seen == nil && s.Creation == ByCreate {
		content.ObjectMeta = metav1.ObjectMeta{Name: s.Names[i]}
		m, err := client.Create(ctx, &content, metav1.CreateOptions{FieldManager: s.FieldManager})
		if apierrors.IsAlreadyExists(err) {
			return nil, conflict
		}
		return m, s.Explain(err, namespace)
	}
	if seen == nil {
		empty := corev1ac.ConfigMap(s.Names[i], namespace).WithLabels(map[string]string{"app.kubernetes.io/name": "metadrift"})
		if seen, err = client.Apply(ctx, empty, metav1.ApplyOptions{FieldManager: s.FieldManager}); err != nil {
			return nil, s.Explain(err, namespace)
		}
		if !Empty(seen) {
			return nil, conflict
		}
	}
	content.ObjectMeta = seen.ObjectMeta
	m, err := client.Update(ctx, &content, metav1.UpdateOptions{FieldManager: s.FieldManager})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil, conflict
	}
	return m, s.Explain(err, namespace)
}

// sameData does not go by the resourceVersion, since a restore of etcd lets that come round again. Either may be nil.
func sameData(a, b *corev1.ConfigMap) bool {
	if a == nil || b == nil {
		return a == b
	}
	return maps.Equal(a.Data, b.Data) && maps.EqualFunc(a.BinaryData, b.BinaryData, bytes.Equal)
}
