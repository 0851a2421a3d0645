package reconcile_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/dump"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/revision"
)

func TestAKindIsListedOnceAsMetadataInPages(t *testing.T) {
	w := newWorld(t)
	w.configMaps(501, "")
	w.scope.Namespace = w.ns
	var expired atomic.Bool
	specs := []string{"labels: {a: v}", "target: {kinds: [configmaps, ConfigMap.v1.]}, labels: {b: v}"}
	engine, binding := w.bind(specs)
	equal(t, engine.Scan(w.ctx, binding).Report().Summary.Drifted, 501)
	equal(t, len(w.proxy.Requests()), 2)
	equal(t, len(w.proxy.Requests("limit=", "as=PartialObjectMetadataList")), 2)

	t.Log("an expired continue token starts the list again")
	w.proxy.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		return r.URL.Query().Has("continue") && !expired.Swap(true) && sandbox.Refuse(rw, http.StatusGone, metav1.StatusReasonExpired)
	})
	r := w.sync(specs...)
	equal(t, fmt.Sprint(r.Summary, r.Errors, expired.Load()), "{501 501 501 501} [] true")
	equal(t, len(w.proxy.Requests("PATCH", "/configmaps/c")), 501)
}

func TestRelatedObjectsAreReadOnce(t *testing.T) {
	w := newWorld(t)
	w.Patch("Namespace/"+w.ns, "admin", "{labels: {team: a}}")
	w.configMaps(20, "")
	w.sync("copy: {from: namespaceObject.metadata, labels: team}", "target: {kinds: cm, namespaces: $NS, namespaceSelector: team}, labels: {b: v}")
	equal(t, len(w.proxy.Requests("GET /api/v1/namespaces/"+w.ns+" ")), 1)
	equal(t, w.labels(19), "map[b:v team:a]")
}

var chain = []string{
	"target: {kinds: ns, names: $NS}, labels: {tier: gold}",
	"target: {kinds: Secret, namespaces: $NS, namespaceSelector: tier=gold}, labels: {backup: daily}",
	`target: {kinds: cm, namespaces: $NS, when: "has(owner('Secret').metadata.labels.backup)"}, labels: {backed-up: "yes"}`,
}

func (w *world) ownedConfigMap() {
	w.Create(w.expand("{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}}"))
	w.configMaps(1, "ownerReferences: [{apiVersion: v1, kind: Secret, name: s}]")
}

func TestAChainAcrossObjectsSettlesInOneSync(t *testing.T) {
	w := newWorld(t)
	w.ownedConfigMap()
	w.Prune = true
	equal(t, w.converge(chain...).Summary.Written, 3)
	equal(t, w.labels(0), "map[backed-up:yes]")

	t.Log("losing the first link orphans nothing further down")
	w.Patch("Namespace/"+w.ns, "rival", "{labels: {tier: null}}")
	equal(t, results(w.converge(chain...)), w.ns+" tier set done")

	t.Log("dropping it from Git orphans them all")
	equal(t, w.converge(append([]string{"target: {kinds: ns, names: $NS}, require: {labels: x}"}, chain[1:]...)...).Summary.Written, 3)
	equal(t, w.labels(0), "map[]")
}

func TestNothingIsBuiltOnAWriteThatFailed(t *testing.T) {
	w := newWorld(t)
	w.ownedConfigMap()
	w.proxy.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, w.ns) && sandbox.Refuse(rw, http.StatusForbidden, metav1.StatusReasonForbidden)
	})
	equal(t, results(w.sync(chain...)), w.ns+" tier set failed")
}

func TestObjectsThatReadEachOtherSettle(t *testing.T) {
	w := newWorld(t)
	w.configMaps(2, "")
	from := func(name, other, key, source string) string {
		return fmt.Sprintf(`target: {kinds: cm, namespaces: $NS, names: %s}, labels: {%s: {expr: "lookup('ConfigMap', '$NS', '%s').metadata.labels.?%s"}}`, name, key, other, source)
	}
	w.converge("target: {kinds: cm, namespaces: $NS, names: c0}, labels: {a: v}", from("c1", "c0", "b", "a"), from("c0", "c1", "c", "b"))
	equal(t, w.labels(0)+w.labels(1), "map[a:v c:v]map[b:v]")
}

func TestCaps(t *testing.T) {
	w := newWorld(t)
	w.configMaps(2, "labels: {old: v}")
	const spec = "labels: {new: v}, remove: {labels: old}"
	w.MaxChanges = 1
	r := w.sync(spec)
	equal(t, results(r), "c0 new set blocked; c0 old remove blocked; c1 new set blocked; c1 old remove blocked")
	contains(t, r.Findings[0].Reason, "--max-changes 2")
	equal(t, len(w.proxy.Writes()), 0)

	w.MaxChanges, w.MaxRemovals = 2, 1
	equal(t, results(w.sync(spec)), "c0 new set done; c0 old remove blocked; c1 new set done; c1 old remove blocked")
	w.MaxRemovals = 2
	equal(t, results(w.converge(spec)), "c0 old remove done; c1 old remove done")
}

