package ui

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// firstFindings is how many a policy's view has, above the link to all.
const firstFindings = 10

// policyRow is one policy in one cluster.
type policyRow struct {
	Cluster, Name string
	Kinds         []string
	Mode          policies.Mode
	Suspended     bool
	Share         report.Share
	// Partial says that the scan failed, for this policy or for all, so that its counts may be too low.
	Partial bool
}

func policyRows(c *site, s fleet.Survey) (rows []policyRow) {
	if s.Revision == nil {
		return nil
	}
	failed := map[string]bool{}
	for _, e := range s.Report.Errors {
		failed[e.Policy] = true
	}
	for _, p := range s.Revision.Set.Policies() {
		rows = append(rows, policyRow{
			Cluster: c.Name, Name: p.Name(), Kinds: p.Kinds(), Mode: p.Mode(), Suspended: !p.Writes() && p.Mode() != policies.Audit,
			Share: s.ByPolicy[p.Name()], Partial: failed[""] || failed[p.Name()],
		})
	}
	return rows
}

type policyList struct {
	List    paged[policyRow]
	Summary report.Summary
}

func (s *Server) policies(ctx context.Context, p *page) {
	var rows []policyRow
	var v policyList
	for _, survey := range p.surveys(ctx) {
		v.Summary.Add(survey.Report.Summary)
		rows = append(rows, policyRows(survey.site, survey.Survey)...)
	}
	slices.SortStableFunc(rows, func(a, b policyRow) int { return strings.Compare(a.Name, b.Name) })
	v.List = paginate(p, slices.Values(rows))
	p.show("policies", "Policies", "policies", v)
}

type policy struct {
	policyRow
	Revision, Text string
	Position       policies.Position
	// Saved says that it is the daemon's copy, which does not know its file.
	Saved       bool
	Matches     paged[fleet.Matched]
	Findings    []*report.Finding
	AllFindings int
	Actions     []action
}

// policy shows the first of the chosen clusters that has it.
func (s *Server) policy(ctx context.Context, p *page) {
	name := p.get("name")
	for _, survey := range p.surveys(ctx) {
		rows := policyRows(survey.site, survey.Survey)
		if i := slices.IndexFunc(rows, func(row policyRow) bool { return row.Name == name }); i >= 0 {
			p.show("policies", name, "policy", describePolicy(ctx, p, survey, rows[i]))
			return
		}
	}
	why := ""
	if !p.partial() {
		p.code, why = http.StatusNotFound, fmt.Sprintf("The revision has no policy %q.", name)
	}
	p.show("policies", name, "missing", why)
}

func describePolicy(ctx context.Context, p *page, survey surveyed, row policyRow) policy {
	v := policy{policyRow: row, Revision: survey.Revision.ID, Saved: survey.Loader == nil, Matches: paginate(p, survey.Matches(row.Name))}
	described := survey.Revision.Set.Policy(row.Name)
	v.Position = described.Position()
	text, err := survey.Revision.Set.Redacted(described, drift.Hidden)
	if v.Text = string(text); err != nil {
		p.Notices = append(p.Notices, notice{Tone: bad, Title: "Its text cannot be shown", Lines: plain(err.Error())})
	}
	for f := range findingsOf([]surveyed{survey}, report.Filter{Policy: row.Name}.Matcher()) {
		if v.AllFindings++; v.AllFindings <= firstFindings {
			v.Findings = append(v.Findings, f)
		}
	}
	v.Actions = pauseAction(survey.site, survey.daemon.get(ctx, struct{}{}), state.Selector{Policy: row.Name})
	return v
}
