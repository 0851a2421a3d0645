package policies

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"cel.dev/cel-go/common/types"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/names"
)

const defaultPreserveFor = 168 * time.Hour

var (
	identities = []string{"uid", "name"}
	removals   = []string{"restore", "accept"}
)

// preservation is a policy's compiled preserve.
type preservation struct {
	keys                     keyGlobs
	exclude, excludeManagers globs
	byName                   bool
	identity                 *expression
	keepFor                  time.Duration
	position                 Position
}

func (c *checker) preservation(p *Policy, s preserveSpec, line int) *preservation {
	if len(s.Labels)+len(s.Annotations)+len(s.Taints) == 0 {
		if len(s.Exclude)+len(s.ExcludeManagers)+s.Identity.KeyLine+s.For.Line+s.Removals.Line > 0 && !c.misshapen {
			c.errorf(line, `preserve names no keys; add labels, annotations or taints, such as ["node-role.kubernetes.io/*"]`)
		}
		return nil
	}
	out := &preservation{
		keys:    c.keyGlobs(p, keysSpec{s.Labels, s.Annotations, c.taintPatterns(s.Taints, "preserve")}, "preserve", "remembered"),
		exclude: c.globs(s.Exclude, "preserve.exclude"), excludeManagers: c.globs(s.ExcludeManagers, "preserve.excludeManagers"),
		byName: s.Identity.Literal.Value == "name", keepFor: defaultPreserveFor, position: c.position(line),
	}
	if word := s.Identity.Literal; word.Line != 0 && !slices.Contains(identities, word.Value) {
		c.errorf(word.Line, `preserve.identity is %s, which is neither uid, name nor {expr: "..."}; %s`, quote(word.Value), hint.Choose(word.Value, identities))
	}
	if s.Identity.Expr.Expr.Line != 0 {
		out.identity = c.expression(p, s.Identity.Expr.Expr, givesString, "preserve.identity")
	}
	c.oneOf(s.Removals, "preserve.removals", removals)
	if s.For.Line != 0 {
		out.keepFor = c.duration(s.For, "preserve.for")
	}
	if !p.Records() {
		c.errorf(line, "preserve keeps values in the ledger, and record: false keeps them out of it; put the two in separate policies")
	}
	return out
}

// duration takes one of at least a second.
func (c *checker) duration(t text, field string) time.Duration {
	d, err := time.ParseDuration(t.Value)
	if err != nil || d < time.Second {
		c.errorf(t.Line, "%s is %s; give a time of at least 1s, in hours, minutes or seconds, such as 720h for 30 days", field, quote(t.Value))
	}
	return d
}

// Preserves returns where the policy has its preserve, and whether it has one.
func (p *Policy) Preserves() (Position, bool) {
	if p.preserve == nil {
		return Position{}, false
	}
	return p.preserve.position, true
}

func (p *Policy) preserves(k Key, o *Object) bool {
	return p.preserve != nil && p.preserve.keys.match(k, o) && !matchKey(k, p.preserve.exclude)
}

// Preserves reports whether any of the policies has a preserve.
func (r *Rules) Preserves() bool { return len(r.preserving) > 0 }

// Preserver is a policy with a preserve, as it applies to one object.
type Preserver struct {
	Policy    string
	Position  Position
	Mode      Mode
	Suspended bool
	// Identity is the same for two objects of one kind and namespace if the later inherits the values of the earlier.
	// It is "" if the object inherits nothing, and leaves nothing behind.
	Identity string
	// Earlier, if set, is the identity that the values had before the policy went by an expression. The object inherits those too.
	Earlier string
	// AcceptsRemovals says that a key which goes from a living object is meant to go.
	AcceptsRemovals bool
	// For is how long the values are kept once the object is gone.
	For time.Duration
	// Err says why the identity, or whether the policy matches, is not known.
	Err error

	policy *Policy
	intent *Intent
}

// Covers reports whether the policy preserves a key that has these managers.
func (p Preserver) Covers(k Key, managers []string) bool {
	preserve := p.policy.preserve
	named := slices.Contains(preserve.keys[k.Field], glob(k.Name))
	included := func(m string) bool { return !preserve.excludeManagers.match(m) && (named || !deployers.match(m)) }
	return p.intent.covers(p.policy, k) && (len(managers) == 0 || slices.ContainsFunc(managers, included))
}

