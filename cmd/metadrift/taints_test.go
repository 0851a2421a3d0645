package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/inspect"
	"github.com/metadrift/metadrift/internal/names"
)

const (
	startupTaint = "metadrift.dev/uninitialized:NoSchedule"
	gpuPolicy    = `target: {kinds: Node, names: "gpu-*"}, labels: {pool: gpu}, taints: {"dedicated:NoSchedule": gpu}`
)

// TestTaints has a cluster of its own, since every daemon lifts the startup taints of all of one.
func TestTaints(t *testing.T) {
	t.Parallel()
	c, err := sandbox.Start(t.Context(), t.Output())
	sandbox.Must(t, err)
	t.Cleanup(c.Stop)
	for name, test := range map[string]func(*site){
		"every command knows them":                       everyCommandKnowsTaints,
		"a lock keeps one":                               aLockKeepsATaint,
		"a NoExecute taint evicts no Pod unasked":        aTaintEvictsNoPodUnasked,
		"a Node that waits says why":                     aNodeThatWaitsSaysWhy,
		"a held revision or a Git outage keeps none out": nothingElseKeepsANodeOut,
		"a waiting Node is let in once its Pod has gone": aNodeIsLetInOnceItsPodHasGone,
		"a Node that no policy targets is let in":        anUntargetedNodeIsLetIn,
		"doctor prints the policy that keeps them":       doctorPrintsAPolicy,
		"what the library stored by name comes back":     whatWasStoredByNameComesBack,
	} {
		t.Run(name, func(t *testing.T) { test(newSiteOn(t, c, gpuPolicy)) })
	}
}

