package drift

import (
	"fmt"
	"slices"

	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// withLifts adds a finding for each startup taint, which is lifted if the rest of the decision leaves the Node whole.
// It is no policy's, so it is lifted from an ignored Node too.
func (e *evaluation) withLifts(d Decision) Decision {
	o := e.live
	for _, id := range o.StartupTaints() {
		value, _ := o.Value(id)
		f := Finding{APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Name, Field: id.Field, Key: id.Name,
			Status: Uninitialized, Have: &value, Managers: []string{}, Action: Lift, Result: Planned}
		if e.opts.Hold != nil {
			if result, reason := e.opts.Hold(f); result != "" {
				f.Result, f.Reason = result, reason
			}
		}
		if f.IsPlanned() {
			f.Result, f.Reason = e.wholeness(d)
		}
		if f.IsPlanned() {
			d.Change.Lift = append(d.Change.Lift, id)
		}
		d.Findings = append(d.Findings, f)
		slices.SortFunc(d.Findings, Finding.Compare)
	}
	return d
}

// wholeness returns what becomes of a lift.
func (e *evaluation) wholeness(d Decision) (Result, string) {
	const notWhole = "the Node is not whole: "
	if len(d.Failures) > 0 {
		return Blocked, notWhole + d.Failures[0].Err.Error()
	}
	if taint, awaited := e.rules.AwaitedTaint(e.live); awaited {
		return Skipped, fmt.Sprintf("it waits until %s is gone, since the policies may go by what the Node's provisioner sets", taint)
	}
	for _, f := range d.Findings {
		unmet := slices.Contains([]Status{Missing, Outdated, Conflict, Required, Ambiguous, Unknown}, f.Status)
		if unmet && !f.IsPlanned() && e.rules.Writes(f.Policy) && f.Reason != reasonSuspended && f.Reason != reasonIgnored {
			reason := fmt.Sprintf("%s%s is %s (policy %s): %s", notWhole, f.ID(), f.Status, f.Policy, f.Reason)
			if f.Result == Skipped {
				return Skipped, reason
			}
			return Blocked, reason
		}
	}
	return Planned, ""
}

// keepLabelsBehindTaints holds a policy's new labels while the server refuses its taint. They would draw Pods to an unguarded Node.
func keepLabelsBehindTaints(findings []Finding) {
	for _, taint := range findings {
		if taint.Field != policies.Taints || taint.Status != Missing || taint.Result != Failed {
			continue
		}
		for i, f := range findings {
			if f.Policy == taint.Policy && f.Status == Missing && f.ChangesLabel() {
				findings[i].Result, findings[i].Reason = Blocked, fmt.Sprintf("it waits for %s, which cannot be written", taint.ID())
			}
		}
	}
}

// withGoneTaints releases our claims on the taints that are gone, and that nothing is going to put back.
func (e *evaluation) withGoneTaints(findings []Finding) []Finding {
	for _, id := range ownership.GoneTaints(e.live, e.opts.Manager) {
		if !isIgnored(e.live) && !slices.ContainsFunc(findings, func(f Finding) bool { return f.ID() == id }) {
			findings = append(findings, e.finding(id, key{}, policies.Want{}, Claimed, Release))
		}
	}
	return findings
}
