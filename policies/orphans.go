package policies

import (
	"fmt"
	"maps"
	"slices"
)

// standing is how a key of ours stands with the policies, when none gives it a value or removes it.
type standing int

// From the weakest hold on a key to the strongest.
const (
	orphaned  standing = iota
	kept               // on purpose, though no policy has a value for it now
	accounted          // for by a policy, with nothing to report
)

// account is one policy's word on a key.
type account struct {
	standing standing
	policy   string
	reason   string // for kept
}

// Orphaned reports whether Git has let go of a key, and names a policy that used
// to account for it if there still is one. Missing cluster data never orphans a key.
func (in *Intent) Orphaned(k Key) (policy string, isOrphan bool) {
	a := in.account(k)
	if a.standing != orphaned {
		return "", false
	}
	return a.policy, true
}

// Kept says why a key that no policy has a value for is not an orphan. The reason is "" for any other key.
func (in *Intent) Kept(k Key) (policy, reason string) {
	a := in.account(k)
	if a.standing != kept {
		return "", ""
	}
	return a.policy, a.reason
}

// Yields reports whether our claim on a key may give way to other tools, and names its policy if it has one.
// It may not if that policy adopts the key, or is not to write.
func (in *Intent) Yields(k Key) (policy string, yields bool) {
	if w, wanted := in.Wants[k]; wanted && w.Goal != Required {
		return w.Policy, !w.Adopt && !w.Suspended && w.Mode != Audit
	}
	a := in.account(k)
	holds := func(p *Policy) bool {
		return (p.decides(k) || p.copies(k, in.live)) && (p.document.Spec.Adopt || !p.Writes() || in.isSuspended(p))
	}
	return a.policy, a.standing == orphaned || !slices.ContainsFunc(in.rules.policies, holds)
}

func (in *Intent) account(k Key) account {
	claims := in.claims[k]
	if slices.ContainsFunc(claims, func(c claim) bool { return c.goal != Required }) {
		return account{standing: accounted}
	}
	var strongest account
	hear := func(a account) {
		if a.standing >= strongest.standing {
			strongest = a
		}
	}
	for _, p := range in.rules.unplaced {
		if (p.requires(k) || p.decides(k) || p.copies(k, in.live)) && p.retains.coversName(in.live) {
			hear(account{kept, p.name, "one of this policy's kinds was not found, and may be a misspelling of this object's kind"})
		}
	}
	for _, p := range in.rules.copying {
		if p.copies(k, in.live) && !p.decides(k) && p.owns() {
			hear(in.accountOfCopy(p, k))
		} else if p.sparesFromCopy(k, in.live) && p.owns() && (slices.Contains(in.Matched, p.name) || p.document.Spec.Suspend) {
			hear(in.accountOfTrackingKey(p))
		}
	}
	for _, p := range in.rules.naming[k] {
		hear(in.accountOfNaming(p, k))
	}
	if len(claims) > 0 {
		hear(account{kept, claims[0].policy.name, "no policy sets it any more, but this one requires it; take it out of require to let it go"})
	}
	return strongest
}

func (in *Intent) accountOfNaming(p *Policy, k Key) account {
	if !slices.Contains(in.Matched, p.name) {
		return in.accountOfMismatch(p, k)
	}
	if p.set[k].expr == nil {
		return account{standing: orphaned} // It only requires the key, and has a claim that says so.
	}
	return account{kept, p.name, "its expression gives no value now, as when its source is missing; list it under remove to delete it"}
}

func (in *Intent) accountOfCopy(p *Policy, k Key) account {
	source, read := in.sources[p]
	switch {
	case !slices.Contains(in.Matched, p.name):
		return in.accountOfMismatch(p, k)
	case !read:
		return account{kept, p.name, "the object that it is copied from is missing or cannot be read"}
	case source[k], p.selectsOn(k, in.live):
		return account{standing: accounted}
	case !p.document.Spec.Copy.Prune:
		return account{kept, p.name, "the object that it is copied from does not have it; set copy.prune to let it go"}
	case !p.Writes(), in.isSuspended(p):
		return account{kept, p.name, "the object that it is copied from does not have it, but the policy is suspended or in audit mode"}
	}
	return account{standing: orphaned, policy: p.name}
}

// accountOfTrackingKey is for one of ours that only a glob under copy stands for. Such a copy misleads the tool
// for as long as it is there, so it is let go whatever copy.prune says.
func (in *Intent) accountOfTrackingKey(p *Policy) account {
	if !p.Writes() || in.isSuspended(p) {
		return account{kept, p.name, "a glob does not copy a tracking key, but the policy is suspended or in audit mode"}
	}
	return account{standing: orphaned, policy: p.name}
}

// accountOfMismatch is for a policy that names a key, and is not known to match the object.
func (in *Intent) accountOfMismatch(p *Policy, k Key) account {
	switch {
	case p.document.Spec.Suspend:
		return account{kept, p.name, "the policy no longer matches the object, but is suspended"}
	case p.selectsOn(k, in.live) && p.retains.coversName(in.live):
		return account{standing: accounted}
	}
	m := p.retains.match(&in.evaluator, in.next)
	in.noteFailure(p, m.err)
	switch {
	case m.err != nil:
		return account{kept, p.name, fmt.Sprintf("it is not known whether the policy still matches (%v)", m.err)}
	case m.failed == "": // Only its own writes stop it matching.
		return account{standing: accounted}
	case slices.ContainsFunc(slices.Collect(maps.Keys(in.Wants)), func(other Key) bool {
		return in.Wants[other].Undecided() && p.selectsOn(other, in.live)
	}):
		return account{kept, p.name, "the policy selects on a key whose value is not known"}
	}
	if suspended, err := in.meetsSuspendWhen(p); suspended || err != nil {
		in.noteFailure(p, err)
		return account{kept, p.name, "the policy no longer matches the object, but is or may be suspended for it"}
	}
	return account{standing: orphaned, policy: p.name}
}

// SelectsOn reports whether a key helps decide whether the policy of this name matches the object.
func (in *Intent) SelectsOn(policy string, k Key) bool {
	return slices.ContainsFunc(in.rules.policies, func(p *Policy) bool { return p.name == policy && p.selectsOn(k, in.live) })
}

// coversName reports whether an object meets the conditions that no write can change.
func (t *target) coversName(o *Object) bool {
	byName := target{
		names: t.names, namespaces: t.namespaces, excludeNames: t.excludeNames, excludeNamespaces: t.excludeNamespaces, share: t.share,
	}
	return byName.match(nil, o).failed == ""
}
