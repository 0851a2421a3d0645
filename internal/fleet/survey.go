package fleet

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
)

// Survey is what diff finds in one cluster, and what each policy matches there.
type Survey struct {
	// Revision is nil if there are no policies, or they cannot be read. The report's errors then say why.
	Revision *revision.Revision
	Report   *report.Report
	// Overall and ByPolicy are the shares that the HTML report draws.
	Overall  report.Share
	ByPolicy map[string]report.Share

	matches []match // in the order of their objects
}

type match struct {
	object.ID
	policies, driftedFrom []string
}

// Survey compares the cluster with the policies in force, and writes nothing.
func (m *Member) Survey(ctx context.Context) Survey {
	loaded, err := m.InForce(ctx)
	if err != nil {
		return Survey{Report: revision.Failed(err)}
	}
	s := Survey{Revision: loaded}
	opened, err := m.Open(ctx)
	if err != nil {
		s.Report = revision.Failed(err)
		return s
	}
	var mu sync.Mutex
	var coverage report.Coverage
	seen := map[object.ID]bool{}
	opened.Config.Writer = nil
	opened.Config.Decided = func(t *revision.Target, d decide.Decision) {
		mu.Lock()
		defer mu.Unlock()
		id := t.ID(d.Change.Object)
		if seen[id] { // A list that expires is begun again.
			return
		}
		seen[id] = true
		coverage.Add(t.Rules, d.Decision)
		if len(d.Matched) > 0 {
			s.matches = append(s.matches, match{id, d.Matched, driftedFrom(d.Findings)})
		}
	}
	s.Report = reconcile.New(opened.Config).Diff(ctx, revision.Bind(loaded, opened.Catalog, m.Scope))
	for i := range s.Report.Findings {
		s.Report.Findings[i].Context = m.Name
	}
	slices.SortFunc(s.matches, func(a, b match) int { return a.Compare(b.ID) })
	s.Overall, s.ByPolicy = coverage.Overall(), coverage.ByPolicy()
	return s
}

func driftedFrom(findings []drift.Finding) (policies []string) {
	for _, f := range findings {
		if f.IsDrift() && !slices.Contains(policies, f.Policy) {
			policies = append(policies, f.Policy)
		}
	}
	return policies
}

// Matched is an object that a policy matches.
type Matched struct {
	object.ID
	Drifted bool // from that policy
}

// Matches yields a policy's objects in order.
func (s Survey) Matches(policy string) iter.Seq[Matched] {
	return func(yield func(Matched) bool) {
		for _, m := range s.matches {
			if slices.Contains(m.policies, policy) && !yield(Matched{m.ID, slices.Contains(m.driftedFrom, policy)}) {
				return
			}
		}
	}
}
