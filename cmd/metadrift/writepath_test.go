//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// Each test here is a way in which a daemon could write a wrong value, or stop repairing without saying so.

const siteConfigMaps = "target: {kinds: cm, namespaces: $NS, selector: foreign}, "

// addConfigMaps makes c0, c1 and so on, with these labels and one that is not ours.
func (s *site) addConfigMaps(n int, labels map[string]string) {
	labels["foreign"], labels["site"] = "v", s.ns
	maps := s.Client.CoreV1().ConfigMaps(s.ns)
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range n {
		creating.Go(func() error {
			m := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("c", i), Labels: labels}}
			_, err := maps.Create(s.t.Context(), m, metav1.CreateOptions{})
			return err
		})
	}
	sandbox.Must(s.t, creating.Wait())
}

func (s *site) countConfigMaps(selector string) int {
	list, err := s.Client.CoreV1().ConfigMaps(s.ns).List(s.t.Context(), metav1.ListOptions{LabelSelector: selector})
	sandbox.Must(s.t, err)
	return len(list.Items)
}

func (s *site) sentNo(parts ...string) {
	s.t.Helper()
	if got := s.proxy.Requests(parts...); len(got) > 0 {
		s.t.Fatalf("%d requests were sent, the first being %s", len(got), got[0])
	}
}

func TestAFailoverWhileGitHangsKeepsTheNewestRevision(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	flags := []string{"--leader-elect", "--lease-duration", "6s", "--prune"}
	leader := s.start(flags...)
	standby := s.start(append(flags, "--interval", "1h")...)
	commit := s.push("labels: {team: b, added: v}")
	s.await(a, "added:v team:b")
	s.gitHangs.Store(true)
	leader.stop()
	standby.logs("sweep finished")
	s.has(a, "added:v team:b")
	standby.metric(`revision_info{revision="main@sha1:` + commit + `"} 1`)
	s.strip(a)
	s.await(a, "added:v team:b")
}

func TestALoadBalancerWithNoBackend(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	balancer := s.Balancer()
	d := s.launchVia(balancer.Config)
	d.ready()
	balancer.SetBackend(false)
	d.metric("watches_down 1")
	s.strip(a)
	d.sweep()
	d.metric("last_sweep_errors 1")
	balancer.SetBackend(true)
	s.await(a, "team:a")
	d.metric("watches_down 0")
	d.metric("last_sweep_errors 0")
}

func TestEtcdIsRestoredFromABackup(t *testing.T) {
	t.Parallel()
	own, err := sandbox.Start(t.Context(), os.Stderr)
	sandbox.Must(t, err)
	t.Cleanup(own.Stop)
	s := newSiteOn(t, own, team)
	a := s.add("a")
	sandbox.Must(t, own.BackUp(t.Context()))
	s.addConfigMaps(300, map[string]string{}) // The restored server will not catch up with these resourceVersions.
	d := s.launchVia(own.Config)
	d.ready()
	s.has(a, "team:a")
	sandbox.Must(t, own.Restore(t.Context()))
	d.sweep()
	s.await(a, "team:a")
	s.cli("pause", "--state-namespace", s.ns)
	d.metric("paused 1")
}

func TestASweepNoticesAServerThatIsBehindItsWatch(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	var watches atomic.Int32
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if sandbox.Verb(r) != "WATCH" || !strings.Contains(r.URL.Path, "serviceaccounts") || watches.Add(1) > 1 {
			return false
		}
		// A watch that stays open and shows nothing, from a resourceVersion that the server has not reached.
		streamEvents(w, r, `{"type": "BOOKMARK", "object": {"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata",
			"metadata": {"resourceVersion": "999999999"}}}`)
		return true
	})
	d := s.start()
	s.strip(a)
	d.sweep()
	s.await(a, "team:a")
	d.logs("the server went back from resourceVersion 999999999")
}

func TestALeaderThatWasFrozenWritesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	refs := s.addMany(20)
	flags := []string{"--leader-elect", "--lease-duration", "6s"}
	frozen := s.start(append(flags, "--interval", "1h")...)
	s.launchVia(s.Config, flags...).ready()
	sandbox.Must(t, frozen.Signal(syscall.SIGSTOP))
	s.push("labels: {team: b}")
	for _, ref := range refs {
		s.await(ref, "team:b")
	}
	s.proxy.Reset()
	// The lease's own requests hang, so that only the time can tell it that it leads no more.
	s.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/leases") {
			time.Sleep(time.Second)
		}
		return false
	})
	sandbox.Must(t, frozen.Signal(syscall.SIGCONT))
	frozen.logs("the lease was lost")
	s.sentNo("PATCH", "serviceaccounts")
	s.sentNo("PUT", "-state") // What it had written before still goes into the ledger.
}

