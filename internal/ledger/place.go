package ledger

import (
	"context"
	"sync"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Place is where a ledger lives.
type Place struct {
	Namespace string
	// Find stands in for a Namespace of "". It is called on first use, and again after a failure.
	Find func(context.Context) (string, error)
	// Remedy, if set, is how to get a permission that is missing.
	Remedy string
}

// Landmarks returns the ConfigMaps of which a field manager's ledger has at least one.
func Landmarks(manager string) []string {
	return []string{entryNames(manager)[head], valueNames(manager)[head]}
}

// home is the way to a ledger's namespace.
type home struct {
	client corev1client.ConfigMapsGetter

	mu    sync.Mutex
	place Place
}

func (h *home) namespace(ctx context.Context) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.place.Namespace == "" {
		found, err := h.place.Find(ctx)
		if err != nil {
			return "", err
		}
		h.place.Namespace = found
	}
	return h.place.Namespace, nil
}