// deployers have their keys in manifests. A glob leaves those to them, or it would undo a rollback.
var deployers = func() (managers globs) {
	for _, m := range names.DeploymentManagers() {
		managers = append(managers, glob(m))
	}
	return managers
}()

// covers follows a key to its new name, which the policy's globs need not match.
func (in *Intent) covers(p *Policy, k Key) bool {
	return p.preserves(k, in.live) || !matchKey(k, p.preserve.exclude) &&
		slices.ContainsFunc(in.renames(k), func(r rename) bool { return glob(r.from.Name).literal() && p.preserves(r.from, in.live) })
}

// Overrules reports whether a policy gives a key its value, or may, in a way that wins over a preserved one.
// A policy that writes nothing does not. Nor does a default, which is only for an object that has no value of its own.
func (in *Intent) Overrules(k Key) bool {
	w := in.Wants[k]
	if !slices.ContainsFunc(w.winners, func(c claim) bool {
		isDefault := c.policy.mode == Fill || c.policy.mode == Restore && c.policy.selectsOn(k, in.live)
		return c.goal == Present && !c.suspended && c.policy.mode != Audit && !isDefault
	}) {
		return false
	}
	if len(in.finishedRenames(k)) > 0 {
		return false
	}
	// A rename that finds its new name taken has two values to keep, and neither is in Git.
	value, present := in.next.Value(k)
	return !present || w.Goal != Present || value == w.Value ||
		!slices.ContainsFunc(in.renames(k), func(r rename) bool { return r.by.name == w.Policy })
}

// Patterns returns the policy's globs, as keys.
func (p Preserver) Patterns() (keys []Key) {
	for _, field := range fields {
		for _, g := range p.policy.preserve.keys[field] {
			keys = append(keys, Key{field, string(g)})
		}
	}
	return keys
}

// collectPreserver adds a policy that matches, or that may match if matchErr is not nil.
func (in *Intent) collectPreserver(p *Policy, matchErr error) {
	preserver := Preserver{
		Policy: p.name, Position: p.preserve.position, Mode: p.mode, Suspended: in.isSuspended(p), For: p.preserve.keepFor,
		AcceptsRemovals: p.document.Spec.Preserve.Removals.Value == "accept", Err: matchErr, policy: p, intent: in,
	}
	if matchErr != nil {
		in.noteFailure(p, matchErr)
		in.Undecided = append(in.Undecided, preserver)
		return
	}
	preserver.Identity, preserver.Err = in.identity(p.preserve)
	in.noteFailure(p, preserver.Err)
	if preserver.Identity != "" && !slices.ContainsFunc(in.rules.preserving, func(other *Policy) bool { return other.preserve.byName }) {
		preserver.Earlier = nameIdentity(in.live)
	}
	in.Preservers = append(in.Preservers, preserver)
	slices.SortStableFunc(in.Preservers, func(a, b Preserver) int {
		if order := (claim{policy: b.policy}).rank(claim{policy: a.policy}); order != 0 || a.Suspended == b.Suspended {
			return order
		}
		if a.Suspended {
			return 1
		}
		return -1
	})
}

func nameIdentity(o *Object) string { return "name:" + o.Name }

func (in *Intent) identity(p *preservation) (string, error) {
	switch {
	case p.byName:
		return nameIdentity(in.live), nil
	case p.identity == nil:
		return "", nil
	}
	v, err := in.evaluator.eval(p.identity, in.next)
	text, isText := v.(types.String)
	switch {
	case errors.Is(err, errNoOpinion), isText && text == "":
		return "", nil
	case err != nil || !isText:
		return "", within("preserve.identity", cmp.Or(err, errors.New("the expression must give "+givesString.fix)))
	}
	// It can be any part of the object, which does not belong in the ledger.
	return fmt.Sprintf("expr:%.16x", sha256.Sum256([]byte(text))), nil
}

// MayPreserve reports whether a key would be preserved if a policy that does not match the object came to match it.
func (in *Intent) MayPreserve(k Key) bool {
	return slices.ContainsFunc(in.rules.preserving, func(p *Policy) bool {
		return in.covers(p, k) && !slices.ContainsFunc(in.Preservers, func(matching Preserver) bool { return matching.policy == p })
	})
}
