package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func TestNoPodReachesANodeBeforeItsTaint(t *testing.T) {
	t.Parallel()
	c, err := sandbox.Start(t.Context(), t.Output())
	sandbox.Must(t, err)
	t.Cleanup(c.Stop)
	s := newSiteOn(t, c, gpuPolicy)
	s.RunScheduler(t.Output())
	s.RunControllers(t.Output(), "nodelifecycle", "taint-eviction-controller")
	s.start()

	var mu sync.Mutex
	var selectableButUntainted []string
	s.Follow("Node", "pool=gpu", func(_, node *unstructured.Unstructured) {
		mu.Lock()
		defer mu.Unlock()
		if node != nil && !strings.Contains(fmt.Sprint(node.Object["spec"]), "key:dedicated") {
			selectableButUntainted = append(selectableButUntainted, node.GetName())
		}
	})

	const nodes, intruders = 200, 20
	addPod := func(name, spec string) {
		s.Create(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, labels: {role: %.7[1]s}}, "+
			"spec: {containers: [{name: c, image: i}], %[3]s}}", name, s.ns, spec))
	}
	// landed registers the Nodes, and counts the Pods that are on one by the time that a Pod which belongs there is.
	landed := func(round string, taints ...string) int {
		for i := range nodes {
			s.register(fmt.Sprint("gpu-", round, i), "", taints...)
		}
		last := fmt.Sprint("gpu-", round, nodes-1)
		s.awaitTaints(last, "dedicated=gpu:NoSchedule")
		addPod("trainer-"+round, "tolerations: [{key: dedicated, value: gpu}], nodeSelector: {pool: gpu, kubernetes.io/hostname: "+last+"}")
		isPending := func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" }
		sandbox.Eventually(t, "the scheduler has placed the Pod that tolerates the taint", func() bool { return !slices.ContainsFunc(s.pods("role=trainer"), isPending) })
		return len(slices.DeleteFunc(s.pods("role=intrude"), isPending))
	}
	for i := range intruders {
		addPod(fmt.Sprint("intruder-", i), "")
	}
	if n := landed("a", startupTaint); n > 0 {
		t.Errorf("%d Pods landed on Nodes that registered with the startup taint", n)
	}
	t.Logf("without the startup taint, %d of %d pending Pods landed on %d Nodes", landed("b"), intruders, nodes)

	mu.Lock()
	defer mu.Unlock()
	if len(selectableButUntainted) > 0 {
		t.Errorf("these had their label without their taint: %v", selectableButUntainted)
	}
}
