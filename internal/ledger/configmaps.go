package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/metadrift/metadrift/internal/cmstore"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/state"
)

// Place is where a ledger lives.
type Place struct {
	Namespace string
	// Find stands in for a Namespace of "". It is called on first use, and again after a failure.
	Find func(context.Context) (string, error)
	// Remedy, if set, is how to get a permission that is missing.
	Remedy string
}

// Verbs are those that writing to the ledger needs. RBAC can keep create to some names only if it comes by an apply, hence patch.
var Verbs = []string{"get", "create", "update", "patch"}

// Names returns the names of a field manager's ConfigMaps.
func Names(manager string) []string { return slices.Concat(entryNames(manager), valueNames(manager)) }

// Landmarks returns the ConfigMaps of which a field manager's ledger has at least one.
func Landmarks(manager string) []string {
	return []string{entryNames(manager)[head], valueNames(manager)[head]}
}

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

// configMaps returns those of the entries, and those of the preserved values.
func (p Place) configMaps(client corev1client.ConfigMapsGetter, manager string) (entries, values cmstore.Set) {
	var finding sync.Mutex
	namespace := func(ctx context.Context) (string, error) {
		finding.Lock()
		defer finding.Unlock()
		if p.Namespace == "" {
			found, err := p.Find(ctx)
			if err != nil {
				return "", err
			}
			p.Namespace = found
		}
		return p.Namespace, nil
	}
	named := func(names []string) cmstore.Set {
		return cmstore.Set{
			Client: client, Namespace: namespace, Names: names, FieldManager: "metadrift-ledger",
			Explain: func(err error, namespace string) error {
				if apierrors.IsForbidden(err) {
					return fmt.Errorf("%w; grant %s on the ConfigMaps %s to %s in namespace %s, or %s", err, hint.List(Verbs, "and"),
						names[0], names[len(names)-1], namespace, cmp.Or(p.Remedy, "name another with --state-namespace"))
				}
				return err
			},
		}
	}
	return named(entryNames(manager)), named(valueNames(manager))
}

// ErrOccupied is a ledger that cannot be moved, since the other namespace has one of its own.
var ErrOccupied = cmstore.ErrOccupied

// MoveTo moves the ConfigMaps to where another ledger of the same field manager would have them. After a failure it can be called again.
func (l *Ledger) MoveTo(ctx context.Context, other *Ledger) error {
	return errors.Join(l.configMaps.MoveTo(ctx, other.configMaps), l.preserved.configMaps.MoveTo(ctx, other.preserved.configMaps))
}
