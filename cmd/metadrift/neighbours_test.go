package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

const onTheChart = "target: {kinds: cm, namespaces: $NS, names: shop}, "

func helmAt(t *testing.T, tool sandbox.Tool) string {
	path, err := tool.Exactly(t.Context(), t.Output())
	sandbox.Must(t, err)
	return path
}

// converges syncs, and checks that a second sync sends no write.
func (s *site) converges(flags ...string) string {
	s.t.Helper()
	out := s.command(0, "sync", flags...)
	s.proxy.Reset()
	exits(s.t, 0, program(s.t, s.proxy.Config, append([]string{"sync", s.url, "--field-manager", s.ns, "--state-namespace", s.ns}, flags...)...))
	if writes := s.proxy.Writes(); len(writes) > 0 {
		s.t.Fatalf("after\n%s\na second sync sent %v", out, writes)
	}
	return out
}

// shows checks some labels, as "key=value", and "key=" for one that must be absent.
func (s *site) shows(ref string, labels ...string) {
	s.t.Helper()
	got := s.Get(ref).GetLabels()
	for _, label := range labels {
		if key, value, _ := strings.Cut(label, "="); got[key] != value {
			s.t.Fatalf("%s has %v, want %v", ref, got, labels)
		}
	}
}

func TestHelmWorksAsIfWeHadNeverWritten(t *testing.T) {
	t.Parallel()
	three, four := helmAt(t, sandbox.Helm3), helmAt(t, sandbox.Helm)
	for name, helm := range map[string][2]string{"Helm 4": {four, four}, "Helm 3": {three, three}, "from 3 to 4": {three, four}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			release := s.HelmRelease(s.ns)
			upgrade := func(labels string) {
				t.Helper()
				var flags []string
				if helm[1] == four {
					flags = []string{"--server-side=true"}
				}
				release.Upgrade(helm[1], "labels: {"+labels+"}", flags...)
			}
			release.Upgrade(helm[0], "labels: {tier: chart, own: chart}")
			ref := release.Ref
			s.Patch(ref, "kubectl-label", "{labels: {own: null, old: v, rack: r7}}")
			s.push(onTheChart+"labels: {filled: ours}, mode: fill", onTheChart+"labels: {tier: ours}, mode: enforce",
				onTheChart+"labels: {own: ours, stays: ours, renamed: {expr: 'object.metadata.labels.?old'}}, remove: {labels: old}",
				onTheChart+"labels: {unowned: ours}, mode: fill, own: false", onTheChart+"preserve: {labels: rack}")
			s.converges()
			s.Patch(ref, "kubectl-label", "{labels: {rack: null}}")
			s.converges()
			s.shows(ref, "filled=ours", "tier=ours", "own=ours", "renamed=v", "old=", "unowned=ours", "rack=r7")

			upgrade("tier: chart, own: chart")
			s.shows(ref, "tier=chart", "own=chart", "stays=ours", "rack=r7")
			holds(t, s.command(1, "sync"), "Helm applies this value")
			upgrade("tier: chart, filled: chart, renamed: chart, unowned: chart, rack: chart")
			s.shows(ref, "tier=chart", "filled=chart", "renamed=chart", "unowned=chart", "rack=chart", "stays=ours")
			s.converges()
			release.Rollback(helm[1])
			s.shows(ref, "tier=chart", "own=chart", "filled=", "stays=ours")

			t.Log("what yields is still updated, explained and pruned as ours")
			s.push(onTheChart + "labels: {stays: changed}")
			holds(t, s.converges(), "outdated, owned by "+s.ns)
			holds(t, s.cli("explain", "cm/shop", "-n", s.ns), "stays=changed\n      owned by "+s.ns+" (Apply", "it yields to other tools")
			s.push(onTheChart + "require: {labels: tier}")
			s.converges("--prune")
			s.shows(ref, "stays=", "tier=chart")
			if fields := fmt.Sprint(s.Get(ref).GetManagedFields()); strings.Contains(fields, s.ns) {
				t.Fatalf("claims are left: %s", fields)
			}
		})
	}
}

