package cmstore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrOccupied is a set that cannot be moved, since the other one is in use.
var ErrOccupied = errors.New("those ConfigMaps are there already")

// MoveTo moves the ConfigMaps, whatever they hold. A set counts as being where its first ConfigMap is, so that is copied last.
// Nothing is deleted before it has been copied, and after a failure it can be called again.
func (s Set) MoveTo(ctx context.Context, to Set) error {
	if m, err := s.Get(ctx, 0); m == nil || err != nil {
		return err
	}
	switch m, err := to.Get(ctx, 0); {
	case err != nil:
		return err
	case m != nil && len(m.Data) > 0:
		return ErrOccupied
	}
	var copied []metav1.ObjectMeta
	for i := range slices.Backward(s.Names) {
		m, err := s.Get(ctx, i)
		if err != nil {
			return err
		}
		if m == nil {
			continue
		}
		leftOver, err := to.Get(ctx, i)
		if err == nil {
			_, err = to.swap(ctx, i, leftOver, *m)
		}
		if err != nil {
			return err
		}
		copied = append(copied, m.ObjectMeta)
	}
	for _, m := range slices.Backward(copied) {
		err := s.Client.ConfigMaps(m.Namespace).Delete(ctx, m.Name, *metav1.NewRVDeletionPrecondition(m.ResourceVersion))
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("it has been copied, but ConfigMap %s/%s is left: %w", m.Namespace, m.Name, err)
		}
	}
	return nil
}
