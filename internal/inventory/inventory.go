package inventory

import "github.com/metadrift/metadrift/policies"

// Inventory is the document that -o json prints. None of its lists is null.
type Inventory struct {
	Require []string `json:"require"`
	By      string   `json:"by"`
	Summary Summary  `json:"summary"`
	// Kinds are those that were read to the end. No other is counted anywhere.
	Kinds []string `json:"kinds"`
	// Keys has the required ones first, and then the commonest.
	Keys []Key `json:"keys"`
	// Coverage has the groups with the most uncovered objects first.
	Coverage []Group  `json:"coverage"`
	Errors   []Error  `json:"errors"`
	Warnings []string `json:"warnings"`
	// Policies is YAML, if Options.Suggest asked for it.
	Policies string `json:"policies,omitempty"`
}

// Summary has the totals of all clusters.
type Summary struct {
	Objects int `json:"objects"`
	Covered int `json:"covered"` // All are, if no key is required.
	// FoldedKeys is how many system and tracking keys are left out of Keys.
	FoldedKeys int `json:"foldedKeys"`
}

// Key is one label or annotation, over all the objects.
type Key struct {
	Key      string         `json:"key"`
	Field    policies.Field `json:"field"`
	Objects  int            `json:"objects"`
	Required bool           `json:"required,omitempty"`
	// Values are the commonest, without those that are hidden.
	Values []Value `json:"values"`
	// DistinctValues is how many there are in all, or with Approximate at least.
	DistinctValues int `json:"distinctValues"`
	// Managers has those that own the key on the most objects first.
	Managers []string `json:"managers"`
	// Similar has the other spellings that some object has, the commonest first.
	Similar []string `json:"similar"`
	// Hidden says that on some objects the value can hold a Secret's data.
	Hidden bool `json:"hidden,omitempty"`
	// Approximate says that rare values or keys were dropped on the way, so the counts may be too low.
	// A required key's Objects is exact even then.
	Approximate bool `json:"approximate,omitempty"`
}

// Value is one value of a key.
type Value struct {
	Value   string `json:"value"` // A long one is cut short, and then ends in "...".
	Objects int    `json:"objects"`
}

// Group is the objects of one cluster that have the same namespace, kind or value of a label.
type Group struct {
	Context string `json:"context,omitempty"`
	Group   string `json:"group"`
	Objects int    `json:"objects"`
	Covered int    `json:"covered"` // have every required key
}

// Error is a kind that could not be read, or without one a whole cluster.
type Error struct {
	Context string `json:"context,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Message string `json:"message"`
}

// Percent is the share of the objects that are covered. It rounds down, so that 100 means all.
func Percent(covered, objects int) int { return 100 * covered / max(objects, 1) }
