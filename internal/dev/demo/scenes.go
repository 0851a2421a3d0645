package demo

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// Scenes are in the order that they are played.
var Scenes = []Scene{
	{"wiped-annotations", wipedAnnotations},
	{"owner-labels", ownerLabels},
	{"webhook-rollout", webhookRollout},
	{"template-leak", templateLeak},
	{"node-reregistered", nodeReregistered},
	{"live-repair", liveRepair},
	{"hand-set-label", handSetLabel},
	{"lost-taint", lostTaint},
	{"pull-request", pullRequest},
	{"helm-upgrade", helmUpgrade},
	{"runaway", runaway},
	{"bad-merge-undone", badMergeUndone},
}

const capi = "cluster.x-k8s.io/"

func wipedAnnotations(c *scene) {
	const machine = "DevMachine/default/workers-7d9f-a"
	c.create("wiped-annotations")
	before := c.Get(machine).GetAnnotations()
	c.say("An upgrade leaves a machine's annotations with no owner. A controller applies an\n" +
		"empty annotations map, and later applies without one. The server deletes them all.")
	c.Disown(machine)
	c.Apply(machine, "capi-machineset", "annotations: {}")
	c.Apply(machine, "capi-machineset", "")
	c.verify("all four annotations are gone", len(before) == 4 && len(c.Get(machine).GetAnnotations()) == 0)
	c.repair()
	c.verify("they are back, from the MachineSet and its template", maps.Equal(c.Get(machine).GetAnnotations(), before))
	c.Apply(machine, "capi-machineset", "annotations: {}")
	c.Apply(machine, "capi-machineset", "")
	c.verify("now that they have an owner, the same two applies leave them alone", maps.Equal(c.Get(machine).GetAnnotations(), before))
}

// specs records what a rollout would follow from.
func (c *scene) specs(refs []string) (all []any) {
	for _, ref := range refs {
		u := c.Get(ref)
		all = append(all, u.Object["spec"], u.GetGeneration())
	}
	return all
}

func ownerLabels(c *scene) {
	refs := c.create("owner-labels")
	before := c.specs(refs)
	c.say("These objects are older than the labels that Cluster API now finds them by,\nand someone has edited one by hand.")
	c.repair()
	c.verify("the worker names its cluster, set and deployment", c.hasLabels("Machine/default/workers-7d9f-a",
		map[string]string{capi + "cluster-name": "prod", capi + "set-name": "workers-7d9f", capi + "deployment-name": "workers", "pool": "workers"}))
	c.verify("the control plane's long name is hashed as Cluster API hashes it", c.hasLabels("Machine/default/control-plane-a",
		map[string]string{capi + "cluster-name": "prod", capi + "control-plane": "", capi + "control-plane-name": "hash_2W8PhQ_z"}))
	c.verify("no spec or generation changed, so nothing rolls out", reflect.DeepEqual(c.specs(refs), before))
}

func webhookRollout(c *scene) {
	const deployment = "MachineDeployment/default/legacy"
	path := []string{"spec", "template", "spec", "version"}
	version := func(u *unstructured.Unstructured) string {
		v, _, err := unstructured.NestedString(u.Object, path...)
		sandbox.Must(c.t, err)
		return v
	}
	refs := c.create("webhook-rollout")
	before := c.specs(refs)
	c.Webhook("MachineDeployment", func(u *unstructured.Unstructured) error {
		return unstructured.SetNestedField(u.Object, "v"+strings.TrimPrefix(version(u), "v"), path...)
	})
	c.say("An old MachineDeployment lacks a label. On any update, a webhook turns its version\n" +
		"1.21.1 into v1.21.1, which would replace every machine.")
	c.metadrift(1, "diff")
	out := c.metadrift(1, "sync")
	c.verify("the write was blocked, and the spec is as it was",
		strings.Contains(out, "blocked") && reflect.DeepEqual(c.specs(refs), before))
	c.Patch(deployment, "kubectl-label", "{labels: {"+capi+"cluster-name: prod}}")
	c.verify("the plain patch that kubectl label sends does change it, to v1.21.1", version(c.Get(deployment)) == "v1.21.1")
}

