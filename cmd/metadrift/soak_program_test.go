//go:build unix

package main

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// startReplica starts one that polls only at the start of a term and on SIGHUP, so that a standby's revision grows old.
func (s *soak) startReplica() *replica {
	r := s.launchVia(s.network.Config, "--leader-elect", "--lease-duration", "3s", "--interval", "1h", "--concurrency", "3")
	r.logs(`"msg":"started"`)
	return r
}

// replace takes a replica that has ended.
func (s *soak) replace(old *replica) {
	s.checkHidden("a replica's log", old.Output())
	s.replicas[slices.Index(s.replicas, old)] = s.startReplica()
}

func (r *replica) leads() bool { return strings.Contains(r.get("/metrics"), "\nmetadrift_leader 1\n") }

func (s *soak) leader() (leader *replica) {
	s.t.Helper()
	s.until("a replica leads", func() bool {
		if i := slices.IndexFunc(s.replicas, (*replica).leads); i >= 0 {
			leader = s.replicas[i]
		}
		return leader != nil
	})
	return leader
}

func (s *soak) other(r *replica) *replica { return s.replicas[1-slices.Index(s.replicas, r)] }

// hangUp has the leader poll and sweep. If there is none, the next one does so by itself.
func (s *soak) hangUp() {
	for _, r := range s.replicas {
		if r.leads() {
			sandbox.Must(s.t, r.Signal(syscall.SIGHUP))
		}
	}
}

const soakSweepFinished = `"msg":"sweep finished"`

func (s *soak) sweeps() (finished int) {
	for _, r := range s.replicas {
		finished += strings.Count(r.Output(), soakSweepFinished)
	}
	return finished
}

// sweep waits for a whole one. The first to finish may have begun earlier.
func (s *soak) sweep() {
	s.t.Helper()
	for range 2 {
		before := s.sweeps()
		s.insist("a sweep has finished", s.hangUp, func() bool { return s.sweeps() > before })
	}
}

// awaitMetric waits until a line of the leader's matches.
func (s *soak) awaitMetric(pattern string) {
	s.t.Helper()
	line := regexp.MustCompile("(?m)^metadrift_" + pattern + "$")
	s.until("the leader has the metric "+pattern, func() bool { return line.MatchString(s.leader().get("/metrics")) })
}

// soakOutcome is how a command ended.
type soakOutcome struct {
	exit           int
	stdout, stderr string
}

// begin starts a command, and returns what waits for it. Every command goes through here, so no output escapes checkHidden.
func (s *soak) begin(config *rest.Config, args ...string) (wait func() soakOutcome) {
	cmd := program(s.t, config, slices.Concat(args, []string{"--field-manager", s.ns, "--state-namespace", s.ns})...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	sandbox.Must(s.t, cmd.Start())
	s.t.Cleanup(func() { _ = cmd.Process.Kill() }) // It fails only if the command has ended.
	return func() soakOutcome {
		_ = cmd.Wait() // The caller judges the exit code.
		s.checkHidden("the output of "+args[0], stdout.String()+stderr.String())
		return soakOutcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}
}

func (s *soak) try(args ...string) soakOutcome { return s.begin(s.Config, args...)() }

// expect runs a command that must end with this exit code.
func (s *soak) expect(exit int, args ...string) soakOutcome {
	s.t.Helper()
	return s.expectVia(s.Config, exit, args...)
}

func (s *soak) expectVia(config *rest.Config, exit int, args ...string) soakOutcome {
	s.t.Helper()
	out := s.begin(config, args...)()
	if out.exit != exit {
		s.t.Errorf("%v exits %d, want %d:\n%s%s", args, out.exit, exit, out.stdout, out.stderr)
	}
	s.stopIfBroken()
	return out
}

func (s *soak) decode(out soakOutcome, into any) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(out.stdout), into); err != nil {
		s.t.Fatalf("%v:\n%s%s", err, out.stdout, out.stderr)
	}
}
