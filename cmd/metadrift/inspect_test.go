package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/sandbox"
)

// exits runs a command, checks its exit code, and returns its stdout.
func exits(t *testing.T, want int, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != want {
		t.Fatalf("%v: %v, want exit %d\n%s%s", cmd.Args, err, want, out, &stderr)
	}
	return string(out)
}

func TestCapturedLabelsComeBackOnBareNodes(t *testing.T) {
	h := server.Hands(t)
	register := func(name, labels string) string {
		return h.Create(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %q, labels: {kubernetes.io/hostname: %[1]q, %s}}}", name, labels))[0]
	}
	before := map[string]map[string]string{}
	for name, labels := range map[string]string{"010": `v: "1.20", "on": "yes", role: ""`, "twin": `v: "1.20", "on": "yes", role: ""`, "other": "v: b"} {
		ref := register(name, labels)
		h.Patch(ref, "admin", `{annotations: {note: " é\e\n\u2028", kubectl.kubernetes.io/last-applied-configuration: hunter2}}`)
		before[name] = h.Get(ref).GetLabels()
	}
	metadrift := func(want int, args ...string) string { return exits(t, want, program(t, server.Config, args...)) }
	captured := metadrift(0, "capture", "nodes", "--keys", "*")
	if captured != metadrift(0, "capture", "Node", "--keys", "*") || strings.Count(captured, "kind: MetadataPolicy") != 2 || regexp.MustCompile("hostname|last-applied").MatchString(captured) {
		t.Fatalf("captured:\n%s", captured)
	}
	if got := metadrift(0, "capture", "no", "--keys", "*", "-l", "v=b", "--manager", "adm*", "--adopt"); strings.Contains(got, "labels:") || strings.Contains(got, "twin") || !strings.Contains(got, "adopt: true") {
		t.Fatalf("captured:\n%s", got)
	}
	some := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"p.yaml": metadrift(0, "capture", "nodes", "--keys", "v")})
	holds(t, metadrift(1, "doctor", "nodes", "--source", some), "2 Node objects: 010 and twin", "no policy would restore these labels: on and role")

	dir := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"p.yaml": captured})
	metadrift(0, "diff", dir)
	metadrift(0, "doctor", "nodes", "--source", dir)
	for name := range before {
		h.Delete("Node/" + name)
		register(name, "")
	}
	metadrift(0, "sync", dir)
	for name, want := range before {
		if got := h.Get("Node/" + name); !maps.Equal(got.GetLabels(), want) || got.GetAnnotations()["note"] != " é\x1b\n\u2028" {
			t.Errorf("%s has %v and %q, want %v", name, got.GetLabels(), got.GetAnnotations(), want)
		}
	}
}

func TestAFleet(t *testing.T) {
	second, err := sandbox.Start(t.Context(), io.Discard)
	sandbox.Must(t, err)
	t.Cleanup(second.Stop)
	config, repo, files := clientcmdapi.NewConfig(), sandbox.NewRepo(t), map[string]string{}
	clusters := map[string]*sandbox.Cluster{"prod-a": server, "prod-b": second, "down": server}
	for name, c := range clusters {
		config.Clusters[name] = &clientcmdapi.Cluster{Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}
		config.AuthInfos[name], config.Contexts[name] = &clientcmdapi.AuthInfo{Token: c.Config.BearerToken}, &clientcmdapi.Context{Cluster: name, AuthInfo: name}
		files[name+"/p.yaml"] = "{apiVersion: metadrift.dev/v1, kind: MetadataPolicy, metadata: {name: p}, spec: {target: {kinds: Node}, labels: {path: " + name + ", context: {expr: vars.context}}}}"
	}
	config.Clusters["down"].Server = "https://127.0.0.1:1"
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	sandbox.Must(t, clientcmd.WriteToFile(*config, kubeconfig))
	repo.Commit(nil)
	sandbox.WriteFiles(t, repo.Dir, files)
	for _, c := range []*sandbox.Cluster{server, second} {
		c.Hands(t).Create("{apiVersion: v1, kind: Node, metadata: {name: fleet}}")
	}
	metadrift := func(want int, args ...string) string {
		return exits(t, want, exec.Command("metadrift", append(args, "--kubeconfig", kubeconfig, "--path", "{context}")...))
	}
	holds(t, metadrift(1, "diff", repo.Dir, "--contexts", "prod-*"), "[prod-a] Node fleet", "[prod-b] Node fleet")
	holds(t, metadrift(0, "plan", repo.Dir, "--base", "main", "--contexts", "prod-a,prod-b"), "+ [prod-b] p (added)", "affects 2 of 2 objects")
	holds(t, metadrift(2, "doctor", "nodes", "--contexts", "*", "-o", "json"), `"objects": 2`, `"context": "down"`)
	metadrift(2, "diff", repo.Dir, "--contexts", "staging")

	var r report.Report
	sandbox.Must(t, json.Unmarshal([]byte(metadrift(2, "sync", repo.Dir, "--contexts", "*", "-o", "json")), &r))
	if len(r.Errors) != 1 || r.Errors[0].Context != "down" || r.Summary.Written != 2 || r.Findings[3].Context != "prod-b" {
		t.Fatalf("got %+v", r)
	}
	for _, name := range []string{"prod-a", "prod-b"} {
		if got := clusters[name].Hands(t).Get("Node/fleet").GetLabels(); got["path"] != name || got["context"] != name {
			t.Errorf("%s has %v", name, got)
		}
	}
	holds(t, exits(t, 0, exec.Command("metadrift", "__complete", "diff", "--kubeconfig", kubeconfig, "--contexts", "down,pr")), "down,prod-a\ndown,prod-b\n")
}

// The test binary goes by its own name, so this needs the real one.
func TestAsAKubectlPlugin(t *testing.T) {
	dir := t.TempDir()
	plugin, completer := filepath.Join(dir, "kubectl-metadrift"), filepath.Join(dir, "kubectl_complete-metadrift")
	exits(t, 0, exec.Command("go", "build", "-o", plugin, "."))
	sandbox.Must(t, os.Symlink(plugin, completer))
	holds(t, exits(t, 0, exec.Command(plugin, "diff", "--help")), "kubectl metadrift diff [SOURCE]")
	holds(t, exits(t, 0, exec.Command(completer, "doctor", "--kubeconfig", server.Kubeconfig, "nodes,flow")), "nodes,flowschemas.flowcontrol.apiserver.k8s.io\n")
}

func TestTheMigrationExamples(t *testing.T) {
	var documents []string
	for _, block := range regexp.MustCompile("(?s)```yaml\n(apiVersion: metadrift.*?)```").FindAllStringSubmatch(read(t, "docs/migrating.md"), -1) {
		documents = append(documents, block[1])
	}
	dir := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"all.yaml": strings.Join(documents, "---\n"), "test.yaml": read(t, "cmd/metadrift/testdata/migrating.test.yaml")})
	holds(t, exits(t, 0, exec.Command("metadrift", "test", dir)), "1 passed")
}
