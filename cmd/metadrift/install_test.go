package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// refused runs a command that must exit 2 with this in its error.
func (s *site) refused(want string, args ...string) {
	s.t.Helper()
	cmd := program(s.t, s.Config, args...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), want) {
		s.t.Fatalf("%v exited with %d, want 2 and %q:\n%s", args, cmd.ProcessState.ExitCode(), want, out)
	}
}

func (s *site) exists(ref string) bool {
	resource, name := s.Resource(ref)
	o, err := resource.Get(s.t.Context(), name, metav1.GetOptions{})
	return err == nil && o.GetDeletionTimestamp() == nil
}

// TestInstallsSideBySide has a cluster of its own, since it is about the default field manager and namespace.
func TestInstallsSideBySide(t *testing.T) {
	t.Parallel()
	c, err := sandbox.Start(t.Context(), io.Discard)
	sandbox.Must(t, err)
	t.Cleanup(c.Stop)
	s, other := newSiteOn(t, c, team, "target: {kinds: cm}, "+team), newSiteOn(t, c, team)
	run := func(args ...string) string { return exits(t, 0, program(t, c.Config, args...)) }
	install := func(args ...string) string { return run(append([]string{"install", "--wait=false"}, args...)...) }
	may := func(resource string, want bool) {
		t.Helper()
		s.AwaitAccess("metadrift", "metadrift", authorizationv1.ResourceAttributes{Verb: "patch", Resource: resource}, want)
	}

	t.Log("an upgrade of what kubectl applied, to a source in Git")
	s.CreateAs("kubectl-client-side-apply", run("manifests", s.repo.Dir, "--priority-class", "old"))
	s.refused("for policies in a ConfigMap; pass another --field-manager", "install", s.url)
	renamed := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"p.yaml": strings.Replace(sandbox.Policies("kinds: sa", team), "name: ", "name: other-", 1)})
	s.refused("this source has none of them", "install", renamed)
	holds(t, install(s.url, "--replace-source"), "Deployment metadrift/metadrift configured\n  it no longer has --priority-class\n",
		"ConfigMap metadrift/metadrift-policies deleted")
	if pod := fmt.Sprint(s.Get("Deployment/metadrift/metadrift").Object["spec"]); strings.Contains(pod, "priorityClassName") || strings.Contains(pod, "configMap") {
		t.Fatalf("the old fields have stayed: %s", pod)
	}
	if out := install(s.url); strings.Count(out, " unchanged\n") != strings.Count(out, "\n") {
		t.Fatalf("a second install changed something:\n%s", out)
	}
	may("configmaps", true)
	s.pushWith("ledger: true", team)
	holds(t, install(s.url, "--metrics-service=false"), "ClusterRole metadrift configured\n  it no longer has access to configmaps",
		"Service metadrift/metadrift deleted")
	may("configmaps", false)

	t.Log("it waits for the Deployment, and says why")
	token := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"t": "hunter2"}) + "/t"
	s.refused("run: kubectl -n metadrift create secret generic metadrift-git --from-file=token=FILE; see kubectl",
		"install", s.url, "--git-token-file", token, "--git-allow-plain-http", "--timeout", "1s")
	s.refused("the cluster has no kind ServiceMonitor", "install", s.url, "--service-monitor")
	install(s.url)
	ready := fmt.Sprintf(`{"status": {"observedGeneration": %d, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2}}`,
		s.Get("Deployment/metadrift/metadrift").GetGeneration())
	_, err = c.Client.AppsV1().Deployments("metadrift").Patch(t.Context(), "metadrift", types.MergePatchType, []byte(ready), metav1.PatchOptions{}, "status")
	sandbox.Must(t, err)
	holds(t, run("install", s.url), "The daemon is ready.")

	t.Log("collisions")
	s.refused("--replace-source", "install", other.url)
	s.refused(`"metadrift" is taken: it is installed in namespace metadrift; pass another --field-manager, such as `+other.ns, "install", other.url, "-n", other.ns)
	s.refused("Role metadrift/metadrift-state exists, and is not part of this install", "install", other.url, "--field-manager", "state", "-n", "metadrift")
	other.start("--state-namespace", "default").stop()
	s.refused("a daemon has its state in ConfigMap default", "install", other.url, "--field-manager", other.ns)
	s.Delete("ConfigMap/default/metadrift-" + other.ns + "-state")
	install(other.url, "--field-manager", other.ns, "-n", other.ns)
	install(other.url, "--field-manager", "team")
	install(s.url, "--read-only")
	for _, flags := range [][]string{{"--read-only"}, {"--field-manager", "team"}} {
		if manifests := run(append([]string{"manifests", s.url}, flags...)...); strings.Contains(manifests, "kind: Namespace") {
			t.Fatalf("deleting the manifests of %v would delete the shared namespace", flags)
		}
	}

	t.Log("uninstall")
	a := s.add("a")
	run("sync", s.url, "--state-namespace", "metadrift")
	s.refused("nothing was deleted", "uninstall")
	s.refused("no install has the field manager", "uninstall", "--yes", "--field-manager", "state", "--state-namespace", "metadrift")
	s.refused("no install has the field manager", "uninstall", "--yes", "-n", other.ns)
	s.refused("did not create the namespace", "uninstall", "--yes", "--field-manager", other.ns, "--delete-namespace")
	s.refused("another install uses the namespace metadrift", "uninstall", "--yes", "--delete-namespace", "--delete-ledger")
	asked := program(t, c.Config, "uninstall", "--field-manager", "team")
	asked.Stdin = strings.NewReader("y\n")
	holds(t, exits(t, 0, asked), "  ClusterRole metadrift-team\n", "Deleted 11 objects.")
	run("uninstall", "--yes", "--read-only")
	if s.exists("Deployment/metadrift/metadrift-team") || !s.exists("Deployment/metadrift/metadrift") || !s.exists("ClusterRole/metadrift") {
		t.Fatal("the wrong install was deleted")
	}
	s.refused("pass --delete-ledger too", "uninstall", "--yes", "--delete-namespace")
	holds(t, run("uninstall", "--yes"), "The ledger stays")
	s.has(a, "team:a")
	if !s.exists("ConfigMap/metadrift/metadrift-ledger-00") || s.exists("ClusterRoleBinding/metadrift") {
		t.Fatal("the ledger should stay, and the binding go")
	}
	holds(t, run("uninstall", "--yes", "--delete-ledger", "--delete-namespace"), "Namespace metadrift", "Deleted 2 objects.")
	if s.exists("Namespace/metadrift") || !s.exists(fmt.Sprintf("Deployment/%s/metadrift-%[1]s", other.ns)) {
		t.Fatal("the namespace should go, and the tenant's install stay")
	}
}

func TestATenantInstallsWithItsOwnRightsAndItsOwnFieldManager(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	tenant := s.Account(s.ns, "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]")
	as := func(want int, args ...string) string {
		cmd := program(t, tenant, append(args, "-n", s.ns)...)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != want {
			t.Fatalf("%v, want exit %d:\n%s", args, want, out)
		}
		return string(out)
	}
	holds(t, as(0, "manifests", s.url), "should have a field manager of its own")
	holds(t, as(2, "install", s.url), "not known whether the default field manager is taken")
	holds(t, as(0, "install", s.url, "--field-manager", s.ns, "--wait=false"), "Deployment "+s.ns+"/metadrift-"+s.ns+" created")
	holds(t, as(0, "uninstall", "--field-manager", s.ns, "--yes"), "Deleted 11 objects.")
}
