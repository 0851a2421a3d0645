package decide

import (
	"fmt"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// ChecksImpact reports whether a change to an object's labels or taints would be checked.
func ChecksImpact(b *revision.Binding, t *revision.Target, o *policies.Object) bool {
	return b.Revision.Settings.Impact != revision.ImpactOff && impact.Scope{Catalog: b.Catalog}.MayRead(t.Kind.ID(), o)
}

func (v *View) impactScope() impact.Scope {
	b := v.Binding
	return impact.Scope{Catalog: b.Catalog, Namespace: b.Scope.Namespace, Since: v.Since, Remedy: b.Scope.Remedy}
}

func isChecked(f drift.Finding) bool { return f.ChangesLabel() || f.ChangesTaint() }

// checkImpact judges the change as a whole, since one label can stand in for another. It reports whether it has blocked more keys.
func (x *decision) checkImpact() bool {
	o, w, d := x.write.Object, x.World, x.out
	planned := slices.ContainsFunc(d.Findings, isChecked)
	if x.WithoutImpact || !planned && !d.Ran || !ChecksImpact(x.Binding, x.target, o) {
		return false
	}
	// What an earlier decision would have done stays of interest only if it was blocked.
	d.Checked = Checked{Ran: true, Impacts: slices.DeleteFunc(d.Impacts, func(i Impact) bool { return !i.Blocked })}
	if !planned {
		return false
	}
	keys := slices.DeleteFunc(slices.Clone(d.Findings), func(f drift.Finding) bool { return !isChecked(f) })
	after := d.Change.After()
	change := impact.Change{Kind: x.target.Kind.ID(), Object: o, After: after.Labels, Taints: after.Map(policies.Taints)}
	change.Depths = w.sightings.depths(x.write.ID, o, x.Binding.Revision, keys)
	result := w.impacts.Check(x.ctx, x.impactScope(), change)
	if len(result.Gaps) > 0 || slices.ContainsFunc(result.Effects, func(e impact.Effect) bool { return e.Severity == impact.Disruptive }) {
		x.addRecordedRepairs(change, keys)
	}
	if d.unknownSelector = result.UnknownSelector; d.unknownSelector {
		result.Effects = append(result.Effects, w.lost.effects(x.impactScope(), o, keys)...)
	}
	before, earlier := len(x.objections), len(d.Impacts)
	for _, effect := range result.Effects {
		d.Impacts = append(d.Impacts, x.judgeEffect(effect, keys, change))
	}
	for _, gap := range result.Gaps {
		x.judgeGap(gap, keys, change)
	}
	for at := earlier; at < len(d.Impacts); at++ {
		d.Impacts[at].Blocked = slices.ContainsFunc(d.Impacts[at].Keys, func(name string) bool { return x.objections[name] != nil })
	}
	if len(x.objections) == before {
		return false
	}
	x.facts.Decision.Objections = map[string]string{}
	for label, o := range x.objections {
		x.facts.Decision.Objections[label] = o.String()
	}
	return true
}

func (x *decision) blocking() bool { return x.Binding.Revision.Settings.Impact == revision.ImpactBlock }

// excuseFor returns what could allow a finding's impacts.
func (x *decision) excuseFor(f drift.Finding) excuse {
	asked := x.World.Decider.Asked()
	e := excuse{command: asked.Name, globs: asked.AllowImpact}
	if p := x.Binding.Revision.Set.Policy(f.Policy); p != nil && e.command == "" {
		e.policy, e.globs = p, p.AllowImpact()
	}
	if e.command == "" && f.Action == drift.PutBack && f.Status == drift.Orphaned {
		e.command = UndoCommand
	}
	return e
}

// object returns the objection to a finding, to add to.
func (x *decision) object(f drift.Finding) *objection {
	if x.objections == nil {
		x.objections = map[string]*objection{}
	}
	if x.objections[f.Key] == nil {
		x.objections[f.Key] = &objection{excuse: x.excuseFor(f)}
	}
	return x.objections[f.Key]
}

func (x *decision) judgeEffect(effect impact.Effect, keys []drift.Finding, change impact.Change) Impact {
	i := Impact{Effect: effect}
	for _, f := range keys {
		switch e, leaves := x.excuseFor(f), effect.Severity == impact.LeavesController; {
		case !slices.Contains(effect.Keys, f.Key) || !change.Depth(f.Key).Minds(effect):
		case !names.Match(effect.Ref(), e.globs...):
			i.Unexcused, i.command = true, e.command
			if x.blocking() || leaves {
				x.object(f).effects = append(x.object(f).effects, effect)
			}
		case leaves && e.policy != nil: // A command makes one pass, and cannot loop.
			x.judgeLetGo(effect.Selector, f, e.policy)
		}
	}
	return i
}

// judgeLetGo keeps an excuse to the objects that were there.
func (x *decision) judgeLetGo(controller impact.Selector, f drift.Finding, p *policies.Policy) {
	switch c, err := x.cohortOf(p); {
	case err != nil:
		x.block(f, impact.Gap{Kind: x.write.ID.Kind, Err: err})
	case !c.has(x.write.Object):
		x.object(f).late = &controller
	case x.out.letGo == nil:
		x.out.letGo = map[string]*cohort{f.Key: c}
	default:
		x.out.letGo[f.Key] = c
	}
}

// judgeGap blocks in any mode for a read that failed, since that says nothing of what is there, and is tried again.
// An added label waits only for such a read of the object's own controller, whose selector it may leave.
func (x *decision) judgeGap(gap impact.Gap, keys []drift.Finding, change impact.Change) {
	warn := false
	for _, f := range keys {
		switch {
		case f.Field == policies.Taints && !slices.Contains(gap.Taints, f.Key), f.Field == policies.Labels && gap.Taints != nil:
		case change.Depth(f.Key) > gap.Depth, names.Match(gap.Ref, x.excuseFor(f).globs...):
		case gap.Controller && gap.Cause == impact.Failed:
			x.block(f, gap)
		case f.Have == nil && f.Field == policies.Labels || gap.Cause == impact.OutOfReach || gap.Cause == impact.Unavailable && !x.blocking():
			warn = true
		default:
			x.block(f, gap)
		}
	}
	if warn {
		x.out.Unchecked = append(x.out.Unchecked, gap)
	}
}

func (x *decision) block(f drift.Finding, gap impact.Gap) {
	x.object(f).gaps = append(x.object(f).gaps, gap)
	if gap.Cause == impact.Failed {
		x.failures = append(x.failures, policies.Failure{Policy: f.Policy, Err: fmt.Errorf("cannot check the impact on %w", gap)})
	}
}
