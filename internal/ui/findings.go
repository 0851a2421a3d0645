package ui

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/report"
)

// surveyed is a cluster that has policies, with its last scan.
type surveyed struct {
	*site
	fleet.Survey
}

// surveys returns those that are ready, and tells the page of the others and of what could not be read.
func (p *page) surveys(ctx context.Context) (all []surveyed) {
	for i, r := range fleet.Each(p.Chosen, func(c *site) reading[fleet.Survey] { return c.survey.get(ctx, struct{}{}) }) {
		switch c := p.Chosen[i]; {
		case !p.uses(c, r.freshness):
		case !hasNoPolicies(r.Value):
			p.Notices = append(p.Notices, noticesOf(c.Name, r.Value.Report)...)
			all = append(all, surveyed{c, r.Value})
		case len(p.Chosen) > 1:
			p.Notices = append(p.Notices, notice{Tone: neutral, Cluster: c.Name, Title: "No policies", Lines: plain("It has no daemon, so it is left out.")})
		}
	}
	return all
}

// findingsOf yields pointers, since most findings are only counted.
func findingsOf(surveys []surveyed, test func(*report.Finding) bool) iter.Seq[*report.Finding] {
	return func(yield func(*report.Finding) bool) {
		for _, s := range surveys {
			for i := range s.Report.Findings {
				if f := &s.Report.Findings[i]; test(f) && !yield(f) {
					return
				}
			}
		}
	}
}

type findings struct {
	List paged[*report.Finding]
	// Statuses counts what the other filters leave, and Left is the sum.
	Statuses map[drift.Status]int
	Left     int
	// Kinds and Policies are those that can be chosen.
	Kinds, Policies []string
	Summary         report.Summary
	Bare, Filtered  bool
}

func (s *Server) findings(ctx context.Context, p *page) {
	filter := report.Filter{Search: p.get("q"), Kind: p.get("kind"), Namespace: p.get("namespace"), Policy: p.get("policy")}
	matches, status := filter.Matcher(), drift.Status(p.get("status"))
	surveys := p.surveys(ctx)
	v := findings{Statuses: map[drift.Status]int{}, Bare: len(surveys) == 0, Filtered: filter != report.Filter{} || status != ""}
	kinds, policies := map[string]bool{filter.Kind: true}, map[string]bool{filter.Policy: true}
	v.List = paginate(p, findingsOf(surveys, func(f *report.Finding) bool {
		if kinds[f.Kind], policies[f.Policy] = true, true; !matches(f) {
			return false
		}
		v.Left++
		v.Statuses[f.Status]++
		return status == "" || f.Status == status
	}))
	delete(kinds, "")
	delete(policies, "")
	v.Kinds, v.Policies = slices.Sorted(maps.Keys(kinds)), slices.Sorted(maps.Keys(policies))
	for _, survey := range surveys {
		v.Summary.Add(survey.Report.Summary)
	}
	p.show("findings", "Findings", "findings", v)
}
