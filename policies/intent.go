package policies

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Pending is a value that is about to be set on the object.
type Pending struct{ Value, Policy string }

// Failure is a read that a policy needed and that failed.
type Failure struct {
	Policy string
	Err    error
}

// Intent is what the policies for a kind want of one object.
type Intent struct {
	// Wants has an entry for each key that some policy has an opinion on.
	Wants map[Key]Want
	// Matched names the policies that match the object.
	Matched []string
	// Failures lists reads that failed. The keys that needed them are Unknown.
	Failures []Failure
	// Preservers are the matching policies that have a preserve, the one that wins a key first.
	// Undecided are those of which it is not known whether they match.
	Preservers, Undecided []Preserver

	rules     *Rules
	evaluator evaluator
	live      *Object
	next      *Object // live with the pending values
	pending   map[Key]Pending
	pendingBy map[string][]Key // by the name of the policy

	claims map[Key][]claim
	// failedCopies are policies whose copy could not be evaluated, so that any key they match is unknown.
	failedCopies []claim
	// sources holds the keys that each copy found.
	sources map[*Policy]map[Key]bool
	// suspended has the matching policies whose suspendWhen holds.
	suspended []*Policy
}

// Intent evaluates the rules on an object. Conditions and expressions see the
// pending values as if they were set, except that a policy's conditions do not see
// its own: "set team where there is none" must not talk itself out of it.
func (r *Rules) Intent(ctx context.Context, o *Object, pending map[Key]Pending, resolver Resolver) *Intent {
	in := &Intent{rules: r, evaluator: evaluator{ctx, resolver, r.vars}, live: o, pending: pending, claims: map[Key][]claim{}}
	in.next = o
	if len(pending) > 0 {
		in.next, in.pendingBy = in.withoutPending(""), map[string][]Key{}
		for k, p := range pending {
			in.pendingBy[p.Policy] = append(in.pendingBy[p.Policy], k)
		}
	}
	var globRemovers []claim
	for _, i := range r.candidates(o, in.next) {
		p := r.policies[i]
		m := p.target.match(&in.evaluator, in.seenBy(p))
		if m.failed != "" || errors.Is(m.err, errNoOpinion) {
			continue
		}
		if m.err == nil {
			in.Matched = append(in.Matched, p.name)
			var suspended bool
			if suspended, m.err = in.meetsSuspendWhen(p); suspended {
				in.suspended = append(in.suspended, p)
			}
		}
		in.collect(p, m.err)
		if len(p.removeGlobs) > 0 {
			in.noteFailure(p, m.err)
			globRemovers = append(globRemovers, claim{policy: p, goal: Absent, err: m.err, suspended: in.isSuspended(p), byGlob: true})
		}
	}
	if len(globRemovers) > 0 {
		in.collectGlobRemovals(globRemovers)
	}
	in.Wants = make(map[Key]Want, len(in.claims))
	for k, claims := range in.claims {
		for _, c := range in.failedCopies {
			claimed := slices.ContainsFunc(claims, func(d claim) bool { return d.policy == c.policy })
			if c.policy.copies(k, in.live) && !c.policy.decides(k) && !claimed {
				claims = append(claims, c)
			}
		}
		_, present := o.Value(k)
		if w, ok := resolve(claims, present); ok {
			w.object, w.key = o, k
			in.Wants[k] = w
		}
	}
	return in
}

// Without returns what the policies would want if the object lacked some keys.
func (in *Intent) Without(keys []Key) *Intent {
	return in.rules.Intent(in.evaluator.ctx, in.live.With(nil, keys), in.pending, in.evaluator.resolver)
}

// meetsSuspendWhen takes no opinion for false.
func (in *Intent) meetsSuspendWhen(p *Policy) (bool, error) {
	if p.suspendWhen == nil {
		return false, nil
	}
	meets, err := in.evaluator.boolean(p.suspendWhen, in.seenBy(p))
	if err != nil && !errors.Is(err, errNoOpinion) {
		return false, within("suspendWhen", err)
	}
	return meets, nil
}

// isSuspended is for a policy that matches.
func (in *Intent) isSuspended(p *Policy) bool {
	return p.document.Spec.Suspend || slices.Contains(in.suspended, p)
}

