package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/policies"
)

// NeedsUndo is a key whose policy the change drops, and whose earlier values only undo would bring back.
type NeedsUndo struct {
	Context  string         `json:"context,omitempty"`
	Revision string         `json:"revision"` // to undo
	Field    policies.Field `json:"field"`
	Key      string         `json:"key"`
	Objects  []string       `json:"objects"` // as "Kind namespace/name"
}

// letGo returns the keys that the base wants something of, and that the change neither wants nor puts back, each with its policy.
func letGo(base, head verdict) map[policies.Key]string {
	keys := maps.Clone(base.wanted)
	maps.DeleteFunc(keys, func(k policies.Key, _ string) bool {
		_, wanted := head.wanted[k]
		return wanted || slices.ContainsFunc(head.Findings, func(f drift.Finding) bool {
			return f.ID() == k && f.Action == drift.PutBack && f.Result == drift.Planned
		})
	})
	return keys
}

// lastTaken returns the last write by which a policy took a value that was not ours, or nil.
func lastTaken(history ledger.KeyHistory, policy string) *ledger.Entry {
	for _, e := range slices.Backward(history) {
		if e.Policy == policy && e.Destructive() && !e.WasOurs && !e.IsUndo() {
			return &e
		}
	}
	return nil
}

// findNeedsUndo reads the ledger only if the change lets go of some key.
func (p *Plan) findNeedsUndo(ctx context.Context, l *ledger.Ledger, manager string, base, head *side) {
	dropped := map[string]bool{}
	for id, now := range head.verdicts {
		for _, policy := range letGo(base.verdicts[id], now) {
			dropped[policy] = true
		}
	}
	if len(dropped) == 0 {
		return
	}
	history, err := l.History(ctx)
	if err != nil {
		p.Unchecked = append(p.Unchecked, "what needs undo: "+err.Error())
		return
	}
	byKey := history.ByKey(func(e ledger.Entry) bool { return dropped[e.Policy] })
	objects := map[[3]string][]string{}
	for id, now := range head.verdicts {
		o := now.Change.Object
		liveKey, err := reconcile.LiveKeys(o, manager)
		if err != nil {
			continue // The scan has reported it.
		}
		for k, policy := range letGo(base.verdicts[id], now) {
			taken := lastTaken(byKey[o.UID][k], policy)
			if taken == nil {
				continue
			}
			live, _ := liveKey(k)
			sameRevision := func(e ledger.Entry) bool { return e.Revision == taken.Revision && e.Commit == taken.Commit }
			if _, verdict := byKey[o.UID][k].Reverse(sameRevision, live); verdict == ledger.Reversible {
				group := [3]string{cmp.Or(taken.Commit, taken.Revision), string(k.Field), k.Name}
				objects[group] = append(objects[group], id.String())
			}
		}
	}
	for group, names := range objects {
		slices.Sort(names)
		p.NeedsUndo = append(p.NeedsUndo, NeedsUndo{Revision: group[0], Field: policies.Field(group[1]), Key: group[2], Objects: names})
	}
	slices.SortFunc(p.NeedsUndo, func(a, b NeedsUndo) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(b.Field, a.Field), cmp.Compare(a.Key, b.Key))
	})
}
