package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// helm runs a command that must succeed, with these values if there are any.
func (s *site) helm(values string, args ...string) string {
	s.t.Helper()
	path, err := sandbox.Helm.Path(s.t.Context(), s.t.Output())
	sandbox.Must(s.t, err)
	dir := sandbox.WriteFiles(s.t, s.t.TempDir(), map[string]string{"values.yaml": values})
	if values != "" {
		args = append(args, filepath.Join(root, "charts", "metadrift"), "--values", filepath.Join(dir, "values.yaml"))
	}
	cmd := exec.Command(path, args...)
	cmd.Env = []string{"HOME=" + dir, "KUBECONFIG=" + s.Kubeconfig}
	return exits(s.t, 0, cmd)
}

func objectsIn(t *testing.T, manifests string) map[string]map[string]any {
	objects, err := ssautils.ReadObjects(strings.NewReader(manifests))
	sandbox.Must(t, err)
	byName := map[string]map[string]any{}
	for _, o := range objects {
		byName[ssautils.FmtUnstructured(o)] = o.Object
	}
	return byName
}

func TestTheChart(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	s.pushWith("ledger: true", team)
	file := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"t": "hunter2"}) + "/t"

	t.Log("it gives what manifests gives")
	for _, flags := range [][]string{
		{s.url},
		{s.repo.Dir, "--field-manager", "Team A/with a name that is too long", "--var", "x=$(HOME)\n{{ .Values }} <&>"},
		{s.url, "--ref", "main", "--path", ".", "--field-manager", "a", "-n", "shop", "--git-token-file", file, "--git-allow-plain-http", "--git-secret", "mine",
			"--commit-status", "--forge", "gitea", "--repository", "o/r", "--hook-secret-file", file},
		{s.url, "--replicas", "3", "--toleration", "a=b:NoSchedule", "--toleration", "*", "--node-selector", "kubernetes.io/os=linux", "--priority-class", "high",
			"--requests", "cpu=1", "--limits", "memory=2Gi,cpu=2", "--image-pull-secret", "a,b", "--service-monitor-labels", "release=prom,a/b=1", "--scrape-annotations"},
		{s.url, "--pod-disruption-budget=false", "--metrics-service=false"},
		{s.url, "--cronjob", "--schedule", "TZ=Europe/Berlin 5 * * * *", "--toleration", "a"},
		{s.url, "--read-only"},
	} {
		printed := func(format string) string {
			return exits(t, 0, program(t, s.Config, append([]string{"manifests", "--state-namespace", "ops", "-o", format}, flags...)...))
		}
		values := printed("helm-values")
		want, got := objectsIn(t, printed("yaml")), objectsIn(t, s.helm(values, "template", "--namespace", "ops", "any"))
		if diff := cmp.Diff(want, got); diff != "" || len(want) < 5 {
			t.Errorf("%v: - manifests, + the chart:\n%s", flags[1:], diff)
		}
		s.helm(values, "lint", "--strict")
	}

	t.Log("a release has what its daemon needs, and an upgrade leaves the state")
	values, _ := s.manifests("-o", "helm-values", "--interval", "300ms")
	s.helm(values, "install", "--namespace", s.ns, "m")
	name, a := "metadrift-"+s.ns, s.add("a")
	s.allowed(s.ns, name, "patch", "", true)
	deployment, err := s.Client.AppsV1().Deployments(s.ns).Get(t.Context(), name, metav1.GetOptions{})
	sandbox.Must(t, err)
	d := startReplica(t, s.As(s.ns, name), s.admit(s.ns, deployment.Spec.Template.Spec)...)
	s.cli("status", "--wait", "1m")
	s.has(a, "team:a")
	s.cli("pause", "--reason", "kept")
	s.helm(values, "upgrade", "--namespace", s.ns, "--set", "replicas=1", "--force-replace", "--server-side=false", "m")
	holds(t, s.cli("status"), "everything (kept)")
	d.stop()
	s.refused("belongs to the Helm release", "install", s.url, "--state-namespace", s.ns, "--field-manager", s.ns)
	s.refused("use helm uninstall", "uninstall", "--yes", "--field-manager", s.ns)
	s.helm("", "uninstall", "--namespace", s.ns, "m")
	holds(t, s.cli("history"), "The ledger in namespace "+s.ns)
}
