package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func TestSyncAndTheDaemonAreOneWriter(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	d := s.start("--prune", "--watch=false", "--interval", "1h")
	other := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"p.yaml": s.expand(sandbox.Policies("kinds: sa, namespaces: $NS", "labels: {other: v}"))})
	syncOther := []string{"sync", other, "--field-manager", s.ns, "--state-namespace", s.ns}
	s.refused("pass a --field-manager of its own", syncOther...)
	s.has(a, "team:a")

	t.Log("it obeys each kind of pause")
	for _, what := range [][]string{nil, {"--policy", "p0"}, {"sa/a", "-n", s.ns}} {
		s.cli(append([]string{"pause"}, what...)...)
		s.strip(a)
		holds(t, s.command(1, "sync"), "paused")
		s.has(a, "")
		s.cli(append([]string{"resume"}, what...)...)
		s.await(a, "team:a")
		d.sweep()
	}

	t.Log("it may be ahead of the daemon on the same source, unless new revisions are kept out")
	s.cli("pause", "--revisions")
	s.push("labels: {team: b}")
	holds(t, s.command(2, "sync"), "new revisions are paused")
	s.cli("resume", "--revisions")
	s.cli("status", "--wait", "1m")
	s.push("labels: {team: c}")
	s.command(0, "sync")
	s.has(a, "team:c")

	t.Log("a daemon that has gone refuses nothing")
	d.stop()
	exits(t, 0, program(t, s.Config, syncOther...))
	s.has(a, "other:v team:c")
}

func TestAPausedPolicysKeysAreNotPrunedWhenACommitDropsThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, "labels: {other: v}", "labels: {team: a, tier: gold}")
	a := s.add("a")
	d := s.start("--prune")
	sandbox.Eventually(t, "the ledger has the keys", func() bool { return strings.Contains(s.cli("history", "sa/a", "-n", s.ns), "tier") })
	s.cli("pause", "--policy", "p1")
	for _, specs := range [][]string{{"labels: {other: v}", team}, {"labels: {new: v}"}} {
		s.push(specs...)
		s.cli("status", "--wait", "1m")
		d.sweep()
	}
	s.has(a, "new:v team:a tier:gold")
	s.cli("resume", "--policy", "p1")
	s.await(a, "new:v")
}

func TestAnotherSpellingOfTheSourceLiftsNoFreeze(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	s.pushWith("windows: [{kind: deny, schedule: '* * * * *', duration: 1h}]", team)
	a := s.add("a")
	s.start().stop()
	s.push("labels: {team: b}")
	s.start("--ref", "main")
	s.awaitHeld("window", "overwrite label team with b", 1)
	s.has(a, "team:a")
	holds(t, s.command(2, "sync"), "while a newer revision waits")
}

func TestACheckNeverPassesOnTheCommitBefore(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	d := s.start("--interval", "1h")
	status := func(exit int, flags ...string) string {
		t.Helper()
		return exits(t, exit, program(t, s.Config, append([]string{"status", "--field-manager", s.ns, "--state-namespace", s.ns}, flags...)...))
	}
	status(0, "--wait", "1m")
	commit := s.push("labels: {team: b}")
	holds(t, status(0, "--wait", "1m"), "Revision:    main@sha1:"+commit)
	s.has(a, "team:b")
	s.push("labels: {team: 'not valid'}")
	holds(t, status(1, "--check"), "Refused:")
	s.push("labels: {team: c}")
	status(0, "--wait", "1m", "--source", s.url)
	s.has(a, "team:c")

	t.Log("it does not pass where it can neither ask nor look")
	reader := s.Account(s.ns, `[{apiGroups: [""], resources: [configmaps], verbs: [get]}]`)
	asReader := []string{"status", "--check", "--field-manager", s.ns, "--state-namespace", s.ns}
	holds(t, exits(t, 1, program(t, reader, asReader...)), "pass --source")
	exits(t, 0, program(t, reader, append(asReader, "--source", s.url)...))
	s.gitDown.Store(true)
	status(1, "--check", "--source", s.url)
	s.gitDown.Store(false)
	d.stop()
	holds(t, status(1, "--check"), "has not answered")
}

func TestAPauseThatMayNotHaveWorkedIsAnError(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	d := s.start()
	s.gitDown.Store(true)
	s.refused("its field manager is not known", "pause", "--source", s.url, "--state-namespace", s.ns)
	sandbox.Must(t, d.Signal(syscall.SIGSTOP))
	s.refused("no daemon has confirmed it", "pause", "--field-manager", s.ns, "--state-namespace", s.ns)
	sandbox.Must(t, d.Signal(syscall.SIGCONT))
	d.metric("paused 1")
}

func TestUncommittedEditsAreNotRecordedUnderTheCommit(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	folder, commit := s.repo.Git("rev-parse", "--show-toplevel"), s.repo.Git("rev-parse", "HEAD")
	s.cli("sync", folder)
	edited := s.expand(sandbox.Policies("kinds: sa, namespaces: $NS", "labels: {team: a, draft: v}"))
	sandbox.Must(t, os.WriteFile(filepath.Join(folder, "p.yaml"), []byte(edited), 0o600))
	s.cli("sync", folder)
	s.push("require: {labels: foreign}")
	s.cli("undo", commit, "--source", s.url)
	s.has(a, "draft:v")
}

func TestMissingKeysWaitNeitherForTheLedgerNorForTheImpactCheck(t *testing.T) {
	t.Parallel()
	s := newSite(t, `target: {kinds: Node, names: "$NS-*"}, mode: enforce, labels: {team: a, pool: gpu}`)
	s.start("--guard", "off")
	released := make(chan struct{})
	s.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(r.URL.Path, "/nodes") && r.URL.Query().Get("watch") == "" {
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		return false
	})
	node := s.Create(s.expand("{apiVersion: v1, kind: Node, metadata: {name: $NS-1, labels: {foreign: v, pool: default}}}"))[0]
	s.await(node, "pool:default team:a")
	close(released)
	s.await(node, "pool:gpu team:a")

	s.proxy.Reset()
	node = s.Create(s.expand("{apiVersion: v1, kind: Node, metadata: {name: $NS-2, labels: {foreign: v}}}"))[0]
	s.await(node, "pool:gpu team:a")
	s.Patch(node, "admin", "{labels: {pool: other}}")
	s.await(node, "pool:gpu team:a")
	s.sentNo("/apis/apps")
}
