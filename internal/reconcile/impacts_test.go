package reconcile_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/revision"
)

const (
	// ReplicationControllers stand for any controller here: the check does not care what kind it owns.
	controllerWithSelector = `{apiVersion: v1, kind: ReplicationController, metadata: {name: web, namespace: $NS}, spec: {selector: {app: web},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: i}]}}}}`
	controlled = "labels: {app: web}, ownerReferences: [{apiVersion: v1, kind: ReplicationController, name: web, controller: true}]"
	renameApp  = "mode: enforce, labels: {app: shop, team: a}"
)

func TestALabelThatTheControllerSelectsOnIsBlockedAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Create(w.expand(controllerWithSelector))
	w.configMaps(3, controlled)
	r := w.sync(renameApp)
	equal(t, w.labels(0), "map[app:web team:a]")
	equal(t, len(w.proxy.Requests("replicationcontrollers")), 1)
	contains(t, r.Findings[0].Reason, w.expand(`its controller, ReplicationController $NS/web,`))
	contains(t, r.Findings[0].Reason, w.expand(`give policy p0 allowImpact: ["ReplicationController/$NS/web"]`))
	equal(t, len(r.Impacts), 1)
	if i := r.Impacts[0]; !i.Blocked || !i.Controller || len(i.Objects) != 3 {
		t.Fatalf("got %+v", i)
	}

	t.Log("nothing is built on it, and it does not count against a cap")
	w.MaxChanges = 0
	equal(t, results(w.converge(renameApp, "target: {kinds: cm, namespaces: $NS, selector: app=shop}, labels: {chained: v}")),
		"c0 app set blocked; c1 app set blocked; c2 app set blocked")
	w.MaxChanges = caps.None

	t.Log("the excuse has to be the policy's own, and the line to paste keeps its other entries")
	r = w.sync(renameApp+", allowImpact: 'Service/*'", "labels: {team: a}, allowImpact: '*'")
	contains(t, r.Findings[0].Reason, w.expand(`["Service/*", "ReplicationController/$NS/web"]`))
	r = w.sync(renameApp + ", allowImpact: 'ReplicationController/*/web'")
	equal(t, w.labels(0), "map[app:shop team:a]")
	if i := r.Impacts[0]; i.Blocked || i.AllowImpact != "" || len(r.Warnings) > 0 {
		t.Fatalf("got %+v, and the warnings %q", i, r.Warnings)
	}
}

func TestRejoiningAControllerThatDoesNotCountItIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Create(w.expand(controllerWithSelector))
	w.configMaps(1, strings.TrimPrefix(controlled, "labels: {app: web}, "))
	r := w.converge("labels: {app: web}")
	equal(t, w.labels(0), "map[app:web]")
	if i := r.Impacts[0]; !i.Rejoins || i.Controller || i.Blocked || i.Effect != "starts" {
		t.Fatalf("got %+v", i)
	}
	contains(t, r.Warnings, "if it has made replacements meanwhile, it now has too many")
}

func TestPruningKeepsALabelThatTheControllerSelectsOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Create(w.expand(controllerWithSelector))
	w.configMaps(1, strings.TrimPrefix(controlled, "labels: {app: web}, "))
	w.converge("labels: {app: web, team: a}")
	w.Prune = true
	r := w.sync("labels: {other: v}")
	equal(t, w.labels(0), "map[app:web other:v]")
	contains(t, r.Findings[0].Reason, "list the label under remove in a policy that has allowImpact")

	w.Impact = revision.ImpactOff
	w.sync("labels: {other: v}")
	equal(t, w.labels(0), "map[other:v]")
	equal(t, len(w.proxy.Requests("replicationcontrollers")), 0)
}

func TestAControllerThatCannotBeRead(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		mode             revision.ImpactMode
		code             int32
		labels, mentions string
		incomplete       bool
	}{
		{revision.ImpactWarn, http.StatusForbidden, "map[app:shop team:a]", "resources: [replicationcontrollers], verbs: [get]", false},
		{revision.ImpactBlock, http.StatusForbidden, "map[app:web team:a]", "resources: [replicationcontrollers], verbs: [get]", false},
		{revision.ImpactWarn, http.StatusInternalServerError, "map[app:web]", "cannot check the impact on ReplicationController", true},
	} {
		t.Run(fmt.Sprint(c.mode, c.code), func(t *testing.T) {
			w := newWorld(t)
			w.Impact = c.mode
			w.Create(w.expand(controllerWithSelector))
			w.configMaps(2, controlled)
			w.proxy.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
				reason := map[int32]metav1.StatusReason{403: metav1.StatusReasonForbidden, 500: metav1.StatusReasonInternalError}[c.code]
				return strings.Contains(r.URL.Path, "replicationcontrollers") && sandbox.Refuse(out, c.code, reason)
			})
			r := w.sync(renameApp)
			equal(t, w.labels(1), c.labels)
			contains(t, []any{r.Warnings, r.Errors}, c.mentions)
			equal(t, r.Incomplete(), c.incomplete)
		})
	}
}

func TestAddingLabelsToNodesReadsOnlyTheDaemonSets(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Create(w.expand("{apiVersion: v1, kind: Node, metadata: {name: $NS}}"))
	equal(t, w.sync("target: {kinds: Node, names: $NS}, labels: {team: a}").Summary.Written, 1)
	equal(t, len(w.proxy.Requests("/daemonsets")), 1)
	equal(t, len(w.proxy.Requests("/apis/apps"))+len(w.proxy.Requests("/apis/batch"))+len(w.proxy.Requests("/pods")), 1)
}

func TestClusterAPIsSelectors(t *testing.T) {
	w := newWorld(t)
	crds, err := os.ReadFile("../../examples/incidents/crds.yaml")
	sandbox.Must(t, err)
	w.Create(string(crds))
	const capi = "cluster.x-k8s.io/"
	w.Create(w.expand(`
{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, metadata: {name: workers, namespace: $NS},
 spec: {selector: {matchLabels: {cluster.x-k8s.io/cluster-name: prod, machine-template-hash: abc}}}}
---
{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlane, metadata: {name: cp, namespace: $NS},
 status: {selector: "cluster.x-k8s.io/cluster-name=prod,cluster.x-k8s.io/control-plane"}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: worker, namespace: $NS,
 labels: {cluster.x-k8s.io/cluster-name: prod, machine-template-hash: abc, cluster.x-k8s.io/control-plane: ""},
 ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, name: workers, controller: true}]}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: cp, namespace: $NS,
 labels: {cluster.x-k8s.io/cluster-name: prod, machine-template-hash: abc, cluster.x-k8s.io/control-plane: ""},
 ownerReferences: [{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlane, name: cp, controller: true}]}}`))
	r := w.converge("target: {kinds: Machine, namespaces: $NS}, remove: {labels: [machine-template-hash, " + capi + "control-plane]}")
	equal(t, results(r), "cp "+capi+"control-plane remove blocked; cp machine-template-hash remove done; "+
		"worker "+capi+"control-plane remove done; worker machine-template-hash remove blocked")
}

func TestTwoStrayPodsAreNotGivenTheSamePlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Create(w.expand(controllerWithSelector))
	for _, name := range []string{"a", "b"} {
		w.Create(w.expand("{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", namespace: $NS}, spec: {containers: [{name: c, image: i}]}}"))
	}
	r := w.converge("target: {kinds: Pod, namespaces: $NS}, labels: {app: web}")
	equal(t, r.Summary.Written, 1)
	contains(t, r.Findings, "would adopt it, have one too many")
}
