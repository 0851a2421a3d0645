package main

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestPlanOnlyReadsUnlessAskedForADryRun(t *testing.T) {
	s := newSite(t, "labels: {team: a, dropped: v}")
	s.add("a")
	s.cli("sync", s.url)
	s.repo.Git("tag", "base")
	s.push("labels: {team: b}")
	s.Webhook("ServiceAccount", func(u *unstructured.Unstructured) error {
		u.Object["automountServiceAccountToken"] = true
		return nil
	})
	plan := func(flags ...string) string {
		s.proxy.Reset()
		out, err := program(t, s.proxy.Config, append([]string{"plan", filepath.Clean(s.repo.Dir), "--base", "base", "--field-manager", s.ns, "--state-namespace", s.ns}, flags...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	holds(t, plan(), "~ label team: a -> b  (outdated, owned by "+s.ns, "! label dropped=v  (orphaned", "covers ServiceAccount", "1 key changed, 1 key orphaned")
	if len(s.proxy.Writes()) > 0 || len(s.proxy.Requests("serviceaccounts")) != 1 {
		t.Fatalf("sent %v", s.proxy.Requests())
	}
	holds(t, plan("--dry-run"), "blocked: a dry run shows that this write would also change automountServiceAccountToken")
	if len(s.proxy.Requests("PATCH")) > 0 {
		t.Fatalf("sent %v", s.proxy.Writes())
	}

	t.Log("what it may not read is unchecked, and no error")
	s.Create(s.expand("{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: $NS}, spec: {containers: [{name: c, image: i}]}}"))
	s.push("target: {kinds: Pod}, " + team)
	s.proxy = s.Proxy(s.Account(s.ns, `[{apiGroups: [""], resources: [pods, serviceaccounts], verbs: [get, list]}]`))
	holds(t, plan("-n", s.ns), "unchecked: Service: services is forbidden", "unchecked: mutating webhooks")

	t.Log("the read-only role leaves nothing unchecked")
	s.push("target: {kinds: Pod, namespaces: $NS}, "+team, team)
	manifests, _ := s.manifests("--read-only", "--state-namespace", s.ns)
	s.Create(manifests)
	s.allowed(s.ns, "metadrift-"+s.ns+"-read-only", "list", "", true)
	s.proxy = s.Proxy(s.As(s.ns, "metadrift-"+s.ns+"-read-only"))
	if out := plan(); strings.Contains(out, "unchecked") {
		t.Fatal(out)
	}
}
