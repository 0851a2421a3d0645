package fleet

import (
	"context"

	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
)

// Sweep checks every cluster, repairs it if repair is set, and returns one report. What could not be done is in its errors.
func Sweep(ctx context.Context, members []*Member, repair bool) *report.Report {
	all := &report.Report{}
	for i, part := range Each(members, func(m *Member) *report.Report { return m.sweep(ctx, repair) }) {
		all.Add(members[i].Name, part)
	}
	return all
}

func (m *Member) sweep(ctx context.Context, repair bool) *report.Report {
	revision, err := m.Revision()
	if err != nil {
		return reconcile.Failed(err)
	}
	opened, err := m.Open(ctx)
	if err != nil {
		r := reconcile.Failed(err)
		r.Revision = revision.ID
		return r
	}
	binding := reconcile.Bind(revision, opened.Catalog, m.Scope)
	binding.Warnings = append(binding.Warnings, opened.Warnings...)
	if repair {
		return m.sync(ctx, opened.Config, binding)
	}
	return reconcile.New(opened.Config).Diff(ctx, binding)
}
