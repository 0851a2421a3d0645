package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
)

// Undo takes back, in every cluster, the writes of the revision with this id or prefix. What could not be done is in the report's errors.
func Undo(ctx context.Context, members []*Member, name string, allowImpact []string) *report.Report {
	parts := Each(members, func(m *Member) *report.Report { return m.undo(ctx, name, allowImpact) })
	neverWrote := func(r *report.Report) bool {
		return len(r.Errors) == 1 && errors.Is(r.Errors[0].Cause, ledger.ErrNoWrite)
	}
	known := slices.ContainsFunc(parts, func(r *report.Report) bool { return r.Revision != "" })
	all := &report.Report{}
	for i, part := range parts {
		if known && neverWrote(part) {
			part = &report.Report{Warnings: []string{"its ledger has no write of that revision"}}
		}
		all.Add(members[i].Name, part)
	}
	return all
}

func (m *Member) undo(ctx context.Context, name string, allowImpact []string) (r *report.Report) {
	opened, err := m.Open(ctx)
	if err != nil {
		return revision.Failed(err)
	}
	history, err := opened.Config.Ledger.HistoryOf(ctx, ledger.MayBeOf(name))
	if err != nil {
		return revision.Failed(err)
	}
	defer func(namespace string) { r.Warnings = append(r.Warnings, m.OtherLedgers(ctx, namespace)...) }(history.Namespace)
	found, test, err := history.Find(name)
	if err == nil {
		history, err = opened.Config.Ledger.Sequel(ctx, history.Entries)
	}
	if err != nil {
		return revision.Failed(err)
	}
	inForce, err := m.InForce(ctx)
	if err != nil && m.Loader == nil {
		err = fmt.Errorf("undo must know the policies in force, so pass --source; it could not take them from a daemon: %w", err)
	}
	if err != nil {
		return revision.Failed(err)
	}
	undo := decide.NewUndo(history, found, test, allowImpact)
	undo.Pauses = m.Pauses(ctx, inForce.Settings.Manager)
	return reconcile.Undo(ctx, opened.Config, undo, undo.Bind(inForce, opened.Catalog, m.Scope))
}
