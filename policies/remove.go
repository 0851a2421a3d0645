package policies

import (
	"slices"

	"github.com/metadrift/metadrift/internal/names"
)

// removeGlob is one pattern under remove.
type removeGlob struct {
	pattern  Key
	keys     keyGlobs
	position Position
}

// removeGlobs gives the policy the patterns among these keys, and returns the rest.
func (c *checker) removeGlobs(p *Policy, s removeSpec) keysSpec {
	exact := func(field Field, entries list) (rest list) {
		for _, t := range entries {
			if glob(t.Value).literal() {
				rest = append(rest, t)
			} else {
				p.removeGlobs = append(p.removeGlobs, removeGlob{
					Key{field, t.Value}, keyGlobs{field: c.globs(list{t}, "remove."+string(field))}, c.position(t.Line),
				})
			}
		}
		return rest
	}
	// A key with no effect stands for those effects that the policy does not set.
	taints := slices.DeleteFunc(c.taintPatterns(s.Taints, "remove"), func(t text) bool {
		_, isSet := p.set[Key{Taints, t.Value}]
		return isSet && !slices.Contains(s.Taints, t)
	})
	return keysSpec{exact(Labels, s.Labels), exact(Annotations, s.Annotations), exact(Taints, taints)}
}

// RemoveGlobs returns the patterns under remove, each in the place of a key's name.
func (p *Policy) RemoveGlobs() (patterns []Key) {
	for _, g := range p.removeGlobs {
		patterns = append(patterns, g.pattern)
	}
	return patterns
}

func (p *Policy) removesByGlob(k Key, o *Object) (Position, bool) {
	for _, g := range p.removeGlobs {
		if g.keys.match(k, o) {
			return g.position, true
		}
	}
	return Position{}, false
}

// mayRemove leaves aside what would spare the key on one object.
func (p *Policy) mayRemove(k Key) bool {
	_, exact := p.remove[k]
	_, byGlob := p.removesByGlob(k, nil)
	return exact || byGlob && !p.gives(k, nil)
}

// gives reports whether the policy sets, requires or preserves a key.
func (p *Policy) gives(k Key, o *Object) bool {
	_, set := p.set[k]
	return set || p.requires(k) || p.preserves(k, o)
}

func (p *Policy) requires(k Key) bool {
	anyEffect, _ := k.Taint()
	_, exactly := p.require[k]
	_, byKey := p.require[Key{k.Field, anyEffect}]
	return exactly || byKey
}

// collectGlobRemovals comes after all other claims, since a glob yields to them whatever its priority.
// Each of removers is a policy that matches, or that may match if its err is set.
func (in *Intent) collectGlobRemovals(removers []claim) {
	for k := range in.live.All() {
		var claims []claim
		for _, c := range removers {
			if position, matches := c.policy.removesByGlob(k, in.live); matches {
				c.position = position
				claims = append(claims, c)
			}
		}
		if len(claims) > 0 && !in.sparedByGlobs(k) {
			in.claims[k] = claims
		}
	}
}

// setByKubernetes reports whether a key is one that a glob under remove spares for that reason.
func (o *Object) setByKubernetes(k Key) bool {
	if key, _ := k.Taint(); k.Field == Taints {
		return names.IsControlPlaneTaint(key)
	}
	return names.SetByKubernetes(o.APIVersion, o.Kind, k.Name)
}

// sparedByGlobs errs towards yes: a key is spared if any policy has, or may have, something to say of it on this object.
func (in *Intent) sparedByGlobs(k Key) bool {
	if len(in.claims[k]) > 0 || in.live.setByKubernetes(k) {
		return true
	}
	for _, p := range in.rules.unplaced {
		if (p.gives(k, in.live) || p.copies(k, in.live)) && p.retains.coversName(in.live) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Concat(in.rules.naming[k], in.rules.copying, in.rules.preserving), func(p *Policy) bool {
		_, sourceRead := in.sources[p] // Had the source the key, there would be a claim.
		if !p.gives(k, in.live) && (!p.copies(k, in.live) || sourceRead) {
			return false
		}
		return slices.Contains(in.Matched, p.name) || in.accountOfMismatch(p, k).standing != orphaned
	})
}
