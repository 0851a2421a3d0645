package reconcile

import (
	"cmp"
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/queue"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// DefaultConcurrency is how many objects are worked on at once unless another number is given.
const DefaultConcurrency = 32

// Config is what an Engine is built from. Only Reads is needed to compare, and Writer too to repair.
// By default the policies decide, Selectors is Reads, and the preserved values are the ledger's.
type Config struct {
	decide.Config
	Writer      *apply.Writer
	Concurrency int
	// StallTimeout, if set, is how long a sweep waits for a kind that makes no progress.
	StallTimeout time.Duration
	Progress     *report.Progress

	// Decided is called, concurrently, with each object that a scan has decided about.
	Decided func(*revision.Target, decide.Decision)
	// Repaired is called, concurrently, with each object that a worker has dealt with.
	Repaired func(Result)
	// Warned, if set, is called concurrently with the server's warnings about each write.
	Warned func(id object.ID, text string)
}

// Reading returns the Config of an engine that only compares.
func Reading(from cluster.Reader) Config {
	return Config{Config: decide.Config{Reads: cluster.NewReads(from)}}
}

// NewWriter returns one whose requests can be withdrawn until the moment that they are sent.
func NewWriter(config *rest.Config) (*apply.Writer, error) {
	return apply.New(cluster.RouteWarnings(cluster.AskPermits(config)), apply.Options{})
}

// Engine compares and repairs.
type Engine struct {
	config Config
	world  *decide.World
}

// New returns an engine. It does not connect.
func New(c Config) *Engine {
	if c.Decider == nil {
		c.Decider = decide.Policies{}
	}
	c.Selectors, c.Preserved = cmp.Or(c.Selectors, c.Reads), cmp.Or(c.Preserved, c.Ledger.Preserved())
	c.Concurrency = cmp.Or(c.Concurrency, DefaultConcurrency)
	c.ReadTimeout = c.StallTimeout / 3 // The impact check must give up before the scan that waits for it.
	return &Engine{config: c, world: decide.NewWorld(c.Config)}
}

// Decide decides about one object, and writes nothing.
func (e *Engine) Decide(ctx context.Context, b *revision.Binding, t *revision.Target, o *policies.Object) drift.Decision {
	return e.world.View(b, time.Time{}).Decide(ctx, t, o).Decision
}

// Scan lists each targeted kind once and decides about every object. It writes nothing.
func (e *Engine) Scan(ctx context.Context, b *revision.Binding) *Sweep {
	return e.scan(ctx, b, scanOptions{keepFindings: true, tell: true})
}

// Visit is Scan for a caller that takes the findings from Config.Decided. Its report has none.
func (e *Engine) Visit(ctx context.Context, b *revision.Binding) *Sweep {
	return e.scan(ctx, b, scanOptions{tell: true})
}

// Remember scans, and only remembers the values that the policies preserve.
func (e *Engine) Remember(ctx context.Context, b *revision.Binding) {
	e.scan(ctx, b, scanOptions{remember: true})
}

// Diff scans, and writes nothing.
func (e *Engine) Diff(ctx context.Context, b *revision.Binding) *report.Report {
	return e.Scan(ctx, b).reportWithImpacts()
}

// Sync scans, counts and repairs. When ctx ends, the writes under way finish and no others start.
func (e *Engine) Sync(ctx context.Context, b *revision.Binding) *report.Report {
	r := e.newReconciler(context.WithoutCancel(ctx), queue.Options{StrictLimit: true})
	r.SetBinding(b)
	endLedger := e.keepLedger(ctx, b)
	s := e.scan(ctx, b, scanOptions{keepFindings: true, tell: true, repairs: true, remember: e.remembers()})
	entries := s.admit()
	if len(entries) > 0 {
		e.config.Progress.Begin("repairing")
		e.config.Progress.Expect(len(entries))
		defer e.config.Progress.End()
	}
	r.queue.AddSweep(entries, s.awaited)
	s.Wait()
	r.Stop()
	result := s.reportWithImpacts()
	endLedger(result)
	return result
}

// Undo syncs with the ledger deciding. It is recorded like any other sync, and can be run again.
func Undo(ctx context.Context, c Config, u *decide.Undo, b *revision.Binding) *report.Report {
	byPolicies := New(c)
	c.Decider, c.Gates.Turn.Undoing = u, true
	r := New(c).Sync(ctx, b)
	if len(r.Errors) == 0 {
		u.ReportMissing(r)
	}
	u.WarnOfResume(r)
	if b.Preserves() && r.Summary.Written > 0 { // What has come back is to be preserved from now on.
		byPolicies.Remember(ctx, b)
		byPolicies.flushPreserved(context.WithoutCancel(ctx), r)
	}
	return r
}

// Forget syncs one object with a Forget deciding.
func Forget(ctx context.Context, c Config, f *decide.Forget, settings revision.Settings, catalog *cluster.Catalog) *report.Report {
	b, err := f.Bind(ctx, c.Ledger.Preserved(), settings, catalog)
	if err != nil {
		return revision.Failed(err)
	}
	c.Decider = f
	r := New(c).Sync(ctx, b)
	if err := f.Finish(context.WithoutCancel(ctx), r, c.DryRun); err != nil {
		r.Fail("", err)
	}
	r.Sort()
	return r
}
