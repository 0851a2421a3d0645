package plan

import (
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

func policyChanges(baseSet, headSet *policies.Set, entering, leaving map[string][]string) []PolicyChange {
	before := map[string]*policies.Policy{}
	changes := map[string]*PolicyChange{}
	for _, was := range baseSet.Policies() {
		before[was.Name()] = was
		changes[was.Name()] = &PolicyChange{Name: was.Name(), Change: "deleted"}
	}
	for _, now := range headSet.Policies() {
		c := &PolicyChange{Name: now.Name()}
		switch was := before[now.Name()]; {
		case was == nil:
			c.Change = "added"
		case was.Equal(now):
			c.Change = "unchanged"
		default:
			c.Change = "changed"
			c.DroppedExclusions = without(was.Exclusions(), now.Exclusions())
		}
		changes[now.Name()] = c
	}
	var out []PolicyChange
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		c := changes[name]
		if c.Entering, c.Leaving = entering[name], leaving[name]; c.Change != "unchanged" || len(c.Entering)+len(c.Leaving) > 0 {
			slices.Sort(c.Entering)
			slices.Sort(c.Leaving)
			c.Entering = report.NotNull(c.Entering)
			c.Leaving = report.NotNull(c.Leaving)
			c.DroppedExclusions = report.NotNull(c.DroppedExclusions)
			out = append(out, *c)
		}
	}
	return out
}
