package decide

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// Forget is the preserved keys of one object that are to go for good.
type Forget struct {
	// Object has the kind, the namespace and the name.
	Object cluster.Query
	// Keys are globs. Without any, all that is remembered goes.
	Keys []string
	// Settings are those in force.
	Settings Settings
	// AllowImpact excuses impacts, as a policy's does.
	AllowImpact []string
}

// forgetting is one call of Engine.Forget.
type forgetting struct {
	Forget
	preserved *ledger.Preserved
	values    map[policies.Key]string
	takeBacks []func(context.Context, []policies.Key) error
}

// Forget drops what is remembered of some keys, and removes them from the object. A key that cannot be removed stays remembered.
// The removals are recorded under a revision of their own, so undo takes them back.
func (e *Engine) Forget(ctx context.Context, f Forget, catalog *cluster.Catalog) *report.Report {
	x := &forgetting{Forget: f, preserved: e.config.Preserved}
	err := x.findValues(ctx, e)
	if errors.Is(err, errNotRemembered) { // The key may have been set a moment ago, and a daemon be about to store it.
		time.Sleep(2 * ledger.FlushValuesEvery)
		err = x.findValues(ctx, e)
	}
	if err != nil {
		return Failed(err)
	}
	revision := &Revision{ID: "forget-" + strings.ToLower(rand.Text()[:5]), Set: &policies.Set{}, Settings: f.Settings}
	revision.Settings.Ledger, revision.Settings.MaxRemovals, revision.Settings.MaxChanges = true, NoCap, NoCap
	b := Bind(revision, catalog, Scope{Namespace: f.Object.Namespace, AlsoScan: []string{f.Object.Kind.Name + "." + f.Object.Kind.Resource.Group}})
	b.command = &command{name: "forget", allowImpact: f.AllowImpact, decide: x.decide, beforeWrite: x.drop}
	for _, t := range b.Targets {
		t.Name = f.Object.Name
	}
	r := e.Sync(ctx, b)
	if err := x.finish(context.WithoutCancel(ctx), r, e.config.DryRun); err != nil {
		r.Fail("", err)
	}
	r.Sort()
	return r
}

var errNotRemembered = errors.New("nothing is remembered")

func (x *forgetting) findValues(ctx context.Context, e *Engine) error {
	if err := x.preserved.Read(ctx, e.config.Clock.Now()); err != nil {
		return fmt.Errorf("the preserved values cannot be read: %w", err)
	}
	q := x.Object
	id := ObjectID{q.Kind.ID(), q.Namespace, q.Name}
	x.values = x.preserved.Named(id.Kind, id.Namespace, id.Name)
	if len(x.values) == 0 {
		return fmt.Errorf("%w of %s, so kubectl can remove its keys for good; "+
			"if a policy preserves some and has been synced, check the name, -n, --field-manager and --state-namespace", errNotRemembered, id)
	}
	var all []string
	for _, k := range slices.SortedFunc(maps.Keys(x.values), policies.Key.Compare) {
		all = append(all, k.Name)
		if len(x.Keys) > 0 && !names.Match(k.Name, x.Keys...) {
			delete(x.values, k)
		}
	}
	if len(x.values) == 0 {
		return fmt.Errorf("%w of %s that --keys matches; what is remembered is %s", errNotRemembered, id, report.Some(all, 20))
	}
	return nil
}

func (x *forgetting) finding(k policies.Key, value string) drift.Finding {
	q := x.Object
	return drift.Finding{
		APIVersion: q.Kind.APIVersion(), Kind: q.Kind.Name, Namespace: q.Namespace, Name: q.Name, Field: k.Field, Key: k.Name,
		Status: drift.Unwanted, Have: &value, Managers: []string{}, Action: drift.Remove, Result: drift.Planned,
	}
}

func (x *forgetting) decide(_ context.Context, _ *Target, o *policies.Object, options drift.Options) drift.Decision {
	d := drift.Decision{Change: drift.Change{Object: o}}
	liveKey, err := LiveKeys(o, options.Manager)
	if err != nil {
		d.Failures = []policies.Failure{{Err: err}}
	}
	if err != nil || o.DeletionTimestamp != nil {
		return d
	}
	for _, k := range slices.SortedFunc(maps.Keys(x.values), policies.Key.Compare) {
		if live, managers := liveKey(k); live.Value != nil && !o.Hides(k) {
			f := x.finding(k, *live.Value)
			f.Managers = managers
			d.Findings = append(d.Findings, f)
		}
	}
	d.Change = askGates(o, d.Findings, options)
	return d
}

// drop comes before the removal. The other way round, a daemon would put the keys back at once.
func (x *forgetting) drop(ctx context.Context, c drift.Change) error {
	q := x.Object
	takeBack, err := x.preserved.Forget(ctx, q.Kind.ID(), q.Namespace, q.Name, c.Remove, c.Object.ResourceVersion)
	x.takeBacks = append(x.takeBacks, takeBack)
	return err
}

// finish remembers again the keys that are still on the object, and forgets those that were not on it.
func (x *forgetting) finish(ctx context.Context, r *report.Report, dryRun bool) error {
	var left []policies.Key
	absent := maps.Clone(x.values)
	for _, f := range r.Findings {
		if f.Result != drift.Skipped { // as it is when the object has just gone
			delete(absent, f.ID())
		}
		if f.Result != drift.Done {
			left = append(left, f.ID())
		}
	}
	if len(left) > 0 {
		for _, takeBack := range x.takeBacks {
			if err := takeBack(ctx, left); err != nil {
				return fmt.Errorf("the keys that were not removed may not be remembered until the object next changes: %w", err)
			}
		}
	}
	if len(r.Errors) > 0 || len(absent) == 0 {
		return nil
	}
	r.Findings = slices.DeleteFunc(r.Findings, func(f report.Finding) bool { return f.Result == drift.Skipped })
	result := drift.Planned
	if q := x.Object; !dryRun {
		if _, err := x.preserved.Forget(ctx, q.Kind.ID(), q.Namespace, q.Name, slices.Collect(maps.Keys(absent)), ""); err != nil {
			return err
		}
		result = drift.Done
	}
	for k, value := range absent {
		f := x.finding(k, value)
		f.Status, f.Have, f.Want, f.Result, f.Reason = drift.Missing, nil, &value, result, "it was only in the ledger"
		r.Findings = append(r.Findings, report.Finding{Finding: f})
	}
	return nil
}
