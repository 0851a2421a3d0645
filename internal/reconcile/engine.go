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
	return Settings{Options: apply.Options{Manager: drift.DefaultManager}, Guard: GuardAuto, MaxRemovals: 100, MaxChanges: NoCap, Concurrency: 32}
}

// Hold can veto a planned action: it returns Blocked or Skipped with a reason, or "".
type Hold func(id ObjectID, o *policies.Object, f drift.Finding) (drift.Result, string)

// Or asks h, then other. Either may be nil.
func (h Hold) Or(other Hold) Hold {
	if h == nil {
		return other
	}
	if other == nil {
		return h
	}
	return func(id ObjectID, o *policies.Object, f drift.Finding) (drift.Result, string) {
		if result, reason := h(id, o, f); result != "" {
			return result, reason
		}
		return other(id, o, f)
	}
}

// HoldRemovals blocks every removal, for this reason.
func HoldRemovals(reason string) Hold {
	return func(_ ObjectID, _ *policies.Object, f drift.Finding) (drift.Result, string) {
		if f.Action == drift.Remove {
			return drift.Blocked, reason
		}
		return "", ""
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
