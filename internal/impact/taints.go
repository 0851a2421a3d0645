package impact

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/policies"
)

// ViaTolerations is the Via of an effect that a taint has.
const ViaTolerations = "tolerations"

func taintOf(name, value string) corev1.Taint {
	key, effect := policies.Key{Field: policies.Taints, Name: name}.Taint()
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
}

// tolerates is for placing a Pod. With forGood it is for keeping it, which a toleration with tolerationSeconds does not.
func tolerates(tolerations []corev1.Toleration, taint corev1.Taint, forGood bool) bool {
	for _, t := range tolerations {
		if t.ToleratesTaint(logr.Discard(), &taint, true) {
			return !forGood || t.TolerationSeconds == nil // The controller goes by the first.
		}
	}
	return false
}

// changedTaints returns the names of those that come, go or get another value.
func (c Change) changedTaints() (names []string) {
	if c.Taints == nil {
		return nil
	}
	before := c.Object.Map(policies.Taints)
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(c.Taints)) {
		had, wasThere := before[name]
		if has, isThere := c.Taints[name]; had != has || wasThere != isThere {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// evicted is a Pod that does not tolerate some taints.
type evicted struct {
	pod       Selector
	taints    []string
	scheduled time.Time
}

// checkEvictions finds the Pods that the Node's new NoExecute taints would evict.
func (x *check) checkEvictions() {
	node := x.change.Object
	added := slices.DeleteFunc(x.change.changedTaints(), func(name string) bool {
		value, stays := x.change.Taints[name]
		return !stays || taintOf(name, value).Effect != corev1.TaintEffectNoExecute
	})
	if len(added) == 0 {
		return
	}
	onNode := cluster.Query{Node: node.Name, Whole: true, Fields: "spec.tolerations,status.conditions"}
	got := read(x, podKind.Kind, cluster.Digest[[]evicted]{
		Purpose: fmt.Sprint("evicted by ", added, x.change.Taints), Query: onNode,
		Add: func(all *[]evicted, o *policies.Object) error {
			var pod corev1.Pod
			err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Body, &pod)
			untolerated := slices.DeleteFunc(slices.Clone(added), func(name string) bool {
				return tolerates(pod.Spec.Tolerations, taintOf(name, x.change.Taints[name]), true)
			})
			if len(untolerated) > 0 && o.DeletionTimestamp == nil {
				*all = append(*all, evicted{Selector{podKind.Kind, o.Namespace, o.Name, ViaTolerations}, untolerated, scheduledAt(o, pod.Status)})
			}
			return err
		},
	}, x.recently())
	if got.Err != nil {
		gap := x.gap(podKind.Kind, podKind.Kind+"/*", Controllers, got.Err)
		gap.Taints = added
		x.Gaps = append(x.Gaps, gap)
	}
	for _, e := range got.Value {
		x.Effects = append(x.Effects, Effect{Selector: e.pod, Severity: Deletes, Keys: e.taints, ranBefore: e.scheduled.Before(node.CreationTimestamp.Time)})
	}
}

func scheduledAt(pod *policies.Object, status corev1.PodStatus) time.Time {
	for _, c := range status.Conditions {
		if c.Type == corev1.PodScheduled && !c.LastTransitionTime.IsZero() {
			return c.LastTransitionTime.Time
		}
	}
	return pod.CreationTimestamp.Time
}

// daemonSet is what decides where one has its Pods.
type daemonSet struct {
	Selector
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
}

func addDaemonSet(all *[]daemonSet, o *policies.Object) error {
	var body withSpec[workload]
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Body, &body)
	spec := body.Spec.Template.Spec
	*all = append(*all, daemonSet{Selector{o.Kind, o.Namespace, o.Name, ViaTolerations}, spec.affinity(), spec.Tolerations})
	return err
}

// admittedBy leaves out the taints that come and go, since they say nothing of where a DaemonSet belongs.
func (d daemonSet) admittedBy(node *policies.Object, taints map[string]string) bool {
	for name, value := range taints {
		taint := taintOf(name, value)
		passing := node.IsSystemTaint(policies.Key{Field: policies.Taints, Name: name})
		if !passing && taint.Effect != corev1.TaintEffectPreferNoSchedule && !tolerates(d.tolerations, taint, false) {
			return false
		}
	}
	return true
}

// checkDaemonSets finds those that select the Node, and would start or stop tolerating it.
func (x *check) checkDaemonSets() {
	node, changed := x.change.Object, x.change.changedTaints()
	if len(changed) == 0 {
		return
	}
	got := read(x, "DaemonSet.apps", cluster.Digest[[]daemonSet]{Purpose: "tolerations", Query: cluster.Query{Whole: true}, Add: addDaemonSet}, x.recently())
	if got.Err != nil {
		x.Gaps = append(x.Gaps, x.gap("DaemonSet.apps", "DaemonSet/*", Controllers, got.Err))
	}
	for _, d := range got.Value {
		selects, _ := d.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: x.change.After}}) // A bad term matches nothing.
		if starts := d.admittedBy(node, x.change.Taints); selects && starts != d.admittedBy(node, node.Map(policies.Taints)) {
			x.Effects = append(x.Effects, Effect{Selector: d.Selector, Starts: starts, Keys: changed})
		}
	}
}
