package inventory

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// What is held while counting. At twice its limit, the rarer half of the keys or of the values is dropped.
const (
	keptKeys      = 2500
	keptValues    = 15_000 // of all keys together
	keptManagers  = 10     // of each key
	maxValueBytes = 120
)

// What the result lists for each key.
const (
	listedValues  = 10
	listedSimilar = 10
)

// keyCounts counts the keys of any number of objects in bounded memory.
type keyCounts struct {
	required []policies.Key
	allKeys  bool

	keys    map[policies.Key]*keyCount
	values  int // held, of all keys together
	folded  map[policies.Key]bool
	dropped bool // some keys were
	// unowned counts the objects whose managedFields could not be read.
	unowned int
}

type keyCount struct {
	objects             int
	values              map[heldValue]int
	managers            map[string]int
	hidden, approximate bool
}

// heldValue is a value, or the start of a long one with a hash that tells it from others.
type heldValue struct {
	text string
	hash uint64
}

var valueSeed = maphash.MakeSeed()

func hold(value string) heldValue {
	if start, ellipsis := hint.Start(value, maxValueBytes); ellipsis != "" {
		return heldValue{start + ellipsis, maphash.String(valueSeed, value)}
	}
	return heldValue{text: value}
}

func (v heldValue) compare(other heldValue) int { return cmp.Compare(v.text, other.text) }

func newKeyCounts(o Options) *keyCounts {
	c := &keyCounts{required: o.required(), allKeys: o.AllKeys, keys: map[policies.Key]*keyCount{}, folded: map[policies.Key]bool{}}
	for _, k := range c.required {
		c.of(k) // It is listed even if no object has it.
	}
	return c
}

func (c *keyCounts) of(k policies.Key) *keyCount {
	count := c.keys[k]
	if count == nil {
		// An earlier count of this key may be among those that were dropped.
		count = &keyCount{values: map[heldValue]int{}, managers: map[string]int{}, approximate: c.dropped}
		c.keys[k] = count
	}
	return count
}

// isSystem reports whether Kubernetes, a deployment tool or metadrift keeps a key for its own use.
func isSystem(o *policies.Object, k policies.Key) bool {
	return names.SetByKubernetes(o.APIVersion, o.Kind, k.Name) || o.TrackedBy(k) != "" || o.Hides(k) || k == policies.TaintOwners
}

func (c *keyCounts) count(o *policies.Object) {
	owners, err := ownersOf(o)
	if err != nil {
		c.unowned++
	}
	for k, value := range o.All() {
		if k.Field == policies.Taints {
			continue
		}
		if !c.allKeys && !slices.Contains(c.required, k) && isSystem(o, k) {
			c.fold(k)
			continue
		}
		count := c.of(k)
		count.objects++
		if o.Hides(k) {
			count.hidden = true
		} else {
			c.addValue(count, hold(value), 1)
		}
		for i, by := range owners {
			// One manager can have several entries.
			if by.keys[k] && !slices.ContainsFunc(owners[:i], func(earlier owner) bool { return earlier.manager == by.manager && earlier.keys[k] }) {
				count.addManager(by.manager, 1)
			}
		}
	}
	c.trim()
}

func (c *keyCounts) fold(k policies.Key) {
	if len(c.folded) < 2*keptKeys {
		c.folded[k] = true
	}
}

func (c *keyCounts) addValue(count *keyCount, v heldValue, objects int) {
	before := len(count.values)
	count.values[v] += objects
	c.values += len(count.values) - before
}

func (k *keyCount) addManager(manager string, objects int) {
	if k.managers[manager] += objects; len(k.managers) > 2*keptManagers {
		k.managers = only(k.managers, commonest(k.managers, keptManagers, strings.Compare))
	}
}

func (c *keyCounts) merge(other *keyCounts) {
	for k, count := range c.keys {
		// The other may have dropped its count of this key.
		count.approximate = count.approximate || other.dropped && other.keys[k] == nil
	}
	for k, more := range other.keys {
		count := c.of(k)
		count.objects += more.objects
		count.hidden, count.approximate = count.hidden || more.hidden, count.approximate || more.approximate
		for v, objects := range more.values {
			c.addValue(count, v, objects)
		}
		for manager, objects := range more.managers {
			count.addManager(manager, objects)
		}
	}
	for k := range other.folded {
		c.fold(k)
	}
	c.dropped, c.unowned = c.dropped || other.dropped, c.unowned+other.unowned
	c.trim()
}