func TestADryRunStoresNothing(t *testing.T) {
	w := newWorld(t)
	w.configMaps(1, "labels: {old: v}")
	w.DryRun = true
	r := w.sync("labels: {new: v}, remove: {labels: old}")
	equal(t, fmt.Sprint(results(r), " ", r.Summary.Written), "c0 new set planned; c0 old remove planned 0")
	equal(t, len(w.proxy.Requests("DRYRUN")), 2)
	equal(t, w.labels(0), "map[old:v]")
}

// beforeWrites runs f before each write reaches the server, up to n times.
func (w *world) beforeWrites(n int32, f func()) {
	var seen atomic.Int32
	w.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && seen.Add(1) <= n {
			f()
		}
		return false
	})
}

func TestAConflictIsDecidedAgain(t *testing.T) {
	w := newWorld(t)
	w.configMaps(1, "")
	w.beforeWrites(1, func() { w.Patch(w.ref(0), "rival", "{labels: {a: theirs}}") })
	equal(t, results(w.sync("labels: {a: v, b: v}")), "c0 a none reported; c0 b set done")
	equal(t, w.labels(0), "map[a:theirs b:v]")

	w.beforeWrites(1, func() { w.Delete(w.ref(0)) })
	r := w.sync("labels: {a: theirs, b: v, c: v}")
	equal(t, fmt.Sprint(results(r), " ", r.Incomplete()), "c0 c set skipped false")
}

func TestAnObjectTooBusyForAResourceVersion(t *testing.T) {
	for _, guard := range []revision.GuardMode{revision.GuardOff, revision.GuardAlways} {
		w := newWorld(t)
		w.configMaps(1, "")
		w.Guard = guard
		var tick atomic.Int32
		w.beforeWrites(1000, func() { w.PatchObject(w.ref(0), "kubelet", fmt.Sprintf(`{data: {tick: "%d"}}`, tick.Add(1))) })
		equal(t, results(w.sync("labels: {a: v}")), "c0 a set done")
		equal(t, results(w.sync("labels: {a: other}")), "c0 a set failed")
	}
}

func TestServerFaultsAreRetried(t *testing.T) {
	w := newWorld(t)
	w.configMaps(1, "")
	var seen sync.Map
	engine, binding := w.bind([]string{"labels: {a: v}"})
	w.proxy.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		count, _ := seen.LoadOrStore(r.Method+r.URL.Path, new(atomic.Int32))
		switch count.(*atomic.Int32).Add(1) {
		case 1:
			return sandbox.Refuse(rw, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
		case 2:
			return sandbox.Refuse(rw, http.StatusInternalServerError, metav1.StatusReasonInternalError)
		}
		return false
	})
	equal(t, results(engine.Sync(w.ctx, binding)), "c0 a set done")
}

func TestOneFailingKindDoesNotStopTheOthers(t *testing.T) {
	w := newWorld(t)
	w.configMaps(1, "")
	w.Create(sandbox.DeadAPI)
	sandbox.Eventually(t, "the dead API is announced", func() bool {
		return strings.Contains(w.Catalog().Resolve("X.dead.example.com").Err.Error(), "unavailable")
	})
	w.as(w.Account("", `[{apiGroups: [""], resources: [configmaps], verbs: [get, list, patch]}]`))
	w.sync("labels: {kept: v}")
	w.Prune = true
	r := w.sync("labels: {a: v}", "target: {kinds: Secret}, labels: {a: v}", "target: {kinds: X.dead.example.com, optional: true}, labels: {a: v}",
		"target: {kinds: ConfigMpa}, labels: {kept: v}", "target: {kinds: Absent, optional: true}, labels: {a: v}", `labels: {b: {expr: namespaceObject.kind}}`)
	equal(t, results(r), "c0 a set done; c0 b none reported; c0 kept none reported")
	equal(t, len(r.Errors), 5)
	for i, want := range []string{`add the rule {apiGroups: [""], resources: [secrets], verbs: [get, list]}`, "its API is unavailable", `did you mean "ConfigMap"?`,
		`cannot tell whether the cluster has the kind "Absent"`, "resources: [namespaces]"} {
		contains(t, r.Errors[i], want)
	}
}

