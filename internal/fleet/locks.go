package fleet

import (
	"cmp"
	"context"

	"github.com/metadrift/metadrift/internal/home"
	"github.com/metadrift/metadrift/internal/locks"
	"github.com/metadrift/metadrift/internal/state"
)

// Locks makes the policies' locks for the cluster's install, and warnings for whoever is to apply them.
// The users in allow may remove locked keys. Offline, or if the cluster does not answer, it goes by the flags and the built-in kinds.
func (m *Member) Locks(ctx context.Context, allow []string, offline bool) (set *locks.Set, warnings []string, err error) {
	o := locks.Options{Scope: m.Scope, Allow: allow, Namespace: cmp.Or(m.StateNamespace, m.Scope.Namespace, state.DefaultNamespace)}
	if o.Revision, err = m.Revision(); err != nil {
		return nil, nil, err
	}
	if _, o.Catalog, err = m.Kinds(ctx, offline); err != nil {
		warnings = append(warnings, err.Error())
	} else if !offline {
		found, err := m.Home(ctx, o.Revision.Settings.Manager)
		if err != nil {
			return nil, nil, err
		}
		if found.Found >= home.ByState {
			o.Namespace = found.Namespace
		}
	}
	if set, err = locks.Make(o); err != nil {
		return nil, nil, err
	}
	if !locks.Any(o.Revision) {
		warnings = append(warnings, "no policy has a lock; add lock: warn or lock: deny to a policy's spec")
	}
	return set, append(warnings, set.Notes...), nil
}