// trim keeps memory bounded. What is common outlasts it even if it first appears late, since it has as long
// to be counted as it takes to fill the room that was freed.
func (c *keyCounts) trim() {
	if len(c.keys) > 2*keptKeys {
		c.keys, c.dropped = only(c.keys, c.ranked()[:max(keptKeys, len(c.required))]), true
		c.values = c.valuesWithin(c.values)
	}
	if c.values <= 2*keptValues {
		return
	}
	// Only the keys with the most values lose any.
	each := keptValues
	for c.valuesWithin(each) > keptValues {
		each /= 2
	}
	for _, count := range c.keys {
		if len(count.values) > each {
			count.values, count.approximate = only(count.values, commonest(count.values, each, heldValue.compare)), true
		}
	}
	c.values = c.valuesWithin(each)
}

// valuesWithin is how many values there would be if no key had more than each.
func (c *keyCounts) valuesWithin(each int) (values int) {
	for _, count := range c.keys {
		values += min(len(count.values), each)
	}
	return values
}

// ranked returns the required keys, and then the others from the commonest down.
func (c *keyCounts) ranked() []policies.Key {
	objects := make(map[policies.Key]int, len(c.keys))
	for k, count := range c.keys {
		if !slices.Contains(c.required, k) {
			objects[k] = count.objects
		}
	}
	return slices.Concat(c.required, commonest(objects, len(objects), policies.Key.Compare))
}

// commonest returns up to n of the things counted. Ties go by compare, so that the result does not vary.
func commonest[T comparable](counts map[T]int, n int, compare func(a, b T) int) []T {
	type counted struct {
		thing T
		count int
	}
	all := make([]counted, 0, len(counts))
	for thing, count := range counts {
		all = append(all, counted{thing, count})
	}
	slices.SortFunc(all, func(a, b counted) int {
		if a.count != b.count {
			return b.count - a.count
		}
		return compare(a.thing, b.thing)
	})
	things := make([]T, min(n, len(all)))
	for i := range things {
		things[i] = all[i].thing
	}
	return things
}

// only makes a new map, because one that has entries deleted keeps its size.
func only[K comparable, V any](m map[K]V, keys []K) map[K]V {
	kept := make(map[K]V, len(keys))
	for _, k := range keys {
		kept[k] = m[k]
	}
	return kept
}

func (c *keyCounts) list() []Key {
	ranked := c.ranked()
	spellings := map[policies.Key]map[string]int{}
	for k, count := range c.keys {
		if stem := stemOf(k); count.objects > 0 {
			if spellings[stem] == nil {
				spellings[stem] = map[string]int{}
			}
			spellings[stem][k.Name] = count.objects
		}
	}
	usual := map[policies.Key][]string{}
	for stem, objects := range spellings {
		usual[stem] = commonest(objects, listedSimilar+1, strings.Compare)
	}
	keys := make([]Key, len(ranked))
	for i, k := range ranked {
		count := c.keys[k]
		similar := slices.DeleteFunc(slices.Clone(usual[stemOf(k)]), func(name string) bool { return name == k.Name })
		keys[i] = Key{
			Key: k.Name, Field: k.Field, Objects: count.objects, Required: i < len(c.required),
			Values: []Value{}, DistinctValues: len(count.values), Managers: commonest(count.managers, keptManagers, strings.Compare),
			Similar: report.NotNull(similar[:min(len(similar), listedSimilar)]), Hidden: count.hidden, Approximate: count.approximate,
		}
		for _, v := range commonest(count.values, listedValues, heldValue.compare) {
			keys[i].Values = append(keys[i].Values, Value{v.text, count.values[v]})
		}
	}
	return keys
}

func (c *keyCounts) warnings() (warnings []string) {
	if c.dropped {
		warnings = append(warnings, fmt.Sprintf("there are more than %d different keys, so the rarest are left out; coverage is still exact", 2*keptKeys))
	}
	if c.unowned > 0 {
		warnings = append(warnings, fmt.Sprintf("the managedFields of %s are malformed, so their managers are left out", hint.Count(c.unowned, "object")))
	}
	for _, k := range c.required {
		annotation := policies.Key{Field: policies.Annotations, Name: k.Name}
		if other := c.keys[annotation]; c.keys[k].objects == 0 && other != nil && other.objects > 0 {
			warnings = append(warnings, fmt.Sprintf("no object has the %s, but some have that annotation; to count those, pass --require %s", k, keyText(annotation)))
		}
	}
	return warnings
}