// register creates a Node as its kubelet would. A taint is KEY[=VALUE]:EFFECT.
func (s *site) register(name, providerID string, taints ...string) string {
	s.t.Helper()
	var list []string
	for _, text := range taints {
		taint := parseTaint(text)
		list = append(list, fmt.Sprintf("{key: %q, value: %q, effect: %s}", taint.Key, taint.Value, taint.Effect))
	}
	return s.CreateAs("kubelet", fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s}},
		spec: {providerID: %q, taints: [%s]}, status: {allocatable: {pods: "1000"}, conditions: [{type: Ready, status: "True"}]}}`,
		name, providerID, strings.Join(list, ", ")))[0]
}

func parseTaint(text string) corev1.Taint {
	keyAndValue, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(keyAndValue, "=")
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
}

// taintsOf leaves out not-ready, which the server gives every new Node.
func (s *site) taintsOf(name string) string {
	node, err := s.Client.CoreV1().Nodes().Get(s.t.Context(), name, metav1.GetOptions{})
	sandbox.Must(s.t, err)
	var all []string
	for _, taint := range node.Spec.Taints {
		if taint.Key != corev1.TaintNodeNotReady {
			all = append(all, taint.ToString())
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (s *site) awaitTaints(name, want string) {
	s.t.Helper()
	sandbox.Eventually(s.t, name+" has the taints "+want, func() bool { return s.taintsOf(name) == want })
}

func (s *site) hasTaints(name, want string) {
	s.t.Helper()
	if got := s.taintsOf(name); got != want {
		s.t.Fatalf("%s has the taints %q, want %q", name, got, want)
	}
}

// tryTaint sets a taint, or removes the one with this key if it has no effect.
func (s *site) tryTaint(name, text string) error {
	taint := parseTaint(text)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := s.Client.CoreV1().Nodes().Get(s.t.Context(), name, metav1.GetOptions{})
		sandbox.Must(s.t, err)
		if node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taint.Key }); taint.Effect != "" {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
		_, err = s.Client.CoreV1().Nodes().Update(s.t.Context(), node, metav1.UpdateOptions{FieldManager: "kubectl-taint"})
		return err
	})
}

func (s *site) taint(name, text string) { sandbox.Must(s.t, s.tryTaint(name, text)) }

func everyCommandKnowsTaints(s *site) {
	const before = "hand=v:NoSchedule legacy/a:NoSchedule tier=old:NoSchedule"
	s.register("gpu-1", "", append(strings.Fields(before), startupTaint)...)
	holds(s.t, exits(s.t, 0, program(s.t, s.Config, "capture", "nodes", "--keys", "hand")), "  taints:\n    \"hand:NoSchedule\": \"v\"")

	s.repo.Git("tag", "base")
	bad := s.push(gpuPolicy, `target: {kinds: Node}, mode: enforce, taints: {"tier:NoSchedule": new}, remove: {taints: "legacy/*"}, preserve: {taints: hand}`)
	holds(s.t, s.command(0, "plan", "--base", "base"), "~ taint tier:NoSchedule: old -> new", "- taint legacy/a:NoSchedule", "taint hand:NoSchedule is remembered")
	holds(s.t, s.command(1, "diff", "-o", "json"), `"field": "taints"`, `"key": "dedicated:NoSchedule"`)
	s.command(0, "sync", "--dry-run")
	s.hasTaints("gpu-1", "hand=v:NoSchedule legacy/a:NoSchedule "+startupTaint+" tier=old:NoSchedule")
	holds(s.t, s.command(0, "sync"), "+ taint dedicated:NoSchedule=gpu", "- taint "+startupTaint)
	s.hasTaints("gpu-1", "dedicated=gpu:NoSchedule hand=v:NoSchedule tier=new:NoSchedule")
	holds(s.t, s.cli("explain", "node/gpu-1", "--source", s.url), "taint dedicated:NoSchedule=gpu\n      owned by "+s.ns, "preserved")
	holds(s.t, s.cli("history", "--key", "tier"), "~ taint tier:NoSchedule: old -> new")
	refusal, _ := program(s.t, s.Config, "history", "--key", "tier=new:NoSchedule").CombinedOutput()
	holds(s.t, string(refusal), "give only the key")

	s.taint("gpu-1", "hand")
	holds(s.t, s.command(0, "sync"), "+ taint hand:NoSchedule=v  (missing, put-back")
	s.cli("forget", "node/gpu-1", "--keys", "hand")
	holds(s.t, s.command(0, "sync"), "0 written")

	s.t.Log("undo gives back what was there, and never the startup taint")
	s.push("target: {kinds: Node}, labels: {other: v}")
	s.cli("undo", bad, "--source", s.url)
	s.hasTaints("gpu-1", "legacy/a:NoSchedule tier=old:NoSchedule")

	s.t.Log("pruning takes only our own taints, and gives back the one that we overwrote")
	s.push(gpuPolicy, `target: {kinds: Node}, mode: enforce, taints: {"tier:NoSchedule": new}`)
	s.command(0, "sync")
	s.push("target: {kinds: Node}, labels: {other: v}")
	s.command(0, "sync", "--prune")
	s.hasTaints("gpu-1", "legacy/a:NoSchedule tier=old:NoSchedule")
	holds(s.t, s.command(0, "sync", "--prune"), "0 written")
}

func aLockKeepsATaint(s *site) {
	s.register("gpu-1", "", "dedicated=gpu:NoSchedule", "hand:NoSchedule", "node.kubernetes.io/unreachable:NoExecute", startupTaint)
	s.push(gpuPolicy + `, preserve: {taints: "*"}, lock: deny`)
	s.Create(exits(s.t, 0, program(s.t, s.Config, "locks", s.url, "--field-manager", s.ns)))
	sandbox.Eventually(s.t, "the lock is in force", func() bool {
		s.taint("gpu-1", "dedicated=gpu:NoSchedule")
		return strings.Contains(fmt.Sprint(s.tryTaint("gpu-1", "dedicated")), "removes taint dedicated:NoSchedule")
	})
	holds(s.t, fmt.Sprint(s.tryTaint("gpu-1", "hand")), "removes taint hand:NoSchedule")
	s.taint("gpu-1", "node.kubernetes.io/unreachable")
	s.command(0, "sync")
	s.hasTaints("gpu-1", "dedicated=gpu:NoSchedule hand:NoSchedule")
	sandbox.Must(s.t, s.Client.AdmissionregistrationV1().ValidatingAdmissionPolicies().DeleteCollection(s.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	sandbox.Eventually(s.t, "the lock is gone", func() bool { return s.tryTaint("gpu-1", "hand") == nil })
}

func aTaintEvictsNoPodUnasked(s *site) {
	s.register("gpu-1", "")
	for name, tolerations := range map[string]string{
		"web": "", "brief": "{key: dedicated, operator: Exists, effect: NoExecute, tolerationSeconds: 60}", "trainer": "{key: dedicated, value: gpu}",
	} {
		s.Create(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s}, spec: {nodeName: gpu-1, tolerations: [%s], "+
			"containers: [{name: c, image: i}]}}", name, s.ns, tolerations))
	}
	s.Create(s.expand(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: logs, namespace: $NS}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}`))
	const evicting = `target: {kinds: Node}, labels: {pool: gpu}, taints: {"dedicated:NoExecute": gpu}`
	s.push("target: {kinds: Node}, labels: {other: v}")
	s.repo.Git("tag", "base")
	s.push(evicting)
	plan := s.command(0, "plan", "--base", "base")
	holds(s.t, plan, s.expand("Pod $NS/web would be evicted from Node gpu-1"), s.expand("Pod $NS/brief would be evicted"),
		s.expand("DaemonSet $NS/logs would stop tolerating 1 Node: gpu-1"))
	out := s.command(1, "sync")
	holds(s.t, out, s.expand(`allowImpact: ["Pod/$NS/brief", "Pod/$NS/web"]`), "+ label pool=gpu")
	if s.hasTaints("gpu-1", ""); strings.Contains(plan+out, "trainer") {
		s.t.Fatalf("a Pod that tolerates it is named:\n%s%s", plan, out)
	}

	s.t.Log("nor when the Node registers again under its Pods")
	d := s.start()
	created := s.Get("Pod/" + s.ns + "/web").GetCreationTimestamp()
	sandbox.Eventually(s.t, "the Pods are older than a new Node", func() bool { return metav1.Now().Unix() > created.Unix()+1 })
	s.Delete("Node/gpu-1")
	s.register("gpu-1", "")
	sandbox.Eventually(s.t, "the Node has its label", func() bool { return s.Get("Node/gpu-1").GetLabels()["pool"] == "gpu" })
	d.sweep()
	s.hasTaints("gpu-1", "")
	s.push(evicting + `, allowImpact: "Pod/$NS/*"`)
	s.awaitTaints("gpu-1", "dedicated=gpu:NoExecute")
}

