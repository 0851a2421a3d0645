package plan

import (
	"cmp"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

// PreservedKey is a key whose values the change starts or stops remembering.
type PreservedKey struct {
	Context string         `json:"context,omitempty"`
	Field   policies.Field `json:"field"`
	Key     string         `json:"key"`
	Effect  string         `json:"effect"` // starts or stops
	Objects int            `json:"objects"`
}

func rememberedKeys(r *drift.Remember) map[policies.Key]bool {
	if r == nil {
		return nil
	}
	keys := map[policies.Key]bool{}
	for _, values := range r.ByIdentity {
		for k := range values.Keys {
			keys[k] = true
		}
	}
	return keys
}

// countPreserved counts one object's keys that only the change remembers, or only the base.
func (d *differences) countPreserved(was, now *intent) {
	onlyIn := func(one, other *intent, effect string) {
		for k := range one.remembered {
			if !other.remembered[k] {
				d.preserved[PreservedKey{Field: k.Field, Key: k.Name, Effect: effect}]++
			}
		}
	}
	onlyIn(now, was, "starts")
	onlyIn(was, now, "stops")
}

func (p *Plan) notePreserved(counts map[PreservedKey]int) {
	for key, n := range counts {
		key.Objects = n
		p.Preserved = append(p.Preserved, key)
	}
	slices.SortFunc(p.Preserved, func(a, b PreservedKey) int {
		return cmp.Or(policies.Key{Field: a.Field, Name: a.Key}.Compare(policies.Key{Field: b.Field, Name: b.Key}), cmp.Compare(a.Effect, b.Effect))
	})
}