func TestACopiedLabelThatChangesDuringABackFillNeverGoesBack(t *testing.T) {
	t.Parallel()
	const objects = 1500
	s := newSite(t, siteConfigMaps+"copy: {from: namespaceObject.metadata, labels: team}")
	s.Patch("Namespace/"+s.ns, "admin", "{labels: {team: old}}")
	s.addConfigMaps(objects, map[string]string{})
	var wentBack, haveNew atomic.Int32
	s.Follow("ConfigMap", "site="+s.ns, func(before, after *unstructured.Unstructured) {
		switch {
		case before == nil:
		case before.GetLabels()["team"] == "new" && after.GetLabels()["team"] != "new":
			wentBack.Add(1)
			haveNew.Add(-1)
		case before.GetLabels()["team"] != "new" && after.GetLabels()["team"] == "new":
			haveNew.Add(1)
		}
	})
	var writes atomic.Int32
	reached := make(chan struct{})
	s.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/configmaps/") && writes.Add(1) == 50 {
			close(reached)
		}
		return false
	})
	d := s.launch()
	<-reached
	s.Patch("Namespace/"+s.ns, "admin", "{labels: {team: new}}")
	d.logs("sweep finished")
	sandbox.Eventually(t, "all have the new value", func() bool { return haveNew.Load() == objects || wentBack.Load() > 0 })
	if wentBack.Load() > 0 {
		t.Fatalf("%d went back to the old value", wentBack.Load())
	}
}

// hangWrites has every write of a resource wait until release is called.
func (s *site) hangWrites(resource string) (hanging *atomic.Int32, release func()) {
	hanging = &atomic.Int32{}
	released := make(chan struct{})
	s.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/"+resource) {
			hanging.Add(1)
			<-released
		}
		return false
	})
	release = sync.OnceFunc(func() { close(released) })
	s.t.Cleanup(release)
	return hanging, release
}

// The writes hang for as long as the test likes, so a repair that waited for any of them would never come.
func TestAKindWhoseWritesHangHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t, team, siteConfigMaps+team)
	d := s.start("--concurrency", "4", "--ledger=false") // An overwrite waits for the ledger, which is ConfigMaps too.
	hanging, release := s.hangWrites("configmaps")       // The state too.
	s.addConfigMaps(20, map[string]string{})
	sandbox.Eventually(t, "the workers for events hang", func() bool { return hanging.Load() >= 4 })
	a := s.add("a")
	s.await(a, "team:a")

	t.Log("a new revision gets through too, and its sweep says what is stuck")
	s.push("labels: {team: b}", siteConfigMaps+"labels: {team: b}")
	s.await(a, "team:b")
	d.logs("writes to ConfigMap are failing or hanging, with 20 objects still to go")
	d.metric("last_sweep_errors 1")
	release()
	sandbox.Eventually(t, "the ConfigMaps catch up", func() bool { return s.countConfigMaps("team=b") == 20 })
	d.metric("last_sweep_errors 0")
}

func TestAKindWhoseListsHangHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t, team, "target: {kinds: Secret, namespaces: $NS}, "+team)
	a := s.add("a")
	s.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/secrets") {
			<-r.Context().Done()
		}
		return false
	})
	d := s.launch()
	s.await(a, "team:a")
	s.await(s.add("b"), "team:a")
	d.logs("reading Secret made no progress")
	d.metric("watches_down 1")
}

// It upsets the whole cluster, so it does not run in parallel.
func TestAWebhookThatHangsForConfigMapsDoesNotDelayANode(t *testing.T) {
	s := newSite(t, siteConfigMaps+team, "target: {kinds: Node, names: $NS}, "+team)
	s.start()
	var calls atomic.Int32
	released := make(chan struct{})
	s.Webhook("ConfigMap", func(*unstructured.Unstructured) error {
		calls.Add(1)
		<-released
		return nil
	})
	defer close(released)
	const objects = 300
	s.addConfigMaps(objects, map[string]string{})
	sandbox.Eventually(t, "every worker hangs", func() bool { return calls.Load() >= 32 })
	s.await(s.Create(s.expand("{apiVersion: v1, kind: Node, metadata: {name: $NS, labels: {foreign: v}}}"))[0], "team:a")
	if calls.Load() >= objects {
		t.Fatal("the Node waited until every ConfigMap had been tried")
	}
}

