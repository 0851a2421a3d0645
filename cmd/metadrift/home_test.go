package main

import (
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func (s *site) configMapsIn(namespace string) string {
	list, err := s.Client.CoreV1().ConfigMaps(namespace).List(s.t.Context(), metav1.ListOptions{})
	sandbox.Must(s.t, err)
	var names []string
	for _, m := range list.Items {
		if strings.HasPrefix(m.Name, "metadrift") {
			names = append(names, m.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestAConfigMapThatAnyoneCanCreateIsNeverTheHome(t *testing.T) {
	t.Parallel()
	s := newSiteOn(t, ownCluster(t), "mode: enforce, "+team)
	a := s.add("a")
	s.Patch(a, "admin", "{labels: {team: theirs}}")
	run := func(exit int, args ...string) string {
		t.Helper()
		return exits(t, exit, program(t, s.Config, args...))
	}
	run(0, "sync", s.url)
	holds(t, s.configMapsIn("kube-system"), "metadrift-ledger-00")

	planted := s.Namespace()
	const ours = "labels: {app.kubernetes.io/name: metadrift, app.kubernetes.io/instance: metadrift}"
	s.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: metadrift-state, namespace: " + planted + ", " + ours + "}}")
	holds(t, run(0, "history"), "The ledger in namespace kube-system")
	s.refused("was not found in metadrift, kube-system or default", "pause")
	s.push("labels: {other: v}")
	run(0, "sync", s.url, "--prune", "--field-manager", "metadrift")
	s.has(a, "other:v team:theirs")

	t.Log("install takes the ledger over")
	holds(t, run(0, "install", s.url, "--wait=false"), "Moved the ledger from namespace kube-system to metadrift.")
	holds(t, run(0, "history", "sa/a", "-n", s.ns), "~ label team: theirs -> a")
	run(0, "pause")
	holds(t, run(0, "status"), "ConfigMap metadrift/metadrift-state", "everything")
	if left, got := s.configMapsIn("kube-system"), s.configMapsIn(planted); left != "" || got != "metadrift-state" {
		t.Fatalf("kube-system has %q, and the other namespace %q", left, got)
	}

	t.Log("a new ledger goes to metadrift if that exists, and with -n to that namespace")
	s.push("labels: {third: v}")
	run(0, "sync", s.url, "--field-manager", "wide")
	holds(t, s.configMapsIn("metadrift"), "metadrift-wide-ledger-00")
	s.push("labels: {fourth: v}")
	run(0, "sync", s.url, "--field-manager", "narrow", "-n", s.ns)
	holds(t, s.configMapsIn(s.ns), "metadrift-narrow-ledger-00")

	t.Log("a tenant with the default field manager is told that it cannot see the pause, and history tells of its ledger")
	s.push("labels: {fifth: v}")
	tenant := s.Account(s.ns, `[{apiGroups: [""], resources: [serviceaccounts, configmaps], verbs: [get, list, create, update, patch]}]`)
	synced, _ := program(t, tenant, "sync", s.url, "-n", s.ns).CombinedOutput()
	holds(t, string(synced), "cannot tell whether a daemon has the default field manager too, or is paused")
	history, _ := program(t, s.Config, "history", "-n", s.ns).CombinedOutput()
	holds(t, string(history), "to use it, pass --state-namespace "+s.ns)
}

func TestARoleThatLacksRulesStillSetsMissingKeys(t *testing.T) {
	t.Parallel()
	s := newSite(t, "mode: enforce, labels: {team: a, tier: gold}")
	a := s.add("a")
	s.Patch(a, "admin", "{labels: {team: theirs}}")
	account := s.Account("", `[{apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch, patch]},
		{apiGroups: [""], resources: [configmaps], resourceNames: [metadrift-`+s.ns+`-state], verbs: [get, list, watch, update]}]`)
	s.Create(s.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: metadrift-$NS-state, namespace: $NS}}"))
	remedy := "metadrift install " + s.url + " --field-manager " + s.ns
	cmd := program(t, account, "sync", s.url, "--field-manager", s.ns, "--state-namespace", s.ns)
	holds(t, exits(t, 1, cmd), "the old value would be lost", remedy)
	s.has(a, "team:theirs tier:gold")

	d := s.launchVia(account)
	d.logs(remedy)
	s.await(s.add("b"), "team:a tier:gold")
	s.has(a, "team:theirs tier:gold")
}

func TestTheCronJobsRoleIsEnoughWithNoSettings(t *testing.T) {
	t.Parallel()
	s := newSite(t, "mode: enforce, "+team)
	a := s.add("a")
	s.Patch(a, "admin", "{labels: {team: theirs}}")
	manifests, _ := s.manifests("--cronjob", "--state-namespace", s.ns)
	s.Create(manifests)
	name := "metadrift-" + s.ns
	s.allowed(s.ns, name, "patch", "", true)
	s.AwaitAccess(s.ns, name, authorizationv1.ResourceAttributes{Namespace: s.ns, Verb: "create", Resource: "configmaps", Name: name + "-ledger-00"}, true)
	out, err := program(t, s.As(s.ns, name), "sync", s.url, "--field-manager", s.ns, "--state-namespace", s.ns).CombinedOutput()
	if err != nil || strings.Contains(string(out), "warning") {
		t.Fatalf("%v\n%s", err, out)
	}
	holds(t, exits(t, 0, program(t, s.Config, "history", "sa/a", "-n", s.ns, "--field-manager", s.ns)), "theirs -> a")
}