func TestAPreserveGlobUndoesNoRollback(t *testing.T) {
	t.Parallel()
	s, helm := newSite(t, onTheChart+"preserve: {labels: '*'}, lock: deny", probePolicy), helmAt(t, sandbox.Helm)
	release := s.HelmRelease(s.ns)
	release.Upgrade(helm, "")
	release.Upgrade(helm, "labels: {canary: v}")
	s.Patch(release.Ref, "kubectl-label", "{labels: {hand: v}}")
	s.lock()
	s.converges()
	release.Rollback(helm)
	s.converges()
	s.shows(release.Ref, "canary=", "hand=v")
	holds(t, s.user("alice").try(release.Ref, `{"labels": {"hand": null}}`), "refused")
}

func TestWhatUndoPutsBackYieldsAndWhatIsAdoptedDoesNot(t *testing.T) {
	t.Parallel()
	s, helm := newSite(t), helmAt(t, sandbox.Helm)
	release := s.HelmRelease(s.ns)
	release.Upgrade(helm, "labels: {tier: chart, moves: v}")
	bad := s.push(onTheChart + "labels: {tier: bad}, mode: enforce")
	s.converges()
	s.push(onTheChart + "labels: {moves: v}, adopt: true")
	s.converges()
	s.cli("undo", bad, "--source", s.url)
	s.shows(release.Ref, "tier=chart")
	release.Upgrade(helm, "labels: {tier: next}")
	s.shows(release.Ref, "tier=next", "moves=v")
}

func TestOrdinaryClaimsYieldAtTheNextRepair(t *testing.T) {
	t.Parallel()
	s := newSite(t, team, "labels: {adopted: v}, adopt: true")
	a, plain := s.add("a"), s.add("plain")
	s.Apply(a, s.ns, "labels: {team: a, orphan: v, adopted: v}")
	s.Patch(a, s.ns+"-restored", "{labels: {restored: v}}")
	s.Apply(a, "deployer", "annotations: {a: b}")
	s.Apply(plain, s.ns, "labels: {team: a, adopted: v}")

	t.Log("they are no drift, and no cap counts them")
	holds(t, s.command(0, "diff"), "label team=a  (claimed, yield")
	s.converges("--max-changes", "0")
	s.has(a, "adopted:v orphan:v restored:v team:a")
	sandbox.Must(t, s.TryApply(a, "deployer", "labels: {team: theirs, orphan: theirs, restored: theirs}"))
	if s.TryApply(a, "deployer", "labels: {adopted: theirs}") == nil {
		t.Fatal("an adopted key has yielded")
	}

	t.Log("an object with no other applier costs one request, and the daemon sees when it gets one")
	s.strip(plain)
	s.proxy.Reset()
	s.start()
	if sent := s.proxy.Requests("PATCH", "serviceaccounts/plain"); len(sent) != 1 {
		t.Fatalf("sent %v", sent)
	}
	resource, name := s.Resource(plain)
	_, err := resource.Patch(t.Context(), name, "application/apply-patch+yaml",
		[]byte("{apiVersion: v1, kind: ServiceAccount, automountServiceAccountToken: false}"), metav1.PatchOptions{FieldManager: "deployer"})
	sandbox.Must(t, err)
	sandbox.Eventually(t, "our claim yields", func() bool { return s.TryApply(plain, "other", "labels: {team: theirs}") == nil })
}

func TestAFailureBetweenTheTwoRequestsIsHealed(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	s.Apply(a, "deployer", "annotations: {a: b}")
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return r.Header.Get("Content-Type") == "application/json-patch+json" && sandbox.Refuse(w, http.StatusBadRequest, metav1.StatusReasonBadRequest)
	})
	holds(t, exits(t, 2, program(t, s.proxy.Config, "sync", s.url, "--field-manager", s.ns, "--state-namespace", s.ns)), "claimed, yield", "failed")
	s.has(a, "team:a")
	holds(t, s.cli("history", "sa/a", "-n", s.ns), "team")
	s.converges()
	sandbox.Must(t, s.TryApply(a, "deployer", "labels: {team: theirs}"))
}

