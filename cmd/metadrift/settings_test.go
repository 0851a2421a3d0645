package main

import (
	"testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// pushWith commits settings, given as the inside of a flow map, and policies.
func (s *site) pushWith(settings string, specs ...string) string {
	text := sandbox.Settings(settings) + sandbox.Policies("kinds: sa, namespaces: $NS", specs...)
	return s.repo.Commit(map[string]string{"p.yaml": s.expand(text)})
}

func TestTheDaemonFollowsTheSettingsOfEachRevision(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	const site = "labels: {site: {expr: vars.site}}"
	s.pushWith("fieldManager: $NS, vars: {site: a}", team, site)
	a := s.add("a")
	s.gitDown.Store(true)
	d := startReplica(t, s.Config, "run", s.url, "--state-namespace", s.ns, "--interval", "300ms")
	d.metric("source_healthy 0")
	s.gitDown.Store(false)
	s.await(a, "site:a team:a")
	holds(t, exits(t, 0, program(t, s.Config, "status", "--source", s.url, "--state-namespace", s.ns)), "metadrift-"+s.ns+"-state")

	s.pushWith("fieldManager: $NS, vars: {site: b}, prune: true", site)
	s.await(a, "site:b")

	t.Log("it refuses a revision with another field manager")
	s.pushWith("fieldManager: other, vars: {site: c}", site)
	d.logs("and this daemon runs as")
	d.sweep()
	s.has(a, "site:b")

	t.Log("the saved revision has its settings")
	d.stop()
	s.gitDown.Store(true)
	s.Patch(a, "rival", "{labels: {site: null}}")
	s.start()
	s.has(a, "site:b")
}
