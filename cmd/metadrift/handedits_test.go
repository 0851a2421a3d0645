package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

const podSecurity = "pod-security.kubernetes.io/enforce"

// addPod creates one that meets the level baseline, and not restricted.
func (s *site) addPod(name, labels string) string {
	s.t.Helper()
	return s.Create(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, labels: {foreign: v, %s}}, spec: {containers: [{name: c, image: i}]}}",
		name, s.ns, labels))[0]
}

func (s *site) awaitLevel(namespace, level string) {
	s.t.Helper()
	sandbox.Eventually(s.t, namespace+" enforces "+level, func() bool { return s.Get("Namespace/" + namespace).GetLabels()[podSecurity] == level })
}

func TestWithNoSettingsAServiceKeepsItsPodAndAnOverwriteCanBeUndone(t *testing.T) {
	t.Parallel()
	s := newSite(t, "target: {kinds: Pod, namespaces: $NS}, mode: enforce, labels: {team: a}, remove: {labels: tier}")
	s.Create(s.expand("{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS}, spec: {selector: {tier: front}, ports: [{port: 80}]}}"))
	pod, bad := s.addPod("web", "tier: front, team: theirs"), s.repo.Git("rev-parse", "HEAD")
	holds(t, s.command(1, "sync"), s.expand(`allowImpact: ["Service/$NS/web"]`))
	s.has(pod, "team:a tier:front")

	t.Log("a new Pod is no hand edit")
	d := s.start()
	newer := s.addPod("newer", "tier: front")
	s.await(newer, "team:a tier:front")
	d.sweep()
	s.has(newer, "team:a tier:front")

	s.push("require: {labels: foreign}")
	s.cli("status", "--wait", "1m")
	s.cli("undo", bad)
	s.has(pod, "team:theirs tier:front")
}

func TestAPodSecurityLevelThatIsSetByHandIsTakenBack(t *testing.T) {
	t.Parallel()
	level := func(name string) string {
		return `target: {kinds: ns, names: "$NS*"}, mode: enforce, labels: {` + podSecurity + ": " + name + "}"
	}
	s := newSite(t, level("baseline"))
	setByHand := func(name string) { s.Patch("Namespace/"+s.ns, "rival", "{labels: {"+podSecurity+": "+name+"}}") }
	setByHand("privileged")
	s.addPod("tame", "")
	d := s.start()
	s.awaitLevel(s.ns, "baseline") // No Pod violates it.

	t.Log("a Pod that slips in during a pause does not keep the level down")
	s.cli("pause")
	setByHand("privileged")
	s.Create(s.expand("{apiVersion: v1, kind: Pod, metadata: {name: wild, namespace: $NS}, spec: {hostPID: true, containers: [{name: c, image: i}]}}"))
	s.cli("resume")
	s.awaitLevel(s.ns, "baseline")
	setByHand("privileged")
	s.awaitLevel(s.ns, "baseline")
	s.Create(s.expand("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new, labels: {" + podSecurity + ": privileged}}}"))
	s.awaitLevel(s.ns+"-new", "baseline")

	t.Log("the ledger knows the value when no daemon has seen the edit")
	d.stop()
	setByHand("privileged")
	s.command(0, "sync")
	s.awaitLevel(s.ns, "baseline")

	t.Log("a change of the policy is still checked")
	for _, name := range []string{"restricted", "privileged"} {
		s.push(level(name))
		holds(t, s.command(1, "sync"), `allowImpact: ["PodSecurity/enforce=baseline"]`)
		s.awaitLevel(s.ns, "baseline")
		s.awaitLevel(s.ns+"-new", name) // It has no Pods.
	}
}

func TestALabelThatOpensANetworkPolicyIsTakenBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, "target: {kinds: Pod, namespaces: $NS}, mode: enforce, labels: {role: user}, remove: {labels: [db, other]}")
	s.Create(s.expand(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: db, namespace: $NS},
		spec: {podSelector: {}, ingress: [{from: [{podSelector: {matchLabels: {role: admin}}}, {podSelector: {matchLabels: {db: v}}}]}]}}`))
	pod, running := s.addPod("web", "role: user"), s.addPod("running", "role: admin, db: v")
	d := s.start()
	s.Patch(pod, "rival", "{labels: {role: admin, db: v, other: v}}")
	s.await(pod, "other:v role:user") // The label that opens nothing waits for a sweep.
	s.await(s.addPod("new", "role: admin, db: v"), "role:user")
	d.sweep()
	s.has(pod, "role:user")
	s.has(running, "db:v role:admin")
	if !strings.Contains(d.Output(), "NetworkPolicy "+s.ns+"/db would stop matching it") {
		t.Fatal("the log does not say why the running Pod keeps its labels")
	}
}
