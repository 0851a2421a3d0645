package apply

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/metadrift/metadrift/policies"
)

// Generation is among these because an annotation alone raises a Deployment's.
var bookkeeping = []string{"resourceVersion", "generation", "managedFields", "selfLink", "labels", "annotations"}

// sideEffects lists the fields that differ, and the labels and annotations that were lost or changed. A new one harms nobody.
func sideEffects(before, after *unstructured.Unstructured) []string {
	rest := func(u *unstructured.Unstructured) map[string]any {
		u = u.DeepCopy()
		for _, field := range bookkeeping {
			unstructured.RemoveNestedField(u.Object, "metadata", field)
		}
		return u.Object
	}
	effects := changedPaths("", rest(before), rest(after))
	for field, m := range map[policies.Field][2]map[string]string{
		policies.Labels:      {before.GetLabels(), after.GetLabels()},
		policies.Annotations: {before.GetAnnotations(), after.GetAnnotations()},
	} {
		for name, old := range m[0] {
			if value, present := m[1][name]; !present || value != old {
				effects = append(effects, keyPath(policies.Key{Field: field, Name: name}))
			}
		}
	}
	slices.Sort(effects)
	return effects
}

func keyPath(k policies.Key) string { return "metadata." + string(k.Field) + "." + k.Name }

// changedPaths compares two JSON values, down to the leaves where it can.
func changedPaths(path string, a, b any) []string {
	if reflect.DeepEqual(a, b) {
		return nil
	}
	var paths []string
	mapA, _ := a.(map[string]any)
	mapB, _ := b.(map[string]any)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	if len(listA) == len(listB) {
		for i := range listA {
			paths = append(paths, changedPaths(fmt.Sprintf("%s[%d]", path, i), listA[i], listB[i])...)
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(mapA)), maps.Keys(mapB))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		paths = append(paths, changedPaths(strings.TrimPrefix(path+"."+name, "."), mapA[name], mapB[name])...)
	}
	if len(paths) == 0 {
		return []string{path}
	}
	return paths
}
