//go:build unix

package main

import (
	"net/http"
	"slices"
	"strings"
	"syscall"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func (s *soak) restartBoth() {
	for _, r := range s.replicas {
		r.stop()
	}
	for _, r := range slices.Clone(s.replicas) {
		s.replace(r)
	}
}

func (s *soak) killTheLeader() {
	leader := s.leader()
	leader.Kill()
	s.replace(leader)
}

func (s *soak) handOver() {
	leader := s.leader()
	leader.stop()
	s.replace(leader)
}

func (s *soak) failOverWhileGitHangs() {
	s.newCommit()
	s.awaitConverged()
	s.gitHangs.Store(true)
	old := s.leader()
	standby := s.other(old)
	sweeps := strings.Count(standby.Output(), soakSweepFinished)
	old.stop()
	s.until("the standby has swept", func() bool { return strings.Count(standby.Output(), soakSweepFinished) > sweeps })
	s.replace(old)
}

func (s *soak) freezeTheLeader() {
	frozen, both := s.leader(), s.replicas
	s.replicas = []*replica{s.other(frozen)} // The frozen one would never answer whether it leads.
	sandbox.Must(s.t, frozen.Signal(syscall.SIGSTOP))
	s.newCommit()
	s.awaitConverged()
	sandbox.Must(s.t, frozen.Signal(syscall.SIGCONT))
	s.replicas = both
}

func (s *soak) loseTheBackend() {
	s.network.SetBackend(false)
	for range 100 {
		s.operate()
	}
	s.network.SetBackend(true)
}

// refuseWritesToSecrets checks that one failing kind does not stop the others.
func (s *soak) refuseWritesToSecrets() {
	s.network.refusedOnSecrets.Store(http.MethodPatch)
	s.newCommit()
	s.meddle(20)
	s.awaitConvergedBut(onSecrets)
	s.awaitMetric(`repairs_total\{.*result="failed"\} [1-9].*`)
	s.network.refusedOnSecrets.Store("")
	s.newCommit() // The failures count as fights, which a commit ends.
}

func onSecrets(ref, _ string) bool { return strings.HasPrefix(ref, "Secret/") }
