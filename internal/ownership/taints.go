package ownership

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/policies"
)

// beforeAdoption stands for whoever set a taint that we adopted. As with a label, we then share it, and never prune it.
const beforeAdoption = "before-adoption"

// taintNote is the annotation policies.TaintOwners: for each field manager, its taints as KEY:EFFECT=HASH.
// Like a yielding claim, one holds only while the taint has the value that HASH is of.
type taintNote map[string][]string

// readTaintNote takes one that cannot be read for empty. No taint is then ours, so none is overwritten or pruned.
func readTaintNote(o *policies.Object) (note taintNote) {
	if text, present := o.Value(policies.TaintOwners); !present || !o.IsNode() || json.Unmarshal([]byte(text), &note) != nil {
		return nil
	}
	return note
}

func taintClaim(k policies.Key, value string) string { return k.Name + "=" + hashOf(value) }

func claimedTaint(o *policies.Object, claim string) (k policies.Key, holds bool) {
	name, _, _ := strings.Cut(claim, "=")
	k = policies.Key{Field: policies.Taints, Name: name}
	value, present := o.Value(k)
	return k, present && claim == taintClaim(k, value)
}

// TaintManagers maps each of a Node's taints that has any to the sorted names of its managers.
// managedFields name only the last writer of the whole list, so these are the ones that have noted it in an annotation.
func TaintManagers(o *policies.Object) (managers map[policies.Key][]string) {
	add := func(k policies.Key, manager string) {
		if managers == nil {
			managers = map[policies.Key][]string{}
		}
		managers[k] = With(managers[k], manager)
	}
	for manager, claims := range readTaintNote(o) {
		for _, claim := range claims {
			if k, holds := claimedTaint(o, claim); holds {
				add(k, manager)
			}
		}
	}
	for name := range o.Map(policies.Taints) {
		k := policies.Key{Field: policies.Taints, Name: name}
		key, effect := k.Taint()
		if provisioner := names.TaintProvisioner(o.Annotations, key, effect); provisioner != "" {
			add(k, provisioner)
		}
	}
	return managers
}

// GoneTaints returns those that a manager has a claim on, though the Node lacks them.
// Were that claim left, it would take for ours the same taint when someone sets it again.
func GoneTaints(o *policies.Object, manager string) (keys []policies.Key) {
	for _, claim := range readTaintNote(o)[manager] {
		k, _ := claimedTaint(o, claim)
		if _, present := o.Value(k); !present {
			keys = append(keys, k)
		}
	}
	return keys
}

// WithTaints returns a Node with some taints set as ours, put back as NAME-restored, removed, or released, and with the
// annotation that says so. That keeps no claim which has stopped holding. It passes over the keys that are no taints.
func WithTaints(o *policies.Object, manager string, set, putBack map[policies.Key]string, remove, release []policies.Key) *policies.Object {
	isOther := func(k policies.Key) bool { return k.Field != policies.Taints }
	values, note, managers := map[policies.Key]string{}, taintNote{}, TaintManagers(o)
	for owner, written := range map[string]map[policies.Key]string{manager: set, names.Restored(manager): putBack} {
		for k, value := range written {
			if isOther(k) {
				continue
			}
			values[k], note[owner] = value, append(note[owner], taintClaim(k, value))
			if had, present := o.Value(k); present && had == value && len(managers[k]) == 0 {
				note[beforeAdoption] = append(note[beforeAdoption], taintClaim(k, value))
			}
		}
	}
	after := o.With(values, slices.DeleteFunc(slices.Clone(remove), isOther))
	for owner, claims := range readTaintNote(o) {
		for _, claim := range claims {
			k, holds := claimedTaint(after, claim)
			_, handedOver := putBack[k]
			if holds && (owner != manager || !handedOver && !slices.Contains(release, k)) {
				note[owner] = append(note[owner], claim)
			}
		}
	}
	if shared := note[beforeAdoption]; len(shared) > 0 {
		delete(note, beforeAdoption)
		claimed := slices.Concat(slices.Collect(maps.Values(note))...)
		if shared = slices.DeleteFunc(shared, func(claim string) bool { return !slices.Contains(claimed, claim) }); len(shared) > 0 {
			note[beforeAdoption] = shared
		}
	}
	if len(note) == 0 {
		return after.With(nil, []policies.Key{policies.TaintOwners})
	}
	for owner, claims := range note {
		slices.Sort(claims)
		note[owner] = slices.Compact(claims)
	}
	text, _ := json.Marshal(note) // Lists of strings always can be.
	return after.With(map[policies.Key]string{policies.TaintOwners: string(text)}, nil)
}
