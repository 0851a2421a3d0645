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
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// Forget drops what is remembered of some of an object's keys, and removes them. A key that cannot be removed stays remembered.
type Forget struct {
	Command
	// Object has the kind, the namespace and the name.
	Object cluster.Query
	// Keys are globs. Without any, all that is remembered goes.
	Keys []string

	preserved *ledger.Preserved
	values    map[policies.Key]string
	takeBacks []func(context.Context, []policies.Key) error
}

// Bind finds the values. The removals are recorded under a revision of their own, so undo takes them back.
func (x *Forget) Bind(ctx context.Context, p *ledger.Preserved, settings revision.Settings, catalog *cluster.Catalog) (*revision.Binding, error) {
	x.Name, x.preserved = "forget", p
	err := x.findValues(ctx)
	if errors.Is(err, errNotRemembered) { // The key may have been set a moment ago, and a daemon be about to store it.
		time.Sleep(2 * ledger.FlushValuesEvery)
		err = x.findValues(ctx)
	}
	settings.Ledger, settings.MaxRemovals, settings.MaxChanges = true, caps.None, caps.None
	q, own := x.Object, &revision.Revision{ID: "forget-" + strings.ToLower(rand.Text()[:5]), Set: &policies.Set{}, Settings: settings}
	return revision.Bind(own, catalog, revision.Scope{Namespace: q.Namespace, Name: q.Name, AlsoScan: []string{q.Kind.Name + "." + q.Kind.Resource.Group}}), err
}

var errNotRemembered = errors.New("nothing is remembered")

func (x *Forget) findValues(ctx context.Context) error {
	if err := x.preserved.Read(ctx, time.Now()); err != nil {
		return fmt.Errorf("the preserved values cannot be read: %w", err)
	}
	q := x.Object
	id := object.NewID(q.Kind.ID(), q.Namespace, q.Name)
	x.values = x.preserved.Named(q.Kind.ID(), id.Namespace, id.Name)
	if len(x.values) == 0 {
		return fmt.Errorf("%w of %s, so kubectl can remove its keys for good; "+
			"if a policy preserves some and has been synced, check the name, -n, --field-manager and --state-namespace", errNotRemembered, id)
	}
	var all []string
	for _, k := range slices.SortedFunc(maps.Keys(x.values), policies.Key.Compare) {
		all = append(all, k.Name)
		if len(x.Keys) > 0 && !k.Matches(x.Keys...) {
			delete(x.values, k)
		}
	}
	if len(x.values) == 0 {
		return fmt.Errorf("%w of %s that --keys matches; what is remembered is %s", errNotRemembered, id, report.Some(all, 20))
	}
	return nil
}

func (x *Forget) finding(k policies.Key, value string) drift.Finding {
	q := x.Object
	return drift.Finding{
		APIVersion: q.Kind.APIVersion(), Kind: q.Kind.Name, Namespace: q.Namespace, Name: q.Name, Field: k.Field, Key: k.Name,
		Status: drift.Unwanted, Have: &value, Managers: []string{}, Action: drift.Remove, Result: drift.Planned,
	}
}

// Decide implements Decider.
func (x *Forget) Decide(_ context.Context, _ *revision.Target, o *policies.Object, options drift.Options) drift.Decision {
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

// BeforeWrite drops the values before the removal. The other way round, a daemon would put the keys back at once.
func (x *Forget) BeforeWrite(ctx context.Context, c drift.Change) error {
	q := x.Object
	takeBack, err := x.preserved.Forget(ctx, q.Kind.ID(), q.Namespace, q.Name, c.Remove, c.Object.ResourceVersion)
	x.takeBacks = append(x.takeBacks, takeBack)
	return err
}

// Finish remembers again the keys that are still on the object, and forgets those that were not on it.
func (x *Forget) Finish(ctx context.Context, r *report.Report, dryRun bool) error {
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
