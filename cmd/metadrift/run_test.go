package main

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func (s *site) awaitEvent(reason string) {
	s.t.Helper()
	sandbox.Eventually(s.t, "there is an Event "+reason, func() bool {
		events, err := s.Client.CoreV1().Events(s.ns).List(s.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		return err == nil && len(events.Items) > 0
	})
}

func TestRunSweepsOnItsScheduleAndFollowsGit(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	d := s.start("--watch=false", "--schedule", "@every 1s")
	s.has(a, "team:a")
	s.strip(a)
	s.await(a, "team:a")
	commit := s.push("labels: {team: b}")
	s.await(a, "team:b")
	d.logs(`"key":"team","status":"outdated","action":"set","old":"a","new":"b","policy":"p0","revision":"main@sha1:` + commit)
	d.metric(`revision_info{revision="main@sha1:` + commit + `"} 1`)

	for _, spoil := range []func(){func() { s.push("labels: {team: c, other: not valid}") }, func() { s.push() }, func() { s.gitDown.Store(true) }} {
		spoil()
		d.metric("source_healthy 0")
		s.strip(a)
		s.await(a, "team:b")
		s.gitDown.Store(false)
		s.push("labels: {team: b}")
		d.metric("source_healthy 1")
	}
	holds(t, d.get("/healthz")+d.get("/readyz")+d.Output(), "ok\nok\n", "has a space", "holds no policies", "502 Bad Gateway")
	if got := s.proxy.Requests("WATCH", "serviceaccounts"); len(got) > 0 {
		t.Fatalf("watched: %v", got)
	}
	d.stop()
}

func TestEventsRepairAtOnceAndCostLittle(t *testing.T) {
	t.Parallel()
	s := newSite(t, team+", remove: {labels: old}")
	a := s.add("a")
	d := s.start()
	s.proxy.Reset()
	s.PatchObject(a, "controller", "{automountServiceAccountToken: false}") // not metadata
	d.sweep()
	b := s.add("b")
	s.await(b, "team:a")
	if got := append(s.proxy.Requests("serviceaccounts"), s.proxy.Requests("webhook")...); len(got) != 2 || !strings.Contains(got[0], "limit=1 ") {
		t.Fatalf("an unrelated update, a clean sweep and one repair took %v", got)
	}
	d.metric(`repairs_total{policy="p0",result="done"} 2`)
	d.metric("repair_latency_seconds_count 1")
	s.awaitEvent("Repaired")

	t.Log("only sweeps remove")
	s.Patch(a, "rival", "{labels: {old: v, team: null}}")
	s.await(a, "old:v team:a")
	d.metric(`drifted_objects{policy="p0"} 1`)
	d.sweep()
	s.has(a, "team:a")
	d.metric(`drifted_objects{policy="p0"} 0`)

	t.Log("the dashboard and the alerts use only metrics that exist")
	used := regexp.MustCompile(`metadrift_\w+`).FindAllString(read(t, "examples/monitoring/dashboard.json")+read(t, "examples/monitoring/alerts.yaml")+read(t, "docs/operations.md"), -1)
	for metrics := d.get("/metrics"); len(used) > 0; used = used[1:] {
		if !regexp.MustCompile(`(?m)^(# TYPE )?` + used[0] + `[ {]`).MatchString(metrics) {
			t.Errorf("there is no %s", used[0])
		}
	}
}

func TestAChangeToARelatedObjectRequeuesItsDependents(t *testing.T) {
	t.Parallel()
	s := newSite(t, `copy: {from: namespaceObject.metadata, labels: team}`,
		`labels: {owner: {expr: "owner('Secret').metadata.labels.?name"}, region: {expr: "lookup('ConfigMap', '$NS', 'settings').data.region"}}`)
	secret := s.Create(s.expand("{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}}"))[0]
	a := s.add("a", "ownerReferences: [{apiVersion: v1, kind: Secret, name: s}]")
	s.start()
	s.Patch("Namespace/"+s.ns, "admin", "{labels: {team: a}}")
	s.await(a, "team:a")
	s.Patch(secret, "admin", "{labels: {name: o}}")
	s.await(a, "owner:o team:a")
	settings := s.Create(s.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: $NS}, data: {region: eu}}"))[0]
	s.await(a, "owner:o region:eu team:a")
	s.PatchObject(settings, "admin", "{data: {region: us}}")
	s.await(a, "owner:o region:us team:a")
}

