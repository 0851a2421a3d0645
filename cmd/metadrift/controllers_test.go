package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/report"
)

// TestBesideRealControllers has a cluster of its own, since controllers act on all of one.
func TestBesideRealControllers(t *testing.T) {
	t.Parallel()
	c, err := sandbox.Start(t.Context(), t.Output())
	sandbox.Must(t, err)
	t.Cleanup(c.Stop)
	c.Actor(t).RunControllers(t.Output(), "deployment", "replicaset", "statefulset", "daemonset", "job", "endpointslice")
	for name, test := range map[string]func(*site){
		"no workload loses its Pods":                   noWorkloadLosesItsPods,
		"a Deployment keeps its ReplicaSets":           aDeploymentKeepsItsReplicaSets,
		"a DaemonSet keeps its Nodes":                  aDaemonSetKeepsItsNodes,
		"a Service keeps its endpoints":                aServiceKeepsItsEndpoints,
		"an unread selector has no runaway":            anUnreadSelectorHasNoRunaway,
		"the printed role has what the checks read":    thePrintedRoleHasWhatTheChecksRead,
		"an addition deletes no Pod":                   anAdditionDeletesNoPod,
		"an excuse covers no replacement":              anExcuseCoversNoReplacement,
		"a plan has the server's Pod Security warning": aPlanHasTheServersWarning,
	} {
		t.Run(name, func(t *testing.T) { test(newSiteOn(t, c, team)) })
	}
}