func (s *site) awaitNodeEvent(name, text string) {
	s.t.Helper()
	sandbox.Eventually(s.t, name+" has an Event with "+text, func() bool {
		events, err := s.Client.CoreV1().Events("").List(s.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		return err == nil && slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == "Uninitialized" && strings.Contains(e.Message, text) })
	})
}

func (s *site) statusShows(text string) {
	s.t.Helper()
	sandbox.Eventually(s.t, "status has "+text, func() bool { return strings.Contains(s.cli("status"), text) })
}

func aNodeThatWaitsSaysWhy(s *site) {
	s.push(gpuPolicy, `target: {kinds: Node, names: gpu-2}, labels: {rack: {expr: "lookup('ConfigMap', '$NS', 'racks').data.rack"}}`)
	d := s.start()
	s.register("gpu-2", "", startupTaint)
	s.awaitNodeEvent("gpu-2", `label "rack" is unknown`)
	s.statusShows("Node gpu-2 has kept its startup taint")
	d.metric("waiting_nodes 1")
	s.hasTaints("gpu-2", "dedicated=gpu:NoSchedule "+startupTaint)
	s.Create(s.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: racks, namespace: $NS}, data: {rack: r7}}"))
	s.awaitTaints("gpu-2", "dedicated=gpu:NoSchedule")
	d.metric("waiting_nodes 0")

	s.t.Log("a provisioner that puts it back starts no fight")
	for range 6 {
		s.taint("gpu-2", names.StartupTaints[1]+"=true:NoSchedule")
		s.awaitTaints("gpu-2", "dedicated=gpu:NoSchedule")
	}
	if strings.Contains(d.Output(), "undone") {
		s.t.Fatal("it was taken for a fight")
	}

	s.cli("pause")
	s.register("gpu-3", "", startupTaint)
	s.awaitNodeEvent("gpu-3", "metadrift resume")
	s.statusShows("Node gpu-3 has kept its startup taint")
	s.hasTaints("gpu-3", startupTaint)
	holds(s.t, s.cli("explain", "node/gpu-3"), "missing: its repair is paused", "uninitialized: its repair is paused")
	s.cli("resume")
	s.awaitTaints("gpu-3", "dedicated=gpu:NoSchedule")
	d.metric("node_wait_seconds 0")
}

