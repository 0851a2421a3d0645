package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/object"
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

// wantedKeys has the globs under remove too, because the keys that they have removed are no longer on the object to be wanted.
func wantedKeys(intent *policies.Intent, set *policies.Set) map[policies.Key]string {
	wanted := map[policies.Key]string{}
	for k, w := range intent.Wants {
		if w.Goal != policies.Required {
			wanted[k] = w.Policy
		}
	}
	for _, policy := range intent.Matched {
		for _, pattern := range set.Policy(policy).RemoveGlobs() {
			wanted[pattern] = policy
		}
	}
	return wanted
}

func covers(pattern, k policies.Key) bool {
	return pattern.Field == k.Field && names.Match(k.Name, pattern.Name)
}

func (v *intent) wants(k policies.Key) bool {
	if _, exactly := v.wanted[k]; exactly {
		return true
	}
	for pattern := range v.wanted {
		if covers(pattern, k) {
			return true
		}
	}
	return false
}

// dropping is an object with a key that the base wants something of, and that the change neither wants nor puts back.
type dropping struct {
	id         object.ID
	object     cluster.Packed
	base, head *intent
	putBack    []policies.Key
}

func (d *differences) noteDropping(id object.ID, o *policies.Object, was *intent, now verdict) {
	one := dropping{id: id, base: was, head: now.intent}
	for _, f := range now.findings {
		if f.Action == drift.PutBack && f.IsPlanned() {
			one.putBack = append(one.putBack, f.ID())
		}
	}
	if len(one.letGo(nil)) > 0 {
		one.object = d.packer.Pack(o)
		d.dropping = append(d.dropping, one)
	}
}

// letGo returns those keys, each with its policy. A glob also stands for the recorded keys that it matches.
func (d dropping) letGo(recorded map[policies.Key]ledger.KeyHistory) map[policies.Key]string {
	keys := maps.Clone(d.base.wanted)
	for k, history := range recorded {
		for pattern, policy := range d.base.wanted {
			if _, exactly := d.base.wanted[k]; !exactly && covers(pattern, k) && lastTaken(history, policy) != nil {
				keys[k] = policy
			}
		}
	}
	maps.DeleteFunc(keys, func(k policies.Key, _ string) bool { return d.head.wants(k) || slices.Contains(d.putBack, k) })
	return keys
}

// takes reports whether a policy's write took a value that was not ours.
func takes(e ledger.Entry) bool { return e.Destructive() && !e.WasOurs && !e.IsUndo() }

// lastTaken returns the last such write of one policy's, or nil.
func lastTaken(history ledger.KeyHistory, policy string) *ledger.Entry {
	for _, e := range slices.Backward(history) {
		if e.Policy == policy && takes(e) {
			return &e
		}
	}
	return nil
}

// findNeedsUndo reads the ledger only if the change lets go of some key.
func (p *Plan) findNeedsUndo(ctx context.Context, l *ledger.Ledger, manager string, all []dropping) {
	dropped := map[string]bool{}
	for _, d := range all {
		for _, policy := range d.letGo(nil) {
			dropped[policy] = true
		}
	}
	if len(dropped) == 0 {
		return
	}
	history, err := l.HistoryOf(ctx, func(e ledger.Entry) bool { return dropped[e.Policy] && takes(e) })
	if err == nil && len(history.Entries) > 0 {
		history, err = l.Sequel(ctx, history.Entries)
	}
	if err != nil {
		p.Unchecked = append(p.Unchecked, "what needs undo: "+err.Error())
		return
	}
	byKey := history.ByKey(func(e ledger.Entry) bool { return dropped[e.Policy] })
	objects := map[[3]string][]string{}
	for _, d := range all {
		o := d.object.Unpack(d.id.Namespace, d.id.Name)
		liveKey, err := decide.LiveKeys(o, manager)
		if err != nil {
			continue // The scan has reported it.
		}
		for k, policy := range d.letGo(byKey[o.UID]) {
			taken := lastTaken(byKey[o.UID][k], policy)
			if taken == nil {
				continue
			}
			live, _ := liveKey(k)
			sameRevision := func(e ledger.Entry) bool { return e.Revision == taken.Revision && e.Commit == taken.Commit }
			if _, verdict := byKey[o.UID][k].Reverse(sameRevision, live); verdict == ledger.Reversible {
				group := [3]string{cmp.Or(taken.Commit, taken.Revision), string(k.Field), k.Name}
				objects[group] = append(objects[group], d.id.String())
			}
		}
	}
	for group, ids := range objects {
		slices.Sort(ids)
		p.NeedsUndo = append(p.NeedsUndo, NeedsUndo{Revision: group[0], Field: policies.Field(group[1]), Key: group[2], Objects: ids})
	}
	slices.SortFunc(p.NeedsUndo, func(a, b NeedsUndo) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), policies.Key{Field: a.Field, Name: a.Key}.Compare(policies.Key{Field: b.Field, Name: b.Key}))
	})
}
