package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// awaitStatus waits until status has these parts.
func (s *site) awaitStatus(parts ...string) {
	s.t.Helper()
	sandbox.Eventually(s.t, fmt.Sprintf("status has %q", parts), func() bool {
		text := s.cli("status") + s.cli("status", "-o", "json")
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	})
}

// awaitCheck waits until status --check has this exit code, and returns what it printed.
func (s *site) awaitCheck(exit int) (out string) {
	s.t.Helper()
	sandbox.Eventually(s.t, fmt.Sprint("status --check exits with ", exit), func() bool {
		cmd := program(s.t, s.Config, "status", "--check", "--source", s.url, "--field-manager", s.ns, "--state-namespace", s.ns)
		text, _ := cmd.CombinedOutput()
		out = string(text)
		return cmd.ProcessState.ExitCode() == exit
	})
	return out
}

func TestPausedRevisionsKeepTheOneInForceRepairingAlsoAfterARestart(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	d := s.start("--watch=false")
	holds(t, s.cli("pause", "--revisions", "--reason", "release day"), "Paused: new revisions (release day).")
	s.push("labels: {team: b}")
	s.awaitStatus("1 revision for", "new revisions are paused")
	newest := s.push("labels: {team: c}")
	s.awaitStatus("2 revisions for", newest)
	d.metric(`revision_behind{reason="paused"} 1`)
	holds(t, s.awaitCheck(1), "not landed: new revisions are paused")
	s.strip(a)
	d.sweep()
	s.has(a, "team:a")

	d.stop()
	s.strip(a)
	s.start()
	s.has(a, "team:a")
	s.awaitStatus("2 revisions for")
	holds(t, s.cli("resume"), "Still paused: new revisions")
	s.cli("resume", "--revisions")
	s.await(a, "team:c")
	s.awaitCheck(0)
}

func TestAPausedPolicyStopsAloneAndAPauseEndsByItself(t *testing.T) {
	t.Parallel()
	s := newSite(t, team, "labels: {other: v}", "target: {kinds: sa, namespaces: $NS, selector: team}, labels: {follows: v}")
	a := s.add("a")
	d := s.start("--prune")
	holds(t, s.cli("pause", "--policy", "typo"), "has no policy typo")
	s.cli("resume", "--policy", "typo")
	s.cli("pause", "--policy", "p0")
	s.Patch(a, "rival", "{labels: {team: null, other: null}}")
	d.sweep()
	s.await(a, "follows:v other:v")
	holds(t, s.cli("pause", "--policy", "p0", "--for", "2s"), "policy p0 until ")
	s.await(a, "follows:v other:v team:a")
	s.awaitStatus("Paused:      nothing")
	exits(t, 2, program(t, s.Config, "pause", "--policy", "p0", "--revisions"))
}

func TestACommitCannotLiftItsOwnFreezeAndOneApprovalPassesWindowAndCap(t *testing.T) {
	t.Parallel()
	const frozen = "windows: [{kind: deny, schedule: '* * * * *', duration: 1h}]"
	s := newSite(t, team)
	s.pushWith(frozen, team)
	refs := s.addMany(3)
	d := s.start("--watch=false")
	s.allHave(refs, "team:a")
	s.repo.Git("commit", "--allow-empty", "-m", "changes no policy")
	s.awaitCheck(0)
	s.pushWith("maxChanges: 1", "labels: {team: b}")
	s.awaitHeld("window", "overwrite label team with b", 3)
	s.awaitStatus("it waits for a window, and none is in sight")

	d.stop()
	s.strip(refs[0])
	s.start()
	s.allHave(refs, "team:a")
	s.cli("approve", s.awaitHeld("window", "overwrite label team with b", 3).ID)
	for _, ref := range refs {
		s.await(ref, "team:b")
	}
	s.awaitCheck(0)
}

func TestARevisionTakesOverWhenTheWindowOpens(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	start := time.Now().UTC().Truncate(time.Minute)
	opens := time.Now().Add(12 * time.Second).Truncate(time.Second)
	s.pushWith(fmt.Sprintf("windows: [{kind: deny, schedule: '%d %d * * *', duration: %s}]", start.Minute(), start.Hour(), opens.Sub(start)), team)
	a := s.add("a")
	s.start()
	s.push("labels: {team: b}")
	s.await(a, "team:b")
	if early := time.Until(opens); early > 0 {
		t.Fatalf("it took over %s before the window opened", early)
	}
}