func TestWatchesFollowRevisionsAndCRDs(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	d := s.start()
	s.push("target: {kinds: Gadget.$NS.example.com}, " + team)
	d.metric("last_sweep_errors 1")
	crd := s.Create(sandbox.ClusterCRD(s.ns+".example.com", "Gadget"))[0]
	gadget := s.Create(s.expand("{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: g, labels: {foreign: v}}}"))[0]
	s.await(gadget, "team:a")
	s.strip(gadget)
	s.await(gadget, "team:a")
	s.Delete(crd)
	sandbox.Eventually(t, "the kind is missed again", func() bool {
		_, after, _ := strings.Cut(d.Output(), `"msg":"repaired"`)
		return strings.Contains(after, "the cluster has no kind")
	})
	d.metric("watches_down 0")
}

func TestWatchRepairsWaitForTheCaps(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a, b := s.add("a"), s.add("b")
	d := s.start("--max-changes", "1")
	c := s.add("c")
	d.sweep()
	d.metric("last_sweep_capped 1")
	holds(t, s.cli("status"), "past the cap of 1")
	s.has(c, "")
	s.Delete(a)
	s.Delete(b)
	d.metric(`drifted_objects{policy="p0"} 1`)
	d.sweep()
	s.has(c, "team:a")
	s.await(s.add("d"), "team:a")
}

func TestAFightIsSlowedDownAndNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t, team+", mode: enforce")
	a := s.add("a")
	d := s.start()
	s.proxy.Reset()
	for end := time.Now().Add(15 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		s.strip(a)
	}
	if writes := len(s.proxy.Requests("PATCH", "serviceaccounts/a")); writes < 5 || writes > 15 {
		t.Fatalf("%d writes in 15 seconds", writes)
	}
	d.logs("contested: something that managedFields does not name")
	s.Patch(a, "the-rival", "{labels: {team: b}}")
	d.logs("contested: the-rival keeps undoing")
	s.awaitEvent("Contested")
	s.await(s.add("bystander"), "team:a")
	s.Delete(a)
	s.await(s.add("a"), "team:a")
}

func TestPauses(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a, b := s.add("a"), s.add("b")
	d := s.start()
	version := s.Get(a).GetResourceVersion()
	holds(t, s.cli("pause", "sa/a", "-n", s.ns), "ServiceAccount "+s.ns+"/a")
	d.metric("paused_objects 1")
	if s.Get(a).GetResourceVersion() != version {
		t.Fatal("pausing touched the object")
	}
	s.strip(a)
	s.strip(b)
	s.await(b, "team:a")
	s.cli("pause") // It finds the state's namespace by itself.
	d.metric("paused 1")
	s.strip(b)
	d.stop()

	d = s.start()
	s.has(a, "")
	s.has(b, "")
	holds(t, s.cli("status"), "everything and ServiceAccount", "Revision:", "objects checked")
	holds(t, s.cli("resume"), ": ServiceAccount")
	s.await(b, "team:a")
	d.sweep()
	s.has(a, "")
	s.cli("resume", "sa", "a", "-n", s.ns)
	s.await(a, "team:a")

	out, err := program(t, server.Config, "pause", "--field-manager", "nobody").CombinedOutput()
	holds(t, string(out), "--state-namespace")
	if err == nil {
		t.Fatal("paused a daemon that does not exist")
	}
}

func TestARestartWhileGitIsDownStillRepairs(t *testing.T) {
	t.Parallel()
	s := newSite(t, team, "target: {kinds: Secret, namespaces: $NS}, "+team)
	a := s.add("a")
	secret := s.Create(s.expand("{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS, labels: {foreign: v}}}"))[0]
	s.start().Kill()
	s.gitDown.Store(true)
	s.strip(a)
	d := s.start("--prune")
	s.has(a, "team:a")
	d.Kill()

	t.Log("the saved revision is not used for another source")
	d = s.launch("--path", "elsewhere")
	d.logs("the source cannot be used")
	holds(t, d.get("/readyz"), "no good revision")
	d.Kill()

	t.Log("the orphans of a deleted policy are found, and then their kind is forgotten")
	s.push(team)
	s.gitDown.Store(false)
	s.start("--prune")
	s.await(secret, "")
	sandbox.Eventually(t, "Secret is forgotten", func() bool {
		own, _, _ := strings.Cut(s.cli("status", "-o", "json"), `"otherInstalls"`) // Other tests share the cluster.
		return !strings.Contains(own, "Secret")
	})
}

