//go:build unix

package main

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

const (
	soakNodes      = 4
	soakNodePolicy = `target: {kinds: Node, selector: soak=$NS}, labels: {pool: gpu}, taints: {"dedicated:NoSchedule": gpu}, preserve: {taints: "*", identity: name}`
)

var (
	soakStartup   = parseTaint(startupTaint)
	soakDedicated = parseTaint("dedicated=gpu:NoSchedule")
	soakHandSet   = parseTaint("hand=set:NoSchedule")
)

func (s *soak) nodeName(i int) string { return fmt.Sprint(s.ns, "-", i) }

func (s *soak) registerNode(name string, taints ...corev1.Taint) {
	s.operation++
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"soak": s.ns}, Annotations: map[string]string{"operation": strconv.Itoa(s.operation)}}
	_, err := s.Client.CoreV1().Nodes().Create(s.t.Context(), &corev1.Node{ObjectMeta: meta, Spec: corev1.NodeSpec{Taints: taints}}, metav1.CreateOptions{})
	sandbox.Must(s.t, err)
}

func (s *soak) addNodes() {
	for i := range soakNodes {
		s.registerNode(s.nodeName(i), soakStartup, soakHandSet)
		s.t.Cleanup(func() { s.Delete("Node/" + s.nodeName(i)) })
	}
	s.Follow("Node", "soak="+s.ns, s.history.addNode)
}

// meddleWithANode has it register again, or edits its taints as the node controller, a provisioner or a person would.
func (s *soak) meddleWithANode() {
	name, nodes := s.nodeName(s.random.IntN(soakNodes)), s.Client.CoreV1().Nodes()
	if s.random.IntN(4) == 0 {
		s.Delete("Node/" + name)
		s.registerNode(name, soakStartup)
		return
	}
	s.operation++
	passing := corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TimeAdded: &metav1.Time{Time: time.Unix(int64(s.operation), 0)}}
	toggled := pick(s.random, passing, passing, passing, soakDedicated, soakHandSet)
	sandbox.Must(s.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(s.t.Context(), name, metav1.GetOptions{})
		sandbox.Must(s.t, err)
		if had := len(node.Spec.Taints); hasTaint(node, toggled) || toggled == passing {
			if node.Spec.Taints = withoutTaints(node, toggled); len(node.Spec.Taints) == had {
				node.Spec.Taints = append(node.Spec.Taints, toggled)
			}
		}
		node.Annotations["operation"] = strconv.Itoa(s.operation)
		_, err = nodes.Update(s.t.Context(), node, metav1.UpdateOptions{FieldManager: "rival"})
		return err
	}))
}

func hasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return len(withoutTaints(node, taint)) < len(node.Spec.Taints)
}

func withoutTaints(node *corev1.Node, taints ...corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return t.MatchTaint(&other) })
	})
}

func isWhole(node *corev1.Node) bool {
	return node.Labels["pool"] == "gpu" && hasTaint(node, soakDedicated) && hasTaint(node, soakHandSet)
}

// addNode checks one write of metadrift's to a Node.
func (h *history) addNode(was, is *unstructured.Unstructured) {
	if was == nil || is == nil || operationOf(was) != operationOf(is) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.writes++
	var before, after corev1.Node
	for u, node := range map[*unstructured.Unstructured]*corev1.Node{was: &before, is: &after} {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, node); err != nil {
			h.fail("%v", err)
		}
	}
	gone := func(taint corev1.Taint) bool { return hasTaint(&before, taint) && !hasTaint(&after, taint) }
	ours := []corev1.Taint{soakStartup, soakDedicated, soakHandSet}
	var broken string
	switch {
	case !reflect.DeepEqual(withoutTaints(&before, ours...), withoutTaints(&after, ours...)):
		broken = "a foreign taint was lost, changed or brought back"
	case gone(soakDedicated), gone(soakHandSet), !hasTaint(&before, soakStartup) && hasTaint(&after, soakStartup):
		broken = "a taint was dropped, or the startup taint put back"
	case before.Labels["pool"] != after.Labels["pool"] && !hasTaint(&after, soakDedicated):
		broken = "it got its label without its taint"
	case gone(soakStartup) && !isWhole(&after):
		broken = "the startup taint was lifted before it was whole"
	default:
		return
	}
	h.fail("Node %s: %s:\nbefore %v %v\nafter  %v %v", after.Name, broken, before.Labels, before.Spec.Taints, after.Labels, after.Spec.Taints)
}

// firstWrongNode names one that is not whole, or that still has its startup taint, or returns "".
func (s *soak) firstWrongNode() string {
	for i := range soakNodes {
		node, err := s.Client.CoreV1().Nodes().Get(s.t.Context(), s.nodeName(i), metav1.GetOptions{})
		if sandbox.Must(s.t, err); !isWhole(node) || hasTaint(node, soakStartup) {
			return fmt.Sprintf("Node %s has %v and %v", node.Name, node.Labels, node.Spec.Taints)
		}
	}
	return ""
}