func TestStatusTellsWhatHasNotLanded(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a, b := s.add("a"), s.add("b")
	s.Patch(b, "admin", "{labels: {team: theirs}}")
	d := s.start("--interval", "1h")
	s.awaitCheck(0)
	s.awaitStatus("ServiceAccount "+s.ns+"/b: label team: theirs -> a (conflict, owned by admin", `"refused": null`)
	s.awaitEvent("Conflict")
	s.Delete(b)
	s.awaitStatus(`"findings": []`)

	bad := s.push("labels: {team: 'not valid'}")
	holds(t, s.awaitCheck(1), "has not seen main@sha1:"+bad)
	d.sweep()
	s.awaitStatus(`"commit": "`+bad+`"`, "p.yaml:", "1 revision for")
	d.metric(`revision_behind{reason="refused"} 1`)
	holds(t, s.awaitCheck(1), "not landed: the newest revision is refused")
	s.push(team)
	d.sweep()
	s.awaitCheck(0)

	s.gitDown.Store(true)
	d.sweep()
	s.awaitStatus("the daemon cannot read the source")
	s.gitDown.Store(false)
	d.sweep()
	for i := range 5 {
		s.Patch(a, "rival", "{labels: {team: null}}")
		if i < 4 {
			s.await(a, "team:a")
		}
	}
	s.awaitStatus("ServiceAccount "+s.ns+"/a: label team, with something that deletes it", `"rivals": []`)
	holds(t, s.awaitCheck(1), "1 key contested")
}

// statusForge is a Gitea that only takes commit statuses.
type statusForge struct {
	mu     sync.Mutex
	hangs  chan struct{}
	states map[string][]string // by commit
}

func (f *statusForge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ State, Context, Description string }
	err := json.NewDecoder(r.Body).Decode(&body)
	<-f.hangs
	f.mu.Lock()
	defer f.mu.Unlock()
	commit := path.Base(r.URL.Path)
	f.states[commit] = append(f.states[commit], fmt.Sprint(body.Context, " ", body.State, ": ", body.Description, " ", err))
	fmt.Fprint(w, "{}")
}

func (f *statusForge) await(t *testing.T, commit, last string) {
	t.Helper()
	sandbox.Eventually(t, commit+" has the status "+last, func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		all := f.states[commit]
		return len(all) > 0 && strings.HasPrefix(all[0], "metadrift/prod pending") && strings.Contains(all[len(all)-1], last)
	})
}

func TestEachCommitGetsAStatusAndNoRepairWaitsForIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	first, refs := s.repo.Git("rev-parse", "HEAD"), s.addMany(2)
	forge := &statusForge{hangs: make(chan struct{}), states: map[string][]string{}}
	server := httptest.NewServer(forge)
	t.Cleanup(server.Close)
	answer := sync.OnceFunc(func() { close(forge.hangs) })
	t.Cleanup(answer)
	token := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"t": "s3cret"}) + "/t"
	s.start("--commit-status", "--cluster-name", "prod", "--forge", "gitea", "--forge-url", server.URL, "--repository", "o/r", "--forge-token-file", token)
	s.strip(refs[0])
	s.await(refs[0], "team:a")
	answer()
	forge.await(t, first, "success")
	forge.await(t, s.push("labels: {team: 'not valid'}"), "failure: the newest revision is refused: p.yaml")
	held := s.pushWith("maxChanges: 1", "labels: {team: b}")
	forge.await(t, held, "failure: held until it is approved")
	s.cli("approve")
	forge.await(t, held, "success")

	s.cli("pause", "--revisions")
	waiting := s.push("labels: {team: c}")
	forge.await(t, waiting, "pending: new revisions are paused")
	forge.await(t, s.push("labels: {team: d}"), "pending")
	s.cli("resume", "--revisions")
	forge.await(t, waiting, "success: superseded by")
}

func TestAPushHookReachesTheLeaderThroughAnyReplica(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	a := s.add("a")
	flags := []string{"--leader-elect", "--interval", "1h", "--hook-secret-file", sandbox.WriteFiles(t, t.TempDir(), map[string]string{"s": "s3cret\n"}) + "/s"}
	leader := s.start(flags...)
	standby := s.start(flags...)
	post := func(r *replica, token string, size int) int {
		request, err := http.NewRequest(http.MethodPost, "http://"+r.address+"/hook", strings.NewReader(strings.Repeat("x", size)))
		sandbox.Must(t, err)
		request.Header.Set("X-Gitlab-Token", token)
		response, err := http.DefaultClient.Do(request)
		sandbox.Must(t, err)
		sandbox.Must(t, response.Body.Close())
		return response.StatusCode
	}
	s.push("labels: {team: b}")
	got := []int{post(leader, "wrong", 1), post(leader, "s3cret", 1<<20+1)}
	sandbox.Eventually(t, "a flood is turned away", func() bool { return post(leader, "wrong", 1) == http.StatusTooManyRequests })
	s.has(a, "team:a")
	got = append(got, post(leader, "s3cret", 1))
	s.await(a, "team:b")
	s.push("labels: {team: c}")
	got = append(got, post(standby, "s3cret", 1))
	s.await(a, "team:c")
	if fmt.Sprint(got) != "[401 413 202 202]" {
		t.Fatalf("got %v", got)
	}
}

func TestStatusSaysThatADaemonWithoutALeaseHasStopped(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	d := s.start()
	s.awaitCheck(0)
	d.stop()
	holds(t, s.awaitCheck(1), "the daemon was stopped")
	s.start()
	s.awaitCheck(0)
}
