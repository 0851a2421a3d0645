//go:build unix

package main

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// syncFromScratch checks what can be seen only while no daemon repairs too: that a kind which cannot be read is an error and
// stops no other, that one sync converges, and that the next sends no write. It also has the first hand-set labels stored.
// A sync exits 1 at best, since the Secrets' controller blocks some keys.
func (s *soak) syncFromScratch() {
	s.network.refusedOnSecrets.Store(http.MethodGet)
	s.expectVia(s.proxy.Config, 2, "sync", s.url)
	s.network.refusedOnSecrets.Store("")
	s.checkConverged("a sync that could not read the Secrets", expectation{excused: onSecrets})

	s.expect(1, "sync", s.url)
	s.checkConverged("one sync", expectation{strict: true})

	s.proxy.Reset()
	s.expectVia(s.proxy.Config, 1, "sync", s.url)
	if writes := s.proxy.Writes(); len(writes) > 0 {
		s.t.Fatalf("a second sync sent %q", writes)
	}
}

func (s *soak) checkConverged(after string, e expectation) {
	s.t.Helper()
	s.catchUp()
	if wrong := s.firstWrong(e); wrong != "" {
		s.t.Fatalf("after %s, %s", after, wrong)
	}
}

// soakTargetURI leaves out the daemon's Lease, state, ledger and Events.
var soakTargetURI = regexp.MustCompile(`/namespaces/[^/ ]+(/(configmaps|serviceaccounts|secrets)/o\d)?[? ]`)

// checkASweepWritesNothing goes by requests too, since the server does not store a write that changes nothing.
func (s *soak) checkASweepWritesNothing() {
	s.settle()
	s.sweep()
	s.proxy.Reset()
	logged := []int{len(s.replicas[0].Output()), len(s.replicas[1].Output())}
	s.sweep()
	if writes := slices.DeleteFunc(s.proxy.Writes(), func(r string) bool { return !soakTargetURI.MatchString(r) }); len(writes) > 0 {
		s.t.Fatalf("a sweep of the converged cluster sent %q", writes)
	}
	for i, r := range s.replicas {
		for line := range strings.Lines(r.Output()[logged[i]:]) {
			if strings.Contains(line, soakSweepFinished) && strings.HasSuffix(line, "\n") && !strings.Contains(line, `"written":0`) {
				s.t.Fatalf("a sweep of the converged cluster wrote something: %s", line)
			}
		}
	}
}
