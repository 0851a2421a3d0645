package reconcile_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
)

const (
	thisNamespace = "target: {kinds: ns, names: $NS}, "
	psaVersion    = "pod-security.kubernetes.io/enforce-version"
)

func keyResults(r *report.Report) string {
	var parts []string
	for _, f := range r.Findings {
		parts = append(parts, fmt.Sprint(f.Key, " ", f.Result))
	}
	return strings.Join(parts, "; ")
}

func manyLabels(n int) string {
	var labels []string
	for i := range n {
		labels = append(labels, fmt.Sprintf("k%02d: v", i))
	}
	return "labels: {" + strings.Join(labels, ", ") + "}"
}

func TestOnlyTheKeyThatTheServerRefusesFails(t *testing.T) {
	for _, guard := range []revision.GuardMode{revision.GuardOff, revision.GuardAlways} {
		w := newWorld(t)
		w.Guard = guard
		w.Patch("Namespace/"+w.ns, "admin", "{labels: {old: '1.30', stale: v}}")
		specs := []string{
			thisNamespace + "labels: {team: a, " + psaVersion + ": {expr: object.metadata.labels.old}}, remove: {labels: [old, stale]}",
			"target: {kinds: ns, names: $NS, selector: " + psaVersion + "}, labels: {built-on-it: v}",
		}
		w.DryRun = true
		equal(t, keyResults(w.sync(specs...)), "old blocked; "+psaVersion+" failed; stale planned; team planned")
		w.DryRun = false
		r := w.sync(specs...)
		equal(t, keyResults(r), "old blocked; "+psaVersion+" failed; stale done; team done")
		contains(t, r.Findings[1].Reason, `must be "latest" or "v1.x"`)
		equal(t, fmt.Sprint(w.Get("Namespace/"+w.ns).GetLabels()), "map[kubernetes.io/metadata.name:"+w.ns+" old:1.30 team:a]")
	}
}

func TestFindingARefusedKeyCostsFewRequests(t *testing.T) {
	w := newWorld(t)
	w.Guard, w.Ledger = revision.GuardOff, false
	r := w.sync(thisNamespace+manyLabels(63), thisNamespace+"labels: {"+psaVersion+": '1.30'}")
	equal(t, strings.Count(keyResults(r), "done"), 63)
	equal(t, len(w.proxy.Writes()), 1+6+1)
}

func TestKeysThatAdmissionRefuses(t *testing.T) {
	w := newWorld(t)
	w.configMaps(2, "labels: {protected: v, unwanted: v}")
	w.Guard, w.Ledger = revision.GuardOff, false // The webhook would refuse the ledger too.
	w.Webhook("ConfigMap", func(u *unstructured.Unstructured) error {
		switch labels := u.GetLabels(); {
		case u.GetName() == "c1":
			return errors.New("frozen")
		case labels["protected"] == "":
			return errors.New("protected must stay")
		case labels["b"] != "" || labels["d"] != "":
			return errors.New("reserved")
		}
		return nil
	})
	r := w.sync("target: {kinds: cm, namespaces: $NS, names: c0}, labels: {a: v, b: v, c: v, d: v}, remove: {labels: [protected, unwanted]}")
	equal(t, keyResults(r), "a done; b failed; c done; d failed; protected failed; unwanted done")
	contains(t, r.Findings[4].Reason, "protected must stay")

	t.Log("where everything is refused, the search gives up")
	r = w.sync("target: {kinds: cm, namespaces: $NS, names: c1}, " + manyLabels(40))
	equal(t, strings.Count(keyResults(r), "failed"), 40)
	equal(t, len(w.proxy.Writes()), 1+16)
}

func TestARenameKeepsTheOldKeyWhileTheNewOneIsSomeoneElses(t *testing.T) {
	w := newWorld(t)
	w.Patch("Namespace/"+w.ns, "admin", "{labels: {old-team: red, team: blue}}")
	r := w.converge(`target: {kinds: ns, names: $NS, selector: old-team}, labels: {team: {expr: "object.metadata.labels['old-team']"}}, remove: {labels: old-team}`)
	equal(t, keyResults(r), "old-team blocked; team reported")
	equal(t, r.Findings[1].Status, drift.Conflict)
	equal(t, r.Any(report.NeedsAttention), true)
}

func TestAHiddenAnnotationGoesNowhere(t *testing.T) {
	w := newWorld(t)
	const kapp = "kapp.k14s.io/original"
	secret := w.Create(w.expand("{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS, annotations: {note: v, " + kapp + ": hunter2}}}"))[0]
	w.configMaps(1, "ownerReferences: [{apiVersion: v1, kind: Secret, name: s}]")
	const annotations = "owner('Secret').metadata.annotations"
	r := w.converge(`copy: {from: "owner('Secret').metadata", annotations: "*"}`,
		fmt.Sprintf(`annotations: {direct: {expr: "%s['%s']"}, optional: {expr: "%[1]s[?'%[2]s'].orValue('')"}, there: {expr: "string('%[2]s' in %[1]s)"}}`, annotations, kapp),
		"target: {kinds: Secret, namespaces: $NS}, mode: enforce, annotations: {"+kapp+": v}")
	equal(t, fmt.Sprint(w.Get(w.ref(0)).GetAnnotations()), "map[note:v there:true]")
	equal(t, w.Get(secret).GetAnnotations()[kapp], "hunter2")
	equal(t, keyResults(r), "direct reported; note done; optional reported; there done; "+kapp+" reported")
	equal(t, *r.Findings[4].Have, drift.Hidden)
}

func TestACategoryOrAGroupStandsForItsKinds(t *testing.T) {
	w := newWorld(t)
	w.scope.Namespace = w.ns
	w.configMaps(1, "")
	w.Create(w.expand(`{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS}, spec: {clusterIP: None}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: lease, namespace: $NS}}`))
	r := w.converge(`target: {kinds: [all, "*.coordination.k8s.io", "*.absent.example.com"], optional: true}, labels: {a: v}`)
	equal(t, results(r), "lease a set done; web a set done")
	contains(t, w.sync(`target: {kinds: "*.authentication.k8s.io"}, labels: {a: v}`).Errors, "that can be patched")
}