func aNodeIsLetInOnceItsPodHasGone(s *site) {
	pod := s.Create(s.expand("{apiVersion: v1, kind: Pod, metadata: {name: old, namespace: $NS}, " +
		"spec: {nodeName: db-2, terminationGracePeriodSeconds: 0, containers: [{name: c, image: i}]}}"))[0]
	created := s.Get(pod).GetCreationTimestamp()
	sandbox.Eventually(s.t, "the Pod is older than a new Node", func() bool { return metav1.Now().Unix() > created.Unix()+1 })
	s.push(`target: {kinds: Node, names: db-2}, taints: {"dedicated:NoExecute": db}`)
	startReplica(s.t, s.Config, "run", s.url, "--state-namespace", s.ns).ready()
	s.register("db-2", "", startupTaint)
	sandbox.Eventually(s.t, "status names the Pod", func() bool {
		return strings.Contains(exits(s.t, 0, program(s.t, s.Config, "status", "--state-namespace", s.ns)), "Node db-2 has kept its startup taint")
	})

	s.t.Log("a sync of other policies does not let it in")
	other := sandbox.WriteFiles(s.t, s.t.TempDir(), map[string]string{"p.yaml": sandbox.Policies("kinds: Node, names: db-2", "labels: {rack: r1}")})
	holds(s.t, s.cli("sync", other), "+ label rack=r1", "not whole by the daemon's policies")
	s.hasTaints("db-2", startupTaint)

	s.Delete(pod)
	s.awaitTaints("db-2", "dedicated=db:NoExecute")
}

func nothingElseKeepsANodeOut(s *site) {
	s.add("a")
	s.add("b")
	s.pushWith("maxChanges: 1", gpuPolicy)
	d := s.start()
	s.pushWith("maxChanges: 1", gpuPolicy, team)
	d.logs("a change is held")
	s.register("gpu-4", "", startupTaint)
	s.awaitTaints("gpu-4", "dedicated=gpu:NoSchedule")

	d.stop()
	s.register("gpu-5", "", startupTaint)
	s.register("gpu-6", "", startupTaint)
	d = s.start()
	s.awaitTaints("gpu-5", "dedicated=gpu:NoSchedule")

	d.stop()
	s.gitDown.Store(true)
	s.register("gpu-7", "", startupTaint)
	s.start()
	s.awaitTaints("gpu-7", "dedicated=gpu:NoSchedule")
}

func anUntargetedNodeIsLetIn(s *site) {
	s.push(team)
	s.gitDown.Store(true)
	s.register("early", "", startupTaint)
	d := s.launch()
	s.awaitNodeEvent("early", "no revision is in force")
	d.metric("waiting_nodes 1")
	s.gitDown.Store(false)
	s.awaitTaints("early", "")
	s.register("late", "", startupTaint)
	s.awaitTaints("late", "")

	s.push(gpuPolicy)
	d.logs(`"trigger":"new revision"`)
	s.register("gpu-8", "", startupTaint)
	s.register("unmatched", "", startupTaint)
	s.awaitTaints("gpu-8", "dedicated=gpu:NoSchedule")
	s.awaitTaints("unmatched", "")
}

