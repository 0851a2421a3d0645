package reconcile_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
)

const keepAll = "preserve: {labels: '*', annotations: '*'}"

func (w *world) create(name, metadata string) {
	w.t.Helper()
	w.Create(w.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: $NS, " + metadata + "}}"))
}

func (w *world) forget(name string, keys ...string) *report.Report {
	w.t.Helper()
	config, _ := w.configure(nil)
	q := cluster.Query{Kind: w.Kind("ConfigMap"), Namespace: w.ns, Name: name}
	return reconcile.Forget(w.ctx, config, &decide.Forget{Object: q, Keys: keys}, w.Settings, w.catalog)
}

func TestAPreservedValueMayChangeAndComesBackWhenItIsLost(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.Prune = true
	w.create("c0", "generateName: c, labels: {role: '', zone: a}, annotations: {ip: 10.0.0.1, kubectl.kubernetes.io/last-applied-configuration: secret}")
	equal(t, results(w.converge(keepAll)), "")
	w.Patch(w.ref(0), "admin", "{labels: {zone: b}}")
	equal(t, results(w.converge(keepAll)), "")

	w.Patch(w.ref(0), "rival", "{labels: null, annotations: null}")
	engine, b := w.bind([]string{keepAll})
	equal(t, results(engine.Diff(w.ctx, b)), "c0 role put-back planned; c0 zone put-back planned; c0 ip put-back planned")
	equal(t, len(w.proxy.Writes()), 0)
	w.converge(keepAll)
	equal(t, fmt.Sprint(w.labels(0), w.Get(w.ref(0)).GetAnnotations(), w.managersOf("zone")), "map[role: zone:b]map[ip:10.0.0.1] [us-restored]")
	w.converge()
	equal(t, w.labels(0), "map[role: zone:b]")
}

func TestANewObjectInheritsOnlyByItsIdentity(t *testing.T) {
	t.Parallel()
	const bySerial = `{expr: "object.metadata.annotations.?serial"}`
	for _, test := range []struct{ identity, name, serial, want string }{
		{"uid", "c0", "s1", "map[]"},
		{"name", "c0", "s2", "map[ip:a]"},
		{"name", "c1", "s1", "map[]"},
		{bySerial, "c1", "s1", "map[ip:a]"},
		{bySerial, "c0", "s2", "map[]"},
	} {
		w := newLedgerWorld(t)
		spec := "preserve: {labels: ip, identity: " + test.identity + "}"
		w.create("c0", "labels: {ip: a}, annotations: {serial: s1}")
		w.converge(spec)
		w.Delete(w.ref(0))
		w.create(test.name, "annotations: {serial: "+test.serial+"}")
		w.converge(spec)
		if got := w.labels(int(test.name[1] - '0')); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestAnIdentityMayComeLateAndIsNeverShared(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	const spec = `preserve: {labels: '*', identity: {expr: "object.metadata.annotations.?serial.orValue('')"}}`
	w.create("c0", "labels: {ip: a}, annotations: {serial: s1}")
	w.create("c1", "labels: {own: v}")
	w.converge(spec)
	w.Patch(w.ref(1), "cloud", "{annotations: {serial: s1}, labels: null}")
	contains(t, w.converge(spec).Findings, "preserve.identity is the same for ConfigMap "+w.ns+"/c0")
	equal(t, w.labels(0)+w.labels(1), "map[ip:a]map[own:v]")
	w.Delete(w.ref(0))
	w.converge(spec)
	equal(t, w.labels(1), "map[ip:a own:v]")
}

func TestTheValuesOfAnObjectThatIsGoneExpire(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	specs := []string{"target: {kinds: cm, names: c0}, preserve: {labels: ip, identity: name, for: 1s}", "target: {kinds: cm, names: c1}, preserve: {labels: ip, identity: name}"}
	w.configMaps(2, "labels: {ip: a}")
	w.converge(specs...)
	w.Delete(w.ref(0))
	w.Delete(w.ref(1))
	w.sync(specs...)
	time.Sleep(1100 * time.Millisecond)
	w.configMaps(2, "")
	w.converge(specs...)
	equal(t, w.labels(0)+w.labels(1), "map[]map[ip:a]")
}

func TestGitWinsOverPreserve(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.Prune = true
	w.create("c0", "labels: {set: hand, removed: hand, required: hand, audited: hand}")
	w.converge(keepAll)
	w.Patch(w.ref(0), "rival", "{labels: {set: null, required: null, audited: null}}")
	w.converge(keepAll, "labels: {set: git}, remove: {labels: removed}, require: {labels: required}", "labels: {audited: git}, mode: audit")
	equal(t, w.labels(0), "map[audited:hand required:hand set:git]")
	w.converge(keepAll)
	equal(t, w.labels(0), "map[audited:hand required:hand]")
}

func TestWhatFollowsFromALostKeyIsNotPruned(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.Prune = true
	specs := []string{keepAll, "target: {kinds: cm, selector: pool=gpu}, labels: {driver: v}"}
	w.create("c0", "labels: {pool: gpu}")
	w.converge(specs...)
	w.Patch(w.ref(0), "rival", "{labels: {pool: null}}")

	w.proxy.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, "ledger-values") && sandbox.Refuse(rw, http.StatusForbidden, metav1.StatusReasonForbidden)
	})
	r := w.sync(append(specs, "labels: {other: v}")...)
	contains(t, r.Errors, "the preserved values cannot be read")
	equal(t, w.labels(0), "map[driver:v other:v]")

	w.proxy.Intercept(nil)
	equal(t, results(w.converge(specs...)), "c0 other remove done; c0 pool put-back done")
}

