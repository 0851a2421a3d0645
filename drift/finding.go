package drift

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/policies"
)

// Status says what is wrong with a key.
type Status string

// The statuses.
const (
	Missing   Status = "missing"   // absent
	Outdated  Status = "outdated"  // different, and only ours
	Conflict  Status = "conflict"  // different, and someone else's or nobody's
	Unwanted  Status = "unwanted"  // present, and listed in remove
	Unadopted Status = "unadopted" // right, not ours, and adopt is on
	Shared    Status = "shared"    // right, ours, and also owned by a manager in handOverTo
	Renamed   Status = "renamed"   // ours, and made from a key that is gone
	Claimed   Status = "claimed"   // ours, by a claim that would make another tool's apply fail, or on a taint that is gone
	Required  Status = "required"  // absent, and listed in require
	Ambiguous Status = "ambiguous" // the policies disagree
	Unknown   Status = "unknown"   // a policy could not be evaluated
	Orphaned  Status = "orphaned"  // ours, and no policy accounts for it
	Kept      Status = "kept"      // left as it is on purpose: ours and no orphan, or spared by a glob

	Uninitialized Status = "uninitialized" // a startup taint
)

// Action is what would put a key right.
type Action string

// The actions.
const (
	Set     Action = "set"
	Remove  Action = "remove"
	Adopt   Action = "adopt"    // co-own it
	Release Action = "release"  // stop co-owning it
	Yield   Action = "yield"    // own it in a way that conflicts with nobody
	PutBack Action = "put-back" // give it a value that is not in Git, without making that ours
	Lift    Action = "lift"     // take a startup taint off a Node that is whole
	None    Action = "none"
)

// Result is what became of an action.
type Result string

// The results. All but the first two come with a reason.
const (
	Planned  Result = "planned"
	Done     Result = "done"
	Blocked  Result = "blocked"
	Failed   Result = "failed"
	Skipped  Result = "skipped"
	Reported Result = "reported"
)

// Finding is one key of one object that is not right.
type Finding struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Namespace  string         `json:"namespace"`
	Name       string         `json:"name"`
	Field      policies.Field `json:"field"`
	Key        string         `json:"key"`
	Status     Status         `json:"status"`
	Have       *string        `json:"have"` // nil if absent
	Want       *string        `json:"want"` // nil if absent or not known; Value has it even if it is Hidden
	Managers   []string       `json:"managers"`
	Policy     string         `json:"policy"`
	Action     Action         `json:"action"`
	Result     Result         `json:"result"`
	Reason     string         `json:"reason"`

	adopts     bool
	hidden     bool
	hiddenWant *string
}

// ID returns the key that the finding is about.
func (f Finding) ID() policies.Key { return policies.Key{Field: f.Field, Name: f.Key} }

// IsDrift reports whether the finding counts as drift. Skipped, kept and claimed keys never do, and orphans only when pruned.
func (f Finding) IsDrift() bool {
	return f.Result != Skipped && f.Status != Kept && f.Status != Claimed && (f.Status != Orphaned || f.Action != None)
}

// writes reports whether the key is to be written, now or once a gate lets it pass.
func (f Finding) writes() bool { return f.Action != None && f.Result != Skipped }

// Compare orders findings by object, then by key.
func (f Finding) Compare(g Finding) int {
	return cmp.Or(
		cmp.Compare(f.Kind, g.Kind), cmp.Compare(f.APIVersion, g.APIVersion),
		cmp.Compare(f.Namespace, g.Namespace), cmp.Compare(f.Name, g.Name),
		f.ID().Compare(g.ID()),
	)
}

// SameButForObject reports whether two findings differ at most in their objects' names.
func (f Finding) SameButForObject(g Finding) bool {
	return f.ID() == g.ID() && ptr.Equal(f.Have, g.Have) && ptr.Equal(f.Want, g.Want) && ptr.Equal(f.Value(), g.Value()) &&
		f.APIVersion == g.APIVersion && f.Kind == g.Kind && f.adopts == g.adopts &&
		f.Status == g.Status && f.Policy == g.Policy && f.Action == g.Action && f.Result == g.Result && f.Reason == g.Reason &&
		slices.Equal(f.Managers, g.Managers)
}

// Change is everything that is to be written to one object.
type Change struct {
	// Object is the state that the decision was made on.
	Object  *policies.Object
	Set     map[policies.Key]string // keys to set or adopt
	Release []policies.Key
	Remove  []policies.Key
	// Lift has the startup taints, which go last, and only if all that is set or put back has been written.
	Lift []policies.Key
	// Where another tool applies to the object, our claims on what is written yield to it. Adopt has the
	// keys in Set whose claims do not, and Yield has the keys that need nothing else.
	Adopt, Yield []policies.Key
	// PutBack has values that do not come from the policies, and that we are not to own.
	PutBack map[policies.Key]string
	// Hidden has the keys whose values must not be shown or recorded, whether or not they are written.
	Hidden map[policies.Key]bool
}

// Empty reports whether there is nothing to write.
func (c Change) Empty() bool {
	return len(c.Set)+len(c.Release)+len(c.Remove)+len(c.PutBack)+len(c.Yield)+len(c.Lift) == 0
}

// OnlyAdds reports whether the change does nothing but add keys that are missing, and lift startup taints.
func (c Change) OnlyAdds() bool {
	for _, values := range []map[policies.Key]string{c.Set, c.PutBack} {
		for k := range values {
			if _, present := c.Object.Value(k); present {
				return false
			}
		}
	}
	return len(c.Release)+len(c.Remove) == 0
}

// After returns the object with the keys that the change would leave.
func (c Change) After() *policies.Object {
	return c.Object.With(c.Set, c.Remove).With(c.PutBack, c.Lift)
}

// NewChange returns the change that those of an object's findings which are Planned come to.
func NewChange(o *policies.Object, findings []Finding) Change {
	c := Change{Object: o}
	for _, f := range findings {
		if f.hidden {
			c.hide(f.ID())
		}
		switch {
		case f.Result != Planned:
		case f.Action == Yield:
			c.Yield = append(c.Yield, f.ID())
		case f.Action == Lift:
			c.Lift = append(c.Lift, f.ID())
		case f.Action == Remove:
			c.Remove = append(c.Remove, f.ID())
		case f.Action == Release && f.Status != Renamed:
			c.Release = append(c.Release, f.ID())
		case f.Action == PutBack, f.Action == Release: // A value that nobody else may own needs another owner first.
			if c.PutBack == nil {
				c.PutBack = map[policies.Key]string{}
			}
			c.PutBack[f.ID()] = *f.Value()
		case f.Want != nil:
			if c.Set == nil {
				c.Set = map[policies.Key]string{}
			}
			c.Set[f.ID()] = *f.Value()
			if f.adopts {
				c.Adopt = append(c.Adopt, f.ID())
			}
		}
	}
	return c
}
