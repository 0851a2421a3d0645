//go:build unix

package main

import (
	"slices"
	"time"
)

// The disturbances here tempt the daemon to decide from an old read, which the history sees as a value that goes back.
// Their sleeps only make a race likely: no check depends on them.

func (s *soak) changeSourcesDuringBackFills() {
	begun := func(o *soakObject) bool { return s.history.state(o.ref()).highest["backfill"] == s.revision.backfill }
	for _, change := range []func(){s.changeZone, s.changeTheList, s.changeZone, s.changeTheList} {
		s.awaitConverged()
		s.revision.backfill++
		s.publish(s.revision)
		for deadline := time.Now().Add(time.Minute); !slices.ContainsFunc(s.objects, begun) && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond) // The back-fill is short.
		}
		change()
	}
}

// lagTheWatches changes specs again before the daemon has heard of the last change. Its write then
// conflicts, and it reads a newer object from the server than its watch has shown.
func (s *soak) lagTheWatches() {
	s.awaitConverged()
	s.network.lagging.Store(true)
	configMaps := slices.DeleteFunc(slices.Clone(s.objects), func(o *soakObject) bool { return o.kind != "ConfigMap" })
	busy := []*soakObject{pick(s.random, configMaps...), pick(s.random, configMaps...), pick(s.random, configMaps...)}
	for range 3 {
		for _, o := range busy {
			o.spec++
			s.edit(o, "")
		}
		time.Sleep(soakLag / 2)
	}
	s.awaitConverged()
	s.changeTeam(pick(s.random, s.namespaces...))
	s.changeTheList()
	for range 60 {
		s.operate()
	}
	s.awaitConverged()
	s.network.lagging.Store(false)
}

// syncBesideTheDaemon makes no commit meanwhile: a sync may be a revision ahead of the daemon, and they then write different values.
// Each sync exits 1 at best, since the Secrets' controller blocks some keys.
func (s *soak) syncBesideTheDaemon() {
	s.newCommit()
	s.awaitConverged()

	// The sync copies from a Namespace that the daemon has not seen yet.
	namespace := pick(s.random, s.namespaces...)
	s.network.namespacesStall.Store(true)
	s.changeTeam(namespace)
	s.expect(1, "sync", s.url)
	time.Sleep(soakLag)
	s.network.namespacesStall.Store(false)
	s.changeTeam(namespace) // Once the daemon has copied this, its watch has caught up.
	s.awaitConverged()

	// Both find the same drift, and race to repair it.
	s.network.lagging.Store(true)
	s.meddle(30)
	wait := s.begin(s.Config, "sync", s.url, "-o", "json")
	s.meddle(60)
	var report struct{ Summary struct{ Matched int } }
	out := wait() // It may exit 2, for an object that changes too often.
	if s.decode(out, &report); report.Summary.Matched == 0 {
		s.t.Fatalf("sync did not run beside the daemon:\n%s%s", out.stdout, out.stderr)
	}
	s.network.lagging.Store(false)
}
