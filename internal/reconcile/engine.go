// Package reconcile is the engine behind every command that compares policies with objects. It owns what
// package drift leaves out: reading, chains that cross objects, caps, concurrency and retries.
//
// There is one way to a write. Sweeps and watch events put objects' names on a queue. A worker takes a name,
// decides about the object from the newest data, asks the gates, and writes. A sync is one sweep.
package reconcile

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// Reader is where objects come from: a cluster, or a dump.
type Reader interface {
	List(ctx context.Context, q cluster.Query, visit func([]*policies.Object)) error
	// Get returns nil if the object does not exist.
	Get(ctx context.Context, q cluster.Query, name string) (*policies.Object, error)
}

// DefaultConcurrency is how many objects are worked on at once unless another number is given.
const DefaultConcurrency = 32

// Config is what an Engine is built from. Only Reader is needed to compare, and Writer too to repair.
type Config struct {
	Reader Reader
	Writer *Writer
	// DryRun has the server check each change and store none.
	DryRun bool
	// Concurrency is DefaultConcurrency if it is 0.
	Concurrency int
	// Live is read after a conflict. By default it is Reader.
	Live Reader
	// Selectors is where the impact check reads. By default it is Reader.
	Selectors Reader
	// Cache is read instead of Reader wherever one of its watches is following the server.
	Cache *cluster.Cache
	// Ledger is used by the revisions whose settings turn it on. A dump has none.
	Ledger *ledger.Ledger
	// BesideDaemon says that the ledger is a daemon's too, whose flags may give it another retention than the settings do.
	BesideDaemon bool
	// Pauses, if set, returns those in force. It must not block.
	Pauses func() state.Pauses
	// Preserved is where values are remembered. By default it is the ledger's.
	Preserved *ledger.Preserved
	// Mutators, if set, have been read already.
	Mutators *cluster.Mutators
	Gates    []Gate

	Progress *report.Progress
	// Decided is called, concurrently, with each object that a scan has decided about.
	Decided func(t *Target, o *policies.Object, v Verdict)
	// Repaired is called, concurrently, with each object that a worker has dealt with.
	Repaired func(Result)
	// HeldChanged, if set, is called when Reconciler.Held may have changed. It must not block.
	HeldChanged func()
	// Warned, if set, is called concurrently with the server's warnings about each write.
	Warned func(id ObjectID, text string)

	// StallTimeout, if set, is how long a sweep waits for a kind that makes no progress.
	StallTimeout time.Duration
	// Clock is the real one by default.
	Clock clock.WithDelayedExecution
}

// Engine compares and repairs.
type Engine struct {
	config    Config
	related   *relatedObjects
	listed    *listedObjects
	planned   plannedRepairs
	mutators  *mutators
	refused   refusedKeys
	impacts   *impact.Checker
	lost      *lostControllers
	sightings sightings
	cohorts   cohorts
	lastScan  atomic.Pointer[time.Time] // when it began
}

// New returns an engine. It does not connect.
func New(c Config) *Engine {
	if c.Live == nil {
		c.Live = c.Reader
	}
	if c.Selectors == nil {
		c.Selectors = c.Reader
	}
	if c.Clock == nil {
		c.Clock = clock.RealClock{}
	}
	c.Preserved = cmp.Or(c.Preserved, c.Ledger.Preserved())
	c.Concurrency = cmp.Or(c.Concurrency, DefaultConcurrency)
	e := &Engine{
		config:  c,
		related: &relatedObjects{reader: c.Reader, cache: c.Cache, clock: c.Clock},
		listed: &listedObjects{
			reader: c.Reader, cache: c.Cache, clock: c.Clock, selectedBy: map[schema.GroupKind][][]string{}, read: map[cluster.Query]bool{},
		},
		mutators:  &mutators{reader: c.Reader, cache: c.Cache, clock: c.Clock, bounded: c.StallTimeout > 0},
		impacts:   impact.NewChecker(c.Selectors, c.Clock, c.StallTimeout/3), // It must give up before the scan that waits for it.
		lost:      newLostControllers(c.Clock),
		sightings: sightings{clock: c.Clock, of: map[ObjectID][]*sighting{}},
	}
	e.lastScan.Store(new(c.Clock.Now()))
	return e
}

// Scan lists each targeted kind once and decides about every object. It writes nothing.
func (e *Engine) Scan(ctx context.Context, b *Binding) *Sweep {
	return e.scan(ctx, b, scanOptions{keepFindings: true, decided: e.config.Decided})
}

// Diff scans, and writes nothing.
func (e *Engine) Diff(ctx context.Context, b *Binding) *report.Report {
	return e.Scan(ctx, b).reportWithImpacts()
}

// Sync scans, counts and repairs. When ctx ends, the writes under way finish and no others start.
func (e *Engine) Sync(ctx context.Context, b *Binding) *report.Report {
	r := e.newReconciler(context.WithoutCancel(ctx), queueOptions{strictLimit: true})
	r.held.inForceReviewed = true // Its one sweep counts before anything is queued.
	r.SetBinding(b)
	endLedger := e.keepLedger(ctx, b)
	s := e.scan(ctx, b, scanOptions{keepFindings: true, decided: e.config.Decided, remember: e.remembers(b)})
	entries := s.admit()
	if len(entries) > 0 {
		e.config.Progress.Begin("repairing")
		e.config.Progress.Expect(len(entries))
		defer e.config.Progress.End()
	}
	r.queue.addSweep(entries, s.awaited)
	s.Wait()
	r.Stop()
	result := s.reportWithImpacts()
	endLedger(result)
	return result
}

// Decide decides about one object, and writes nothing.
func (e *Engine) Decide(ctx context.Context, b *Binding, t *Target, o *policies.Object) drift.Decision {
	v := &view{engine: e, binding: b, gates: e.gates(b)}
	return v.decide(ctx, t, o, nil).Decision
}

// gates returns those that every change by a binding has to pass.
func (e *Engine) gates(b *Binding) gates {
	var all gates
	if e.config.Pauses != nil {
		all = append(all, e.pauseGate(b))
	}
	all = append(all, e.config.Gates...)
	if e.config.Cache != nil {
		all = append(all, e.lost.gate(b))
	}
	return slices.Clip(all)
}
