package reconcile_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/revision"
)

func init() { sandbox.SeedRapid(60) }

var (
	anyField = rapid.SampledFrom([]string{"labels", "annotations"})
	anyName  = rapid.SampledFrom([]string{"a", "b", "c"})
	anyValue = rapid.SampledFrom([]string{"", "x", "y"})
)

// rule is a policy on one key. The checks below read it directly, and use none of the product's code.
type rule struct {
	field, name, value, mode, selector string
	remove, adopt                      bool
	priority                           int
}

var anyRule = rapid.Custom(func(t *rapid.T) rule {
	return rule{
		field: anyField.Draw(t, "field"), name: anyName.Draw(t, "name"), value: anyValue.Draw(t, "value"),
		mode:     rapid.SampledFrom([]string{"restore", "enforce", "fill", "audit"}).Draw(t, "mode"),
		selector: rapid.SampledFrom([]string{"", "", "", "a", "!b", "c=x"}).Draw(t, "selector"),
		remove:   rapid.IntRange(0, 4).Draw(t, "remove") == 4, adopt: rapid.Bool().Draw(t, "adopt"), priority: rapid.IntRange(0, 1).Draw(t, "priority"),
	}
})

func (r rule) spec() string {
	what := fmt.Sprintf("%s: {%s: %q}", r.field, r.name, r.value)
	if r.remove {
		what = fmt.Sprintf("remove: {%s: [%s]}", r.field, r.name)
	}
	return fmt.Sprintf("target: {kinds: cm, selector: %q}, %s, mode: %s, adopt: %v, priority: %d", r.selector, what, r.mode, r.adopt, r.priority)
}

func values(u *unstructured.Unstructured, field string) map[string]string {
	return map[string]map[string]string{"labels": u.GetLabels(), "annotations": u.GetAnnotations()}[field]
}

// ownersOf returns the entries that claim a key, or for a yielding claim, KEY=HASH.
func ownersOf(u *unstructured.Unstructured, field, name string) (owners []string) {
	for _, e := range u.GetManagedFields() {
		_, fields, _ := strings.Cut(e.FieldsV1.GetRawString(), `"f:`+field+`":{`)
		fields, _, _ = strings.Cut(fields, "}}")
		if !strings.HasPrefix(fields, "}") && strings.Contains(fields, `"f:`+name+`"`) {
			owners = append(owners, e.Manager+" "+string(e.Operation))
		}
	}
	return owners
}

func onlyOurs(u *unstructured.Unstructured, manager, field, name string) bool {
	if owners := ownersOf(u, field, name); len(owners) > 0 {
		return slices.Equal(owners, []string{manager + " Apply"})
	}
	hash := sha256.Sum256([]byte(values(u, field)[name]))
	return slices.Equal(ownersOf(u, field, fmt.Sprintf("%s=%.8x", name, hash)), []string{manager + "-yielding Apply"})
}

// checkUnforcedApplies is promise 9: no apply of a key that the policies had their way with may conflict with us, unless they adopt it.
func checkUnforcedApplies(t *rapid.T, w *world, rules []rule, ref string) {
	u := w.Get(ref)
	if !slices.ContainsFunc(u.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "applier" }) {
		return
	}
	field, name := anyField.Draw(t, "field"), anyName.Draw(t, "name")
	var naming []rule
	for _, r := range rules {
		if r.field == field && r.name == name {
			naming = append(naming, r)
		}
	}
	excused := len(naming) > 1 || len(naming) == 1 && (naming[0].adopt || naming[0].mode == "audit" || naming[0].selector != "" ||
		naming[0].mode == "restore" && values(u, field)[name] != naming[0].value)
	if err := w.TryApply(ref, "applier", fmt.Sprintf("%s: {%s: z}", field, name)); !excused && strings.Contains(fmt.Sprint(err), `"`+w.Manager) {
		t.Fatalf("9: %v", err)
	}
}