func TestWhatIsLeftOutIsNotRemembered(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	const spec = "preserve: {labels: '*', annotations: '*', exclude: 'tmp-*', excludeManagers: 'kube*'}"
	w.create("c0", "labels: {tmp-a: v, kept: v, taken: v}, annotations: {big: small, metadrift.dev/ignore: 'true'}")
	w.converge(spec)
	w.Patch(w.ref(0), "kubelet", "{labels: {taken: other}}")
	w.Patch(w.ref(0), "admin", "{annotations: {big: "+strings.Repeat("x", 20_000)+"}}")
	contains(t, w.converge(spec).Findings[0].Key, "big")
	w.Patch(w.ref(0), "rival", "{labels: null, annotations: null}")
	equal(t, results(w.converge(spec)), "c0 kept put-back done")
}

func TestValuesStayWhileTheirPolicyDoesNotMatch(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	const spec = "target: {kinds: cm, selector: pool}, preserve: {labels: ip}"
	w.create("c0", "labels: {pool: a, ip: v}")
	w.converge(spec)
	w.Patch(w.ref(0), "rival", "{labels: null}")
	equal(t, results(w.converge(spec)), "")
	w.Patch(w.ref(0), "admin", "{labels: {pool: a}}")
	equal(t, results(w.converge(spec)), "c0 ip put-back done")
}

func TestForgetDropsAndRemovesOrDoesNeither(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	const spec = "preserve: {labels: '*', identity: name}"
	w.configMaps(2, "labels: {a: v, b: v, lost: v, locked: v}")
	w.converge(spec)
	w.Patch(w.ref(0), "rival", "{labels: {lost: null}}")
	w.Delete(w.ref(1))
	contains(t, w.forget("c0", "z*").Errors, "what is remembered is a, b, locked and lost")

	w.DryRun = true
	equal(t, results(w.forget("c0", "a", "lost")), "c0 a remove planned; c0 lost remove planned")
	w.DryRun = false
	removeHook := w.Webhook("ConfigMap", func(u *unstructured.Unstructured) error {
		if u.GetNamespace() == w.ns && u.GetName() == "c0" && u.GetLabels()["locked"] == "" {
			return errors.New("locked")
		}
		return nil
	})
	w.Guard = revision.GuardOff
	r := w.forget("c0", "a", "lo*")
	equal(t, results(r), "c0 a remove done; c0 locked remove failed; c0 lost remove done")
	removeHook()
	equal(t, results(w.forget("c1")), "c1 a remove done; c1 b remove done; c1 locked remove done; c1 lost remove done")

	w.Patch(w.ref(0), "rival", "{labels: null}")
	w.create("c1", "")
	w.converge(spec)
	equal(t, w.labels(0)+w.labels(1), "map[b:v locked:v]map[]")
	w.undo(r.Revision, spec)
	w.Patch(w.ref(0), "rival", "{labels: null}")
	w.converge(spec)
	equal(t, w.labels(0), "map[a:v b:v locked:v]")
}

func TestASyncThatReadTheLedgerBeforeAForgetDoesNotBringTheKeyBack(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.create("c0", "labels: {a: v, b: v}")
	w.converge(keepAll)
	other := *w
	other.as(server.Config)
	w.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/configmaps") && w.labels(0) == "map[a:v b:v]" {
			other.forget("c0", "a")
		}
		return false
	})
	w.converge(keepAll)
	equal(t, w.labels(0), "map[b:v]")
}
