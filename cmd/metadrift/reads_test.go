package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// holdWatches keeps the events of a resource's watches back between hold and release.
func (s *site) holdWatches(resource string) (hold, release func()) {
	var held sync.RWMutex
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		watch := r.URL.Query().Get("watch") != "" && strings.HasSuffix(r.URL.Path, "/"+resource) && r.URL.Query().Get("fieldSelector") == ""
		if watch {
			s.proxy.Forward(heldWriter{w, &held}, r)
		}
		return watch
	})
	release = sync.OnceFunc(held.Unlock)
	return func() {
		held.Lock()
		s.t.Cleanup(release)
	}, release
}

type heldWriter struct {
	http.ResponseWriter
	held *sync.RWMutex
}

func (w heldWriter) Write(data []byte) (int, error) {
	w.held.RLock()
	defer w.held.RUnlock()
	return w.ResponseWriter.Write(data)
}

func (w heldWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestALabelFromTheSpecNeverGoesBackWhileTheWatchIsBehind(t *testing.T) {
	t.Parallel()
	const target = "target: {kinds: cm, namespaces: $NS, names: a}, "
	s := newSite(t, target+`labels: {version: {expr: object.data.version}, team: a}`)
	a := s.Create(s.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS, labels: {foreign: v}}, data: {version: v1}}"))[0]
	hold, release := s.holdWatches("configmaps")
	d := s.start()
	s.has(a, "team:a version:v1")
	hold()
	s.PatchObject(a, "admin", "{data: {version: v2}}")
	s.push(target + `labels: {version: {expr: object.data.version}, team: b}`) // Its write conflicts, and so reads the object.
	s.await(a, "team:b version:v2")
	d.sweep()
	d.sweep()
	s.has(a, "team:b version:v2")
	release()
	if strings.Contains(d.Output(), `"old":"v2"`) {
		t.Fatal("it went back")
	}
}

func TestACopiedLabelThatASyncHasWrittenNeverGoesBackWhileTheWatchIsBehind(t *testing.T) {
	t.Parallel()
	s := newSite(t, "copy: {from: namespaceObject.metadata, labels: team}")
	s.Patch("Namespace/"+s.ns, "admin", "{labels: {team: old}}")
	a := s.add("a")
	hold, _ := s.holdWatches("namespaces")
	d := s.start()
	hold()
	s.Patch("Namespace/"+s.ns, "admin", "{labels: {team: new}}")
	s.command(0, "sync")
	s.await(s.add("b"), "team:new") // Its event comes after that of the sync's write.
	d.sweep()
	s.has(a, "team:new")
	if strings.Contains(d.Output(), `"old":"new"`) {
		t.Fatal("it went back")
	}
}

func TestTheImpactCheckListsWorkloadsOnceAndPodsByNode(t *testing.T) {
	t.Parallel()
	s := newSiteOn(t, ownCluster(t), `target: {kinds: Node, selector: moves}, mode: enforce, labels: {logging: "off"}`)
	s.nodes(21)
	d := s.start()
	s.proxy.Reset()
	node := func(i int) string { return fmt.Sprint("Node/", s.ns, "-", i) }
	began := time.Now()
	for i := range 20 {
		s.Patch(node(i), "admin", "{labels: {moves: v}}")
		sandbox.Eventually(t, "the label is overwritten", func() bool { return s.Get(node(i)).GetLabels()["logging"] == "off" })
	}
	lists := len(s.proxy.Requests("/apis/apps/")) + len(s.proxy.Requests("/apis/batch/")) + len(s.proxy.Requests("/replicationcontrollers"))
	if most := 7 * (1 + int(time.Since(began)/(30*time.Second))); lists > most || len(s.proxy.Requests("/pods")) != len(s.proxy.Requests("/pods", "spec.nodeName")) {
		t.Fatalf("it sent %d lists of workloads, and %v", lists, s.proxy.Requests("/pods"))
	}

	t.Log("a workload that is newer than those lists still counts")
	s.Create(s.expand(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: logs, namespace: $NS}, spec: {selector: {matchLabels: {app: logs}},
		template: {metadata: {labels: {app: logs}}, spec: {nodeSelector: {logging: $NS}, containers: [{name: c, image: i}]}}}}
---
{apiVersion: v1, kind: Pod, spec: {nodeName: $NS-20, containers: [{name: c, image: i}]},
 metadata: {name: logs, namespace: $NS, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]}}`))
	s.Patch(node(20), "admin", "{labels: {moves: v}}")
	d.logs("DaemonSet " + s.ns + "/logs would stop matching it")
}

func TestA429BesideWritesThatHangHoldsUpNoOtherKind(t *testing.T) {
	t.Parallel()
	s := newSite(t, team, siteConfigMaps+team)
	s.start("--concurrency", "4", "--ledger=false")
	var hanging, refused atomic.Int32
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case r.Method != http.MethodPatch:
		case strings.Contains(r.URL.Path, "/configmaps/"):
			hanging.Add(1)
			<-t.Context().Done()
		case refused.Add(1) == 1:
			return sandbox.Refuse(w, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
		}
		return false
	})
	s.addConfigMaps(20, map[string]string{})
	sandbox.Eventually(t, "the writes hang", func() bool { return hanging.Load() >= 4 })
	s.await(s.add("a"), "team:a")
	s.await(s.add("b"), "team:a")
}

func TestAnEventThatTheServerRefusesIsLoggedAndCounted(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/events") && sandbox.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
	})
	s.add("a")
	d := s.start()
	d.logs("an Event cannot be recorded")
	d.metric("events_failed_total 1")
}
