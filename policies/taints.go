package policies

import (
	"maps"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/names"
)

// TaintsPath is the field of a Node that holds its taints. A Node's Body needs no more than this for them.
const TaintsPath = "spec.taints"

// TaintOwners is the annotation that says which of a Node's taints are metadrift's. The list is atomic, so managedFields cannot.
var TaintOwners = Key{Annotations, "metadrift.dev/taints"}

var effects = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}

// Taint returns the two parts of a taint's name. The effect is "" if any will do.
func (k Key) Taint() (key, effect string) {
	key, effect, _ = strings.Cut(k.Name, ":")
	return key, effect
}

// Matches reports whether one of the globs matches the key's name, or a taint's key without its effect.
func (k Key) Matches(globs ...string) bool { return matchKey(k, globs) }

func matchKey[G ~string](k Key, globs []G) bool {
	key, _ := k.Taint()
	return names.Match(k.Name, globs...) || k.Field == Taints && names.Match(key, globs...)
}

// IsStartupTaint reports whether the key is a taint that is lifted once its Node is whole.
func (k Key) IsStartupTaint() bool {
	key, _ := k.Taint()
	return k.Field == Taints && slices.Contains(names.StartupTaints, key)
}

// withEffects returns the taints that a name with no effect stands for, and any other key as it is.
func (k Key) withEffects() (keys []Key) {
	if _, effect := k.Taint(); k.Field != Taints || effect != "" {
		return []Key{k}
	}
	for _, effect := range effects {
		keys = append(keys, Key{Taints, k.Name + ":" + effect})
	}
	return keys
}

// IsNode reports whether the object is of the one kind that has taints.
func (o *Object) IsNode() bool { return o.Kind == "Node" && o.APIVersion == "v1" }

// IsSystemTaint reports whether Kubernetes, a cloud, an autoscaler or a provisioner sets a taint. No glob matches one.
// On a nil object it knows only the taints that count on every Node.
func (o *Object) IsSystemTaint(k Key) bool {
	key, effect := k.Taint()
	return k.Field == Taints && (names.Match(key, names.SystemTaints...) || o != nil && names.TaintProvisioner(o.Annotations, key, effect) != "")
}

// StartupTaints returns those that a Node has, in order.
func (o *Object) StartupTaints() (keys []Key) {
	for _, taint := range o.TaintList() {
		if k, _ := readTaint(taint); k.IsStartupTaint() {
			keys = append(keys, k)
		}
	}
	slices.SortFunc(keys, Key.Compare)
	return keys
}

// TaintList returns a Node's spec.taints as JSON values, with every field that the server sent. It must not be changed.
func (o *Object) TaintList() []any {
	if !o.IsNode() {
		return nil
	}
	spec, _ := o.Body["spec"].(map[string]any)
	list, _ := spec["taints"].([]any)
	return list
}

func readTaint(taint any) (k Key, value string) {
	fields, _ := taint.(map[string]any)
	key, _ := fields["key"].(string)
	effect, _ := fields["effect"].(string)
	value, _ = fields["value"].(string)
	return Key{Taints, key + ":" + effect}, value
}

func (o *Object) taintValues() (values map[string]string) {
	for _, taint := range o.TaintList() {
		if values == nil {
			values = map[string]string{}
		}
		k, value := readTaint(taint)
		values[k.Name] = value
	}
	return values
}

// bodyWithTaints returns a Body whose taints have these values. One that stays as it is keeps its place and its timeAdded.
func (o *Object) bodyWithTaints(values map[string]string) map[string]any {
	had := o.taintValues()
	if maps.Equal(had, values) {
		return o.Body
	}
	list := slices.DeleteFunc(slices.Clone(o.TaintList()), func(taint any) bool {
		k, value := readTaint(taint)
		wanted, stays := values[k.Name]
		return !stays || wanted != value
	})
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if value, present := had[name]; present && value == values[name] {
			continue
		}
		key, effect := Key{Taints, name}.Taint()
		taint := map[string]any{"key": key, "effect": effect}
		if values[name] != "" {
			taint["value"] = values[name]
		}
		list = append(list, taint)
	}
	body, spec := map[string]any{}, map[string]any{}
	maps.Copy(body, o.Body)
	if earlier, ok := o.Body["spec"].(map[string]any); ok {
		maps.Copy(spec, earlier)
	}
	if body["spec"], spec["taints"] = spec, list; len(list) == 0 {
		delete(spec, "taints")
	}
	return body
}

// requiredKey returns the taint that meets a requirement with no effect, if the object has one. Any other key is itself.
func (o *Object) requiredKey(k Key) Key {
	for _, candidate := range k.withEffects() {
		if _, present := o.Value(candidate); present {
			return candidate
		}
	}
	return k
}

// AwaitedTaint returns a taint of a new Node's provisioner, if the policies could want more of the Node once that has finished.
func (r *Rules) AwaitedTaint(node *Object) (Key, bool) {
	depends := r.computes
	for label := range r.selectedOn {
		_, present := node.Labels[label]
		depends = depends || !present
	}
	for _, taint := range node.TaintList() {
		k, _ := readTaint(taint)
		if key, _ := k.Taint(); depends && slices.Contains(names.ProvisionerTaints, key) {
			return k, true
		}
	}
	return Key{}, false
}
