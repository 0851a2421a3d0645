package decide

import (
	"fmt"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// askLedger gives a decider what the ledger knows of the object.
func (x *decision) askLedger(options *drift.Options) {
	if l := x.World.LedgerOf(x.Binding); l != nil {
		options.Displaced = func(k policies.Key) *string { return x.origin(l, k).Displaced }
		options.Unrecorded = func(k policies.Key) bool { return x.origin(l, k).Omitted }
	}
	if p := x.World.PreservedOf(x.target); p != nil {
		options.Remembered = func(identity string) (map[policies.Key]string, error) { return x.recall(p, identity) }
		options.Had = func(k policies.Key) bool { return p.Had(x.write.Object, k) }
	}
}

func (x *decision) origin(l *ledger.Ledger, k policies.Key) ledger.Origin {
	origin, err := l.Origin(x.ctx, *x.World.lastScan.Load(), x.write.Object.UID, k)
	if err != nil {
		x.facts.Decision.OriginErr, origin.Omitted = err, true // It may have been, so its value is not shown.
	}
	return origin
}

// recall returns an error only for an identity that another object has. A failed read is the whole decision's.
func (x *decision) recall(p *ledger.Preserved, identity string) (map[policies.Key]string, error) {
	o := x.write.Object
	values, rival, err := p.Recall(x.ctx, o, identity)
	if rival != nil {
		q := x.target.Query
		q.Namespace, q.Name = o.Namespace, rival.Name
		found := x.read(q)
		if err = found.Err; err == nil && found.Object != nil && found.Object.UID == rival.UID && found.Object.DeletionTimestamp == nil {
			return values, fmt.Errorf("preserve.identity is the same for %s, so this object inherits nothing; make it unique", x.target.ID(found.Object))
		}
		if err == nil {
			p.Gone(q.Kind.ID(), q.Namespace, q.Name, rival.UID)
			values, _, err = p.Recall(x.ctx, o, identity)
		}
	}
	if err != nil {
		x.facts.Decision.RecallErr = err
	}
	return values, nil
}

// Restored returns the keys of those findings with this result that get a preserved value back.
// That leaves out a value that is renamed, or that pruning puts back.
func (d Decision) Restored(findings []drift.Finding, result drift.Result) (keys []policies.Key) {
	for _, f := range findings {
		if f.Result == result && f.Action == drift.PutBack && f.Status != drift.Orphaned && d.Remember.Has(f.ID()) &&
			slices.ContainsFunc(d.Intent.Preservers, func(p policies.Preserver) bool { return p.Policy == f.Policy }) {
			keys = append(keys, f.ID())
		}
	}
	return keys
}

// Entries returns a ledger entry for each planned change of a value.
func (d Decision) Entries(r *revision.Revision) (destructive, additions []ledger.Entry) {
	o := d.Change.Object
	for _, f := range d.Findings {
		if !f.IsPlanned() || !f.ChangesValue() {
			continue
		}
		e := ledger.Entry{
			Revision: r.ID, Commit: r.Commit, Policy: f.Policy,
			APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID, ResourceVersion: o.ResourceVersion,
			Field: f.Field, Key: f.Key, Old: f.Have, New: f.Want, Managers: f.Managers,
			WasOurs: slices.Equal(f.Managers, []string{r.Settings.Manager}), PutBack: f.Action == drift.PutBack, Omitted: d.Change.Hides(f.ID()),
		}
		if f.Action == drift.Remove {
			e.New = nil
		}
		if c := d.letGo[f.Key]; c != nil && f.Field == policies.Labels {
			e.LetGo = &c.LetGo
		}
		if e.Destructive() {
			destructive = append(destructive, e)
		} else {
			additions = append(additions, e)
		}
	}
	return destructive, additions
}