func doctorPrintsAPolicy(s *site) {
	const handSet = "dedicated=db:NoSchedule"
	s.register("db-1", "metal:///1", "node.kubernetes.io/unreachable:NoExecute")
	s.taint("db-1", handSet)
	s.Patch("Node/db-1", "kubectl-label", "{labels: {topology.kubernetes.io/zone: cellar}}")
	var diagnosis inspect.Diagnosis
	sandbox.Must(s.t, json.Unmarshal([]byte(exits(s.t, 1, program(s.t, s.Config, "doctor", "nodes", "-o", "json"))), &diagnosis))
	holds(s.t, fmt.Sprint(diagnosis.Findings), "labels [topology.kubernetes.io/zone]", "taints [dedicated:NoSchedule]")
	holds(s.t, exits(s.t, 1, program(s.t, s.Config, "doctor", "nodes")), diagnosis.Policy)

	s.repo.Commit(map[string]string{"p.yaml": diagnosis.Policy})
	s.cli("doctor", "nodes", "--source", s.url)
	s.command(0, "sync")
	s.Delete("Node/db-1")
	s.register("db-1", "metal:///1")
	s.command(0, "sync")
	s.hasTaints("db-1", handSet)
	holds(s.t, fmt.Sprint(s.Get("Node/db-1").GetLabels()), "zone:cellar")

	s.t.Log("what an earlier policy has set cannot be preserved, so doctor does not offer that")
	s.push(`target: {kinds: Node, names: db-1}, labels: {pool: db}`)
	s.command(0, "sync")
	s.repo.Commit(map[string]string{"p.yaml": diagnosis.Policy})
	out := exits(s.t, 1, program(s.t, s.Config, "doctor", "nodes", "--source", s.url, "--field-manager", s.ns, "--state-namespace", s.ns))
	if holds(s.t, out, "metadrift capture nodes --keys pool"); strings.Contains(out, `["pool"]`) {
		s.t.Fatalf("it offers to preserve the key:\n%s", out)
	}
}

func whatWasStoredByNameComesBack(s *site) {
	s.push(`target: {kinds: Node}, preserve: {labels: "rack", identity: name}`)
	for _, name := range []string{"gone", "living"} {
		s.Patch(s.register(name, "cloud:///"+name), "kubectl-label", "{labels: {rack: "+name+"}}")
	}
	s.command(0, "sync")
	s.Delete("Node/gone")
	library, err := os.ReadFile("../../policies/library/node-labels/policies.yaml")
	sandbox.Must(s.t, err)
	s.repo.Commit(map[string]string{"p.yaml": string(library)})
	s.start()
	rackOfNew := func(name, providerID string) string {
		ref := s.register(name, providerID, startupTaint)
		s.awaitTaints(name, "")
		defer s.Delete(ref)
		return s.Get(ref).GetLabels()["rack"]
	}
	s.Delete("Node/living")
	got := []string{rackOfNew("gone", "cloud:///gone"), rackOfNew("gone", "cloud:///other"), rackOfNew("living", "cloud:///new"), rackOfNew("renamed", "cloud:///living")}
	if want := []string{"gone", "", "", "living"}; !slices.Equal(got, want) {
		s.t.Fatalf("got the racks %q, want %q", got, want)
	}

	s.t.Log("a Node is not let in before its cloud has said which machine it is")
	ref := s.register("slow", "", startupTaint, names.ProvisionerTaints[0]+":NoSchedule")
	s.PatchObject(ref, "cloud-controller-manager", "{spec: {providerID: 'cloud:///gone'}}")
	sandbox.Eventually(s.t, "it has inherited", func() bool { return s.Get(ref).GetLabels()["rack"] == "gone" })
	holds(s.t, s.taintsOf("slow"), startupTaint)
	s.taint("slow", names.ProvisionerTaints[0])
	s.awaitTaints("slow", "")
	holds(s.t, s.cli("explain", "node/slow", "--source", s.url), "but not if someone removes it")
}
