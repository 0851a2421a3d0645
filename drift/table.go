package drift

import (
	"slices"

	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// key is the live state of one label, annotation or taint.
type key struct {
	value   string
	present bool
	claim   ownership.Claim
	renamed bool            // it is ours, and has the only copy of another key's value
	others  func() []string // its other managers; parsed only when it matters
}

func (k key) ours() bool { return k.claim != 0 }

// classify is the table of findings. An empty status means that the key is fine.
func classify(k key, w policies.Want) (Status, Action) {
	switch {
	case w.Goal == policies.Ambiguous:
		return Ambiguous, None
	case w.Goal == policies.Unknown:
		return Unknown, None
	case w.Goal == policies.Required && !k.present:
		return Required, None
	case w.Goal == policies.Absent && k.present:
		return Unwanted, Remove
	case w.Goal != policies.Present:
		return "", None

	case !k.present && w.Unowned:
		return Missing, PutBack
	case !k.present:
		return Missing, Set
	case k.value == w.Value && w.Adopt && k.claim != ownership.Ordinary:
		return Unadopted, Adopt
	case (k.value == w.Value || w.Mode == policies.Fill) && k.ours() && w.HandsOver() && slices.ContainsFunc(k.others(), w.HandsOverTo):
		return Shared, Release
	case k.value == w.Value, w.Mode == policies.Fill:
		return "", None
	case onlyOurs(k, w):
		return Outdated, Set
	case w.Mode == policies.Enforce:
		return Conflict, Set
	}
	return Conflict, None
}

// withoutOwning turns a row of the table into the one for a key that must not become ours.
func withoutOwning(status Status, action Action) (Status, Action) {
	switch action {
	case Set:
		return status, PutBack
	case Adopt:
		return "", None
	}
	return status, action
}

func onlyOurs(k key, w policies.Want) bool {
	others := k.others()
	if len(others) == 0 {
		return k.ours()
	}
	return w.Mode == policies.Restore && !slices.ContainsFunc(others, func(m string) bool { return !w.TakesOverFrom(m) })
}

// classifyOrphan is the table's last row.
func classifyOrphan(k key, prune bool) Action {
	switch {
	case !prune:
		return None
	case len(k.others()) > 0:
		return Release
	}
	return Remove
}

var deployers = names.DeploymentManagers()

// whyReported explains a finding whose action is None.
func whyReported(f Finding, w policies.Want) string {
	switch {
	case w.Undecided(), f.Status == Kept:
		return w.Reason
	case f.Status == Required:
		return "the policy requires it and gives no value"
	case f.Status == Orphaned:
		return "no policy names it any more; --prune removes it"
	case w.Mode == policies.Audit:
		return "the policy is in audit mode"
	case len(f.Managers) == 0 && f.Field == policies.Taints:
		return "metadrift did not set this value, and Kubernetes records no owner for a taint; to overwrite it, use mode: enforce"
	case len(f.Managers) == 0:
		return "metadrift did not set this value, and nobody owns it; to overwrite it, use mode: enforce"
	case slices.Contains(f.Managers, ownership.BeforeFirstApply):
		return ownership.BeforeFirstApply + " is " + ownership.BeforeFirstApplyMeans + "; name it in takeOverFrom, or use mode: enforce"
	}
	for _, manager := range f.Managers {
		if names.Match(manager, deployers...) {
			return names.DeploymentTool(manager) + " applies this value, and would undo an overwrite; change it there, or take it out of the policy"
		}
	}
	return "another writer owns this value; name it in takeOverFrom, or use mode: enforce"
}
