// Package reconcile is the engine behind every command that compares policies
// with objects. It owns what package drift leaves out: reading, chains that cross
// objects, caps, concurrency and retries.
package reconcile

import (
	"context"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// Reader is where objects come from: a cluster, the daemon's watches, or a dump.
type Reader interface {
	List(ctx context.Context, q cluster.Query, visit func([]*policies.Object)) error
	// Get returns nil if the object does not exist.
	Get(ctx context.Context, q cluster.Query, name string) (*policies.Object, error)
}

// GuardMode says which writes are dry-run first.
type GuardMode string

// The guard modes.
const (
	GuardAuto   GuardMode = "auto"
	GuardAlways GuardMode = "always"
	GuardOff    GuardMode = "off"
)

// NoCap turns a cap off.
const NoCap = -1

// Settings are the engine's flags.
type Settings struct {
	apply.Options
	Prune       bool
	Guard       GuardMode
	MaxRemovals int
	MaxChanges  int
	Concurrency int
}

// Defaults returns the settings that apply when no flag is given.
func Defaults() Settings {
	return Settings{
		Options:     apply.Options{Manager: drift.DefaultManager},
		Guard:       GuardAuto,
		MaxRemovals: 100,
		MaxChanges:  NoCap,
		Concurrency: 32,
	}
}

// Engine compares and repairs. Only Settings and Reader are needed to compare.
type Engine struct {
	Settings
	Reader Reader
	// Live is read again after a conflict, and Writer writes to it.
	Live   Reader
	Writer *apply.Writer

	// Mutators, if set, have been read already.
	Mutators *cluster.Mutators

	Progress *report.Progress
	Hold     Hold
	// Seen is called, concurrently, with each object that a scan has decided about.
	Seen func(t *Target, o *policies.Object, v Verdict)
	// Reading is called just before a decision about one object reads another.
	Reading func(self, other ObjectID)
	// Around wraps the repair of each object.
	Around func(t *Target, o *policies.Object, repair func() Outcome)
	// Abort, when it ends, cuts off even the writes that are under way.
	Abort context.Context
}

// Diff scans, and writes nothing.
func (e *Engine) Diff(ctx context.Context, b *Binding) *report.Report { return e.Scan(ctx, b).Report() }

// Sync scans, counts and repairs.
func (e *Engine) Sync(ctx context.Context, b *Binding) *report.Report {
	s := e.Scan(ctx, b)
	s.Cap(ctx)
	s.Repair(ctx)
	return s.Report()
}

// Decide decides about one object, and writes nothing.
func (e *Engine) Decide(ctx context.Context, b *Binding, t *Target, o *policies.Object) drift.Decision {
	return e.newView(b, e.Hold).decide(ctx, t, o, chainDepth, nil).Decision
}

// RepairOne decides about one object and writes it, with no caps. If patient, it leaves the object alone
// while a related one should be repaired first. Unless settled, it did so, or a related object could not be read.
func (e *Engine) RepairOne(ctx context.Context, b *Binding, t *Target, o *policies.Object, patient bool) (_ []drift.Finding, settled bool) {
	view := e.newView(b, e.Hold)
	if !patient {
		view.depth = 0
	}
	v := view.decide(ctx, t, o, view.depth, nil)
	if len(v.Awaits) > 0 {
		return nil, false
	}
	if e.Seen != nil {
		e.Seen(t, o, v)
	}
	it := newItem(t, o, v)
	if it.planned() {
		view.depth = 0
		r := &repair{view: view, item: it, guard: e.guarded(ctx, b)(t.Kind)}
		r.start(ctx)
	}
	return it.findings, len(it.failures) == 0
}