func TestBesideFluxsApplier(t *testing.T) {
	t.Parallel()
	s := newSite(t, "labels: {extra: v}")
	log.SetLogger(logr.Discard())
	c, err := client.New(s.Config, client.Options{})
	sandbox.Must(t, err)
	reconcile := func() ssa.Action {
		o, err := ssautils.ReadObject(strings.NewReader(s.expand("{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: $NS, labels: {foreign: v, team: flux}}}")))
		sandbox.Must(t, err)
		entry, err := ssa.NewResourceManager(c, nil, ssa.Owner{Field: "kustomize-controller"}).Apply(t.Context(), o, ssa.DefaultApplyOptions())
		sandbox.Must(t, err)
		return entry.Action
	}
	reconcile()
	a := "ServiceAccount/" + s.ns + "/a"
	d := s.start()
	s.await(a, "extra:v team:flux")
	if action := reconcile(); action != ssa.UnchangedAction {
		t.Fatalf("Flux found it %s", action)
	}

	s.repo.Git("tag", "base")
	s.push("labels: {extra: v, team: a}, mode: enforce")
	for range 5 {
		s.await(a, "extra:v team:a")
		reconcile()
	}
	d.logs("a repair keeps being undone")
	sandbox.Eventually(t, "status names the rival", func() bool { return strings.Contains(s.cli("status"), "label team, with kustomize-controller") })
	d.stop()
	reconcile()
	holds(t, s.cli("plan", filepath.Clean(s.repo.Dir), "--base", "base"),
		"policy p0 would overwrite label team, which Flux (kustomize-controller) applies to ServiceAccount "+s.ns+"/a; each would undo the other, so change it there")
}

func TestAnInstallThatAnotherToolDeploys(t *testing.T) {
	t.Parallel()
	for tool, mark := range map[string]string{
		"Flux": "{labels: {kustomize.toolkit.fluxcd.io/name: platform}}", "Argo CD": "{labels: {app.kubernetes.io/instance: metadrift}}",
	} {
		s := newSite(t, team)
		manifests, _ := s.manifests("--state-namespace", s.ns)
		if strings.Contains(manifests, "kind: Lease") || strings.Contains(manifests, "kind: ConfigMap") {
			t.Fatalf("the manifests have the daemon's data:\n%s", manifests)
		}
		refs := s.Create(manifests)
		for _, ref := range refs {
			s.Patch(ref, "deployer", mark)
		}
		s.start("--leader-elect").stop()
		s.refused("is deployed by "+tool, "install", s.url, "--field-manager", s.ns, "--state-namespace", s.ns)
		holds(t, s.cli("uninstall", "--yes"), tool+" has deployed it", fmt.Sprintf("Deleted %d objects.", len(refs)+2))
	}
}

func TestAStateThatAReleaseHasDeployedOutlastsIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	name := "metadrift-" + s.ns
	earlier := sandbox.WriteFiles(t, t.TempDir(), map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: metadrift, version: 0.1.0}",
		"templates/state.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "-state, " +
			"labels: {app.kubernetes.io/name: metadrift, app.kubernetes.io/instance: " + name + "}}\n",
	})
	s.helm("", "install", "--namespace", s.ns, "m", earlier)
	s.cli("pause", "--reason", "kept")
	manifests, _ := s.manifests("--state-namespace", s.ns)
	holds(t, manifests, "kind: ConfigMap", "kustomize.toolkit.fluxcd.io/prune: disabled")

	values, _ := s.manifests("-o", "helm-values", "--state-namespace", s.ns)
	for _, flags := range [][]string{nil, {"--force-replace", "--server-side=false"}, {"--force-replace", "--server-side=false"}} {
		s.helm(values, append([]string{"upgrade", "--namespace", s.ns, "m"}, flags...)...)
		holds(t, fmt.Sprint(s.Get("ConfigMap/" + s.ns + "/" + name + "-state").Object["data"]), "kept")
	}
	if manifests, _ = s.manifests("--state-namespace", s.ns); strings.Contains(manifests, "kind: ConfigMap") {
		t.Fatalf("the manifests still have the state:\n%s", manifests)
	}
	s.helm("", "uninstall", "--namespace", s.ns, "m")
}
