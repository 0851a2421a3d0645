package reconcile_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"pgregory.net/rapid"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/revision"
)

const startupTaint = "metadrift.dev/uninitialized"

func (w *world) addNode(taints ...string) {
	var list []string
	for _, key := range taints {
		list = append(list, "{effect: NoSchedule, key: "+key+"}")
	}
	w.Create(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {bystander: v}}, spec: {taints: [%s]}}", w.ns, strings.Join(list, ",")))
}

func (w *world) node() *corev1.Node {
	node, err := w.Client.CoreV1().Nodes().Get(w.ctx, w.ns, metav1.GetOptions{})
	sandbox.Must(w.t, err)
	return node
}

// taints leaves out the one that the server gives every new Node.
func (w *world) taints() map[string]string {
	values := map[string]string{}
	for _, taint := range w.node().Spec.Taints {
		values[taint.Key] = taint.Value
	}
	delete(values, corev1.TaintNodeNotReady)
	return values
}

// taint sets one as kubectl or a controller does, or with no effect, removes it.
func (w *world) taint(taint corev1.Taint) {
	sandbox.Must(w.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node := w.node()
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(other corev1.Taint) bool { return other.Key == taint.Key })
		if taint.Effect != "" {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
		_, err := w.Client.CoreV1().Nodes().Update(w.ctx, node, metav1.UpdateOptions{FieldManager: "rival"})
		return err
	}))
}

func onNode(spec string) string { return "target: {kinds: Node, names: $NS}, " + spec }

// nodeController adds and removes a taint of its own just before the first few of our writes. It returns the ones that it has left.
func (w *world) nodeController(writes int) (left func() map[string]bool) {
	var mu sync.Mutex
	on := map[string]bool{}
	w.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if sandbox.Verb(r) == http.MethodPatch && strings.Contains(r.URL.Path, "/nodes/") && writes > 0 {
			writes--
			taint := corev1.Taint{Key: fmt.Sprint("node.kubernetes.io/passing-", writes%2), TimeAdded: &metav1.Time{Time: time.Unix(1e9, 0)}}
			if on[taint.Key] = !on[taint.Key]; on[taint.Key] {
				taint.Effect = corev1.TaintEffectNoExecute
			}
			w.taint(taint)
		}
		return false
	})
	return func() map[string]bool {
		mu.Lock()
		defer mu.Unlock()
		writes = 0
		return maps.Clone(on)
	}
}

func (w *world) checkForeignTaints(want map[string]bool) {
	taints := w.node().Spec.Taints
	for key, wanted := range want {
		at := slices.IndexFunc(taints, func(taint corev1.Taint) bool { return taint.Key == key })
		if at >= 0 != wanted || wanted && (taints[at].TimeAdded == nil || taints[at].TimeAdded.Unix() != 1e9) {
			w.t.Fatalf("the controller left %v, and the Node has %v", want, taints)
		}
	}
}

func TestANodeThatIsTooBusyForAResourceVersionKeepsItsForeignTaints(t *testing.T) {
	w := newWorld(t)
	w.addNode(startupTaint)
	left := w.nodeController(6)
	spec := onNode(`labels: {pool: gpu}, taints: {"dedicated:NoSchedule": gpu}`)
	contains(t, results(w.sync(spec)), "dedicated:NoSchedule set failed")
	w.checkForeignTaints(left())
	equal(t, w.node().Labels["pool"], "")

	left = w.nodeController(5)
	w.converge(spec)
	w.checkForeignTaints(left())
	if taints := w.taints(); taints["dedicated"] != "gpu" || slices.Contains(slices.Collect(maps.Keys(taints)), startupTaint) {
		t.Fatalf("got %v", taints)
	}
}

func TestTheGuardLetsOnlyOurTaintsChange(t *testing.T) {
	w := newWorld(t)
	w.addNode("foreign")
	spec := onNode(`taints: {"dedicated:NoSchedule": gpu}`)
	for want, mutate := range map[string]func(*unstructured.Unstructured) error{
		"also change spec.unschedulable": func(u *unstructured.Unstructured) error {
			return unstructured.SetNestedField(u.Object, true, "spec", "unschedulable")
		},
		"also change spec.taints": func(u *unstructured.Unstructured) error {
			taints, _, err := unstructured.NestedSlice(u.Object, "spec", "taints")
			return errors.Join(err, unstructured.SetNestedSlice(u.Object, taints[1:], "spec", "taints"))
		},
	} {
		remove := w.Webhook("Node", mutate)
		contains(t, w.sync(spec).Findings, want)
		equal(t, fmt.Sprint(w.taints()), "map[foreign:]")
		remove()
	}
	w.Guard = revision.GuardAlways
	w.converge(spec)
	equal(t, fmt.Sprint(w.taints()), "map[dedicated:gpu foreign:]")
}

func TestARefusedTaintHoldsItsPolicysLabelsAndTheLift(t *testing.T) {
	w := newWorld(t)
	w.addNode(startupTaint)
	w.Guard = revision.GuardOff
	w.Webhook("Node", func(u *unstructured.Unstructured) error {
		if strings.Contains(fmt.Sprint(u.Object["spec"]), "dedicated") {
			return errors.New("no such taint here")
		}
		return nil
	})
	r := w.sync(onNode(`labels: {pool: gpu}, taints: {"dedicated:NoSchedule": gpu}`), onNode("labels: {rack: r7}"))
	equal(t, strings.ReplaceAll(results(r), w.ns+" ", ""), "pool set blocked; rack set done; dedicated:NoSchedule set failed; "+startupTaint+":NoSchedule lift blocked")
	equal(t, fmt.Sprint(w.node().Labels, w.taints()), "map[bystander:v rack:r7] map["+startupTaint+":]")
}

