package plan

import (
	"bytes"
	"maps"
	"slices"

	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// PolicyChange is a policy whose text or whose objects differ.
type PolicyChange struct {
	Context string `json:"context,omitempty"`
	Name    string `json:"name"`
	// Change is added, changed, deleted, or unchanged if only another policy's labels move objects in or out.
	Change            string   `json:"change"`
	Entering          []string `json:"entering"` // as "Kind namespace/name"
	Leaving           []string `json:"leaving"`
	DroppedExclusions []string `json:"droppedExclusions"`
}

func without(list, other []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(other, s) })
}

func policyChanges(baseSet, headSet *policies.Set, base, head *side) []PolicyChange {
	changes, old := map[string]*PolicyChange{}, map[string]*policies.Policy{}
	for _, p := range baseSet.Policies() {
		old[p.Name()], changes[p.Name()] = p, &PolicyChange{Name: p.Name(), Change: "deleted"}
	}
	for _, p := range headSet.Policies() {
		c := &PolicyChange{Name: p.Name(), Change: "added"}
		if was := old[p.Name()]; was != nil {
			before, beforeErr := was.YAML()
			after, afterErr := p.YAML()
			if c.Change, c.DroppedExclusions = "changed", without(was.Exclusions(), p.Exclusions()); beforeErr == nil && afterErr == nil && bytes.Equal(before, after) {
				c.Change = "unchanged"
			}
		}
		changes[p.Name()] = c
	}
	for id, now := range head.verdicts {
		object, was := id.Kind.Kind+" "+report.ObjectName(id.Namespace, id.Name), base.verdicts[id].Matched
		for _, name := range without(now.Matched, was) {
			changes[name].Entering = append(changes[name].Entering, object)
		}
		for _, name := range without(was, now.Matched) {
			changes[name].Leaving = append(changes[name].Leaving, object)
		}
	}
	out := []PolicyChange{}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if c := changes[name]; c.Change != "unchanged" || len(c.Entering)+len(c.Leaving) > 0 {
			slices.Sort(c.Entering)
			slices.Sort(c.Leaving)
			out = append(out, PolicyChange{"", c.Name, c.Change, report.NotNull(c.Entering), report.NotNull(c.Leaving), report.NotNull(c.DroppedExclusions)})
		}
	}
	return out
}