// seenBy returns the object as a policy's conditions see it. It is a copy only if they could tell that from in.next,
// since a copy for each of many policies would cost the square of their number.
func (in *Intent) seenBy(p *Policy) *Object {
	computes := p.target.when != nil || p.suspendWhen != nil
	if slices.ContainsFunc(in.pendingBy[p.name], func(k Key) bool { return computes || p.selectsOn(k, in.live) }) {
		return in.withoutPending(p.name)
	}
	return in.next
}

// withoutPending returns the object with the pending values of all policies but one.
func (in *Intent) withoutPending(policy string) *Object {
	set := make(map[Key]string, len(in.pending))
	for k, p := range in.pending {
		if p.Policy != policy {
			set[k] = p.Value
		}
	}
	return in.live.With(set, nil)
}

// decides reports whether the policy sets or removes the key by name, which wins over its copy.
func (p *Policy) decides(k Key) bool {
	_, set := p.set[k]
	_, removed := p.remove[k]
	return set || removed
}

// collect adds the claims of a policy that matches, or that may match if matchErr is not nil.
func (in *Intent) collect(p *Policy, matchErr error) {
	add := func(k Key, c claim) {
		in.noteFailure(p, c.err)
		if !errors.Is(c.err, errNoOpinion) {
			c.policy, c.suspended = p, in.isSuspended(p)
			in.claims[k] = append(in.claims[k], c)
		}
	}
	for k, s := range p.set {
		c := claim{goal: Present, value: s.literal, position: s.position, err: matchErr}
		if in.live.Hides(k) {
			c.err = cmp.Or(matchErr, errHidden)
		} else if s.expr != nil && matchErr == nil {
			v, err := in.evaluator.eval(s.expr, in.next)
			c.err = err
			if err == nil {
				c.value, c.err = p.checkedString(k, v)
			}
		}
		add(k, c)
	}
	for k, position := range p.remove {
		add(k, claim{goal: Absent, position: position, err: matchErr})
	}
	for k, position := range p.require {
		add(in.next.requiredKey(k), claim{goal: Required, position: position, err: matchErr})
	}
	if p.copy != nil {
		in.collectCopy(p, matchErr, add)
	}
	if p.preserve != nil {
		in.collectPreserver(p, matchErr)
	}
}

func (in *Intent) collectCopy(p *Policy, matchErr error, add func(Key, claim)) {
	c := claim{policy: p, goal: Present, position: p.copy.position, err: matchErr, suspended: in.isSuspended(p)}
	if matchErr == nil {
		source, err := in.evaluator.copySource(p.copy.from, in.next)
		if errors.Is(err, errNoOpinion) {
			return
		}
		if err == nil {
			found := map[Key]bool{}
			for k, v := range source {
				found[k] = true
				if p.copies(k, in.live) && !p.decides(k) {
					c.value, c.err = p.checkedString(k, v)
					if c.err == nil {
						c.err = checkKey(k)
					}
					add(k, c)
				}
			}
			if in.sources == nil {
				in.sources = map[*Policy]map[Key]bool{}
			}
			in.sources[p] = found
			return
		}
		c.err = within("copy.from", err)
	}
	// Which keys a glob would have matched cannot be known, so the glob itself is reported.
	in.failedCopies = append(in.failedCopies, c)
	for field, patterns := range p.copy.keys {
		for _, g := range patterns {
			if k := (Key{field, string(g)}); !p.decides(k) && (!g.literal() || p.copies(k, in.live)) {
				add(k, c)
			}
		}
	}
}

func (in *Intent) noteFailure(p *Policy, err error) {
	var failed readError
	noted := func(f Failure) bool { return f.Policy == p.name && f.Err.Error() == failed.Error() }
	if errors.As(err, &failed) && !slices.ContainsFunc(in.Failures, noted) {
		in.Failures = append(in.Failures, Failure{p.name, failed.error})
	}
}

// Mismatches returns, for each policy that does not match the object, the condition that failed, as it was written.
func (in *Intent) Mismatches() map[string]string {
	out := map[string]string{}
	for _, p := range in.rules.policies {
		if m := p.target.match(&in.evaluator, in.seenBy(p)); m.err != nil {
			out[p.name] = m.err.Error()
		} else if m.failed != "" {
			out[p.name] = m.failed + ": " + p.condition(m.failed)
		}
	}
	return out
}
