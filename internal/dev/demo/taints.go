package demo

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func lostTaint(c *scene) {
	register := func(taints string) {
		c.CreateAs("kubelet", `{apiVersion: v1, kind: Node, metadata: {name: gpu-9, labels: {kubernetes.io/hostname: gpu-9}},
			status: {allocatable: {pods: "10"}, conditions: [{type: Ready, status: "True"}]}, spec: {providerID: "demo:///gpu-9", taints: [`+taints+"]}}")
	}
	addPod := func(name, tolerations string) {
		c.Create(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: default}, spec: {containers: [{name: c, image: i}],
			nodeSelector: {kubernetes.io/hostname: gpu-9}, tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}, %s]}}`, name, tolerations))
	}
	landed := func(name string) bool {
		pod, err := c.Client.CoreV1().Pods("default").Get(context.Background(), name, metav1.GetOptions{})
		sandbox.Must(c.t, err)
		return pod.Spec.NodeName != ""
	}
	c.RunScheduler(io.Discard)
	register("{key: dedicated, value: gpu, effect: NoSchedule}")
	addPod("intruder", "")
	c.say("A GPU Node is reserved by a taint that someone set by hand. It is deleted, and registers again without it.")
	c.Delete("Node/gpu-9")
	register("")
	sandbox.Eventually(c.t, "the Pod has landed", func() bool { return landed("intruder") })
	c.verify("the scheduler has put an ordinary Pod on the reserved machine", landed("intruder"))

	c.Delete("Pod/default/intruder")
	c.PatchObject("Node/gpu-9", "kubectl-taint", "{spec: {taints: [{key: dedicated, value: gpu, effect: NoSchedule}]}}")
	addPod("intruder", "")
	const library = "policies/library/node-labels"
	c.say("Once more, with the library's node-labels, and a kubelet that registers with the startup taint.\n\n$ metadrift run --path " + library + " &")
	daemon, err := sandbox.StartProcess(c.command("run", "--path", library, "--field-manager", "whole", "--listen=", "--log-format=text"),
		filepath.Join(sandbox.TempDir(c.t), "log"))
	sandbox.Must(c.t, err)
	c.t.Cleanup(daemon.Kill)
	sandbox.Eventually(c.t, "the daemon has swept", func() bool { return strings.Contains(daemon.Output(), "sweep finished") })
	c.Delete("Node/gpu-9")
	register("{key: metadrift.dev/uninitialized, effect: NoSchedule}")
	addPod("trainer", "{key: dedicated, value: gpu}")
	sandbox.Eventually(c.t, "the Node is in use", func() bool { return landed("trainer") && strings.Contains(daemon.Output(), "action=lift") })
	c.showRepairs(daemon)
	c.verify("the Pod that tolerates the taint is on the Node, and the other is still pending", !landed("intruder"))
}

func (c *scene) showRepairs(daemon *sandbox.Process) {
	for line := range strings.Lines(daemon.Output()) {
		if _, rest, _ := strings.Cut(line, "level=INFO "); strings.HasPrefix(rest, "msg=repaired") {
			fmt.Fprint(c.Out, rest)
		}
	}
}
