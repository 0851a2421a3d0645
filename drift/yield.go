package drift

import (
	"slices"

	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// withYields adds a finding for each ordinary claim of ours that would make another tool's apply fail.
// A key that is about to be written needs none, and one that a person has to look at keeps its own.
func (e *evaluation) withYields(findings []Finding, ours ownership.Owned, intent *policies.Intent) []Finding {
	o := e.live
	if !ownership.HasOtherApplier(o, e.opts.Manager) || isIgnored(o) {
		return findings
	}
	for _, entry := range o.ManagedFields {
		if !ownership.CanYield(entry, e.opts.Manager) {
			continue
		}
		claims, err := ownership.Read(entry)
		if err != nil || claims.Other != "" {
			continue
		}
		for id := range claims.Keys {
			value, present := o.Value(id)
			policy, yields := intent.Yields(id)
			at := slices.IndexFunc(findings, func(f Finding) bool { return f.ID() == id })
			if !present || !yields || at >= 0 && (findings[at].Result != Reported || findings[at].IsDrift()) {
				continue
			}
			k := key{value: value, present: true, claim: ours[id], others: func() []string { return e.otherManagers(id) }}
			f := e.finding(id, k, policies.Want{Policy: policy, Goal: policies.Present, Value: value}, Claimed, Yield)
			if at < 0 {
				findings = append(findings, f)
			} else {
				findings[at] = f
			}
		}
	}
	return findings
}

func isIgnored(o *policies.Object) bool {
	ignore, _ := o.Value(policies.Ignore)
	return ignore == "true"
}