func TestAnInheritedValueOutlastsAFailedWriteAndAMeantRemovalStands(t *testing.T) {
	w := newWorld(t)
	spec := onNode(`preserve: {labels: rack, taints: "*", identity: name, removals: accept}`)
	w.addNode("dedicated")
	w.Patch("Node/"+w.ns, "kubectl-label", "{labels: {rack: r7}}")
	w.converge(spec)
	w.Delete("Node/" + w.ns)
	w.addNode()
	w.proxy.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/nodes/") && sandbox.Refuse(rw, http.StatusInternalServerError, metav1.StatusReasonInternalError)
	})
	contains(t, results(w.sync(spec)), "rack put-back failed")
	w.proxy.Intercept(nil)
	w.sync(spec)
	equal(t, fmt.Sprint(w.node().Labels["rack"], w.taints()), "r7map[dedicated:]")

	w.Patch("Node/"+w.ns, "kubectl-label", "{labels: {rack: null}}")
	w.taint(corev1.Taint{Key: "dedicated"})
	equal(t, results(w.sync(spec)), "")
	w.Delete("Node/" + w.ns)
	w.addNode()
	equal(t, results(w.sync(spec)), "")
}

// taintRule is a policy on one taint, which the checks read directly.
type taintRule struct {
	name, value, mode string
	remove            bool
}

func (r taintRule) spec() string {
	if r.remove {
		return onNode(fmt.Sprintf("remove: {taints: %s}, mode: %s", r.name, r.mode))
	}
	return onNode(fmt.Sprintf(`taints: {"%s:NoSchedule": %q}, labels: {%[1]s: v}, mode: %[3]s`, r.name, r.value, r.mode))
}

var anyTaintRule = rapid.Custom(func(t *rapid.T) taintRule {
	return taintRule{
		anyName.Draw(t, "name"), anyValue.Draw(t, "value"), rapid.SampledFrom([]string{"restore", "enforce", "fill", "audit"}).Draw(t, "mode"),
		rapid.IntRange(0, 4).Draw(t, "remove") == 4,
	}
})

// checkTaints takes, in written, the values that are there because we wrote them. It keeps that up to date.
func checkTaints(t *rapid.T, rules []taintRule, prune bool, written, before, after map[string]string) (whole bool) {
	whole = true
	for _, name := range []string{"a", "b", "c"} {
		old, had := before[name]
		now, has := after[name]
		mine, wrote := written[name]
		ours := had && wrote && mine == old
		rule := taintRule{mode: "none"}
		if at := slices.IndexFunc(rules, func(r taintRule) bool { return r.name == name }); at >= 0 {
			rule = rules[at]
		}
		sets := !rule.remove && rule.mode != "audit" && rule.mode != "none"
		want, wanted := old, had
		switch {
		case rule.remove && rule.mode != "audit", rule.mode == "none" && ours && prune:
			want, wanted = "", false
		case sets && (!had || rule.mode == "enforce" || rule.mode == "restore" && ours):
			want, wanted = rule.value, true
		}
		if has != wanted || now != want {
			t.Fatalf("%s was %q (%v) and is %q (%v), want %q (%v)", name, old, had, now, has, want, wanted)
		}
		if whole = whole && (!sets || rule.mode == "fill" || now == rule.value); !has {
			delete(written, name)
		} else if !had || now != old {
			written[name] = now
		}
	}
	return whole
}

func TestThePromisesHoldForTaints(t *testing.T) {
	w := newWorld(t)
	w.scope = revision.Scope{AlsoScan: []string{"Node"}, Name: w.ns}
	rapid.Check(t, func(t *rapid.T) {
		w.t, w.Actor = t, server.Actor(t)
		w.addNode(startupTaint)
		var rules []taintRule
		written := map[string]string{}
		sync := func(t *rapid.T) {
			w.Prune, w.Ledger = rapid.Bool().Draw(t, "prune"), false
			w.Guard = rapid.SampledFrom([]revision.GuardMode{revision.GuardOff, revision.GuardAlways}).Draw(t, "guard")
			var specs []string
			for _, r := range rules {
				specs = append(specs, r.spec())
			}
			before, left := w.taints(), w.nodeController(rapid.IntRange(0, 2).Draw(t, "races"))
			w.converge(specs...)
			w.checkForeignTaints(left())
			after := w.taints()
			whole := checkTaints(t, rules, w.Prune, written, before, after)
			_, waited := before[startupTaint]
			if _, waits := after[startupTaint]; waits != (waited && !whole) || w.node().Labels["bystander"] != "v" {
				t.Fatalf("whole is %v, and %v became %v", whole, before, w.node())
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"sync": sync,
			"change the policies and sync": func(t *rapid.T) {
				rules = rapid.SliceOfNDistinct(anyTaintRule, 0, 3, func(r taintRule) string { return r.name }).Draw(t, "rules")
				sync(t)
			},
			"a rival sets a taint": func(t *rapid.T) {
				name := anyName.Draw(t, "name")
				w.taint(corev1.Taint{Key: name, Value: "their-" + anyValue.Draw(t, "value") + "1", Effect: corev1.TaintEffectNoSchedule})
				delete(written, name)
			},
			"a rival removes a taint":      func(t *rapid.T) { w.taint(corev1.Taint{Key: anyName.Draw(t, "name")}) },
			"the startup taint comes back": func(*rapid.T) { w.taint(corev1.Taint{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}) },
			"a rival applies":              func(*rapid.T) { w.Apply("Node/"+w.ns, "applier", "annotations: {applied: v}") },
			"the Node registers again": func(*rapid.T) {
				w.Delete("Node/" + w.ns)
				w.addNode(startupTaint)
			},
		})
	})
}
