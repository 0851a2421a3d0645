package main

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func (s *site) manifests(flags ...string) (manifests, warnings string) {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd := program(s.t, server.Config, append([]string{"manifests", s.url, "--field-manager", s.ns}, flags...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%v: %s", err, &stderr)
	}
	return string(out), stderr.String()
}

// admit checks a Pod against the namespace's Pod Security level, and returns its arguments.
func (s *site) admit(namespace string, spec corev1.PodSpec) []string {
	s.t.Helper()
	_, err := s.Client.CoreV1().Pods(namespace).Create(s.t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: spec}, metav1.CreateOptions{DryRun: []string{"All"}})
	sandbox.Must(s.t, err)
	return spec.Containers[0].Args
}

func (s *site) allowed(namespace, account, verb, where string, want bool) {
	s.t.Helper()
	s.AwaitAccess(namespace, account, authorizationv1.ResourceAttributes{Namespace: where, Verb: verb, Resource: "serviceaccounts"}, want)
}

func TestTheInstalledDaemonHasWhatItNeeds(t *testing.T) {
	t.Parallel()
	s := newSite(t, `labels: {team: {expr: vars.team}}, copy: {from: namespaceObject.metadata, labels: env}`)
	manifests, _ := s.manifests("--var", "team=a", "--interval", "300ms")
	s.Create(manifests)
	name, a := "metadrift-"+s.ns, s.add("a")
	s.allowed("metadrift", name, "patch", "", true)
	s.allowed("metadrift", name, "create", "", false)
	deployment, err := s.Client.AppsV1().Deployments("metadrift").Get(t.Context(), name, metav1.GetOptions{})
	sandbox.Must(t, err)
	d := startReplica(t, s.As("metadrift", name), s.admit("metadrift", deployment.Spec.Template.Spec)...)
	d.ready()
	s.Patch("Namespace/"+s.ns, "admin", "{labels: {env: prod}}")
	s.await(a, "env:prod team:a")
	s.awaitEvent("Repaired")
	if log := d.Output(); *deployment.Spec.Replicas != 2 || strings.Contains(log, `"ERROR"`) || strings.Contains(log, `"WARN"`) {
		t.Fatalf("%d replicas; the log has errors", *deployment.Spec.Replicas)
	}
	s.push("target: {kinds: deploy, namespaces: $NS}, " + team)
	d.logs(`add the rule {apiGroups: [\"apps\"], resources: [deployments], verbs: [get, list, watch, patch]}`)
}

func TestATenantsCronJobAndReadOnlyAccount(t *testing.T) {
	t.Parallel()
	s := newSite(t, "target: {kinds: [sa, Node], namespaceSelector: '!frozen'}, "+team)
	s.Patch("Namespace/"+s.ns, "admin", "{labels: {pod-security.kubernetes.io/enforce: restricted}}")
	name, a := "metadrift-"+s.ns, s.add("a")
	for _, mode := range []string{"--read-only", "--cronjob"} {
		manifests, warnings := s.manifests(mode, "-n", s.ns)
		holds(t, warnings, "Node is cluster-scoped")
		if strings.Contains(manifests, "ClusterRole") {
			t.Fatalf("a tenant's install has:\n%s", manifests)
		}
		s.Create(manifests)
	}
	s.allowed(s.ns, name+"-read-only", "list", s.ns, true)
	s.allowed(s.ns, name+"-read-only", "patch", s.ns, false)
	out, _ := program(t, s.As(s.ns, name+"-read-only"), "diff", s.url, "-n", s.ns).Output() // It exits 1.
	holds(t, string(out), "3 drifted.")

	s.allowed(s.ns, name, "patch", s.ns, true)
	job, err := s.Client.BatchV1().CronJobs(s.ns).Get(t.Context(), name, metav1.GetOptions{})
	sandbox.Must(t, err)
	if out, err := program(t, s.As(s.ns, name), s.admit(s.ns, job.Spec.JobTemplate.Spec.Template.Spec)...).CombinedOutput(); err != nil || job.Spec.Schedule != "*/10 * * * *" {
		t.Fatalf("schedule %s: %v: %s", job.Spec.Schedule, err, out)
	}
	s.has(a, "team:a")
}

func TestManifestsNeverHoldACredential(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	token := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"t": "hunter2"}) + "/t"
	manifests, warnings := s.manifests("--git-token-file", token, "--git-allow-plain-http", "--var", "x=$(HOME)\nkind: Pod", "--offline")
	holds(t, manifests+warnings, "--git-token-file=/etc/metadrift/git/token", "optional: false", `secretName: "metadrift-`+s.ns+`-git"`, `"--var=x=$$(HOME)\nkind: Pod"`, "--from-file=token=FILE")
	out, err := program(t, server.Config, "manifests", strings.Replace(s.url, "://", "://me:hunter2@", 1), "--git-allow-plain-http").CombinedOutput()
	if err == nil || strings.Contains(manifests+warnings+string(out), "hunter2") {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestTheBuiltinKindsAreTheServers(t *testing.T) {
	live := server.Actor(t).Catalog()
	builtin := cluster.BuiltinCatalog()
	for _, kind := range builtin.Kinds() {
		if got := live.Resolve(kind.String()); got.Kind != kind {
			t.Errorf("we have %s, and the server %s", fmt.Sprint(kind.Resource, kind.Namespaced), fmt.Sprint(got.Resource, got.Namespaced))
		}
	}
}