func checkPromises(t *rapid.T, w *world, rules []rule, before, after *unstructured.Unstructured) {
	rest := func(u *unstructured.Unstructured) map[string]any {
		u = u.DeepCopy()
		for _, field := range []string{"labels", "annotations", "managedFields", "resourceVersion"} {
			unstructured.RemoveNestedField(u.Object, "metadata", field)
		}
		return u.Object
	}
	if !reflect.DeepEqual(rest(before), rest(after)) {
		t.Fatalf("1: more than labels and annotations changed: %v became %v", before, after)
	}
	for _, field := range []string{"labels", "annotations"} {
		for _, name := range []string{"a", "b", "c", "bystander"} {
			naming := slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return r.field != field || r.name != name })
			some := func(test func(rule) bool) bool { return slices.ContainsFunc(naming, test) }
			old, had := values(before, field)[name]
			now, has := values(after, field)[name]
			ours := onlyOurs(before, w.Manager, field, name)
			orphan := ours && w.Prune && !some(func(r rule) bool { return r.selector == "" && !r.remove })
			switch {
			case had && !has && !orphan && !some(func(r rule) bool { return r.remove && r.mode != "audit" }):
				t.Fatalf("2: %s %s was dropped", field, name)
			case had && has && old != now && !some(func(r rule) bool { return r.value == now && (r.mode == "enforce" || r.mode == "restore" && ours) }):
				t.Fatalf("3: %s %s was overwritten", field, name)
			case !had && has && !some(func(r rule) bool { return r.value == now && !r.remove && r.mode != "audit" }):
				t.Fatalf("%s %s appeared from nowhere", field, name)
			case len(naming) == 1 && naming[0].selector == "" && naming[0].mode != "audit" && has == naming[0].remove:
				t.Fatalf("%s %s was not repaired", field, name)
			}
		}
	}
}

func TestThePromisesHoldWhateverOthersDo(t *testing.T) {
	w := newWorld(t)
	w.scope = revision.Scope{Namespace: w.ns, AlsoScan: []string{"cm"}}
	const manifest = "{apiVersion: v1, kind: ConfigMap, data: {k: v}, metadata: {name: c0, namespace: $NS, labels: {bystander: v}, annotations: {bystander: v}}}"
	rapid.Check(t, func(t *rapid.T) {
		w.t = t
		w.Actor = server.Actor(t)
		ref := w.Create(w.expand(manifest))[0]
		var rules []rule
		entry := func(value string) string {
			return fmt.Sprintf("%s: {%s: %s}", anyField.Draw(t, "field"), anyName.Draw(t, "name"), value)
		}
		quoted := func() string { return fmt.Sprintf("%q", anyValue.Draw(t, "value")) }
		sync := func(t *rapid.T) {
			w.Prune = rapid.Bool().Draw(t, "prune")
			w.Guard = rapid.SampledFrom([]revision.GuardMode{revision.GuardOff, revision.GuardAlways}).Draw(t, "guard")
			var specs []string
			for _, r := range rules {
				specs = append(specs, r.spec())
			}
			before := w.Get(ref)
			w.converge(specs...) // 4
			checkPromises(t, w, rules, before, w.Get(ref))
		}
		t.Repeat(map[string]func(*rapid.T){
			"sync": sync,
			"change the policies and sync": func(t *rapid.T) {
				rules = rapid.SliceOfN(anyRule, 0, 5).Draw(t, "rules")
				sync(t)
			},
			"sync, and a rival applies without force": func(t *rapid.T) {
				sync(t)
				checkUnforcedApplies(t, w, rules, ref)
			},
			"a rival patches":       func(*rapid.T) { w.Patch(ref, "patcher", "{"+entry(quoted())+"}") },
			"a rival deletes a key": func(*rapid.T) { w.Patch(ref, "patcher", "{"+entry("null")+"}") },
			"a rival applies":       func(*rapid.T) { w.Apply(ref, "applier", entry(quoted())) },
			"a rival applies no keys": func(t *rapid.T) {
				w.Apply(ref, "applier", rapid.SampledFrom([]string{"labels: {}", "annotations: {}", ""}).Draw(t, "body"))
			},
			"managedFields are dropped": func(*rapid.T) { w.Patch(ref, "stripper", "{managedFields: [{}]}") },
			"every key is disowned":     func(*rapid.T) { w.Disown(ref) },
			"we are left a stale claim": func(t *rapid.T) {
				w.Patch(ref, "webhook", fmt.Sprintf(`{managedFields: [{manager: %s, operation: Apply, apiVersion: v1, fieldsType: FieldsV1,
					fieldsV1: {"f:metadata": {"f:%s": {"f:dropped": {}}}}}]}`, w.Manager, anyField.Draw(t, "field")))
			},
			"the object is replaced": func(t *rapid.T) {
				u := w.Get(ref)
				keys := rapid.MapOf(anyName, anyValue).Draw(t, "keys")
				keys["bystander"] = "v"
				u.SetLabels(keys)
				u.SetAnnotations(maps.Clone(keys))
				u.SetManagedFields(nil)
				resource, _ := w.Resource(ref)
				_, err := resource.Update(w.ctx, u, metav1.UpdateOptions{FieldManager: "kubectl-replace"})
				sandbox.Must(t, err)
			},
			"the object is re-created": func(*rapid.T) {
				w.Delete(ref)
				w.Create(w.expand(manifest))
			},
		})
	})
}