func templateLeak(c *scene) {
	refs := c.create("template-leak")
	before := c.specs(refs)
	c.say("One policy gives each object a label of its own. A controller once let such labels\n" +
		"leak into a shared template, and so started a rollout.")
	c.repair()
	for _, color := range []string{"blue", "green"} {
		c.verify(color+"-1 has only its own deployment's name", c.hasLabels("MachineSet/default/"+color+"-1",
			map[string]string{capi + "cluster-name": "prod", capi + "deployment-name": color, "pool": color}))
	}
	c.verify("the Deployment has its Namespace's team", c.hasLabels("Deployment/shop/checkout", map[string]string{"team": "payments"}))
	c.verify("no template or generation changed", reflect.DeepEqual(c.specs(refs), before))
}

// reregister deletes the Node, and creates it again as a kubelet would.
func (c *scene) reregister() {
	c.Delete("Node/worker-1")
	c.Create("{apiVersion: v1, kind: Node, metadata: {name: worker-1, labels: {kubernetes.io/hostname: worker-1}}}")
}

func nodeReregistered(c *scene) {
	c.create("node-reregistered")
	before := c.Get("Node/worker-1").GetLabels()
	c.say("A stopped VM's Node is deleted. It registers again without its role, and without\n" +
		"the label that the logging DaemonSet selects on.")
	c.reregister()
	c.repair()
	c.verify("the Node has all its labels again", c.hasLabels("Node/worker-1", before))
	c.verify("a second sync has nothing to do", strings.Contains(c.metadrift(0, "sync"), "0 drifted, 0 written"))
}

func liveRepair(c *scene) {
	c.create("node-reregistered")
	before := c.Get("Node/worker-1").GetLabels()
	c.say("The same Node again, but now the daemon is watching.\n\n$ metadrift run &")
	daemon, err := sandbox.StartProcess(c.command("run", "--listen=", "--log-format=text"), filepath.Join(sandbox.TempDir(c.t), "log"))
	sandbox.Must(c.t, err)
	c.t.Cleanup(daemon.Kill)
	sandbox.Eventually(c.t, "the daemon has swept", func() bool { return strings.Contains(daemon.Output(), "sweep finished") })
	events, err := c.Client.CoreV1().Nodes().Watch(context.Background(),
		metav1.ListOptions{ResourceVersion: c.Get("Node/worker-1").GetResourceVersion(), TimeoutSeconds: new(int64(60))})
	sandbox.Must(c.t, err)
	defer events.Stop()
	c.reregister()
	registered := time.Now()
	for event := range events.ResultChan() {
		if event.Type == watch.Modified {
			break
		}
	}
	took := time.Since(registered)
	sandbox.Must(c.t, daemon.Signal(syscall.SIGTERM))
	<-daemon.Done()
	c.showRepairs(daemon)
	c.verify(fmt.Sprintf("the labels were back %d ms after the Node registered", took.Milliseconds()), c.hasLabels("Node/worker-1", before))
}

func handSetLabel(c *scene) {
	c.create("node-reregistered")
	sync := []string{"sync", "--path", "policies/library/node-labels", "--field-manager", "by-hand"}
	rack := func() string { return c.Get("Node/worker-1").GetLabels()["rack"] }
	c.say("Someone labels the Node by hand. The value is not in Git, but the library's node-labels policy preserves it.\n\n" +
		"$ kubectl label node worker-1 rack=r7")
	c.Patch("Node/worker-1", "kubectl-label", "{labels: {rack: r7}}")
	c.metadrift(0, sync...)
	c.say("The Node registers again.")
	c.reregister()
	c.metadrift(0, sync...)
	c.verify("the hand-set label is back", rack() == "r7")
	c.say("$ kubectl label node worker-1 rack-")
	c.Patch("Node/worker-1", "kubectl-label", "{labels: {rack: null}}")
	c.metadrift(0, sync...)
	c.verify("removed on purpose, it stays away", rack() == "")
}

func pullRequest(c *scene) {
	c.create("pull-request")
	const file = "examples/policies/base/nodes.yaml"
	text, err := os.ReadFile(filepath.Join(c.repo.Dir, file))
	sandbox.Must(c.t, err)
	c.repo.Git("checkout", "-b", "widen")
	c.repo.Commit(map[string]string{file: strings.Replace(string(text), `["worker-*"]`, `["worker-*", "gpu-*"]`, 1)})
	c.repo.Git("checkout", "main")
	c.say(`A pull request adds "gpu-*" to a policy's names. What would merging it do?`)
	out := c.metadrift(0, "plan", "--ref", "widen", "--base", "main")
	c.verify("the reviewer sees that a DaemonSet would land on the GPU Nodes",
		strings.Contains(out, "DaemonSet default/fluentd starts matching 3 Nodes"))
	c.verify("nothing was written", len(c.Get("Node/gpu-1").GetLabels()) == 0)
}
