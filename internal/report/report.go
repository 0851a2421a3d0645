// Package report holds the outcome of a sweep as data, and prints it.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
)

// Report is the document that -o json prints.
type Report struct {
	Revision string    `json:"revision"`
	DryRun   bool      `json:"dryRun,omitempty"`
	Summary  Summary   `json:"summary"`
	Findings []Finding `json:"findings"`
	Impacts  []Impact  `json:"impacts"`
	Errors   []Error   `json:"errors"`
	Warnings []string  `json:"warnings"`
}

// Summary counts objects.
type Summary struct {
	Objects int `json:"objects"` // read and checked
	Matched int `json:"matched"` // by at least one policy
	Drifted int `json:"drifted"`
	Written int `json:"written"`
}

// Add counts other's objects too.
func (s *Summary) Add(other Summary) {
	s.Objects += other.Objects
	s.Matched += other.Matched
	s.Drifted += other.Drifted
	s.Written += other.Written
}

// Unmatched is the sentence that goes with every share, so that nobody takes the matched objects for all that there are.
func (s Summary) Unmatched() string {
	return fmt.Sprintf("No policy matches %d of the %s of these kinds.", s.Objects-s.Matched, hint.Count(s.Objects, "object"))
}

// Finding is a drift.Finding in one of possibly several clusters.
type Finding struct {
	Context string `json:"context,omitempty"`
	drift.Finding
}

// Error is something that could not be read or done.
type Error struct {
	Context string `json:"context,omitempty"`
	Policy  string `json:"policy"`
	Message string `json:"message"`
	// Cause is for code that must tell one kind of error from another. It may be nil.
	Cause error `json:"-"`
}

// NewError returns the entry for an error that a policy met. The policy may be "".
func NewError(policy string, err error) Error {
	return Error{Policy: policy, Message: err.Error(), Cause: err}
}

func (e Error) compare(other Error) int {
	return cmp.Or(cmp.Compare(e.Context, other.Context), cmp.Compare(e.Policy, other.Policy), cmp.Compare(e.Message, other.Message))
}

// Fail adds an error.
func (r *Report) Fail(policy string, err error) {
	r.Errors = append(r.Errors, NewError(policy, err))
}

// Add takes in one cluster's report, which must not be used afterwards. The context is "" if there is no other.
func (r *Report) Add(context string, other *Report) {
	if !strings.Contains(r.Revision, other.Revision) {
		r.Revision = strings.TrimSpace(r.Revision + " " + other.Revision)
	}
	r.DryRun = r.DryRun || other.DryRun
	r.Summary.Add(other.Summary)
	for i := range other.Findings {
		other.Findings[i].Context = context
	}
	if len(r.Findings) == 0 {
		r.Findings = other.Findings // A copy would be most of a large sync's memory.
	} else {
		r.Findings = append(r.Findings, other.Findings...)
	}
	for _, i := range other.Impacts {
		i.Context = context
		r.Impacts = append(r.Impacts, i)
	}
	for _, e := range other.Errors {
		e.Context = context
		r.Errors = append(r.Errors, e)
	}
	for _, w := range other.Warnings {
		r.Warnings = append(r.Warnings, InContext(context, w))
	}
	r.Sort()
}

// InContext puts a cluster's name before text, if there are several.
func InContext(context, text string) string {
	if context == "" {
		return text
	}
	return "[" + Line(context) + "] " + text
}

// Sort orders the lists, drops repeats, and makes sure that none is null.
func (r *Report) Sort() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.Context, b.Context), a.Compare(b.Finding)) })
	slices.SortFunc(r.Errors, Error.compare)
	slices.Sort(r.Warnings)
	r.Findings = NotNull(r.Findings)
	r.Impacts = mergeImpacts(r.Impacts)
	r.Errors = NotNull(slices.CompactFunc(r.Errors, func(a, b Error) bool { return a.compare(b) == 0 }))
	r.Warnings = NotNull(slices.Compact(r.Warnings))
}

// NotNull returns a list that JSON shows as [] when it is empty.
func NotNull[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// Any reports whether a finding passes the test.
func (r *Report) Any(test func(drift.Finding) bool) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return test(f.Finding) })
}

// Incomplete reports whether something could not be read or written.
func (r *Report) Incomplete() bool {
	return len(r.Errors) > 0 || r.Any(func(f drift.Finding) bool { return f.Result == drift.Failed })
}

// NeedsAttention reports whether a sync has left this key for a person to sort out.
func NeedsAttention(f drift.Finding) bool {
	unresolved := f.Status == drift.Conflict || f.Status == drift.Ambiguous || f.Status == drift.Unknown
	return f.Result == drift.Blocked || f.Result == drift.Reported && unresolved
}
