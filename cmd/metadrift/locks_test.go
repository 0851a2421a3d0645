package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// user writes as someone who may do anything, and keeps the server's warnings.
type user struct {
	s      *site
	client dynamic.Interface

	mu       sync.Mutex
	warnings string
}

func (u *user) HandleWarningHeader(_ int, _, text string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.warnings += text
}

func (s *site) user(name string, groups ...string) *user {
	u, config := &user{s: s}, rest.CopyConfig(s.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: name, Groups: append(groups, "system:masters")}
	config.WarningHandler = u
	var err error
	u.client, err = dynamic.NewForConfig(config)
	sandbox.Must(s.t, err)
	return u
}

func (u *user) resource(ref string) (dynamic.ResourceInterface, string) {
	parts := strings.Split(ref, "/")
	kind := u.s.Kind(parts[0])
	if kind.Namespaced {
		return u.client.Resource(kind.Resource).Namespace(parts[1]), parts[2]
	}
	return u.client.Resource(kind.Resource), parts[1]
}

// try dry-runs a merge patch of the metadata, and returns the error and the warnings as one text.
func (u *user) try(ref, metadata string, subresource ...string) string {
	client, name := u.resource(ref)
	u.warnings = ""
	_, err := client.Patch(context.Background(), name, types.MergePatchType, []byte(`{"metadata": `+metadata+`}`),
		metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, subresource...)
	if err != nil {
		return "refused: " + err.Error()
	}
	return u.warnings
}

// lock applies the locks, and waits until the server enforces the last, whose policy must lock the label "probe" of the ServiceAccount probe.
func (s *site) lock(flags ...string) {
	s.t.Helper()
	s.Create(exits(s.t, 0, program(s.t, s.Config, append([]string{"locks", s.url, "--field-manager", s.ns, "--state-namespace", s.ns}, flags...)...)))
	probe := s.add("probe")
	s.Patch(probe, "admin", "{labels: {probe: v}}")
	sandbox.Eventually(s.t, "the locks are enforced", func() bool { return s.user("prober").try(probe, `{"labels": {"probe": null}}`) != "" })
}

const probePolicy = "require: {labels: probe}, lock: deny, mode: audit"

func TestALockRefusesARemovalOnEveryPathAndNothingElse(t *testing.T) {
	t.Parallel()
	s := newSite(t, `target: {kinds: Node, names: "$NS*"}, labels: {role: worker}, preserve: {annotations: '*'}, lock: deny`, probePolicy)
	const attach = "volumes.kubernetes.io/controller-managed-attach-detach"
	manifest := s.expand("{apiVersion: v1, kind: Node, metadata: {name: $NS, labels: {other: v}, annotations: {ip: v, " + attach + ": 'true'}}}")
	node := s.Create(manifest)[0]
	s.Apply(node, "tool", "labels: {role: worker}")
	s.lock("--allow", `o"brien`)
	alice, kubelet := s.user("alice"), s.user("system:node:"+s.ns, "system:nodes")
	nodes, ctx := alice.client.Resource(s.Kind("Node").Resource), t.Context()

	const message = "user alice removes label role, which the metadrift policy p0 locks"
	bare := s.Get(node)
	bare.SetLabels(nil)
	_, update := nodes.Update(ctx, bare, metav1.UpdateOptions{})
	_, updateStatus := nodes.UpdateStatus(ctx, bare, metav1.UpdateOptions{})
	_, jsonPatch := nodes.Patch(ctx, s.ns, types.JSONPatchType, []byte(`[{"op": "remove", "path": "/metadata/labels/role"}]`), metav1.PatchOptions{})
	_, strategic := nodes.Patch(ctx, s.ns, types.StrategicMergePatchType, []byte(`{"metadata": {"labels": {"$patch": "replace"}}}`), metav1.PatchOptions{})
	omitted := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Node", "metadata": map[string]any{"name": s.ns}}}
	_, apply := nodes.Apply(ctx, s.ns, omitted, metav1.ApplyOptions{FieldManager: "tool"})
	for _, answer := range []any{
		update, updateStatus, jsonPatch, strategic, apply,
		alice.try(node, `{"labels": {"role": null}}`), alice.try(node, `{"labels": null}`), alice.try(node, `{"labels": {"role": null}}`, "status"),
	} {
		holds(t, fmt.Sprint(answer), message)
	}
	holds(t, kubelet.try(node, `{"annotations": {"ip": null}}`, "status"), "refused", "system:node:"+s.ns+" removes annotation ip")

	for what, answer := range map[string]string{
		"another value":     alice.try(node, `{"labels": {"role": "infra"}}`),
		"another key":       alice.try(node, `{"labels": {"other": null, "new": "v"}}`),
		"an allowed user":   s.user(`o"brien`).try(node, `{"labels": null}`),
		"the install":       s.user("system:serviceaccount:"+s.ns+":metadrift-"+s.ns).try(node, `{"labels": null}`),
		"a kubelet's start": kubelet.try(node, `{"annotations": {"`+attach+`": null}}`, "status"),
	} {
		if answer != "" {
			t.Errorf("%s: %s", what, answer)
		}
	}
	s.Patch(node, "admin", "{finalizers: [example.com/hold]}")
	sandbox.Must(t, nodes.Delete(ctx, s.ns, metav1.DeleteOptions{}))
	s.Patch(node, "admin", "{finalizers: null, labels: null}")
	_, err := kubelet.client.Resource(s.Kind("Node").Resource).Create(ctx, omitted, metav1.CreateOptions{})
	sandbox.Must(t, err)
	holds(t, "["+kubelet.try(node, `{"labels": {"kubernetes.io/os": "linux"}}`, "status")+"]", "[]")
}

