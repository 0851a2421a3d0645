package decide

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// Impact is an effect of one object's change, and what the settings and the policies make of it.
type Impact struct {
	impact.Effect
	// Unexcused says that it does harm, and that its policy's allowImpact does not cover it.
	Unexcused bool
	// Blocked says that it does not happen, because a label that brings it about is blocked.
	Blocked bool

	command string // that has to excuse it, if no policy can
}

// On returns the impact as a report has it.
func (i Impact) On(id ObjectID) report.Impact {
	out := report.Impact{
		Kind: i.Kind, Namespace: i.Namespace, Name: i.Name, Via: i.Via, Effect: "stops",
		ObjectKind: id.Kind.Kind, Objects: []string{report.ObjectName(id.Namespace, id.Name)},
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

// CausedBy reports whether one of these findings is about a label that brings the impact about, and has one of these results.
func (i Impact) CausedBy(findings []drift.Finding, results ...drift.Result) bool {
	return slices.ContainsFunc(findings, func(f drift.Finding) bool {
		return f.Field == policies.Labels && slices.Contains(i.Labels, f.Key) && slices.Contains(results, f.Result)
	})
}

// Checked is what the impact check found for one object.
type Checked struct {
	Impacts []Impact
	// Unchecked is what could not be read, though that blocked nothing.
	Unchecked []impact.Gap

	ran             bool
	unknownSelector bool
	// letGo has the labels that take the object away from its controller, each with the objects that its excuse covers.
	letGo map[string]*cohort
}

// after adds what an earlier check found about the keys that have been written since.
func (c Checked) after(earlier Checked, findings []drift.Finding) Checked {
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

// excuses reports whether a finding may have an impact on what ref names.
func (b *Binding) excuses(f drift.Finding, ref string) bool {
	if b.command != nil {
		return names.Match(ref, b.command.allowImpact...)
	}
	p := b.Revision.Set.Policy(f.Policy)
	return p != nil && names.Match(ref, p.AllowImpact()...)
}

// plannedLabel reports whether a finding is about to change a label's value, or whether it is there.
func plannedLabel(f drift.Finding) bool {
	return f.Result == drift.Planned && f.Field == policies.Labels && changesValue(f)
}

// impactGate judges an object's change as a whole, since one label can stand in for another. It then holds
// the labels that are to blame, and the object is decided about again without them.
type impactGate struct {
	Checked
	binding    *Binding
	objections map[string]*Objection // by label
	failures   []policies.Failure
	cohortOf   func(*policies.Policy) (*cohort, error)
}

func (g *impactGate) ask(p Planned) Hold {
	if objection := g.objections[p.Finding.Key]; objection != nil && p.Finding.Field == policies.Labels {
		return Hold{Reason: HasImpact, Objection: objection}
	}
	return Hold{}
}

// excusingCommand returns the command that a finding's change is made by, or could be, if no policy asks for it.
func (b *Binding) excusingCommand(f drift.Finding) string {
	switch {
	case b.command != nil:
		return b.command.name
	case f.Action == drift.PutBack && f.Status == drift.Orphaned:
		return undoCommand
	}
	return ""
}

// object returns the objection to a finding, to add to.
func (g *impactGate) object(f drift.Finding) *Objection {
	if g.objections == nil {
		g.objections = map[string]*Objection{}
	}
	if g.objections[f.Key] == nil {
		g.objections[f.Key] = &Objection{policy: g.binding.Revision.Set.Policy(f.Policy), command: g.binding.excusingCommand(f)}
	}
	return g.objections[f.Key]
}

// judge takes the check of a decision, and reports whether it has blocked any more labels.
func (g *impactGate) judge(findings []drift.Finding, change impact.Change, result impact.Result) (blockedMore bool) {
	before := len(g.objections)
	planned := slices.DeleteFunc(slices.Clone(findings), func(f drift.Finding) bool { return !plannedLabel(f) })
	// What an earlier decision would have done stays of interest only if it was blocked.
	g.Impacts = slices.DeleteFunc(g.Impacts, func(i Impact) bool { return !i.Blocked })
	g.Unchecked, g.letGo, g.ran, g.unknownSelector = nil, nil, true, result.UnknownSelector
	earlier := len(g.Impacts)
	for _, effect := range result.Effects {
		g.Impacts = append(g.Impacts, g.judgeEffect(effect, planned, change))
	}
	for _, gap := range result.Gaps {
		g.judgeGap(gap, planned, change)
	}
	for at := earlier; at < len(g.Impacts); at++ {
		g.Impacts[at].Blocked = slices.ContainsFunc(g.Impacts[at].Labels, func(label string) bool { return g.objections[label] != nil })
	}
	return len(g.objections) > before
}

func (g *impactGate) blocking() bool { return g.binding.Revision.Settings.Impact == ImpactBlock }

func (g *impactGate) judgeEffect(effect impact.Effect, planned []drift.Finding, change impact.Change) Impact {
	i := Impact{Effect: effect}
	for _, f := range planned {
		switch leaves := effect.Severity == impact.LeavesController; {
		case !slices.Contains(effect.Labels, f.Key) || !change.Depth(f.Key).Minds(effect):
		case !g.binding.excuses(f, effect.Ref()):
			i.Unexcused, i.command = true, g.binding.excusingCommand(f)
			if g.blocking() || leaves {
				g.object(f).Effects = append(g.object(f).Effects, effect)
			}
		case leaves && g.binding.command == nil: // A command makes one pass, and cannot loop.
			g.judgeLetGo(effect.Selector, f, change.Object)
		}
	}
	return i
}

// judgeLetGo keeps an excuse to the objects that were there.
func (g *impactGate) judgeLetGo(controller impact.Selector, f drift.Finding, o *policies.Object) {
	switch c, err := g.cohortOf(g.binding.Revision.Set.Policy(f.Policy)); {
	case err != nil:
		g.block(f, impact.Gap{Kind: o.Kind, Err: err})
	case !c.has(o):
		g.object(f).late = &controller
	case g.letGo == nil:
		g.letGo = map[string]*cohort{f.Key: c}
	default:
		g.letGo[f.Key] = c
	}
}

// judgeGap never blocks an addition. A read that failed blocks in any mode, since it says nothing of what is there.
func (g *impactGate) judgeGap(gap impact.Gap, planned []drift.Finding, change impact.Change) {
	warn := false
	for _, f := range planned {
		switch {
		case change.Depth(f.Key) > gap.Depth, g.binding.excuses(f, gap.Ref):
		case f.Have == nil || gap.Cause == impact.OutOfReach || gap.Cause == impact.Unavailable && !g.blocking():
			warn = true
		default:
			g.block(f, gap)
		}
	}
	if warn {
		g.Unchecked = append(g.Unchecked, gap)
	}
}

func (g *impactGate) block(f drift.Finding, gap impact.Gap) {
	g.object(f).Gaps = append(g.object(f).Gaps, gap)
	if gap.Cause == impact.Failed {
		g.failures = append(g.failures, policies.Failure{Policy: f.Policy, Err: fmt.Errorf("cannot check the impact on %w", gap)})
	}
}

// checkImpact reports whether the gate has blocked more labels, so that the object has to be decided about again.
func (v *view) checkImpact(ctx context.Context, t *Target, d drift.Decision, gate *impactGate) bool {
	o, e := d.Change.Object, v.engine
	if !v.checksImpact(t, o) {
		return false
	}
	if !slices.ContainsFunc(d.Findings, plannedLabel) {
		// If all the labels have been blocked, what an earlier check found of them no longer happens.
		return gate.ran && gate.judge(d.Findings, impact.Change{}, impact.Result{})
	}
	scope := v.binding.impactScope()
	scope.Since, scope.Progress = v.since, progressOf(ctx)
	change := impact.Change{Kind: t.Kind.ID(), Object: o, After: d.Change.After().Labels}
	change.Depths = e.sightings.depths(t.ID(o), o, v.binding.Revision, d.Findings)
	result := e.impacts.Check(ctx, scope, change)
	if len(result.Gaps) > 0 || slices.ContainsFunc(result.Effects, func(e impact.Effect) bool { return e.Severity == impact.Disruptive }) {
		change.Depths = e.withRecordedRepairs(ctx, v.binding, change, d.Findings)
	}
	if result.UnknownSelector {
		result.Effects = append(result.Effects, e.lost.effects(scope, o, d.Findings)...)
	}
	gate.cohortOf = func(p *policies.Policy) (*cohort, error) { return e.cohortOf(ctx, v.binding, t, o.Namespace, p) }
	return gate.judge(d.Findings, change, result)
}

// checksImpact reports whether a change to an object's labels would be checked.
func (v *view) checksImpact(t *Target, o *policies.Object) bool {
	return !v.withoutImpact && v.binding.checksImpact(t, o)
}

func (b *Binding) checksImpact(t *Target, o *policies.Object) bool {
	return b.Revision.Settings.Impact != ImpactOff && b.impactScope().MayRead(t.Kind.ID(), o)
}

func (b *Binding) impactScope() impact.Scope {
	return impact.Scope{Catalog: b.Catalog, Namespace: b.Scope.Namespace, Remedy: b.Scope.Remedy}
}

// UncheckedWarning words a gap that blocked nothing.
func UncheckedWarning(gap impact.Gap) string {
	if gap.Controller {
		return "a change may take objects away from their controllers, which could not be checked: " + gap.Error()
	}
	return "the impact was not checked for " + gap.Error()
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
					r.Impacts = append(r.Impacts, i.On(e.id()))
				}
			}
			for _, gap := range e.detail.checked.Unchecked {
				warnings[UncheckedWarning(gap)] = true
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