func TestOnlyRemovalsWaitForTheirCap(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	s.addConfigMaps(3, map[string]string{"old": "v"})
	d := s.start("--max-removals", "2")
	s.push(team, siteConfigMaps+team+", remove: {labels: old}")
	d.metric("last_sweep_capped 1")
	s.strip(a)
	s.await(a, "team:a")
	c0 := "ConfigMap/" + s.ns + "/c0"
	s.strip(c0)
	s.await(c0, "old:v site:"+s.ns+" team:a")
	d.metric(`drifted_objects{policy="p1"} 3`)
}

func TestTheRevisionInForceGoesOnWhileANewOneIsHeld(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	d := s.start("--max-changes", "1")
	s.await(s.add("b"), "team:a")
	commit := s.push("labels: {team: b}")
	for range 2 {
		d.logs(`"held":true`)
		d.metric("last_sweep_capped 1")
		d.metric(`drifted_objects{policy="p0"} 0`)
		holds(t, s.cli("status"), commit+" is not in force", "2 drifted, 0 written, 2 still drifted")
		s.strip(a)
		s.await(a, "team:a")
		d.Kill() // It is the same after a restart.
		d = s.start("--max-changes", "1")
	}
	d.Kill()
	s.start("--max-changes", "2")
	s.has(a, "team:b")
}

func TestAPauseStopsWritesThatWaitForTheRateLimit(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	s.addMany(60)
	d := s.launch("--qps", "3")
	d.logs(`"msg":"repaired"`)
	s.cli("pause")
	d.metric("paused 1")
	before := len(s.proxy.Requests("PATCH", "serviceaccounts"))
	d.logs("sweep finished")
	// One may have been on the wire.
	if after := len(s.proxy.Requests("PATCH", "serviceaccounts")); after > before+1 || after > 30 {
		t.Fatalf("%d writes when the pause was seen, and %d in the end", before, after)
	}
}

func TestAValueThatChangesAtItsSourceIsNoFight(t *testing.T) {
	t.Parallel()
	s := newSite(t, "copy: {from: namespaceObject.metadata, labels: team}")
	a := s.add("a")
	d := s.start()
	for _, value := range strings.Fields("a b c d e f a b a b") {
		s.Patch("Namespace/"+s.ns, "admin", "{labels: {team: "+value+"}}")
		s.await(a, "team:"+value)
		if strings.Contains(d.Output(), "contested") {
			t.Fatalf("the change to %s was taken for a fight", value)
		}
	}
}

func TestDriftIsStillCountedWhenAListIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, team+", mode: audit")
	s.addMany(2)
	d := s.start("--watch=false")
	d.metric(`drifted_objects{policy="p0"} 2`)
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/serviceaccounts") && sandbox.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
	})
	d.sweep()
	holds(t, d.get("/metrics"), "metadrift_last_sweep_errors 1", `metadrift_drifted_objects{policy="p0"} 2`)
}

func TestATenantDoesNotAskForTheWebhooksAtEachRepair(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	s.proxy = s.Proxy(s.Account(s.ns, `[{apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch, patch]}]`))
	s.add("first")
	s.start("-n", s.ns)
	s.proxy.Reset()
	for _, ref := range s.addMany(3) {
		s.await(ref, "team:a")
	}
	s.sentNo("admissionregistration.k8s.io/v1/")
}

func TestADeletedPolicyLeavesNoSeries(t *testing.T) {
	t.Parallel()
	s := newSite(t, team, "labels: {other: v}")
	s.add("a")
	d := s.start()
	d.metric(`repairs_total{policy="p1",result="done"} 1`)
	d.metric(`revision_info{revision="main@sha1:` + s.push(team) + `"} 1`)
	if metrics := d.get("/metrics"); strings.Contains(metrics, `policy="p1"`) {
		t.Fatalf("p1 is still in:\n%s", metrics)
	}
	d.metric(`repairs_total{policy="p0",result="done"} 1`)
}

func TestAKeyThatAlwaysFailsIsRetriedWithoutSweeps(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	var tries atomic.Int32
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		write := r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/serviceaccounts/a")
		return write && tries.Add(1) <= 4 && sandbox.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
	})
	d := s.start("--watch=false")
	s.await(a, "team:a")
	if sweeps := strings.Count(d.Output(), "sweep finished"); sweeps != 1 {
		t.Fatalf("it took %d sweeps", sweeps)
	}
}