func TestARoleInOneNamespaceIsEnough(t *testing.T) {
	w := newWorld(t)
	w.configMaps(1, "")
	w.as(w.Account(w.ns, `[{apiGroups: [""], resources: [configmaps], verbs: [get, list, patch]}]`))
	w.scope.Namespace = w.ns
	r := w.sync("target: {kinds: [cm, Node]}, labels: {a: v}")
	equal(t, fmt.Sprint(results(r), r.Errors), "c0 a set done[]")
	contains(t, r.Warnings, "Node is cluster-scoped")
	// It may not list webhooks, so it guards everything.
	equal(t, len(w.proxy.Requests("DRYRUN")), 1)
}

func TestGuardAutoFollowsTheWebhooks(t *testing.T) {
	w := newWorld(t)
	w.ownedConfigMap()
	w.Webhook("Secret", func(*unstructured.Unstructured) error { return nil })
	w.sync("target: {kinds: [cm, Secret], namespaces: $NS}, labels: {a: v}")
	equal(t, len(w.proxy.Requests("DRYRUN", "/secrets/")), 1)
	equal(t, len(w.proxy.Requests("/configmaps/c")), 1)
	w.Guard = revision.GuardOff
	w.sync("target: {kinds: Secret, namespaces: $NS}, labels: {a: other}")
	equal(t, len(w.proxy.Requests("DRYRUN")), 0)
}

// The oldest servers that we support lack the kind, so this one is read from a dump.
func TestGuardAutoFollowsAdmissionPolicies(t *testing.T) {
	given := dump.New("test")
	given.AddKind(admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"), false)
	sandbox.Must(t, given.Add([]byte(`{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingAdmissionPolicy", "metadata": {"name": "p"}, "spec": {"matchConstraints":
		{"resourceRules": [{"operations": ["*"], "apiGroups": ["apps"], "resources": ["*"]}, {"operations": ["CREATE"], "apiGroups": [""], "resources": ["pods"]},
		{"operations": ["UPDATE"], "apiGroups": ["*"], "resources": ["nodes/status", "jobs/*"]}]}}}`)))
	mutators := cluster.NewReads(given).Mutators(t.Context(), given.Catalog(), time.Time{}, 0)
	for resource, want := range map[string]bool{"deployments.apps": true, "jobs.batch": true, "pods": false, "nodes": false} {
		equal(t, mutators.Cover(schema.ParseGroupResource(resource)), want)
	}
}

func TestAKindInTwoGroups(t *testing.T) {
	w := newWorld(t)
	for _, c := range [][2]string{{"a.example.com", "Twin"}, {"b.example.com", "Twin"}, {"a.example.com", "Node"}} {
		w.Create(sandbox.ClusterCRD(c[0], c[1]))
		w.Kind(c[1] + "." + c[0])
	}
	catalog := w.Catalog()
	contains(t, catalog.Resolve("Twin").Err, "write Twin.a.example.com or Twin.b.example.com")
	for name, want := range map[string]string{"Node": "Node", "no": "Node", "nodes.a.example.com": "Node.a.example.com", "twins.v1.b.example.com": "Twin.b.example.com", "deploy": "Deployment.apps"} {
		equal(t, catalog.Resolve(name).String(), want)
	}
}

func TestAlsoScanFindsOrphansOfADeletedPolicy(t *testing.T) {
	w := newWorld(t)
	w.configMaps(1, "labels: {foreign: v}")
	w.sync("labels: {a: v}")
	w.Prune = true
	equal(t, results(w.sync()), "")
	w.scope.AlsoScan = []string{"cm"}
	equal(t, results(w.converge()), "c0 a remove done")
	equal(t, w.labels(0), "map[foreign:v]")
}

func TestAnInterruptFinishesTheWritesUnderWay(t *testing.T) {
	w := newWorld(t)
	w.configMaps(3, "")
	w.Concurrency = 1
	var cancel context.CancelFunc
	w.ctx, cancel = context.WithCancel(w.ctx)
	defer cancel()
	w.beforeWrites(1, cancel)
	r := w.sync("labels: {a: v}")
	equal(t, results(r), "c0 a set done; c1 a set skipped; c2 a set skipped")
	contains(t, r.Errors, "interrupted")
}

type panicsOnWrite struct{ decide.Policies }

func (panicsOnWrite) BeforeWrite(_ context.Context, c drift.Change) error {
	if c.Object.Name == "c1" {
		panic("oops")
	}
	return nil
}

func TestAPanicInAWorkerFailsOnlyItsObject(t *testing.T) {
	w := newWorld(t)
	w.configMaps(3, "")
	w.Concurrency = 1
	config, binding := w.configure([]string{"labels: {a: v}"})
	config.Decider = panicsOnWrite{}
	r := reconcile.New(config).Sync(w.ctx, binding)
	contains(t, r.Errors, "ConfigMap "+w.ns+"/c1 hit a bug in metadrift, at sweep_test.go:")
	equal(t, w.labels(0)+w.labels(1)+w.labels(2), "map[a:v]map[]map[a:v]")
}
