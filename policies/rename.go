package policies

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// A rename is not a field. It is a policy that makes one key from another key of the same object, which a policy removes.
// From then on the new key has the only copy of the value.

// rename is one way in which a key is made from another.
type rename struct {
	from        Key // its name is a glob if the policy reads the whole map
	by, remover *Policy
}

// Renamed reports whether a key's value can only have come from a key that is gone, so that the policies could not give it again.
func (in *Intent) Renamed(k Key) (policy string, isRenamed bool) {
	for _, r := range in.finishedRenames(k) {
		if !r.by.Writes() || !in.matchesButFor(r.by, r.from) || !in.matchesButFor(r.remover, r.from) {
			continue
		}
		if suspended, err := in.meetsSuspendWhen(r.by); !suspended && err == nil {
			return r.by.name, true
		}
	}
	return "", false
}

// finishedRenames returns those whose old key is gone, unless a policy has a value for the new key that is to be kept up.
func (in *Intent) finishedRenames(k Key) []rename {
	w, wanted := in.Wants[k]
	decisive := wanted && w.Mode != Audit && w.Goal != Required
	value, _ := in.live.Value(k)
	acceptsAnother := w.Goal == Present && w.Mode == Fill && w.Value != value
	lacksInput := w.Goal == Unknown && len(in.Failures) == 0
	if decisive && !acceptsAnother && !lacksInput {
		return nil
	}
	return slices.DeleteFunc(in.renames(k), func(r rename) bool {
		_, stillThere := in.next.Value(r.from)
		return stillThere || r.remover.mode == Audit || decisive && lacksInput && w.Policy != r.by.name
	})
}

// renames returns the ways in which policies make a key from another on this object, or did while the other was there.
// It reads no other object, because the store of preserved values asks about keys while it holds its lock.
func (in *Intent) renames(k Key) (found []rename) {
	if len(in.rules.removing) == 0 {
		return nil
	}
	for _, p := range slices.Concat(in.rules.naming[k], in.rules.copying) {
		for _, remover := range in.rules.removing {
			for _, from := range in.inputs(p, k, remover) {
				if from != k && in.mayMatchButFor(p, from) && in.mayMatchButFor(remover, from) {
					found = append(found, rename{from, p, remover})
				}
			}
		}
	}
	return found
}

// inputs returns the keys that p makes k from, and that remover removes.
func (in *Intent) inputs(p *Policy, k Key, remover *Policy) (inputs []Key) {
	s, isSet := p.set[k]
	x := s.expr
	if !p.decides(k) && p.copies(k, in.live) {
		x = p.copy.from
	}
	if x != nil {
		for read := range x.ownKeys {
			if read.Name == "" {
				inputs = append(inputs, remover.removedFrom(read.Field, x, remover == p)...)
			} else if in.removes(remover, read) {
				inputs = append(inputs, read)
			}
		}
	}
	if isSet && remover == p {
		// If no value carries a removed key on, then all that is left of it is which objects the policy has written to.
		for _, selected := range p.selectedKeys(in.live) {
			if in.removes(p, selected) && !p.computesFrom(selected) {
				inputs = append(inputs, selected)
			}
		}
	}
	return inputs
}

// removes reports whether a policy takes a key off this object, or would if the key were there.
func (in *Intent) removes(p *Policy, k Key) bool {
	if _, exact := p.remove[k]; exact {
		return true
	}
	_, byGlob := p.removesByGlob(k, in.live)
	given := func(other *Policy) bool { return other.gives(k, in.live) && other.retains.coversName(in.live) }
	return byGlob && (in.Wants[k].ByGlob ||
		!in.live.setByKubernetes(k) && !slices.ContainsFunc(slices.Concat(in.rules.naming[k], in.rules.preserving), given))
}

// removedFrom returns the keys and globs under remove that an expression which reads a whole map is taken to be after:
// all of them if it is the policy's own, and otherwise those that it has in its text.
func (p *Policy) removedFrom(field Field, x *expression, isOwn bool) []Key {
	words := slices.Collect(maps.Keys(x.words))
	return slices.DeleteFunc(slices.AppendSeq(p.RemoveGlobs(), maps.Keys(p.remove)), func(k Key) bool {
		prefix := glob(k.Name).prefix()
		inText := slices.ContainsFunc(words, func(word string) bool {
			return word == k.Name || prefix != "" && strings.HasPrefix(word, prefix) || strings.HasSuffix(word, "/") && strings.HasPrefix(prefix, word)
		})
		return k.Field != field || !isOwn && !inText
	})
}

// selectedKeys returns the object's own keys that the policy's conditions name.
func (p *Policy) selectedKeys(o *Object) (keys []Key) {
	requirements := p.target.selector
	if o.isNamespace() {
		requirements = slices.Concat(requirements, p.target.namespaceSelector)
	}
	for _, r := range requirements {
		keys = append(keys, Key{Labels, r.Key()})
	}
	if p.target.when != nil {
		keys = slices.AppendSeq(keys, maps.Keys(p.target.when.ownKeys))
	}
	return slices.DeleteFunc(keys, func(k Key) bool { return k.Name == "" })
}

// computesFrom reports whether any value of the policy can be made from one of the object's own keys.
func (p *Policy) computesFrom(k Key) bool {
	reads := func(x *expression) bool { return x != nil && (x.ownKeys[k] || x.ownKeys[Key{Field: k.Field}]) }
	return p.copy != nil && reads(p.copy.from) || slices.ContainsFunc(slices.Collect(maps.Values(p.set)), func(s setting) bool { return reads(s.expr) })
}

// butFor returns the target without its conditions on a key, and on the policy's own writes.
func (p *Policy) butFor(k Key, o *Object) target {
	t := p.retains
	onKey := func(r labels.Requirement) bool { return k == Key{Labels, r.Key()} }
	t.selector = slices.DeleteFunc(slices.Clone(t.selector), onKey)
	if o.isNamespace() {
		t.namespaceSelector = slices.DeleteFunc(slices.Clone(t.namespaceSelector), onKey)
	}
	if t.when.mentions(k) || t.when != nil && t.when.ownKeys[Key{Field: k.Field}] {
		t.when = nil
	}
	return t
}

func (in *Intent) matchesButFor(p *Policy, k Key) bool {
	t := p.butFor(k, in.live)
	m := t.match(&in.evaluator, in.next)
	in.noteFailure(p, m.err)
	return m.failed == "" && m.err == nil || slices.Contains(in.Matched, p.name)
}

// mayMatchButFor leaves out the conditions that could need a read.
func (in *Intent) mayMatchButFor(p *Policy, k Key) bool {
	t := p.butFor(k, in.live)
	t.namespaceSelector, t.when = nil, nil
	return t.match(nil, in.next).failed == "" || slices.Contains(in.Matched, p.name)
}
