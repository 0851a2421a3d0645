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

// onlyIn returns the keys that one decision remembers, and the other does not.
func onlyIn(one, other *drift.Remember) map[policies.Key]bool {
	if one == nil {
		return nil
	}
	keys := map[policies.Key]bool{}
	for _, values := range one.ByIdentity {
		for k := range values.Keys {
			if !other.Has(k) {
				keys[k] = true
			}
		}
	}
	return keys
}

func (p *Plan) notePreserved(base, head *side) {
	counts := map[PreservedKey]int{}
	for id, now := range head.verdicts {
		was := base.verdicts[id].Remember
		for effect, keys := range map[string]map[policies.Key]bool{"starts": onlyIn(now.Remember, was), "stops": onlyIn(was, now.Remember)} {
			for k := range keys {
				counts[PreservedKey{Field: k.Field, Key: k.Name, Effect: effect}]++
			}
		}
	}
	for key, n := range counts {
		key.Objects = n
		p.Preserved = append(p.Preserved, key)
	}
	slices.SortFunc(p.Preserved, func(a, b PreservedKey) int {
		return cmp.Or(policies.Key{Field: a.Field, Name: a.Key}.Compare(policies.Key{Field: b.Field, Name: b.Key}), cmp.Compare(a.Effect, b.Effect))
	})
}
