package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/inventory"
)

func takeInventory(t *testing.T, code int, config *rest.Config, args ...string) (inv inventory.Inventory) {
	t.Helper()
	out := exits(t, code, program(t, config, append([]string{"inventory", "-o", "json"}, args...)...))
	sandbox.Must(t, json.Unmarshal([]byte(out), &inv))
	return inv
}

const gapObjects = `
{apiVersion: v1, kind: Namespace, metadata: {name: has, labels: {team: from-has}, annotations: {"true": "010"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: spelt, labels: {Team: from-spelt}, annotations: {"TRUE": "it's \"x\"\n"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: bare}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {team-name: infra}}}`

// Each is a Pod: its namespace and name, more of its metadata, and its labels once the suggestions have been followed.
var gapPods = [][4]string{
	{"has", "plain", "", "team:from-has"},
	{"has", "own", "labels: {team: own}", "team:own"},
	{"has", "spelt", "labels: {Team: own}", "team:own"},
	{"has", "agree", "labels: {Team: a, team-name: a, example.com/team: a}", "team:a"},
	{"has", "disagree", "labels: {Team: a, team-name: b}", "team:a team-name:b"},
	{"has", "both", "labels: {team: a, Team: b, team-name: a}", "Team:b team:a"},
	{"has", "empty", `labels: {Team: ""}`, "team:"},
	{"has", "standard", "labels: {app.kubernetes.io/team: a}", "app.kubernetes.io/team:a team:a"},
	{"has", "controlled", "labels: {Team: web}, ownerReferences: [$OWNER]", "Team:web team:web"},
	{"has", "ignored", `annotations: {metadrift.dev/ignore: "true"}`, ""},
	{"spelt", "plain", "", "team:from-spelt"},
	{"bare", "spelt", "labels: {Team: own}", "team:own"},
	{"bare", "plain", "", ""},
}

