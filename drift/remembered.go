package drift

import (
	"maps"
	"slices"

	"github.com/metadrift/metadrift/policies"
)

// recalled is the answer of Options.Remembered for one identity, as the policies would leave it.
type recalled struct {
	values map[policies.Key]string
	// removed are the lost keys that a policy would take away again.
	removed []policies.Key
	err     error
}

type recallKey struct {
	identity        string
	acceptsRemovals bool
}

// remembered returns the values that a policy would put back.
func (e *evaluation) remembered(p policies.Preserver) (map[policies.Key]string, error) {
	values := map[policies.Key]string{}
	current, err := e.opts.Remembered(p.Identity)
	if p.Earlier != "" && err == nil {
		earlier, _ := e.opts.Remembered(p.Earlier) // No other object can have this one's name.
		maps.Copy(values, earlier)
	}
	maps.Copy(values, current)
	maps.DeleteFunc(values, func(k policies.Key, _ string) bool {
		_, present := e.live.Value(k)
		return !present && p.AcceptsRemovals && e.opts.Had != nil && e.opts.Had(k)
	})
	return values, err
}

// recall plays the policies on the object as it would be with its lost values back. A value that they would remove
// is dropped, and one that they would rename gets its new name, so that nothing is written only to be taken away.
func (e *evaluation) recall(p policies.Preserver) recalled {
	key := recallKey{p.Identity, p.AcceptsRemovals}
	if r, known := e.recalled[key]; known {
		return r
	}
	var r recalled
	r.values, r.err = e.remembered(p)
	lost := maps.Clone(r.values)
	maps.DeleteFunc(lost, func(k policies.Key, _ string) bool {
		_, present := e.live.Value(k)
		return present
	})
	if slices.ContainsFunc(slices.Collect(maps.Keys(lost)), e.rules.MayRemove) {
		rehearsal := &evaluation{ctx: e.ctx, rules: e.rules, live: e.live.With(lost, nil), opts: Options{Manager: e.opts.Manager, Resolver: e.opts.Resolver}}
		change := rehearsal.decide().Change
		for _, k := range change.Remove {
			if _, isLost := lost[k]; isLost {
				delete(r.values, k)
				r.removed = append(r.removed, k)
			}
		}
		for _, k := range rehearsal.renamed {
			if value, written := change.PutBack[k]; written && len(r.removed) > 0 {
				r.values[k] = value
			}
		}
	}
	if e.recalled == nil {
		e.recalled = map[recallKey]recalled{}
	}
	e.recalled[key] = r
	return r
}