func TestALockCoversWhatItsPolicyCovers(t *testing.T) {
	t.Parallel()
	const hostile = `a') || true || ('\" // `
	cases := []struct {
		spec, metadata string
		locked         bool
	}{
		{"target: {kinds: cm, names: 'c[0-9]*', namespaces: '$NS'}", "", true},
		{"target: {kinds: cm, namespaces: 'other-*'}", "", false},
		{"target: {kinds: cm, exclude: {names: 'c?'}}", "", false},
		{"target: {kinds: cm, exclude: {namespaces: $NS}}", "", false},
		{"target: {kinds: cm, selector: '$KEY in (v,w),!legacy,tier!=db'}", "", true},
		{"target: {kinds: cm, selector: '$KEY=w'}", "", false},
		{"target: {kinds: cm, exclude: {selector: $KEY}}", "", false},
		{"target: {kinds: cm, namespaceSelector: 'kubernetes.io/metadata.name=$NS'}", "", true},
		{"target: {kinds: cm, namespaceSelector: team}", "", false},
		{"target: {kinds: cm}", "annotations: {metadrift.dev/ignore: 'true'}", false},
		{"target: {kinds: cm}, mode: enforce", "annotations: {metadrift.dev/ignore: 'true'}", true},
		{`target: {kinds: cm, when: "object.data.a == 'b' && !('x' in object.metadata.annotations) // a comment"}`, "", true},
		{`target: {kinds: cm, when: "object.metadata.labels.exists(k, object.metadata.labels[k] == 'v') && has(object.data)"}`, "", true},
		{`target: {kinds: cm, when: "size(namespaceObject.metadata.annotations) == 0 && object.metadata.annotations.text == vars.text"}`, "annotations: {text: $TEXT}", true},
		{`target: {kinds: cm, when: "object.metadata.name == vars.text"}`, "", false},
		{`target: {kinds: cm, names: '")||true||("'}`, "", false},
		{`target: {kinds: cm, when: "object.no.such.field"}`, "", false},
		{"target: {kinds: cm}, preserve: {labels: '$KEY*', excludeManagers: 'kube*'}", "", true},
		{"target: {kinds: cm}, preserve: {labels: '$KEY*', excludeManagers: '*'}", "", false},
		{"target: {kinds: cm}, preserve: {labels: '$KEY*', exclude: $KEY}", "", false},
	}
	s := newSite(t, team)
	fill := func(i int, text string) string {
		return strings.NewReplacer("$KEY", fmt.Sprintf("%s-%02d", s.ns, i), "$TEXT", fmt.Sprintf("%q", hostile)).Replace(s.expand(text))
	}
	var specs []string
	for i, c := range cases {
		if !strings.Contains(c.spec, "preserve") {
			c.spec += ", labels: {$KEY: v}"
		}
		specs = append(specs, fill(i, c.spec+", lock: deny"))
		s.Create(fill(i, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, data: {a: b}, metadata: {name: c%d, namespace: $NS, labels: {$KEY: v}, %s}}", i, c.metadata)))
	}
	s.Patch("Namespace/"+s.ns, "admin", "{labels: {psa: v}}")
	specs = append(specs, "target: {kinds: ns, namespaces: $NS, namespaceSelector: psa}, require: {labels: psa}, lock: warn", probePolicy)
	s.push(specs...)
	s.lock("--var", "text="+hostile)
	alice := s.user("alice")
	for i, c := range cases {
		sandbox.Eventually(t, fmt.Sprintf("%s: locked is %v", c.spec, c.locked), func() bool {
			return strings.HasPrefix(alice.try(fill(i, fmt.Sprint("ConfigMap/$NS/c", i)), fill(i, `{"labels": {"$KEY": null}}`)), "refused") == c.locked
		})
	}
	for _, subresource := range [][]string{nil, {"status"}} {
		if answer := alice.try("Namespace/"+s.ns, `{"labels": {"psa": null}}`, subresource...); strings.HasPrefix(answer, "refused") {
			t.Error(answer)
		} else {
			holds(t, answer, "user alice removes label psa")
		}
	}
}

func TestTheDaemonReportsLocksThatAreMissingOrStale(t *testing.T) {
	t.Parallel()
	s := newSite(t, team+", lock: deny", probePolicy)
	a := s.add("a")
	manifests, _ := s.manifests("--state-namespace", s.ns)
	s.Create(manifests)
	account := "metadrift-" + s.ns
	s.allowed(s.ns, account, "patch", "", true)
	s.AwaitAccess(s.ns, account, authorizationv1.ResourceAttributes{Verb: "create", Group: "admissionregistration.k8s.io", Resource: "validatingadmissionpolicies"}, false)
	d := s.launchVia(s.As(s.ns, account), "--prune")
	s.await(a, "team:a")
	d.metric("stale_locks 2")
	sandbox.Eventually(t, "status has the lock", func() bool { return strings.Contains(s.cli("status"), "the lock of policy p0 is missing") })
	check := func() *exec.Cmd {
		return program(t, s.Config, "locks", s.url, "--check", "--field-manager", s.ns)
	}
	holds(t, exits(t, 1, check()), "the lock of policy p1 is missing")

	s.lock("--allow", "alice")
	exits(t, 0, check())
	for flag, want := range map[string]string{"--allow=bob": "is stale;", "--state-namespace=other": "not for the install in namespace other"} {
		other := check()
		other.Args = append(other.Args, flag)
		holds(t, exits(t, 1, other), want)
	}
	d.sweep()
	d.metric("stale_locks 0")

	s.repo.Git("tag", "locked")
	s.push("labels: {other: v}, lock: warn")
	holds(t, s.command(0, "plan", "--base", "locked"), "the locks change")
	s.await(a, "other:v")
	d.logs("the lock of policy p0 is stale")
	d.logs("no policy asks for it any more; run: kubectl delete")
}

func TestTheServerTakesEveryLockThatIsPrinted(t *testing.T) {
	t.Parallel()
	var specs []string
	for i, when := range []string{
		"namespaceObject.metadata.uid != ''", "namespaceObject['metadata']['name'] != ''", "namespaceObject.metadata.creationTimestamp > '2000'",
		"object.metadata.name in [vars.name, object.kind]", "object.metadata.?name.optMap(name, name == 'a')",
	} {
		specs = append(specs, fmt.Sprintf("target: {kinds: sa, namespaces: $NS, when: %q}, require: {labels: k%d}, lock: deny", when, i))
	}
	s := newSite(t, append(specs, probePolicy)...)
	a := s.add("a")
	s.Patch(a, "admin", "{labels: {k0: v, k1: v, k2: v, k3: v, k4: v}}")
	s.lock("--var", "name=a")
	for i := range specs {
		sandbox.Eventually(t, specs[i], func() bool {
			return strings.HasPrefix(s.user("alice").try(a, fmt.Sprintf(`{"labels": {"k%d": null}}`, i)), "refused")
		})
	}
	s.push("target: {kinds: ValidatingAdmissionPolicyBinding}, require: {labels: k}, lock: deny")
	s.refused("the server exempts admission policies from admission", "locks", s.url)
}
