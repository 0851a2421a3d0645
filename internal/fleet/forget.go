package fleet

import (
	"context"

	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
)

// Forget makes some preserved keys of what kubectl would take KIND/NAME to mean go for good. What could not be done is in the report's errors.
func (m *Member) Forget(ctx context.Context, kind, name string, f decide.Forget) *report.Report {
	opened, err := m.Open(ctx)
	if err != nil {
		return revision.Failed(err)
	}
	if f.Object, err = m.Access.Object(opened.Catalog, kind, name); err != nil {
		return revision.Failed(err)
	}
	settings := revision.Defaults().With(*m.Origin.Flags)
	if loaded, err := m.InForce(ctx); err == nil { // It needs no policies, so it does without a daemon.
		settings = loaded.Settings
	}
	return reconcile.Forget(ctx, opened.Config, &f, settings, opened.Catalog)
}