// workload creates one whose Pods have the label app with its name, and waits for them.
func (s *site) workload(kind, name string, pods int, spec, podSpec string) {
	s.t.Helper()
	version := map[bool]string{true: "batch/v1", false: "apps/v1"}[kind == "Job"]
	s.Create(fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %[3]s, namespace: %s}, spec: {selector: {matchLabels: {app: %[3]s}}, %[5]s
		template: {metadata: {labels: {app: %[3]s}}, spec: {containers: [{name: c, image: i}], tolerations: [{operator: Exists}], %[6]s}}}}`,
		version, kind, name, s.ns, spec, podSpec))
	sandbox.Eventually(s.t, name+" has its Pods", func() bool { return len(s.pods("app="+name)) == pods })
}

func (s *site) pods(selector string) []corev1.Pod {
	list, err := s.Client.CoreV1().Pods(s.ns).List(s.t.Context(), metav1.ListOptions{LabelSelector: selector})
	sandbox.Must(s.t, err)
	return slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil })
}

// controllers returns the controller of each object of a kind, by the object's uid.
func (s *site) controllers(kind string) map[types.UID]string {
	resource, _ := s.Resource(kind + "/" + s.ns + "/any")
	list, err := resource.List(s.t.Context(), metav1.ListOptions{})
	sandbox.Must(s.t, err)
	all := map[types.UID]string{}
	for _, o := range list.Items {
		all[o.GetUID()] = fmt.Sprint(metav1.GetControllerOf(&o))
	}
	return all
}

// command runs one on the site's source, and returns all that it printed.
func (s *site) command(exit int, name string, flags ...string) string {
	s.t.Helper()
	cmd := program(s.t, s.Config, append([]string{name, s.url, "--field-manager", s.ns, "--state-namespace", s.ns}, flags...)...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exit {
		s.t.Fatalf("%s: %v, want exit %d\n%s", name, err, exit, out)
	}
	return string(out)
}

func (s *site) nodes(n int) {
	for i := range n {
		s.Create(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %[1]s-%[2]d, labels: {logging: %[1]s}}}", s.ns, i))
	}
}

// bindDaemonPods does the scheduler's part.
func (s *site) bindDaemonPods(selector string) {
	for _, pod := range s.pods(selector) {
		node := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: node}}
		sandbox.Must(s.t, s.Client.CoreV1().Pods(s.ns).Bind(s.t.Context(), binding, metav1.CreateOptions{}))
	}
}

const storefront = "target: {kinds: Pod, namespaces: $NS}, mode: enforce, labels: {app: storefront, team: a}"

func noWorkloadLosesItsPods(s *site) {
	s.nodes(2)
	s.workload("ReplicaSet", "web", 3, "replicas: 3,", "")
	s.workload("StatefulSet", "db", 2, "replicas: 2, podManagementPolicy: Parallel,", "")
	s.workload("DaemonSet", "logs", 2, "", "nodeSelector: {logging: "+s.ns+"}")
	s.workload("Job", "once", 1, "manualSelector: true,", "restartPolicy: Never")
	before := s.controllers("Pod")
	s.repo.Git("tag", "base")
	s.push(storefront)

	holds(s.t, s.command(0, "plan", "--base", "base"), "! ReplicaSet "+s.ns+"/web would stop matching 3 Pods", "8 keys blocked; 4 impacts")
	out := s.command(1, "sync")
	for _, ref := range []string{"ReplicaSet/$NS/web", "StatefulSet/$NS/db", "DaemonSet/$NS/logs", "Job/$NS/once"} {
		holds(s.t, out, s.expand(`allowImpact: ["`+ref+`"]`))
	}
	d := s.start()
	s.awaitEvent("Blocked")
	s.PatchObject("ReplicaSet/"+s.ns+"/web", "admin", "{spec: {replicas: 4}}")
	sandbox.Eventually(s.t, "the new Pod has its other label", func() bool { return len(s.pods("team=a")) == 9 })
	d.sweep()
	after := s.controllers("Pod")
	if len(after) != 9 {
		s.t.Fatalf("9 Pods became %d", len(after))
	}
	maps.DeleteFunc(after, func(uid types.UID, _ string) bool { return before[uid] == "" })
	if !maps.Equal(before, after) {
		s.t.Fatalf("the controllers were %v, and are %v", before, after)
	}
	d.stop()

	s.t.Log("with the excuse it is written, and the controller does what was warned of")
	s.push(storefront + ", allowImpact: 'ReplicaSet/*'")
	s.command(1, "sync")
	sandbox.Eventually(s.t, "the ReplicaSet has made new Pods", func() bool { return len(s.pods("")) == 13 })
}

func anAdditionDeletesNoPod(s *site) {
	s.nodes(1)
	s.workload("ReplicaSet", "web", 2, "replicas: 2,", "")
	s.workload("DaemonSet", "logs", 1, "", s.expand(`nodeSelector: {logging: $NS},
		affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: quiet, operator: DoesNotExist}]}]}}}`))
	s.bindDaemonPods("app=logs")
	s.addPod("stray", "")
	before := s.controllers("Pod")
	s.push("target: {kinds: Pod, namespaces: $NS, names: stray}, labels: {app: web, team: a}", `target: {kinds: Node, names: "$NS-*"}, labels: {quiet: v}`)
	holds(s.t, s.command(1, "sync"), "2 keys blocked",
		"ReplicaSet "+s.ns+"/web would adopt it, have one too many, and delete one", "DaemonSet "+s.ns+"/logs would stop matching it, and delete its Pod there")
	s.start().sweep()
	if after := s.controllers("Pod"); !maps.Equal(before, after) || len(s.pods("")) != 4 || len(s.pods("team=a")) != 1 {
		s.t.Fatalf("the Pods were %v, and are %v", before, after)
	}
}

func anExcuseCoversNoReplacement(s *site) {
	s.workload("ReplicaSet", "web", 3, "replicas: 3,", "")
	s.push(storefront + ", allowImpact: 'ReplicaSet/*'")
	expect := func(letGo int) {
		s.t.Helper()
		if got, all := len(s.pods("app=storefront")), len(s.pods("")); got != letGo || all != letGo+3 {
			s.t.Fatalf("%d Pods were let go, and there are %d", got, all)
		}
	}
	d := s.start()
	sandbox.Eventually(s.t, "the replacements have their other label", func() bool { return len(s.pods("app=web,team=a")) == 3 })
	d.logs("allowImpact covers only the objects that were there")
	d.sweep()
	expect(3)

	s.t.Log("a restart, and a sync, know that too")
	d.stop()
	d = s.start()
	s.command(1, "sync")
	expect(3)

	s.t.Log("an edit of the policy begins anew")
	s.push(storefront + ", allowImpact: 'ReplicaSet/*/web'")
	sandbox.Eventually(s.t, "there are new replacements", func() bool { return len(s.pods("team=a")) == 9 })
	d.sweep()
	expect(6)
}

func aDeploymentKeepsItsReplicaSets(s *site) {
	s.workload("Deployment", "web", 2, "replicas: 2,", "")
	before := s.controllers("ReplicaSet")
	s.repo.Git("tag", "base")
	s.push(`target: {kinds: rs, namespaces: $NS, selector: app}, labels: {name: {expr: "object.metadata.labels.app"}}, remove: {labels: app}`)
	holds(s.t, s.command(1, "plan", "--base", "base", "--fail-on", "impact"), "Deployment "+s.ns+"/web would stop matching 1 ReplicaSet")
	holds(s.t, s.command(1, "sync"), "+ label name=web", "its controller, Deployment "+s.ns+"/web")
	if after := s.controllers("ReplicaSet"); !maps.Equal(before, after) || len(s.pods("")) != 2 {
		s.t.Fatalf("the ReplicaSets were %v, and are %v", before, after)
	}
}

func aDaemonSetKeepsItsNodes(s *site) {
	s.nodes(4)
	s.workload("DaemonSet", "logs", 4, "", "nodeSelector: {logging: "+s.ns+"}")
	s.bindDaemonPods("app=logs")
	const removal = `target: {kinds: Node, names: "$NS-*"}, remove: {labels: logging}`
	s.push(removal)
	holds(s.t, s.command(1, "sync"), s.expand(`allowImpact: ["DaemonSet/$NS/logs"]`), "0 written; 4 keys blocked")
	var r report.Report
	sandbox.Must(s.t, json.Unmarshal([]byte(s.command(1, "diff", "-o", "json")), &r))
	if len(r.Impacts) != 1 || !r.Impacts[0].Blocked || len(r.Impacts[0].Objects) != 4 || len(s.pods("")) != 4 {
		s.t.Fatalf("got %+v, and %d Pods", r.Impacts, len(s.pods("")))
	}

	s.pushWith("impact: warn", removal)
	holds(s.t, s.command(0, "sync"), "warning: DaemonSet "+s.ns+"/logs stops matching 4 Nodes", "4 written")
	sandbox.Eventually(s.t, "the DaemonSet has no Pods", func() bool { return len(s.pods("")) == 0 })
}

func aServiceKeepsItsEndpoints(s *site) {
	s.nodes(1)
	s.Create(s.expand("{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS}, spec: {selector: {tier: front}, ports: [{port: 80}]}}"))
	s.workload("ReplicaSet", "web", 2, "replicas: 2,", "nodeName: "+s.ns+"-0")
	for i, pod := range s.pods("") { // This is the kubelet's part.
		s.Patch("Pod/"+s.ns+"/"+pod.Name, "admin", "{labels: {tier: front}}")
		status := fmt.Appendf(nil, `{"status": {"podIP": "10.1.0.%[1]d", "podIPs": [{"ip": "10.1.0.%[1]d"}]}}`, i+1)
		_, err := s.Client.CoreV1().Pods(s.ns).Patch(s.t.Context(), pod.Name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
		sandbox.Must(s.t, err)
	}
	awaitEndpoints := func(want int) {
		sandbox.Eventually(s.t, fmt.Sprint("the Service has ", want, " endpoints"), func() bool {
			list, err := s.Client.DiscoveryV1().EndpointSlices(s.ns).List(s.t.Context(), metav1.ListOptions{})
			sandbox.Must(s.t, err)
			return len(list.Items) == 1 && len(list.Items[0].Endpoints) == want
		})
	}
	awaitEndpoints(2)
	const retier = "target: {kinds: Pod, namespaces: $NS}, mode: enforce, labels: {tier: back}"
	s.push(retier)
	d := s.start()
	d.logs("Service " + s.ns + "/web would stop matching it")
	if len(s.pods("tier=front")) != 2 {
		s.t.Fatal("the Pods were relabelled")
	}
	s.pushWith("impact: warn", retier)
	s.awaitEvent("Impact")
	awaitEndpoints(0)
}

func anUnreadSelectorHasNoRunaway(s *site) {
	s.workload("ReplicaSet", "web", 3, "replicas: 3,", "")
	account := s.Account("", `[{apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]},
		{apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, mutatingadmissionpolicies], verbs: [get, list, watch]},
		{apiGroups: [""], resources: [events], verbs: [create, patch]},
		{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, update, create, patch]}]`)
	s.push(storefront)
	d := s.launchVia(account)
	d.logs(`the role lacks {apiGroups: [\"apps\"], resources: [replicasets], verbs: [get]}`)
	d.logs("metadrift install " + s.url)
	sandbox.Eventually(s.t, "the Pods have the missing label, and keep the other", func() bool { return len(s.pods("app=web,team=a")) == 3 })
	s.pushWith("impact: warn", storefront)
	d.logs("let another object go right after the same change")
	sandbox.Eventually(s.t, "the ReplicaSet's Pods have their other label", func() bool { return len(s.pods("app=web,team=a")) == 3 })
	d.sweep()
	sandbox.Eventually(s.t, "the ReplicaSet has 3 Pods", func() bool { return len(s.pods("app=web")) == 3 })
	// The writes that were under way when the first Pod was let go cannot be called back.
	if all := len(s.pods("")); all > 9 {
		s.t.Fatalf("3 Pods became %d", all)
	}

	s.t.Log("an excuse is bounded too")
	s.pushWith("impact: warn", storefront+", allowImpact: 'ReplicaSet/*'")
	d.logs("allowImpact covers only the objects that were there")
	d.sweep()
	if all := len(s.pods("")); all > 12 {
		s.t.Fatalf("there are %d Pods", all)
	}
}

func thePrintedRoleHasWhatTheChecksRead(s *site) {
	s.nodes(1)
	s.workload("StatefulSet", "db", 1, "replicas: 1,", "nodeName: "+s.ns+"-0")
	s.Create(s.expand(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owned, namespace: $NS,
		ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]}}`))
	name := "metadrift-" + s.ns
	for _, target := range []string{"kinds: cm, namespaces: $NS", "kinds: Pod, namespaces: $NS", `kinds: [Node, ns], names: "$NS*"`} {
		s.push("target: {" + target + "}, labels: {team: a}")
		s.command(0, "sync")
		s.push("target: {" + target + "}, labels: {team: b}")
		for _, tenant := range [][]string{nil, {"-n", s.ns}} {
			if tenant != nil && !strings.Contains(target, "Pod") {
				continue
			}
			s.t.Run(fmt.Sprint(target, tenant), func(t *testing.T) {
				h := s.Cluster.Actor(t)
				flags := append([]string{s.url, "--field-manager", s.ns}, tenant...)
				h.Create(exits(t, 0, program(t, s.Config, slices.Concat([]string{"manifests", "--cronjob", "--state-namespace", s.ns}, flags)...)))
				var out []byte
				sandbox.Eventually(t, "the role is enough", func() bool {
					var err error
					out, err = program(t, h.As(s.ns, name), slices.Concat([]string{"sync", "--dry-run"}, flags)...).CombinedOutput()
					return err == nil && (tenant != nil || !strings.Contains(string(out), "warning"))
				})
				holds(t, string(out), "~ label team: a -> b")
			})
		}
	}
}

func aPlanHasTheServersWarning(s *site) {
	s.Patch("Namespace/"+s.ns, "admin", "{labels: {pod-security.kubernetes.io/enforce: baseline}}")
	s.workload("ReplicaSet", "web", 1, "replicas: 1,", "")
	s.repo.Git("tag", "base")
	s.push("target: {kinds: ns, names: $NS}, mode: enforce, labels: {pod-security.kubernetes.io/enforce: restricted}")
	holds(s.t, s.command(0, "plan", "--base", "base"), "with --dry-run, the API server names the Pods", "1 key blocked")
	for _, format := range []string{"text", "markdown", "json"} {
		out := exits(s.t, 0, program(s.t, s.Config, "plan", s.url, "--field-manager", s.ns, "--base", "base", "--dry-run", "-o", format))
		holds(s.t, out, "violate the new PodSecurity enforce level", "allowPrivilegeEscalation != false", "PodSecurity/enforce=baseline")
	}
}
