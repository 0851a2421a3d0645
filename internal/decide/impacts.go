package decide

import (
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// Impact is an effect of one object's change, and what the settings and the policies make of it.
type Impact struct {
	impact.Effect
	// Unexcused says that it does harm, and that its policy's allowImpact does not cover it.
	Unexcused bool
	// Blocked says that it does not happen, because a key that brings it about is blocked.
	Blocked bool

	command string // that has to excuse it, if no policy can
}

// On returns the impact as a report has it.
func (i Impact) On(id object.ID) report.Impact {
	out := report.Impact{
		Kind: i.Kind, Namespace: i.Namespace, Name: i.Name, Via: i.Via, Effect: "stops",
		ObjectKind: id.Kind, Objects: []string{report.ObjectName(id.Namespace, id.Name)},
		Controller: i.Severity == impact.LeavesController, Deletes: i.Severity == impact.Deletes, Blocked: i.Blocked,
		Rejoins: i.Severity == impact.RejoinsController || i.Severity == impact.Deletes && i.Starts,
	}
	if i.Starts {
		out.Effect = "starts"
	}
	if i.Unexcused {
		out.AllowImpact = i.Ref()
		out.Command = i.command
	}
	return out
}

// CausedBy reports whether one of these findings is about a key that brings the impact about, and has one of these results.
func (i Impact) CausedBy(findings []drift.Finding, results ...drift.Result) bool {
	return slices.ContainsFunc(findings, func(f drift.Finding) bool {
		return f.Field != policies.Annotations && slices.Contains(i.Keys, f.Key) && slices.Contains(results, f.Result)
	})
}

// Checked is what the impact check found for one object.
type Checked struct {
	Impacts []Impact
	// Unchecked is what could not be read, though that blocked nothing.
	Unchecked []impact.Gap

	// Ran says that there was a check.
	Ran bool

	unknownSelector bool
	// letGo has the labels that take the object away from its controller, each with the objects that its excuse covers.
	letGo map[string]*cohort
}

// After adds what an earlier check found about the keys that have been written since.
func (c Checked) After(earlier Checked, findings []drift.Finding) Checked {
	for _, i := range earlier.Impacts {
		known := slices.ContainsFunc(c.Impacts, func(other Impact) bool { return other.Selector == i.Selector })
		if !known && !i.Blocked && i.CausedBy(findings, drift.Done) {
			c.Impacts = append(slices.Clip(c.Impacts), i)
		}
	}
	if slices.ContainsFunc(findings, func(f drift.Finding) bool { return f.Result == drift.Done }) {
		c.Unchecked = slices.Concat(c.Unchecked, earlier.Unchecked)
	}
	return c
}

// UncheckedWarning words a gap that blocked nothing.
func UncheckedWarning(gap impact.Gap) string {
	if gap.Controller {
		return "a change may take objects away from their controllers, which could not be checked: " + gap.Error()
	}
	return "the impact was not checked for " + gap.Error()
}
