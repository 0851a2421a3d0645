package decide

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// Decider says what should become of one object's keys.
type Decider interface {
	// Decide has to ask options.Hold about what it plans.
	Decide(ctx context.Context, t *revision.Target, o *policies.Object, options drift.Options) drift.Decision
	// BeforeWrite is called before each request that is no dry run, and can stop it.
	BeforeWrite(ctx context.Context, change drift.Change) error
	// Asked returns the command that it decides for, which is the zero one for the policies.
	Asked() Command
}

// Command is a change that a person has asked for.
type Command struct {
	Name string
	// AllowImpact excuses impacts, as a policy's does.
	AllowImpact []string
}

// Asked implements Decider for those that embed a Command.
func (c Command) Asked() Command { return c }

// BeforeWrite does nothing.
func (Command) BeforeWrite(context.Context, drift.Change) error { return nil }

// Policies decides by the binding's policies.
type Policies struct{ Command }

// Decide implements Decider.
func (Policies) Decide(ctx context.Context, t *revision.Target, o *policies.Object, options drift.Options) drift.Decision {
	return drift.Evaluate(ctx, t.Rules, o, options)
}

// Config is what a World is made of.
type Config struct {
	Decider Decider
	Reads   *cluster.Reads
	// Selectors is where the impact check and the guard read.
	Selectors *cluster.Reads
	// Ledger is used by the revisions whose settings turn it on. A dump has none.
	Ledger    *ledger.Ledger
	Preserved *ledger.Preserved
	// Gates are the facts that outlast a decision.
	Gates  gate.Facts
	DryRun bool
	// ReadTimeout, if set, is how long the impact check waits for an answer.
	ReadTimeout time.Duration
}

// World is what all decisions share. It is safe for concurrent use.
type World struct {
	Config
	impacts   *impact.Checker
	sightings sightings
	lost      *lostControllers
	cohorts   cohorts
	selected  selections
	planned   sync.Map // of the object.ID of a listed object to its *plannedRepair
	refused   sync.Map // of an object.ID to the []policies.Key whose dry run has failed
	lastScan  atomic.Pointer[time.Time]
}

// NewWorld does not connect.
func NewWorld(c Config) *World {
	w := &World{Config: c, impacts: impact.NewChecker(c.Selectors, c.ReadTimeout), lost: newLostControllers()}
	w.Gates.Ledger = c.Ledger
	w.lastScan.Store(new(time.Now()))
	return w
}

// BeginScan forgets what was read and worked out, and returns the time.
func (w *World) BeginScan() time.Time {
	w.Reads.Forget()
	w.Selectors.Forget()
	w.impacts.Forget()
	w.cohorts.unused.Clear()
	w.planned.Clear()
	w.refused.Clear()
	now := time.Now()
	w.lastScan.Store(&now)
	return now
}

// LedgerOf returns the ledger, or nil if it is off for this binding.
func (w *World) LedgerOf(b *revision.Binding) *ledger.Ledger {
	if b.Revision.Settings.Ledger {
		return w.Ledger
	}
	return nil
}

// PreservedOf returns where a target's values are remembered, or nil if they are not. The target may be nil.
func (w *World) PreservedOf(t *revision.Target) *ledger.Preserved {
	if t == nil || !t.Rules.Preserves() {
		return nil
	}
	return w.Preserved
}

// Changed takes a watch event, and returns the lists that it changes.
func (w *World) Changed(b *revision.Binding, id object.ID, before, now *policies.Object) (lists []object.ID) {
	w.lost.changed(before, now)
	if before != nil && (now == nil || now.UID != before.UID) {
		w.sightings.forget(id)
	}
	if t := b.Target(id.GroupKind()); now != nil && t != nil && ChecksImpact(b, t, now) {
		w.sightings.note(id, b.Revision, before, now)
	}
	return w.selected.changedBy(b, id.GroupKind(), before, now)
}

// BeginTurn is called before an object is read for its repair. Unless the turn is cut short, end has to be given what it has left.
func (w *World) BeginTurn(id object.ID) (end func(findings []drift.Finding, failed bool)) {
	w.planned.Delete(id) // What it reads may have changed.
	seen := w.sightings.get(id)
	return func(findings []drift.Finding, failed bool) {
		w.sightings.answered(id, seen, findings, failed)
		if w.DryRun {
			var keys []policies.Key
			for _, f := range findings {
				if f.Result == drift.Failed || f.Result == drift.Blocked {
					keys = append(keys, f.ID())
				}
			}
			if w.refused.Delete(id); keys != nil {
				w.refused.Store(id, keys)
			}
		}
	}
}

// Writing is called just before a decision is sent, since a controller may act before the answer is here.
func (w *World) Writing(o *policies.Object, d Decision) {
	if d.unknownSelector && w.Reads.Watched() {
		w.lost.writing(o, d.Findings)
	}
	w.cohorts.use(d.letGo)
}

// repaired returns an object as it is with these findings written, but for those whose dry run has failed.
func (w *World) repaired(id object.ID, o *policies.Object, findings []drift.Finding) *policies.Object {
	stored, _ := w.refused.Load(id)
	if refused, _ := stored.([]policies.Key); len(refused) > 0 {
		findings = slices.DeleteFunc(slices.Clone(findings), func(f drift.Finding) bool { return slices.Contains(refused, f.ID()) })
	}
	if change := drift.NewChange(o, findings); !change.Empty() {
		return change.After()
	}
	return o
}
