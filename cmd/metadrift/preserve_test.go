package main

import (
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

const keepByName = "preserve: {labels: 'hand-*', identity: name}"

// awaitStored waits until the ledger in the cluster has a value, which is what a restart would find.
func (s *site) awaitStored(name, key string) {
	s.t.Helper()
	sandbox.Eventually(s.t, key+" is stored", func() bool {
		out, _ := program(s.t, s.Config, "forget", "sa/"+name, "-n", s.ns, "--dry-run", "--field-manager", s.ns).Output()
		return strings.Contains(string(out), key)
	})
}

func TestTheDaemonPreservesValuesAcrossAFailoverUnderTheInstalledRole(t *testing.T) {
	t.Parallel()
	s := newSite(t, keepByName)
	holds(t, s.command(2, "sync", "--ledger=false"), "preserve keeps its values in the ledger, which is off; leave out --ledger=false")
	manifests, _ := s.manifests("--state-namespace", s.ns)
	s.Create(manifests)
	account := "metadrift-" + s.ns
	s.allowed(s.ns, account, "patch", "", true)
	s.AwaitAccess(s.ns, account, authorizationv1.ResourceAttributes{Namespace: s.ns, Verb: "create", Resource: "configmaps", Name: account + "-ledger-values-00"}, true)
	elect := []string{"--leader-elect", "--lease-duration", "3s"}
	first := s.launchVia(s.As(s.ns, account), elect...)
	first.ready()
	second := s.launchVia(s.As(s.ns, account), elect...)

	t.Log("an object that is deleted the moment after it was labelled")
	a := s.add("a")
	s.Patch(a, "admin", "{labels: {hand-a: v, hand-b: v}}")
	s.Delete(a)
	s.add("a")
	s.await(a, "hand-a:v hand-b:v")
	sandbox.Eventually(t, "an Event names forget", func() bool {
		events, err := s.Client.CoreV1().Events(s.ns).List(t.Context(), metav1.ListOptions{})
		return err == nil && strings.Contains(fmt.Sprint(events.Items),
			fmt.Sprintf("run: metadrift forget serviceaccount/a --keys hand-a,hand-b -n %s --field-manager %[1]s", s.ns))
	})
	first.metric("preserved_values 2")

	t.Log("a loss while no replica leads")
	s.awaitStored("a", "hand-b")
	first.Kill()
	s.Delete(a)
	s.add("a")
	s.await(a, "hand-a:v hand-b:v")

	t.Log("forget beside the daemon")
	for range 3 {
		holds(t, s.cli("forget", "sa/a", "-n", s.ns, "--keys", "hand-a"), "- label hand-a=v", "Forgot 1 key.")
		s.Patch(a, "rival", "{labels: {hand-b: null}}")
		s.await(a, "hand-b:v")
		second.sweep()
		s.has(a, "hand-b:v")
		s.Patch(a, "admin", "{labels: {hand-a: v}}")
		s.awaitStored("a", "hand-a")
	}
	holds(t, s.cli("explain", "sa/a", "-n", s.ns, "--source", s.url), "preserved: it is put back if it is lost")

	s.repo.Git("tag", "before")
	s.pushWith(pruning, "preserve: {labels: [hand-a, foreign]}")
	holds(t, s.command(0, "plan", "--base", "before"),
		"+ label foreign is remembered from now on, on 1 object", "- label hand-b is no longer put back if it is lost, on 1 object")
}
