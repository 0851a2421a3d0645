package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// Each test here ends with its objects repaired, and site.labels checks that no foreign label was lost.

func (s *site) addMany(n int, metadata ...string) (refs []string) {
	for i := range n {
		refs = append(refs, s.add(fmt.Sprint("a", i), metadata...))
	}
	return refs
}

// stallAt holds the nth write until release is called.
func (s *site) stallAt(n int32) (reached <-chan struct{}, release func()) {
	var writes atomic.Int32
	stalled, released := make(chan struct{}), make(chan struct{})
	s.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "serviceaccounts") && writes.Add(1) == n {
			close(stalled)
			<-released
		}
		return false
	})
	return stalled, func() { close(released) }
}

func TestKilledInTheMiddleOfARename(t *testing.T) {
	t.Parallel()
	s := newSite(t, `labels: {team: {expr: "object.metadata.annotations.?old"}}, remove: {annotations: old}`)
	refs := s.addMany(8, "annotations: {old: a}")
	reached, release := s.stallAt(6)
	d := s.launch("--concurrency", "1")
	<-reached
	d.Kill()
	release()
	s.start()
	for _, ref := range refs {
		s.has(ref, "team:a")
		if len(s.Get(ref).GetAnnotations()) > 0 {
			t.Fatalf("%s still has the old key", ref)
		}
	}
}

func TestCtrlCFinishesTheWriteAndSaysWhatWasDone(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	s.addMany(40)
	reached, release := s.stallAt(2)
	sync, err := sandbox.StartProcess(program(t, s.proxy.Config, "sync", s.url, "--field-manager", s.ns, "--concurrency", "1", "--qps", "10"), filepath.Join(t.TempDir(), "out"))
	sandbox.Must(t, err)
	<-reached
	sandbox.Must(t, sync.Signal(os.Interrupt))
	release()
	<-sync.Done()
	holds(t, sync.Output(), "interrupted; sync again", "skipped: interrupted", fmt.Sprintf("40 drifted, %d written", len(s.proxy.Requests("PATCH", "serviceaccounts"))))
}

func TestSIGHUPSweepsWhileGitHangs(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	d := s.start("--watch=false")
	s.gitHangs.Store(true)
	s.strip(a)
	d.sweep()
	s.has(a, "team:a")
}

func TestAnExpiredWatch(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	var watches atomic.Int32
	expire := make(chan struct{})
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if sandbox.Verb(r) != "WATCH" || !strings.Contains(r.URL.Path, "serviceaccounts") || watches.Add(1) > 1 {
			return false
		}
		// A watch that shows nothing, and then ends as the server ends one that has fallen behind.
		w.Header().Set("Content-Type", "application/json")
		_ = http.NewResponseController(w).Flush()
		<-expire
		fmt.Fprint(w, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 410, "reason": "Expired"}}`)
		return true
	})
	d := s.start()
	s.strip(a)
	b := s.add("b")
	close(expire)
	s.await(a, "team:a")
	s.await(b, "team:a")
	d.logs("the watch of ServiceAccount expired")
}

func TestThrottlingAndServerErrors(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	refs := s.addMany(10)
	var requests atomic.Int32
	s.proxy.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		switch requests.Add(1) % 5 {
		case 1:
			w.Header().Set("Retry-After", "1")
			return sandbox.Refuse(w, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
		case 3:
			return sandbox.Refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
		}
		return false
	})
	s.start()
	for _, ref := range refs {
		s.await(ref, "team:a")
		s.strip(ref)
		s.await(ref, "team:a")
	}
}

func TestPermissionTakenAwayAndGivenBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	rules := func(verbs string) string {
		return "rules: [{apiGroups: [''], resources: [serviceaccounts], verbs: [" + verbs + "]}]"
	}
	account := s.add("daemon")
	role := s.Create(s.expand(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: $NS}, ` + rules("get, list, watch, patch") + `}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r, namespace: $NS}, roleRef: {kind: Role, name: r}, subjects: [{kind: ServiceAccount, name: daemon}]}`))[0]
	s.proxy = s.Proxy(s.As(s.ns, "daemon"))
	d := s.start("-n", s.ns)
	d.logs("the state needs the ConfigMap")
	s.await(account, "team:a")
	s.PatchObject(role, "admin", "{"+rules("impersonate")+"}")
	s.AwaitAccess(s.ns, "daemon", authorizationv1.ResourceAttributes{Namespace: s.ns, Verb: "patch", Resource: "serviceaccounts"}, false)
	s.strip(account)
	d.logs("grant get and patch on serviceaccounts")
	s.PatchObject(role, "admin", "{"+rules("get, list, watch, patch")+"}")
	s.await(account, "team:a")
}

// The rest upset the whole cluster, so they do not run in parallel.

func TestAWebhookThatTimesOut(t *testing.T) {
	s := newSite(t, team)
	d := s.start()
	var slow atomic.Bool
	s.Webhook("ServiceAccount", func(u *unstructured.Unstructured) error {
		if slow.Load() {
			time.Sleep(2500 * time.Millisecond)
		}
		u.Object["automountServiceAccountToken"] = u.GetName() == "touchy" || u.Object["automountServiceAccountToken"] == true
		return nil
	})
	slow.Store(true)
	a := s.Create(s.expand("{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: $NS, labels: {foreign: v}}, automountServiceAccountToken: true}"))[0]
	d.logs("failed calling webhook")
	slow.Store(false)
	s.await(a, "team:a")

	t.Log("the webhook came after the last sweep, and is guarded against all the same")
	touchy := s.add("touchy")
	s.awaitEvent("Blocked")
	s.has(touchy, "")
}

func TestADeadAggregatedAPIAndARestartOfTheServer(t *testing.T) {
	s := newSite(t, team, "target: {kinds: X.dead.example.com}, "+team)
	s.Create(sandbox.DeadAPI)
	a := s.add("a")
	d := startReplica(t, server.Config, "run", s.url, "--field-manager", s.ns, "--state-namespace", s.ns)
	d.ready()
	s.has(a, "team:a")
	d.metric("last_sweep_errors 1")

	server.KillServer()
	d.metric("watches_down 1")
	sandbox.Must(t, server.StartServer(t.Context()))
	s.strip(a)
	s.await(a, "team:a")
	s.await(s.add("b"), "team:a")
}
