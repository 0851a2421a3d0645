package drift

import (
	"fmt"
	"slices"
	"sync"

	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

var (
	reasonSuspended = "the policy is suspended"
	reasonIgnored   = "the object is ignored: it is annotated " + policies.Ignore.Name
)

// judge compares each key with what is wanted of it.
func (e *evaluation) judge(o *policies.Object, ours ownership.Owned, intent *policies.Intent) []Finding {
	renamedBy := renamesAmong(ours, o, intent)
	state := func(id policies.Key) key {
		value, present := o.Value(id)
		return key{value, present, ours[id], renamedBy[id] != "", func() []string { return e.otherManagers(id) }}
	}
	preserved := e.judgePreserved(o, state, intent)
	comesBack := func(id policies.Key) bool {
		return slices.ContainsFunc(preserved, func(f Finding) bool { return f.ID() == id && f.writes() })
	}
	var findings []Finding
	for id, w := range intent.Wants {
		if w.ByGlob && slices.ContainsFunc(e.otherManagers(id), names.IsKubeletOrServer) {
			w.Reason = "a glob spares a key that the kubelet or the API server has set; name it exactly to remove it"
			findings = append(findings, e.finding(id, state(id), w, Kept, None))
			continue
		}
		status, action := classify(state(id), w)
		if slices.Contains(e.renamed, id) {
			status, action = withoutOwning(status, action)
		}
		if status != "" && !comesBack(id) {
			findings = append(findings, e.finding(id, state(id), w, status, action))
		}
	}
	for id := range ours {
		k := state(id)
		if !k.present || comesBack(id) {
			continue
		}
		if k.renamed {
			findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.ID() == id })
			findings = append(findings, e.finding(id, k, policies.Want{Policy: renamedBy[id], Goal: policies.Present, Value: k.value}, Renamed, Release))
			continue
		}
		if w, wanted := intent.Wants[id]; wanted && w.Goal != policies.Required {
			continue
		}
		if policy, orphaned := intent.Orphaned(id); orphaned {
			findings = append(findings, e.orphan(id, k, policy))
		} else if policy, reason := intent.Kept(id); reason != "" {
			findings = append(findings, e.finding(id, k, policies.Want{Policy: policy, Reason: reason}, Kept, None))
		}
	}
	for _, f := range preserved {
		// A preserve that only reports does not keep another policy from writing.
		if at := slices.IndexFunc(findings, func(g Finding) bool { return g.ID() == f.ID() }); at < 0 {
			findings = append(findings, f)
		} else if !findings[at].writes() {
			findings[at] = f
		}
	}
	keepLabelsBehindTaints(findings)
	keepInputs(findings, intent)
	keepOrphansOfLostKeys(findings, intent)
	return findings
}

// renamesAmong returns the policy of each key of ours that a rename has left.
func renamesAmong(ours ownership.Owned, o *policies.Object, intent *policies.Intent) (renamedBy map[policies.Key]string) {
	for id := range ours {
		if _, present := o.Value(id); !present {
			continue
		}
		if policy, renamed := intent.Renamed(id); renamed {
			if renamedBy == nil {
				renamedBy = map[policies.Key]string{}
			}
			renamedBy[id] = policy
		}
	}
	return renamedBy
}

func (e *evaluation) orphan(id policies.Key, k key, policy string) Finding {
	action := classifyOrphan(k, e.opts.Prune)
	if action == Remove && e.opts.Displaced != nil {
		if value := e.opts.Displaced(id); value != nil {
			return e.finding(id, k, policies.Want{Policy: policy, Goal: policies.Present, Value: *value}, Orphaned, PutBack)
		}
	}
	return e.finding(id, k, policies.Want{Policy: policy}, Orphaned, action)
}

func (e *evaluation) finding(id policies.Key, k key, w policies.Want, status Status, action Action) Finding {
	o := e.live
	f := Finding{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Field: id.Field, Key: id.Name,
		Status: status, Managers: []string{}, Policy: w.Policy, Action: action, Result: Planned, adopts: w.Adopt}
	if k.present {
		f.Have = new(k.value)
		f.Managers = append(f.Managers, k.others()...)
		if k.ours() {
			f.Managers = ownership.With(f.Managers, e.opts.Manager)
		}
	}
	if w.Goal == policies.Present {
		f.Want = new(w.Value)
	}
	if e.hides(f) {
		f = f.Hide()
	}
	if w.Mode == policies.Audit {
		f.Action = None
	}
	switch {
	case w.Suspended:
		f.Result, f.Reason = Skipped, reasonSuspended
	case isIgnored(o) && w.Mode != policies.Enforce:
		f.Result, f.Reason = Skipped, reasonIgnored
	case f.Action == None:
		f.Result, f.Reason = Reported, whyReported(f, w)
	case slices.Contains(e.frozen, id):
		f.Status, f.Want, f.hiddenWant, f.Action, f.Result = Ambiguous, nil, nil, None, Reported
		f.Reason = "writing this key changes what the policies want for it, over and over; check their selectors and expressions for a loop"
	case e.opts.Hold != nil:
		if result, reason := e.opts.Hold(f); result != "" {
			f.Result, f.Reason = result, reason
		}
	}
	return f
}

// keepInputs holds back the removal of a key that another key is made from, until that one can be written.
func keepInputs(findings []Finding, intent *policies.Intent) {
	var going []policies.Key
	slices.SortFunc(findings, Finding.Compare) // If either of two keys would do, the same one stays each time.
	for i := range findings {
		removal := &findings[i]
		if removal.Action != Remove && removal.Action != PutBack || removal.Have == nil || removal.Result != Planned {
			continue
		}
		without := sync.OnceValue(func() *policies.Intent { return intent.Without(append(slices.Clip(going), removal.ID())) })
		waiting := slices.IndexFunc(findings, func(f Finding) bool {
			want := intent.Wants[f.ID()]
			unwritten := want.Goal == policies.Present && want.Mode != policies.Audit && f.Status != Unadopted && f.Status != Shared && f.Status != Renamed && f.Result != Planned
			switch {
			case !unwritten && f.Status != Unknown && f.Status != Ambiguous, !want.DependsOn(removal.ID()):
				return false
			case !unwritten || removal.Action != Remove:
				return true
			}
			then := without().Wants[f.ID()]
			return then.Goal != want.Goal || then.Value != want.Value || then.Policy != want.Policy
		})
		if waiting < 0 {
			going = append(going, removal.ID())
		} else {
			removal.Result, removal.Reason = Blocked, fmt.Sprintf("%s depends on it and cannot be written yet", findings[waiting].ID())
		}
	}
}

// keepOrphansOfLostKeys holds back pruning where a policy has stopped matching only because the repair of a key is waiting.
func keepOrphansOfLostKeys(findings []Finding, intent *policies.Intent) {
	for i := range findings {
		orphan := &findings[i]
		if orphan.Status != Orphaned || orphan.Result != Planned || orphan.Policy == "" {
			continue
		}
		var waiting []policies.Key
		for _, f := range findings {
			if f.Status == Missing && f.Action != None && f.Result != Planned && intent.SelectsOn(orphan.Policy, f.ID()) {
				waiting = append(waiting, f.ID())
			}
		}
		if len(waiting) > 0 {
			orphan.Result = Skipped
			orphan.Reason = fmt.Sprintf("its policy selects on %s, which is waiting to be put back", slices.MinFunc(waiting, policies.Key.Compare))
		}
	}
}
