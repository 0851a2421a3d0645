package policies

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Goal is what the policies want of a key.
type Goal string

// The goals.
const (
	Present   Goal = "present"   // with Want.Value
	Absent    Goal = "absent"    // listed in remove
	Required  Goal = "required"  // with any value
	Ambiguous Goal = "ambiguous" // policies of equal priority disagree
	Unknown   Goal = "unknown"   // the winning policy could not be evaluated
)

// Want is the outcome for one key, once the policies have competed for it.
type Want struct {
	Goal      Goal
	Value     string
	Policy    string
	Position  Position // where the policy names the key
	Mode      Mode
	Adopt     bool
	Suspended bool
	Unowned   bool     // it is to be written without becoming ours
	ByGlob    bool     // it is to be Absent only because a glob matches it
	Reason    string   // for Ambiguous and Unknown
	Overruled []string // the policies that name the key and lost it

	winners []claim
	object  *Object
	key     Key
}

// Undecided reports whether the key is Ambiguous or Unknown.
func (w Want) Undecided() bool { return w.Goal == Ambiguous || w.Goal == Unknown }

// TakesOverFrom reports whether values owned by this manager count as ours.
func (w Want) TakesOverFrom(manager string) bool {
	return slices.ContainsFunc(w.winners, func(c claim) bool { return c.policy.mode == w.Mode && c.policy.takeOverFrom.match(manager) })
}

// HandsOver reports whether HandsOverTo can hold for any manager.
func (w Want) HandsOver() bool {
	return slices.ContainsFunc(w.winners, func(c claim) bool { return len(c.policy.handOverTo) > 0 })
}

// HandsOverTo reports whether we are to stop owning the key once this manager owns it too.
func (w Want) HandsOverTo(manager string) bool {
	return !w.Adopt && slices.ContainsFunc(w.winners, func(c claim) bool { return c.policy.handOverTo.match(manager) })
}

// DependsOn reports whether a winning policy selects on another key of the object, or may compute this one from it.
func (w Want) DependsOn(k Key) bool {
	return slices.ContainsFunc(w.winners, func(c claim) bool { return c.policy.reads(k, w.key, w.object) })
}

// claim is one policy's opinion on one key. If err is set, the opinion could not be worked out.
type claim struct {
	policy   *Policy
	goal     Goal
	value    string
	position Position
	err      error
	// suspended says that the policy is, for this object.
	suspended bool
	byGlob    bool // under remove
}

// rank orders claims: setting and removing come before requiring, a policy that
// writes comes before an audit, and only then does priority count.
func (c claim) rank(other claim) int {
	class := func(c claim) int {
		switch {
		case c.goal == Required:
			return 0
		case c.policy.mode == Audit:
			return 1
		}
		return 2
	}
	return cmp.Or(cmp.Compare(class(c), class(other)), cmp.Compare(c.policy.document.Spec.Priority, other.policy.document.Spec.Priority))
}

// resolve decides the competition for one key. It returns false if there is nothing to say.
func resolve(claims []claim, present bool) (Want, bool) {
	// An error does not matter if the key is fine either way.
	matters := func(c claim) bool { return c.err == nil || c.goal == Present || (c.goal == Absent) == present }
	if !slices.ContainsFunc(claims, matters) {
		return Want{}, false
	}
	var w Want
	best := slices.MaxFunc(claims, claim.rank)
	for _, c := range claims {
		if c.rank(best) == 0 {
			w.winners = append(w.winners, c)
		} else if c.goal != Required {
			w.Overruled = append(w.Overruled, c.policy.name)
		}
	}
	tied := w.winners
	w.Suspended = !slices.ContainsFunc(tied, func(c claim) bool { return !c.suspended })
	if !w.Suspended && len(tied) > 1 {
		w.winners = slices.DeleteFunc(slices.Clone(tied), func(c claim) bool { return c.suspended })
	}
	winner := slices.MaxFunc(w.winners, func(a, b claim) int {
		return cmp.Compare(slices.Index(modes, a.policy.mode), slices.Index(modes, b.policy.mode))
	})
	w.Goal, w.Value, w.ByGlob = winner.goal, winner.value, winner.byGlob
	w.Adopt = slices.ContainsFunc(w.winners, func(c claim) bool { return c.policy.document.Spec.Adopt })
	w.Unowned = !slices.ContainsFunc(w.winners, func(c claim) bool { return c.policy.owns() })

	if i := slices.IndexFunc(tied, func(c claim) bool { return c.err != nil }); i >= 0 {
		winner = tied[i]
		w.Goal = Unknown
		w.Value = ""
		w.Reason = tied[i].err.Error()
	} else if slices.ContainsFunc(tied, func(c claim) bool { return c.goal != winner.goal || c.value != winner.value }) {
		w.Goal = Ambiguous
		w.Value = ""
		w.Reason = disagreement(tied, claims)
	}
	w.Policy = winner.policy.name
	w.Position = winner.position
	w.Mode = winner.policy.mode
	return w, true
}

func disagreement(tied, claims []claim) string {
	var opinions []string
	hidden := slices.ContainsFunc(claims, func(c claim) bool { return !c.policy.Records() })
	for _, c := range tied[:min(len(tied), 5)] {
		opinion := "wants " + quote(c.value)
		if c.goal == Absent {
			opinion = "removes it"
		} else if hidden {
			opinion = "wants a hidden value"
		}
		opinions = append(opinions, fmt.Sprintf("policy %s %s", quote(c.policy.name), opinion))
	}
	return strings.Join(opinions, ", ") + "; give one a higher priority"
}
