package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/inspect"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
)

func (c *site) readHistory(ctx context.Context, filter inspect.HistoryFilter, _ *report.Progress) inspect.History {
	m := c.Afresh(ctx)
	h := inspect.ReadHistory(ctx, []*fleet.Member{m}, filter)
	// In a fleet a revision has often written to only some clusters.
	h.Errors = slices.DeleteFunc(h.Errors, func(e report.Error) bool { return errors.Is(e.Cause, ledger.ErrNoWrite) })
	hides, warnings := hiddenKeys(ctx, m)
	h.Warnings = append(h.Warnings, warnings...)
	for i := range h.Entries {
		e := &h.Entries[i]
		for _, value := range []**string{&e.Old, &e.New} {
			if *value != nil && hides(e.KeyID()) {
				*value = new(drift.Hidden)
			}
		}
	}
	return h
}

// ledgerOf is one cluster's.
type ledgerOf struct {
	*site
	inspect.History
}

// ledgers returns those that are ready, and tells the page of the others and of what could not be read.
func (p *page) ledgers(ctx context.Context, filter inspect.HistoryFilter) (all []ledgerOf) {
	for i, r := range fleet.Each(p.Chosen, func(c *site) reading[inspect.History] { return c.history.get(ctx, filter) }) {
		if c := p.Chosen[i]; p.uses(c, r.freshness) {
			p.Notices = append(p.Notices, noticesOf("", &report.Report{Errors: r.Value.Errors, Warnings: r.Value.Warnings})...)
			all = append(all, ledgerOf{c, r.Value})
		}
	}
	return all
}

type revisions struct {
	List    paged[inspect.Totals]
	Ledgers []ledgerOf
}

func (s *Server) revisions(ctx context.Context, p *page) {
	v := revisions{Ledgers: p.ledgers(ctx, inspect.HistoryFilter{})}
	var all []inspect.Totals
	for _, l := range v.Ledgers {
		all = append(all, l.Revisions...)
	}
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b inspect.Totals) int { return b.First.Compare(a.First) })
	v.List = paginate(p, slices.Values(all))
	p.show("ledger", "Ledger", "revisions", v)
}

type writes struct {
	List     paged[*inspect.Entry]
	Filtered bool
	Actions  []action
}

func historyFilter(p *page) (f inspect.HistoryFilter, err error) {
	f = inspect.HistoryFilter{Revision: p.get("revision"), Key: p.get("key"), Policy: p.get("policy")}
	if since := p.get("since"); since != "" {
		if f.Since, err = time.ParseDuration(since); err != nil || f.Since <= 0 {
			return f, fmt.Errorf("since: %.100q is not a time; write it in hours or minutes, such as 48h or 30m", since)
		}
	}
	return f, cmp.Or(names.CheckKeyGlob(f.Key), names.CheckGlob(f.Policy))
}

func (s *Server) writes(ctx context.Context, p *page) {
	filter, err := historyFilter(p)
	v := &writes{Filtered: filter != inspect.HistoryFilter{}}
	p.show("ledger", "Ledger", "writes", v)
	if err != nil {
		p.refuse(err)
		return
	}
	var all []*inspect.Entry
	for _, l := range p.ledgers(ctx, filter) {
		for i := range slices.Backward(l.Entries) {
			all = append(all, &l.Entries[i])
		}
		if filter.Revision != "" && len(l.Entries) > 0 {
			label := "See what an undo of the whole revision would do"
			v.Actions = append(v.Actions, action{report.InContext(l.Name, label), l.CommandWithPolicies("undo", filter.Revision, "--dry-run")})
		}
	}
	slices.SortStableFunc(all, func(a, b *inspect.Entry) int { return b.Time.Compare(a.Time) })
	v.List = paginate(p, slices.Values(all))
}
