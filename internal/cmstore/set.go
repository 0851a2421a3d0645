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
	// Explain adds what to do about it to the error of a request. It returns nil for nil.
	Explain func(err error, namespace string) error
}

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
	if seen == nil {
		if seen, err = s.create(ctx, client, namespace, s.Names[i]); apierrors.IsAlreadyExists(err) || err == nil && !Empty(seen) {
			return nil, conflict
		} else if err != nil {
			return nil, s.Explain(err, namespace)
		}
	}
	content.ObjectMeta = seen.ObjectMeta
	m, err := client.Update(ctx, &content, metav1.UpdateOptions{FieldManager: s.FieldManager})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil, conflict
	}
	return m, s.Explain(err, namespace)
}

// create makes an empty ConfigMap. RBAC can keep the verb create to some names only if it comes by an apply, which needs patch too.
// A role that has create on any name need not have that.
func (s Set) create(ctx context.Context, client corev1client.ConfigMapInterface, namespace, name string) (*corev1.ConfigMap, error) {
	labels := map[string]string{"app.kubernetes.io/name": "metadrift"}
	m, err := client.Apply(ctx, corev1ac.ConfigMap(name, namespace).WithLabels(labels), metav1.ApplyOptions{FieldManager: s.FieldManager})
	if apierrors.IsForbidden(err) {
		return client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}, metav1.CreateOptions{FieldManager: s.FieldManager})
	}
	return m, err
}

// sameData does not go by the resourceVersion, since a restore of etcd lets that come round again. Either may be nil.
func sameData(a, b *corev1.ConfigMap) bool {
	if a == nil || b == nil {
		return a == b
	}
	return maps.Equal(a.Data, b.Data) && maps.EqualFunc(a.BinaryData, b.BinaryData, bytes.Equal)
}
