package policies

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

var lockModes = []string{"warn", "deny"}

// Lock is a policy's lock, in the CEL of a ValidatingAdmissionPolicy for updates.
type Lock struct {
	// Deny says that a removal is refused, and not only warned of.
	Deny bool
	// Variables may each use those before. Among them are removed, a list such as ["label team"] of the locked keys that
	// the update removes; applies, which says that the policy matches the object; and namespaceName.
	Variables []LockVariable
	// ReadsWhole says that they read more than metadata, and so depend on the API version.
	ReadsWhole bool
	// Notes say where the lock differs from the policy.
	Notes []string
}

// LockVariable is one named expression.
type LockVariable struct{ Name, Expression string }

func (c *checker) checkLock(p *Policy) {
	mode := p.document.Spec.Lock
	c.oneOf(mode, "lock", lockModes)
	if !slices.Contains(lockModes, mode.Value) {
		return
	}
	if _, err := p.admissionWhen(); cmp.Or(err, p.target.admissionShare()) != nil && mode.Value == "deny" {
		c.errorf(mode.Line, "lock: deny would refuse more than the policy covers, since admission cannot evaluate %v; "+
			"use lock: warn, or conditions on the object and its Namespace alone", cmp.Or(err, p.target.admissionShare()))
	}
	if !slices.ContainsFunc(fields, func(field Field) bool { return p.lockedKeys(field) != "" }) {
		c.warnf(mode.Line, "lock has no effect, since the policy sets, requires and preserves no key, and copies none by its exact name")
	}
}

// Lock returns nil if the policy locks nothing.
func (p *Policy) Lock(vars map[string]string) *Lock {
	s := &p.document.Spec
	if s.Lock.Value == "" || s.Suspend {
		return nil
	}
	var removed []string
	for _, field := range []Field{Labels, Annotations} {
		if locked := p.lockedKeys(field); locked != "" {
			removed = append(removed, fmt.Sprintf("variables.%[1]s.filter(k, !(k in object.metadata.?%[1]s.orValue({})) &&\n  (%s)).map(k, %s + k)",
				field, locked, celText(strings.TrimSuffix(string(field), "s")+" ")))
		}
	}
	if locked := p.lockedKeys(Taints); locked != "" {
		const names = `dyn(%s).?spec.?taints.orValue([]).map(t, t.key + ":" + t.effect)`
		removed = append(removed, fmt.Sprintf(names+".filter(k, !(k in "+names+") &&\n  (%s)).map(k, \"taint \" + k)", "oldObject", "object", locked))
	}
	if len(removed) == 0 {
		return nil
	}
	l := &Lock{Deny: s.Lock.Value == "deny"}
	conditions := p.target.admissionConditions()
	if p.mode != Enforce {
		conditions = append(conditions, fmt.Sprintf(`variables.annotations[?%s].orValue("") != "true"`, celText(Ignore.Name)))
	}
	l.Variables = slices.Clone(admissionVariables)
	when, err := p.admissionWhen()
	for _, err := range []error{err, p.target.admissionShare()} {
		if err != nil {
			l.Notes = append(l.Notes, fmt.Sprintf("it also warns of objects that the policy does not match, since admission cannot evaluate %v", err))
		}
	}
	if when != "" {
		conditions, l.ReadsWhole = append(conditions, "("+when+")"), p.target.when.wholeObject
		l.addVars(p.target.when, vars)
	}
	if len(conditions) == 0 {
		conditions = []string{"true"}
	}
	if slices.ContainsFunc(slices.Concat(s.Copy.Labels, s.Copy.Annotations), func(t text) bool { return !glob(t.Value).literal() }) {
		l.Notes = append(l.Notes, "the keys that it copies by a glob are not locked, since admission cannot tell which they are")
	}
	l.Variables = append(l.Variables, LockVariable{"removed", strings.Join(removed, " +\n")}, LockVariable{"applies", strings.Join(conditions, " &&\n")})
	return l
}

func (l *Lock) addVars(x *expression, vars map[string]string) {
	if len(x.variables) == 0 {
		return
	}
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if x.variables[name] || x.variables[""] {
			entries = append(entries, celText(name)+": "+celText(vars[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(x.variables)) {
		if _, given := vars[name]; !given && name != "" {
			l.Notes = append(l.Notes, fmt.Sprintf("vars has no %s, so its when may fail, and then locks nothing; pass --var %s=VALUE", quote(name), name))
		}
	}
	l.Variables = append(l.Variables, LockVariable{"vars", "{" + strings.Join(entries, ", ") + "}"})
}

// lockedKeys returns a test for the key k, or "" if no key of this field is locked.
func (p *Policy) lockedKeys(field Field) string {
	var exact globs
	for _, k := range slices.AppendSeq(slices.Collect(maps.Keys(p.set)), maps.Keys(p.require)) {
		for _, k := range k.withEffects() {
			if k.Field == field {
				exact = append(exact, glob(k.Name))
			}
		}
	}
	if p.copy != nil {
		for _, g := range p.copy.keys[field] {
			if k := (Key{field, string(g)}); g.literal() && p.copies(k, nil) && !p.decides(k) {
				exact = append(exact, g)
			}
		}
	}
	slices.Sort(exact)
	var tests []string
	if len(exact) > 0 {
		tests = append(tests, slices.Compact(exact).admission("k"))
	}
	if p.preserve != nil && len(p.preserve.keys[field]) > 0 {
		tests = append(tests, p.preservedKeys(field))
	}
	return strings.Join(tests, " || ")
}

func (p *Policy) preservedKeys(field Field) string {
	patterns, excluded := p.preserve.keys[field], slices.Clone(p.preserve.exclude)
	for _, g := range p.preserve.exclude {
		if field == Taints {
			excluded = append(excluded, g+":*")
		}
	}
	never := []Key{LastApplied, Ignore, TaintOwners}
	for _, name := range secretCopies {
		never = append(never, Key{Annotations, name})
	}
	for _, k := range slices.Concat(never, slices.SortedFunc(maps.Keys(p.remove), Key.Compare)) {
		if _, removed := p.remove[k]; k.Field == field && patterns.match(k.Name) && (removed || !p.preserves(k, nil)) {
			excluded = append(excluded, glob(k.Name))
		}
	}
	var exact, wild globs
	for _, g := range patterns {
		if g.literal() {
			exact = append(exact, g)
		} else {
			wild = append(wild, g)
		}
	}
	var tests []string
	if len(exact) > 0 {
		tests = append(tests, exact.admission("k"))
	}
	if len(wild) > 0 {
		tests = append(tests, wild.admission("k")+" && !"+admissionTracks(field)+notOnlyOwnedBy(deployers, field))
	}
	test := "(" + strings.Join(tests, " || ") + ")"
	if len(excluded) > 0 {
		test += " && !" + excluded.admission("k")
	}
	if managers := p.preserve.excludeManagers; len(managers) > 0 {
		test += notOnlyOwnedBy(managers, field)
	}
	return test
}

// notOnlyOwnedBy returns one more condition on the key k.
func notOnlyOwnedBy(managers globs, field Field) string {
	if field == Taints {
		return "" // managedFields do not say whose one is.
	}
	return fmt.Sprintf(` &&
    [dyn(oldObject).metadata.?managedFields.orValue([]).filter(m, m.?fieldsV1[?"f:metadata"][?"f:%s"][?("f:" + k)].hasValue())]
      .all(owners, size(owners) == 0 || owners.exists(m, !%s))`, field, managers.admission("m.manager"))
}
