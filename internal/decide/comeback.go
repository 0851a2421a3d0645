package decide

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// leaveWhatWouldComeBack asks the policies about the object as the undo would leave it.
func (u *Undo) leaveWhatWouldComeBack(
	ctx context.Context, t *revision.Target, o *policies.Object, findings []drift.Finding, options drift.Options,
) (failures []policies.Failure) {
	options.Hold, options.Displaced, options.Unrecorded = nil, nil, nil
	for again := true; again; {
		again = false
		change := drift.NewChange(o, findings)
		if change.Empty() {
			break
		}
		after, err := ownership.After(o, options.Manager, change.Set, change.PutBack, change.Remove)
		if err != nil {
			drift.Resolve(findings, drift.Failed, err.Error())
			break
		}
		next := drift.Evaluate(ctx, t.Rules, after, options)
		failures = append(failures, next.Failures...)
		for _, f := range next.Findings {
			i := slices.IndexFunc(findings, func(undone drift.Finding) bool { return undone.ID() == f.ID() && undone.Result == drift.Planned })
			reason := wouldComeBack(f)
			if i < 0 || reason == "" {
				continue
			}
			if u.Pauses.Hold(t.ID(o), f.Policy) {
				u.noteOnResume(f)
				continue
			}
			leaveAlone(&findings[i], reason)
			again = true
			// Unless pruning is what is being undone, the value is from a revision that has been reverted as well.
			if f.Status == drift.Orphaned && findings[i].Policy != "" {
				findings[i].Result = drift.Skipped
				findings[i].Reason = "that value is from an earlier revision, which is not in force either, so it would be pruned"
			}
		}
	}
	return failures
}

func wouldComeBack(f drift.Finding) (reason string) {
	switch {
	case f.Status == drift.Unknown:
		return fmt.Sprintf("it is not known whether policy %s would write it again: %s", f.Policy, f.Reason)
	case f.Result != drift.Planned || !f.ChangesValue():
		return ""
	case f.Status == drift.Orphaned:
		return "no policy in force has that value, so it would be pruned again; revert first"
	case f.Action == drift.PutBack:
		return fmt.Sprintf("policy %s is in force, and would put it back; revert first, or if the key is preserved, use metadrift forget", f.Policy)
	}
	return fmt.Sprintf("policy %s is in force, and would write it again; pause it, or revert first and wait until metadrift status shows the revert", f.Policy)
}

// undoneKey is one key of one object, as a report has it.
type undoneKey struct {
	apiVersion, kind, namespace, name string
	key                               policies.Key
}

func undoneKeyOf(f drift.Finding) undoneKey {
	return undoneKey{f.APIVersion, f.Kind, f.Namespace, f.Name, f.ID()}
}

func (u *Undo) noteOnResume(f drift.Finding) {
	what := fmt.Sprintf("policy %s is paused but still in force, so resume would have it write %s again", f.Policy, report.Key(f.Field, f.Key))
	if f.Status == drift.Orphaned {
		what = fmt.Sprintf("no policy in force has %s, so after resume it would be pruned again", report.Key(f.Field, f.Key))
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.onResume == nil {
		u.onResume = map[undoneKey]string{}
	}
	u.onResume[undoneKeyOf(f)] = what
}

// WarnOfResume says what the end of a pause would write again, of the keys that have been taken back.
func (u *Undo) WarnOfResume(r *report.Report) {
	objects := map[string][]string{}
	for _, f := range r.Findings {
		if what := u.onResume[undoneKeyOf(f.Finding)]; what != "" && (f.Result == drift.Done || f.IsPlanned()) {
			objects[what] = append(objects[what], f.Kind+" "+report.ObjectName(f.Namespace, f.Name))
		}
	}
	for _, what := range slices.Sorted(maps.Keys(objects)) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s, on %s (%s); revert the commit before the pause ends",
			what, hint.Count(len(objects[what]), "object"), report.Some(objects[what], 3)))
	}
}
