package policies

import (
	"errors"
	"slices"
)

// errHiddenValue takes the place of any error that could quote a value of a policy with record: false.
var errHiddenValue = errors.New("the details are hidden, because they could show a value and the policy has record: false")

// Unrecorded reports whether a policy with record: false has a say in a key of the object. It need not win the key:
// the value there may be its own all the same.
func (in *Intent) Unrecorded(k Key) bool {
	if len(in.rules.unrecorded) == 0 {
		return false
	}
	if slices.ContainsFunc(in.claims[k], func(c claim) bool { return !c.policy.Records() }) {
		return true
	}
	// With no claim, the key can still hold what the policy wrote earlier.
	named := func(p *Policy) bool {
		_, isSet := p.set[k]
		return isSet && (slices.Contains(in.Matched, p.name) || p.selectsOn(k, in.live) && p.retains.coversName(in.live))
	}
	return slices.ContainsFunc(in.rules.unrecorded, named) || slices.ContainsFunc(in.renames(k), func(r rename) bool { return !r.by.Records() })
}

// Records is Policy.Records for the policy of this name. It is true if there is none.
func (r *Rules) Records(policy string) bool {
	return !slices.ContainsFunc(r.unrecorded, func(p *Policy) bool { return p.name == policy })
}

// checkValue is the function of that name, with an error that keeps to the policy's record.
func (p *Policy) checkValue(k Key, v string) error {
	err := checkValue(k, v)
	if err != nil && !p.Records() && k.Field != Annotations {
		return errors.New("the value is not valid; use up to 63 letters, digits, '-', '_' or '.', and start and end it with a letter or digit")
	}
	return err
}
