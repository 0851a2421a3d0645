package main

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/inspect"
)

const pruning = "prune: true"

func TestABadMergeIsRevertedAndUndoneUnderTheInstalledRole(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a", "annotations: {role: right}")
	s.Patch(a, "admin", "{labels: {cost: '7', old: v}}")
	manifests, _ := s.manifests("--state-namespace", s.ns)
	s.Create(manifests)
	name := "metadrift-" + s.ns
	s.allowed(s.ns, name, "patch", "", true)
	s.AwaitAccess(s.ns, name, authorizationv1.ResourceAttributes{Namespace: s.ns, Verb: "create", Resource: "configmaps", Name: name + "-ledger-00"}, true)
	s.AwaitAccess(s.ns, name, authorizationv1.ResourceAttributes{Namespace: s.ns, Verb: "create", Resource: "configmaps"}, false)
	d := s.launchVia(s.As(s.ns, name))
	s.await(a, "cost:7 old:v team:a")

	bad := s.pushWith(pruning, team, "target: {kinds: sa, namespaces: $NS, names: a}, mode: enforce, labels: {cost: '0'}, annotations: {role: wrong}, remove: {labels: old}")
	s.await(a, "cost:0 team:a")
	s.repo.Git("tag", "bad")
	holds(t, exits(t, 1, program(t, s.Config, "undo", bad[:7], "--field-manager", s.ns)), "revert first")

	t.Log("the runbook: pause, revert, undo, resume")
	s.cli("pause")
	revert := s.pushWith(pruning, team)
	holds(t, s.command(0, "plan", "--base", "bad"), "~ label cost: 0 -> 7", "2 keys put back",
		"merging does not bring back the earlier value of label old on ServiceAccount "+s.ns+"/a; afterwards, run metadrift undo "+bad[:12])
	sandbox.Eventually(t, "the revert is in force", func() bool { return strings.Contains(s.cli("status"), revert) })
	holds(t, s.cli("undo", bad[:7]), "+ label old=v", "~ annotation role: wrong -> right", "1 written")
	s.cli("resume")
	d.sweep()
	s.has(a, "cost:7 old:v team:a")

	holds(t, s.cli("history"), bad[:12], "undo:"+bad[:12])
	holds(t, s.cli("explain", "sa/a", "-n", s.ns), bad[:12]+"  ~ label cost: 7 -> 0  (was owned by admin)")
	var h inspect.History
	sandbox.Must(t, json.Unmarshal([]byte(s.cli("history", "sa/a", "-n", s.ns, "--revision", bad, "-o", "json")), &h))
	if len(h.Entries) != 3 || h.Entries[0].Policy != "p1" || h.Entries[0].UID != s.Get(a).GetUID() {
		t.Fatalf("got %+v", h)
	}
	sandbox.Eventually(t, "the added keys are recorded too", func() bool { return strings.Contains(s.cli("status"), "0% full, with 8 writes") })
	d.metric("ledger_healthy 1")
	holds(t, d.get("/metrics"), "metadrift_ledger_used_ratio ")
	exits(t, 2, program(t, s.Config, "undo", "0000000", "--field-manager", s.ns))
}

func TestTheLedgerHoldsThroughACrashBesideASync(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	refs := s.addMany(40)
	bad := s.pushWith(pruning, "mode: enforce, labels: {foreign: wrong}")
	var writes atomic.Int32
	s.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "serviceaccounts") && writes.Add(1) > 10 {
			_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that the client has gone.
			<-r.Context().Done()
			return true
		}
		return false
	})
	d := s.launch("--concurrency", "2")
	sandbox.Eventually(t, "ten have been written", func() bool { return writes.Load() == 12 })
	d.Kill()
	s.proxy.Intercept(nil)
	d = s.launch("--concurrency", "2")
	s.command(0, "sync")
	d.ready()
	d.stop()
	if got := s.Get(refs[39]).GetLabels()["foreign"]; got != "wrong" {
		t.Fatalf("the merge did not land: %s", got)
	}

	s.pushWith("ledger: true", "require: {labels: foreign}")
	holds(t, s.cli("undo", bad, "--source", s.url), "40 written")
	for _, ref := range refs {
		s.has(ref, "")
	}
}

func TestASyncOfACheckoutIsUndoneByItsCommit(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	run := func(args ...string) string { return s.cli(append(args, "--state-namespace", s.ns)...) }
	// The first two bad commits have the same content.
	for i, value := range []string{"v", "second", "third"} {
		s.Patch(a, "admin", "{labels: {old: "+value+"}}")
		bad := s.pushWith(pruning, "remove: {labels: "+[]string{"old", "old", "ol*"}[i]+"}")
		run("sync", s.repo.Dir)
		s.pushWith(pruning, "remove: {labels: 'o*'}")
		if out := run("plan", s.repo.Dir, "--base", bad); strings.Contains(out, "metadrift undo") {
			t.Errorf("a wider glob still removes the key, and yet:\n%s", out)
		}
		s.pushWith(pruning, "target: {kinds: cm, namespaces: $NS}, require: {labels: foreign}")
		holds(t, run("plan", s.repo.Dir, "--base", bad), "run metadrift undo "+bad[:12])
		holds(t, run("history"), bad[:12], "is 0% full")
		run("undo", bad[:7], "--source", s.repo.Dir)
		s.has(a, "old:"+value)
	}
}

func TestADaemonThatMayNotUseTheLedgerStillAddsKeys(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	s.pushWith(pruning, "mode: enforce, labels: {foreign: wrong, team: a}")
	d := s.launchVia(s.Account(s.ns, `[{apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch, patch]}]`), "-n", s.ns)
	s.await(a, "team:a")
	d.logs("grant get, create, update and patch on the ConfigMaps")
	d.metric("ledger_healthy 0")
}
