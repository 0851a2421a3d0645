package decide

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// UndoCommand is the name of an Undo's Command.
const UndoCommand = "undo"

// Undo decides by the ledger, and takes one revision's writes back.
type Undo struct {
	Command
	revision string
	test     func(ledger.Entry) bool
	// inForce has the policies, which must not write a key again, and the settings.
	inForce *revision.Revision

	keys map[types.UID]map[policies.Key]ledger.KeyHistory
	// Pauses let a key be taken back while the policy that would write it again is still in force.
	Pauses state.Pauses

	mu       sync.Mutex
	onResume map[undoneKey]string // what would write each key again
	seen     sync.Map             // of each object's id to its uid
}

// NewUndo takes a revision, and what tells its entries, as History.Find gives them.
func NewUndo(history ledger.History, revision string, test func(ledger.Entry) bool, allowImpact []string) *Undo {
	return &Undo{Command: Command{UndoCommand, allowImpact}, revision: revision, test: test, keys: history.ByKey(test)}
}

// Bind returns a binding for the kinds that the revision wrote to. Its writes are recorded under a revision of their own.
func (u *Undo) Bind(inForce *revision.Revision, catalog *cluster.Catalog, scope revision.Scope) *revision.Binding {
	kinds := map[schema.GroupKind]bool{}
	for uid, keys := range u.keys {
		for _, history := range keys {
			if scope.Namespace == "" || history[0].Namespace == scope.Namespace {
				kinds[history[0].GroupKind()] = true
			} else {
				delete(u.keys, uid)
			}
		}
	}
	for kind := range kinds {
		// Where the kind is gone, so are its objects.
		if name := kind.Kind + "." + kind.Group; !errors.Is(catalog.Resolve(name).Err, cluster.ErrNoSuchKind) {
			scope.AlsoScan = append(slices.Clip(scope.AlsoScan), name)
		}
	}
	u.inForce = &revision.Revision{ID: ledger.UndoPrefix + u.revision, Set: inForce.Set, Settings: inForce.Settings}
	u.inForce.Settings.Ledger = true
	b := revision.Bind(u.inForce, catalog, scope)
	return b.Only(func(t *revision.Target) bool { return kinds[t.Kind.ID()] }).Reporting(b.Errors, nil)
}

// ReportMissing adds the keys of the objects that the scan did not find.
func (u *Undo) ReportMissing(r *report.Report) {
	for uid, keys := range u.keys {
		for _, history := range keys {
			entry := history[slices.IndexFunc(history, u.test)]
			found, exists := u.seen.Load(object.NewID(entry.GroupKind(), entry.Namespace, entry.Name))
			if found == uid {
				continue
			}
			f := u.finding(entry, nil)
			f.Status, f.Action, f.Result, f.Reason = drift.Unknown, drift.None, drift.Skipped, "the object is gone"
			if exists {
				f.Reason = "the object has been deleted and created again since, so it has a new uid"
			}
			r.Findings = append(r.Findings, report.Finding{Finding: f})
		}
	}
	r.Sort()
}

// finding hides what was recorded before the policy got its record: false.
func (u *Undo) finding(e ledger.Entry, have *string) drift.Finding {
	f := drift.Finding{
		APIVersion: e.APIVersion, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name, Field: e.Field, Key: e.Key,
		Have: have, Want: e.Old, Managers: []string{}, Policy: e.Policy, Result: drift.Planned,
	}
	if p := u.inForce.Set.Policy(e.Policy); p != nil && !p.Records() {
		return f.Hide()
	}
	return f
}

func leaveAlone(f *drift.Finding, reason string) {
	f.Status, f.Action, f.Result, f.Reason = drift.Conflict, drift.None, drift.Reported, reason
}

// LiveKeys returns what the ledger needs to know of an object's keys to take a write back, and each key's managers.
func LiveKeys(o *policies.Object, manager string) (func(policies.Key) (ledger.Live, []string), error) {
	owners, err := ownership.Others(o, manager)
	ours, oursErr := ownership.Ours(o, manager)
	if err := cmp.Or(err, oursErr); err != nil {
		return nil, err
	}
	for k := range ours {
		owners[k] = ownership.With(owners[k], manager)
	}
	return func(k policies.Key) (ledger.Live, []string) {
		var live ledger.Live
		value, present := o.Value(k)
		if !present {
			return live, []string{}
		}
		live.Value, live.Prunable = &value, slices.Equal(owners[k], []string{manager})
		for _, owner := range owners[k] {
			ours := owner == manager || owner == names.Restored(manager)
			live.Ours = live.Ours || ours
			live.Theirs = live.Theirs || !ours && owner != ownership.BeforeFirstApply
		}
		return live, report.NotNull(owners[k])
	}, nil
}

// Decide implements Decider.
func (u *Undo) Decide(ctx context.Context, t *revision.Target, o *policies.Object, options drift.Options) drift.Decision {
	d := drift.Decision{Change: drift.Change{Object: o}}
	if o.DeletionTimestamp != nil {
		return d
	}
	u.seen.Store(t.ID(o), o.UID)
	keys := u.keys[o.UID]
	if len(keys) == 0 {
		return d
	}
	d.Matched = []string{u.revision}
	liveKey, err := LiveKeys(o, options.Manager)
	if err != nil {
		d.Failures = []policies.Failure{{Err: err}}
		return d
	}
	intent := t.Rules.Intent(ctx, o, nil, options.Resolver)
	for _, k := range slices.SortedFunc(maps.Keys(keys), policies.Key.Compare) {
		live, managers := liveKey(k)
		if f, wrong := u.reverse(keys[k], live, o.Hides(k)); wrong {
			f.APIVersion, f.Managers = o.APIVersion, managers
			if intent.Unrecorded(k) {
				f = f.Hide()
			}
			if intent.Wants[k].Adopt {
				f = f.Adopting()
			}
			d.Findings = append(d.Findings, f)
		}
	}
	d.Failures = u.leaveWhatWouldComeBack(ctx, t, o, d.Findings, options)
	d.Change = askGates(o, d.Findings, options)
	return d
}

func (u *Undo) reverse(history ledger.KeyHistory, live ledger.Live, hides bool) (f drift.Finding, wrong bool) {
	to, verdict := history.Reverse(u.test, live)
	f = u.finding(to, live.Value)
	if hides || verdict == ledger.NotRecorded {
		f = f.Hide()
		f.Want = nil
	}
	f.Status = drift.Outdated
	if live.Value == nil {
		f.Status = drift.Missing
	}
	switch {
	case verdict == ledger.AlreadyBack, verdict == ledger.NotRecorded && to.Old == nil && live.Value == nil:
		return f, false
	case verdict == ledger.NotRecorded, hides:
		leaveAlone(&f, "its values were left out of the ledger")
	case verdict == ledger.ChangedSince:
		leaveAlone(&f, "it has been changed since")
	case live.Theirs:
		leaveAlone(&f, "another field manager now owns this value too")
	case to.Old == nil:
		f.Status, f.Action = drift.Unwanted, drift.Remove
	case to.WasOurs:
		f.Action = drift.Set
	default:
		f.Action = drift.PutBack
	}
	return f, true
}
