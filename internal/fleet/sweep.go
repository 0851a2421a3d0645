package fleet

import (
	"context"
	"slices"

	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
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
	loaded, err := m.Revision()
	if err != nil {
		return revision.Failed(err)
	}
	opened, err := m.Open(ctx)
	if err != nil {
		r := revision.Failed(err)
		r.Revision = loaded.ID
		return r
	}
	binding := revision.Bind(loaded, opened.Catalog, m.Scope)
	binding = binding.Reporting(binding.Errors, slices.Concat(binding.Warnings, opened.Warnings))
	if repair {
		return m.sync(ctx, opened.Config, binding)
	}
	return reconcile.New(opened.Config).Diff(ctx, binding)
}
