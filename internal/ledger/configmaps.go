package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/state"
)

const ledgerManager = "metadrift-ledger"

// Verbs are those that writing to the ledger needs. RBAC can keep create to some names only if it comes by an apply, hence patch.
var Verbs = []string{"get", "create", "update", "patch"}

// Names returns the names of a field manager's ConfigMaps.
func Names(manager string) []string { return slices.Concat(entryNames(manager), valueNames(manager)) }

func entryNames(manager string) []string {
	return numbered(state.InstallName(manager)+"-ledger", parts)
}

func valueNames(manager string) []string {
	return numbered(state.InstallName(manager)+"-ledger-values", shards)
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%02d", prefix, i)
	}
	return names
}

// configMaps are a numbered set of them. They are safe for concurrent use.
type configMaps struct {
	*home
	names []string
}

func (c configMaps) explain(err error, namespace string) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; grant %s on the ConfigMaps %s to %s in namespace %s, or %s", err, hint.List(Verbs, "and"),
			c.names[0], c.names[len(c.names)-1], namespace, cmp.Or(c.place.Remedy, "name another with --state-namespace"))
	}
	return err
}

// fetch returns nil if it does not exist.
func (c configMaps) fetch(ctx context.Context, i int) (*corev1.ConfigMap, error) {
	namespace, err := c.namespace(ctx)
	if err != nil {
		return nil, err
	}
	m, err := c.client.ConfigMaps(namespace).Get(ctx, c.names[i], metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return m, c.explain(err, namespace)
}

// racedError is a ConfigMap that another process has changed since we read it.
type racedError struct{ part int }

func (racedError) Error() string { return "other processes keep writing to the ledger" }

func isRaced(err error) bool { return errors.As(err, &racedError{}) }

// put gives a ConfigMap the data of content, if it is still as it was seen. seen is nil if it did not exist.
func (c configMaps) put(ctx context.Context, i int, seen *corev1.ConfigMap, content corev1.ConfigMap) (*corev1.ConfigMap, error) {
	namespace, err := c.namespace(ctx)
	if err != nil {
		return nil, err
	}
	client := c.client.ConfigMaps(namespace)
	if seen == nil {
		empty := corev1ac.ConfigMap(c.names[i], namespace).WithLabels(map[string]string{"app.kubernetes.io/name": "metadrift"})
		if seen, err = client.Apply(ctx, empty, metav1.ApplyOptions{FieldManager: ledgerManager}); err != nil {
			return nil, c.explain(err, namespace)
		}
		if len(seen.Data)+len(seen.BinaryData) > 0 {
			return nil, racedError{i}
		}
	}
	content.ObjectMeta = seen.ObjectMeta
	m, err := client.Update(ctx, &content, metav1.UpdateOptions{FieldManager: ledgerManager})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil, racedError{i}
	}
	return m, c.explain(err, namespace)
}
