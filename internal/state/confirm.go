package state

import (
	"context"
	"crypto/rand"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Confirm tells whoever changed the pauses that they are in effect, unless they have been changed again since.
func (s *Store) Confirm(ctx context.Context, request string) error {
	return s.modify(ctx, func(m *corev1.ConfigMap) error {
		if m.Data[unconfirmedKey] == request {
			delete(m.Data, unconfirmedKey)
		}
		return nil
	})
}

// AwaitConfirmation reports whether a daemon confirms the last change of the pauses in time.
func (s *Store) AwaitConfirmation(ctx context.Context, timeout time.Duration) bool {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, false, func(ctx context.Context) (bool, error) {
		m, err := s.client.ConfigMaps(s.Namespace).Get(ctx, s.Name, metav1.GetOptions{})
		return err == nil && m.Data[unconfirmedKey] == "", nil // A read that fails is tried again.
	}) == nil
}

// Answers reports whether a daemon answers in time. It asks for a confirmation of the pauses as they are.
func (s *Store) Answers(ctx context.Context, timeout time.Duration) (bool, error) {
	request := rand.Text()
	err := s.modify(ctx, func(m *corev1.ConfigMap) error {
		if len(m.Data) > 0 && m.Data[unconfirmedKey] == "" {
			m.Data[unconfirmedKey] = request
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	if s.AwaitConfirmation(ctx, timeout) {
		return true, nil
	}
	return false, s.Confirm(ctx, request)
}