func TestStateThatCannotBeReadIsLeftAlone(t *testing.T) {
	t.Parallel()
	for message, damage := range map[string]string{"is corrupt": "{binaryData: {policies.yaml.gz: AAAA}}", "from a newer release": `{data: {version: "2"}}`} {
		s := newSite(t, team)
		a := s.add("a")
		state := s.expand("ConfigMap/$NS/metadrift-$NS-state")
		s.start().Kill()
		s.PatchObject(state, "vandal", damage)
		version := s.Get(state).GetResourceVersion()
		s.gitDown.Store(true)
		d := s.launch("--prune", "--allow-empty")
		d.logs(message)
		d.logs("the source cannot be used")
		holds(t, d.get("/readyz"), "no good revision")
		s.has(a, "team:a")
		s.strip(a)
		s.gitDown.Store(false)
		d.ready()
		s.await(a, "team:a")
		d.metric("state_healthy 0")
		if s.Get(state).GetResourceVersion() != version {
			t.Fatal("the state was overwritten")
		}
		s.cli("pause")
		d.metric("paused 1")
	}
}

func TestLeaderFailover(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	flags := []string{"--leader-elect", "--lease-duration", "6s"}
	first, firstProxy := s.start(flags...), s.proxy
	s.proxy = s.Proxy(server.Config)
	second := s.start(flags...)
	s.strip(a)
	s.await(a, "team:a")
	second.metric("leader 0")
	if len(s.proxy.Requests("serviceaccounts")) > 0 {
		t.Fatal("the standby is at work")
	}

	t.Log("a leader that cannot renew stops writing")
	firstProxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, "/leases") && sandbox.Refuse(w, http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable)
	})
	first.logs("the lease was lost")
	firstProxy.Reset()
	s.strip(a)
	s.await(a, "team:a")
	if got := firstProxy.Requests("PATCH", "serviceaccounts"); len(got) > 0 {
		t.Fatalf("the old leader sent %v", got)
	}

	t.Log("SIGTERM hands over")
	second.stop()
	if holder := s.Get(s.expand("Lease/$NS/metadrift-$NS")).Object["spec"]; strings.Contains(fmt.Sprint(holder), "_") {
		t.Fatalf("the lease is still held: %v", holder)
	}
	firstProxy.Intercept(nil)
	s.strip(a)
	s.await(a, "team:a")

	t.Log("kill -9 hands over too")
	third := s.start(flags...)
	first.Kill()
	s.strip(a)
	s.await(a, "team:a")
	third.metric("leader 1")
}

func TestPauseSaysWhenNoDaemonHasSeenIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	d := s.start()
	s.Create(s.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: metadrift-$NS-state, namespace: default}}")) // which no daemon uses
	holds(t, s.cli("resume", "sa/typo", "-n", s.ns), "was not paused")
	s.cli("pause")
	sandbox.Eventually(t, "the pause is confirmed", func() bool { return !strings.Contains(s.cli("status"), "confirmed") })
	d.metric("paused 1")
	d.stop()
	s.refused("no daemon has confirmed it", "resume", "--field-manager", s.ns, "--state-namespace", s.ns)
	holds(t, s.cli("status"), "no daemon has confirmed this yet")
	s.start()
	sandbox.Eventually(t, "the next daemon confirms it", func() bool { return !strings.Contains(s.cli("status"), "confirmed") })

	stranger := s.Account(s.ns, `[{apiGroups: [""], resources: [pods], verbs: [get]}]`)
	for command, verbs := range map[string]string{"status": "verbs: [get]}", "pause": "verbs: [get, update]}"} {
		out, _ := program(t, stranger, command, "--field-manager", s.ns, "--state-namespace", s.ns).CombinedOutput()
		holds(t, string(out), verbs)
	}
}
