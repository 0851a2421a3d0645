package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrOccupied is a ledger that cannot be moved, since the other namespace has one of its own.
var ErrOccupied = errors.New("there is a ledger there already")

// MoveTo moves the ConfigMaps to where another ledger of the same field manager would have them.
// Nothing is deleted before it has been copied, and after a failure it can be called again.
func (l *Ledger) MoveTo(ctx context.Context, other *Ledger) error {
	return errors.Join(l.store.moveTo(ctx, other.store.configMaps), l.preserved.configMaps.moveTo(ctx, *other.preserved.configMaps))
}

// moveTo deals with the head last, since a set counts as being where its head is.
func (c configMaps) moveTo(ctx context.Context, to configMaps) error {
	if m, err := c.fetch(ctx, head); m == nil || err != nil {
		return err
	}
	switch m, err := to.fetch(ctx, head); {
	case err != nil:
		return err
	case m != nil && len(m.Data) > 0:
		return ErrOccupied
	}
	var copied []metav1.ObjectMeta
	for i := range slices.Backward(c.names) {
		m, err := c.fetch(ctx, i)
		if err != nil {
			return err
		}
		if m == nil {
			continue
		}
		leftOver, err := to.fetch(ctx, i)
		if err == nil {
			_, err = to.put(ctx, i, leftOver, *m)
		}
		if err != nil {
			return err
		}
		copied = append(copied, m.ObjectMeta)
	}
	for _, m := range slices.Backward(copied) {
		err := c.client.ConfigMaps(m.Namespace).Delete(ctx, m.Name, *metav1.NewRVDeletionPrecondition(m.ResourceVersion))
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("it has been copied, but ConfigMap %s/%s is left: %w", m.Namespace, m.Name, err)
		}
	}
	return nil
}
