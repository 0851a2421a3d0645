package decide

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// chainDepth bounds how many objects a chain of policies may cross and still converge in one sync.
const chainDepth = 8

// Decision is what is to become of an object, and what that rests on.
type Decision struct {
	drift.Decision
	Revision string
	// Verdicts has the gates' answers for the keys that they held.
	Verdicts map[policies.Key]gate.Verdict
	// WaitingFor are the related objects that it took for repaired, though they are not yet.
	WaitingFor []object.ID
	// Inputs are the related objects that it read. RestsOn also has lists, and what their own repairs rest on.
	Inputs  []cluster.Read
	RestsOn []object.Related
	Checked
}

// View decides about objects under one binding, and by one set of facts.
type View struct {
	World   *World
	Binding *revision.Binding
	Gates   gate.Facts
	// Since is the earliest that a related object may have been read from the server. With Fetch, no watch will do in its place.
	Since time.Time
	Fetch bool
	// Waited has the related objects not to wait for: true if their turn is over, and false if they are waiting for this one.
	Waited map[object.ID]bool
	// Reading, if set, is called just before a decision about one object reads another.
	Reading func(self, other object.ID)
	// WithoutImpact leaves out the impact check, and so its reads.
	WithoutImpact bool

	// plainLists has list() show objects as they are. It keeps the work of one list from being multiplied by another's.
	plainLists  bool
	projections memo.Table[projectionKey, projection]
}

// View returns one for a count or a report.
func (w *World) View(b *revision.Binding, since time.Time) *View {
	return &View{World: w, Binding: b, Gates: w.Gates, Since: since}
}

// Decide decides about one object. A panic becomes a failure of that object alone.
func (v *View) Decide(ctx context.Context, t *revision.Target, o *policies.Object) (d Decision) {
	defer func() {
		if cause := recover(); cause != nil {
			d = v.undecided(o)
			d.Failures = []policies.Failure{Bug(t.ID(o), cause)}
		}
	}()
	return v.decideAt(ctx, t, o, chainDepth)
}

// Bug is the failure for a panic. It has to be called from the deferred function, to see where that was.
func Bug(id object.ID, cause any) policies.Failure {
	var where []string
	for depth := 1; len(where) < 3; depth++ {
		_, file, line, ok := runtime.Caller(depth)
		if !ok {
			break
		}
		if depth > 2 && !strings.Contains(file, "/runtime/") {
			where = append(where, fmt.Sprint(path.Base(file), ":", line))
		}
	}
	return policies.Failure{Err: fmt.Errorf("%s hit a bug in metadrift, at %s: %v", id, strings.Join(where, " < "), cause)}
}

func (v *View) undecided(o *policies.Object) Decision {
	return Decision{Decision: drift.Decision{Change: drift.Change{Object: o}}, Revision: v.Binding.Revision.ID}
}

func (v *View) decideAt(ctx context.Context, t *revision.Target, o *policies.Object, depth int) Decision {
	d := v.undecided(o)
	if names.IsLedger(o.APIVersion, o.Kind, o.Name) {
		return d
	}
	x := &decision{View: v, ctx: ctx, target: t, depth: depth, out: &d, facts: v.Gates, write: gate.Write{ID: t.ID(o), Object: o, Binding: v.Binding}}
	settings := &v.Binding.Revision.Settings
	options := drift.Options{Manager: settings.Manager, Prune: settings.Prune, Resolver: x, Hold: x.hold}
	x.askLedger(&options)
	for again := true; again; again = x.checkImpact() || x.holdsMore() {
		d.Decision = v.World.Decider.Decide(ctx, t, o, options)
	}
	d.Failures = append(d.Failures, x.failures...)
	if err := x.facts.Decision.RecallErr; err != nil {
		d.Remember = nil
		d.Failures = append(d.Failures, policies.Failure{Err: fmt.Errorf("the preserved values cannot be read: %w", err)})
	}
	return d
}

// decision is one in the making. Each step along a chain has less depth, so objects that read each other cannot deadlock.
type decision struct {
	*View
	ctx    context.Context
	target *revision.Target
	depth  int
	write  gate.Write // without a finding
	facts  gate.Facts
	out    *Decision

	objections map[string]*objection // by label
	failures   []policies.Failure
}

func (x *decision) hold(f drift.Finding) (drift.Result, string) {
	w := x.write
	w.Finding = f
	verdict := x.facts.Ask(w)
	if !verdict.Held() {
		delete(x.out.Verdicts, f.ID())
		return "", ""
	}
	if x.out.Verdicts == nil {
		x.out.Verdicts = map[policies.Key]gate.Verdict{}
	}
	x.out.Verdicts[f.ID()] = verdict
	return verdict.Result, verdict.Message
}

// holdsMore asks the gates that come after the impact check, once.
func (x *decision) holdsMore() bool {
	first := !x.facts.Decision.ImpactChecked
	x.facts.Decision.ImpactChecked = true
	return first && x.facts.Purpose == gate.ForSweep && x.facts.HoldsAny(x.write, x.out.Findings)
}

// askGates holds those of a command's planned findings that a gate holds, and returns what the others come to.
func askGates(o *policies.Object, findings []drift.Finding, options drift.Options) drift.Change {
	for i := range findings {
		if f := &findings[i]; f.IsPlanned() {
			if result, reason := options.Hold(*f); result != "" {
				f.Result, f.Reason = result, reason
			}
		}
	}
	return drift.NewChange(o, findings)
}