func TestSuggestedPoliciesCloseTheGap(t *testing.T) {
	t.Parallel()
	c, err := sandbox.Start(t.Context(), t.Output()) // Of its own, since the policies reach every Namespace.
	sandbox.Must(t, err)
	t.Cleanup(c.Stop)
	h := c.Actor(t)
	h.Create(gapObjects)
	const podSpec = "{containers: [{name: c, image: i}]}"
	owner := h.Get(h.Create(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web, namespace: has},
		spec: {selector: {matchLabels: {Team: web}}, template: {metadata: {labels: {Team: web}}, spec: ` + podSpec + `}}}`)[0])
	reference := fmt.Sprintf("{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: %s, controller: true}", owner.GetUID())
	run := func(args ...string) string { return exits(t, 0, program(t, c.Config, args...)) }
	asked := []string{"ns,nodes,pods", "--require", "team,annotation:true"}

	for _, mode := range []string{"restore", "fill", "enforce"} {
		var pods []string
		for _, p := range gapPods {
			metadata := strings.ReplaceAll(p[2], "$OWNER", reference)
			pods = append(pods, h.Create(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, %s}, spec: %s}", p[0], p[1], metadata, podSpec))...)
		}
		h.Patch("Namespace/spelt", "someone", `{labels: {team: null, Team: from-spelt}}`)
		check := func(when string, only func(pod [4]string) bool) {
			t.Helper()
			for i, p := range gapPods {
				if mode == "enforce" && p[1] == "ignored" {
					continue // That mode does not heed the annotation.
				}
				if got := fmt.Sprint(h.Get(pods[i]).GetLabels()); only(p) && got != "map["+p[3]+"]" {
					t.Errorf("%s, %s: %s has %s, want %s", mode, when, pods[i], got, p[3])
				}
			}
		}
		all := func([4]string) bool { return true }

		suggested := run(append([]string{"inventory", "--suggest"}, asked...)...)
		holds(t, suggested, "Set it on these Namespaces, and ask for suggestions again: bare.")
		dir := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"p.yaml": suggested})
		run("validate", dir)
		holds(t, run("sync", dir), " 0 written")

		sandbox.WriteFiles(t, dir, map[string]string{"p.yaml": strings.ReplaceAll(suggested, "mode: audit", "mode: "+mode)})
		run("sync", dir)
		check("after one sync", all)
		holds(t, run("sync", dir, "--prune", "--field-manager", "metadrift"), " 0 written")
		if got := h.Get("Pod/spelt/plain").GetAnnotations()["true"]; got != "it's \"x\"\n" {
			t.Errorf("%s: the annotation came through as %q", mode, got)
		}
		after := takeInventory(t, 0, c.Config, append(asked, "--by", "namespace")...)
		if !slices.Contains(after.Coverage, inventory.Group{Group: "spelt", Objects: 2, Covered: 2}) {
			t.Errorf("%s: the gap is not closed: %v", mode, after.Coverage)
		}

		run("sync", t.TempDir(), "--allow-empty", "--prune", "--field-manager", "metadrift", "--also-scan", "pods")
		check("with the policies deleted", func(p [4]string) bool { return !slices.Contains([]string{"plain", "standard", "controlled"}, p[1]) })
		for _, pod := range pods {
			h.Delete(pod)
		}
		if t.Failed() {
			t.Fatalf("the policies were:\n%s", suggested)
		}
	}
	if got := h.Get("Node/n1").GetLabels()["team"]; got != "infra" {
		t.Errorf("the Node's team is %q", got)
	}
}

func TestAnInventoryCountsOnlyKindsThatItReadToTheEnd(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for i := range 3 {
		s.add(fmt.Sprint("a", i))
	}
	s.Create(s.expand("{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS, labels: {foreign: v}}}"))
	asked := []string{"sa,serviceaccounts,secrets", "-n", s.ns, "--require", "foreign", "--by", "kind"}
	// failSecondPage makes pages of two, and refuses a few of those that go on from another.
	failSecondPage := func(times int32, code int32, reason metav1.StatusReason) {
		var failed atomic.Int32
		s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			query := r.URL.Query()
			if query.Has("continue") && failed.Add(1) <= times {
				return sandbox.Refuse(w, code, reason)
			}
			query.Set("limit", "2")
			r.URL.RawQuery = query.Encode()
			return false
		})
	}

	failSecondPage(1, http.StatusGone, metav1.StatusReasonExpired)
	inv := takeInventory(t, 0, s.proxy.Config, asked...)
	if inv.Summary.Objects != 4 || inv.Summary.Covered != 4 || inv.Keys[0].Objects != 4 || len(inv.Errors) > 0 {
		t.Errorf("after a list expired: %+v", inv)
	}
	lists := s.proxy.Requests("/namespaces/" + s.ns)
	if len(lists) != 5 || !slices.Equal(lists, s.proxy.Requests("limit=", "PartialObjectMetadataList")) || len(s.proxy.Writes()) > 0 {
		t.Errorf("it should only list metadata, in pages: %q", s.proxy.Requests())
	}

	failSecondPage(100, http.StatusForbidden, metav1.StatusReasonForbidden)
	inv = takeInventory(t, 0, s.proxy.Config, asked...)
	if inv.Summary.Objects != 1 || inv.Keys[0].Objects != 1 || len(inv.Errors) != 1 || inv.Errors[0].Kind != "ServiceAccount" {
		t.Errorf("after a list failed half way: %+v", inv)
	}
	holds(t, exits(t, 0, program(t, s.proxy.Config, append([]string{"inventory"}, asked...)...)), "Incomplete: could not read ServiceAccount.")
	if inv = takeInventory(t, 2, s.proxy.Config, "sa", "-n", s.ns); len(inv.Coverage) > 0 || len(inv.Errors) != 1 {
		t.Errorf("with nothing read: %+v", inv)
	}
}

func TestAnInventoryOfAFleetNamesTheClusterThatIsDown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add("a")
	s.proxy.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		return sandbox.Refuse(w, http.StatusUnauthorized, metav1.StatusReasonUnauthorized)
	})
	config, err := clientcmd.LoadFromFile(server.Kubeconfig)
	sandbox.Must(t, err)
	up := config.Contexts[config.CurrentContext]
	config.Clusters["down"] = &clientcmdapi.Cluster{Server: s.proxy.Config.Host, CertificateAuthorityData: s.proxy.Config.CAData}
	config.Contexts["prod-a"], config.Contexts["prod-b"], config.Contexts["prod-c"] = up, up, &clientcmdapi.Context{Cluster: "down", AuthInfo: up.AuthInfo}
	file := filepath.Join(t.TempDir(), "kubeconfig")
	sandbox.Must(t, clientcmd.WriteToFile(*config, file))

	inv := takeInventory(t, 0, s.Config, "sa", "-n", s.ns, "--require", "foreign", "--kubeconfig", file, "--contexts", "prod-*")
	want := []inventory.Group{{Context: "prod-a", Group: s.ns, Objects: 1, Covered: 1}, {Context: "prod-b", Group: s.ns, Objects: 1, Covered: 1}}
	if !slices.Equal(inv.Coverage, want) || inv.Keys[0].Objects != 2 || len(inv.Errors) != 1 || inv.Errors[0].Context != "prod-c" {
		t.Errorf("%+v", inv)
	}
}

func TestInitOffersAnInventoryOnlyIfTheClusterAnswers(t *testing.T) {
	t.Parallel()
	proxy := server.Actor(t).Proxy(server.Config)
	offers := func() bool {
		out, err := program(t, proxy.Config, "init", t.TempDir()).CombinedOutput()
		sandbox.Must(t, err)
		return strings.Contains(string(out), "metadrift inventory --require team --suggest")
	}
	if !offers() {
		t.Error("it is not offered")
	}
	proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})
	if offers() {
		t.Error("it is offered though the cluster hangs")
	}
}
