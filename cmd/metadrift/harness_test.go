package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// site is a namespace, a field manager of the same name, and a repository behind a Git server.
type site struct {
	sandbox.Actor
	t        *testing.T
	ns, url  string
	repo     sandbox.Repo
	gitDown  atomic.Bool
	gitHangs atomic.Bool
	proxy    *sandbox.Proxy
}

func newSite(t *testing.T, specs ...string) *site { return newSiteOn(t, server, specs...) }

func newSiteOn(t *testing.T, c *sandbox.Cluster, specs ...string) *site {
	h := c.Actor(t)
	s := &site{Actor: h, t: t, ns: h.Namespace(), repo: sandbox.NewRepo(t), proxy: h.Proxy(c.Config)}
	backend := s.repo.Handler()
	git := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for s.gitHangs.Load() && r.Context().Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		if s.gitDown.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(git.Close)
	s.url = git.URL + "/repo.git"
	s.push(specs...)
	return s
}

func (s *site) expand(text string) string { return strings.ReplaceAll(text, "$NS", s.ns) }

// push commits policies, which by default target the site's ServiceAccounts.
func (s *site) push(specs ...string) string {
	text := s.expand(sandbox.Policies("kinds: sa, namespaces: $NS", specs...))
	return s.repo.Commit(map[string]string{"p.yaml": text})
}

// add creates a ServiceAccount with a label that is not ours.
func (s *site) add(name string, metadata ...string) string {
	s.t.Helper()
	return s.Create(s.expand("{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + name + ", namespace: $NS, labels: {foreign: v}, " + strings.Join(metadata, ",") + "}}"))[0]
}

func (s *site) labels(ref string) string {
	labels := s.Get(ref).GetLabels()
	if labels["foreign"] != "v" {
		s.t.Fatalf("%s lost a label that is not ours: %v", ref, labels)
	}
	delete(labels, "foreign")
	return strings.Trim(strings.TrimPrefix(fmt.Sprint(labels), "map"), "[]")
}

func (s *site) await(ref, labels string) {
	s.t.Helper()
	sandbox.Eventually(s.t, ref+" has "+labels, func() bool { return s.labels(ref) == labels })
}

func (s *site) has(ref, labels string) {
	s.t.Helper()
	if got := s.labels(ref); got != labels {
		s.t.Fatalf("%s has %q, want %q", ref, got, labels)
	}
}

func (s *site) strip(ref string) { s.Patch(ref, "rival", "{labels: {team: null}}") }

func program(t *testing.T, config *rest.Config, args ...string) *exec.Cmd {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	sandbox.Must(t, sandbox.WriteKubeconfig(config, kubeconfig))
	cmd := exec.Command("metadrift", args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
	return cmd
}

// cli runs a command that must succeed, against the site's state.
func (s *site) cli(args ...string) string {
	s.t.Helper()
	out, err := program(s.t, s.Config, append(args, "--field-manager", s.ns, "--state-namespace", s.ns)...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return string(out)
}

type replica struct {
	*sandbox.Process
	t       *testing.T
	address string
}

func startReplica(t *testing.T, config *rest.Config, args ...string) *replica {
	t.Helper()
	p, err := sandbox.StartProcess(program(t, config, append(args, "--listen", "127.0.0.1:0")...), filepath.Join(t.TempDir(), "log"))
	sandbox.Must(t, err)
	t.Cleanup(func() {
		p.Kill()
		if log := p.Output(); t.Failed() || strings.Contains(log, "DATA RACE") {
			t.Errorf("the end of the daemon's log:\n%s", log[max(0, len(log)-8000):])
		}
	})
	r := &replica{Process: p, t: t}
	r.logs(`"msg":"listening"`)
	r.address = listeningAt.FindStringSubmatch(r.Output())[1]
	return r
}

var listeningAt = regexp.MustCompile(`"msg":"listening","address":"([^"]+)"`)

func (s *site) launch(flags ...string) *replica {
	s.t.Helper()
	return s.launchVia(s.proxy.Config, flags...)
}

func (s *site) launchVia(config *rest.Config, flags ...string) *replica {
	s.t.Helper()
	return startReplica(s.t, config, append([]string{"run", s.url, "--field-manager", s.ns, "--state-namespace", s.ns, "--interval", "300ms"}, flags...)...)
}

// start waits until the daemon is ready.
func (s *site) start(flags ...string) *replica {
	s.t.Helper()
	r := s.launch(flags...)
	r.ready()
	return r
}

func (r *replica) get(path string) string {
	response, err := http.Get("http://" + r.address + path)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // A short answer matches nothing.
	return string(body)
}

func (r *replica) ready() {
	r.t.Helper()
	sandbox.Eventually(r.t, "the daemon is ready", func() bool { return r.get("/readyz") == "ok\n" })
}

func (r *replica) logs(text string) {
	r.t.Helper()
	sandbox.Eventually(r.t, "the log has "+text, func() bool { return strings.Contains(r.Output(), text) })
}

func (r *replica) metric(line string) {
	r.t.Helper()
	sandbox.Eventually(r.t, "the metrics have "+line, func() bool { return strings.Contains(r.get("/metrics"), "\nmetadrift_"+line+"\n") })
}

// sweep asks for one with SIGHUP, and waits for it.
func (r *replica) sweep() {
	r.t.Helper()
	const finished = `"msg":"sweep finished"`
	before := strings.Count(r.Output(), finished)
	sandbox.Must(r.t, r.Signal(syscall.SIGHUP))
	sandbox.Eventually(r.t, "a sweep finishes", func() bool { return strings.Count(r.Output(), finished) > before })
}

func (r *replica) stop() {
	r.t.Helper()
	sandbox.Must(r.t, r.Signal(syscall.SIGTERM))
	<-r.Done()
	r.logs(`"msg":"stopped"`)
}

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

const team = "labels: {team: a}"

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
