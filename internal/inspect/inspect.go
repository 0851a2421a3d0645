// Package inspect looks at live objects without needing any policy: explain, doctor and capture. It only reads.
package inspect

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// objects says which objects to look at.
type objects struct {
	client    *cluster.Client
	catalog   *cluster.Catalog
	kinds     []string
	namespace string
	// binding, if set, has policies that are to be asked about Nodes.
	binding *revision.Binding
}

// each visits every object once, and returns an error for each kind that it could not read.
func (s objects) each(ctx context.Context, visit func(cluster.Kind, *policies.Object) error) (errs []error) {
	seen := map[string]bool{}
	var kinds []cluster.Resolution
	for _, name := range s.kinds {
		kinds = append(kinds, s.catalog.Expand(strings.TrimSpace(name))...)
	}
	for _, r := range kinds {
		if r.Err != nil {
			errs = append(errs, r.Err)
			continue
		}
		q := cluster.Query{Kind: r.Kind, Namespace: s.namespace}.WithKeys()
		if s.binding != nil && r.ID() == cluster.NodeKind && s.binding.Target(r.ID()) != nil {
			q = q.With(s.binding.Target(r.ID()).Query)
		}
		err := cluster.Relisting(func() error {
			return s.client.List(ctx, q, func(page []*policies.Object) {
				for _, o := range page {
					if id := path.Join(r.String(), o.Namespace, o.Name); !seen[id] && o.DeletionTimestamp == nil {
						seen[id] = true
						errs = append(errs, visit(r.Kind, o))
					}
				}
			})
		})
		errs = append(errs, err)
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

// bind returns the member's policies, or without a source its daemon's, or nil. -n does not narrow them here: it only says
// where the objects are. A policy that cannot be used is a warning, since it may be the one that was meant for them.
func bind(ctx context.Context, m *fleet.Member, catalog *cluster.Catalog) (b *revision.Binding, warnings []string, err error) {
	loaded, err := m.InForce(ctx)
	switch {
	case errors.Is(err, fleet.ErrNoDaemon):
		return nil, nil, nil
	case err != nil && m.Loader == nil:
		return nil, []string{"the daemon's policies cannot be read, so none are used; pass --source: " + err.Error()}, nil
	case err != nil:
		return nil, nil, err
	}
	b = revision.Bind(loaded, catalog, revision.Scope{Vars: m.Scope.Vars})
	return b, (&report.Report{Errors: b.Errors}).ErrorLines(), nil
}
