package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
)

// Report returns what has been found and done so far.
func (s *Sweep) Report() *report.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &report.Report{Revision: s.binding.Revision.ID, DryRun: s.config.DryRun}
	r.Errors = slices.Concat(s.binding.Errors, s.errors)
	r.Warnings = slices.Clone(s.binding.Warnings)
	interrupted := s.ctx.Err() != nil && s.unfinished > 0
	if interrupted && len(s.errors) == 0 {
		r.Errors = append(r.Errors, report.Error{Message: "interrupted; " + cmp.Or(s.config.Decider.Asked().Name, "sync") + " again to finish"})
	}
	for _, kind := range s.kinds {
		kind.report(r, interrupted)
		if kind.unfinished > 0 && !interrupted {
			r.Fail("", fmt.Errorf("writes to %s are failing or hanging, with %s still to go; check its admission webhooks",
				kind.target.Kind, hint.Count(kind.unfinished, "object")))
		}
	}
	r.Sort()
	return r
}

func (k *kindScan) report(r *report.Report, interrupted bool) {
	r.Summary.Add(k.summary)
	kept := 0
	for _, e := range k.entries {
		if e.detail != nil {
			kept += len(e.detail.findings)
		}
	}
	r.Findings = slices.Grow(r.Findings, kept)
	for _, e := range k.entries {
		if e.drifted {
			r.Summary.Drifted++
		}
		if e.written {
			r.Summary.Written++
		}
		if e.detail == nil {
			continue
		}
		findings := e.findings()
		if interrupted && e.stage == queued {
			drift.Resolve(findings, drift.Skipped, "interrupted before it was written")
			e.keep(findings)
		}
		for _, f := range findings {
			r.Findings = append(r.Findings, report.Finding{Finding: f})
		}
		for _, failure := range e.detail.failures {
			r.Fail(failure.Policy, failure.Err)
		}
	}
}

// reportWithImpacts adds to a sweep's report the impacts, and a warning for each that does harm and was not blocked.
func (s *Sweep) reportWithImpacts() *report.Report {
	r := s.Report()
	s.mu.Lock()
	defer s.mu.Unlock()
	warnings := map[string]bool{}
	for _, kind := range s.kinds {
		for _, e := range kind.entries {
			if e.detail == nil || e.detail.checked == nil {
				continue
			}
			for _, i := range e.detail.checked.Impacts {
				if i.Blocked || i.CausedBy(e.detail.findings, drift.Planned, drift.Done) {
					r.Impacts = append(r.Impacts, i.On(e.ID()))
				}
			}
			for _, gap := range e.detail.checked.Unchecked {
				warnings[decide.UncheckedWarning(gap)] = true
			}
		}
	}
	if len(r.Impacts)+len(warnings) == 0 {
		return r
	}
	r.Sort()
	for _, i := range r.Impacts {
		if i.Advice() != "" && !i.Blocked {
			warnings[i.String()+"; "+i.Advice()] = true
		}
	}
	r.Warnings = append(r.Warnings, slices.Sorted(maps.Keys(warnings))...)
	return r
}
