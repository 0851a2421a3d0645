//go:build unix

package main

import (
	"slices"
	"strconv"
	"strings"
)

// The disturbances here each have something held. The history is told what, and fails on a write of that.

// tempt gives the daemon every reason to write what is held: events, now and then a new leader, and a sweep.
func (s *soak) tempt() {
	s.meddle(20)
	if s.random.IntN(4) == 0 {
		s.handOver()
	}
	s.sweep()
}

// release is called before whatever ends the hold.
func (s *soak) release() {
	s.catchUp()
	s.history.setHold(nil)
}

// confirmed repeats pause or resume until the daemon confirms it, which on a busy machine takes longer than they wait.
func (s *soak) confirmed(verb string, what ...string) {
	s.t.Helper()
	s.awaitNothing(func() string {
		if out := s.try(append([]string{verb}, what...)...); out.exit != 0 || strings.Contains(out.stderr, "no daemon has confirmed") {
			return verb + " says: " + out.stderr
		}
		return ""
	}, nil)
}

// pause pauses in the midst of the daemon's work. It checks that neither the daemon nor a sync
// writes what is covered, and that all else is repaired. It damages victim, which has to be covered.
func (s *soak) pause(what []string, victim *soakObject, covers func(ref, key string) bool) {
	s.awaitConverged() // So the sync has the revision that is in force.
	s.meddle(10)
	s.confirmed("pause", what...)
	// A request that was sent before the pause may still land, but not on an object that has been touched since.
	since := s.operation
	s.history.setHold(&soakHold{"a pause", func(c labelChange) bool { return c.operation > since && covers(c.ref, c.key) }})
	s.recreate(victim)
	s.edit(victim, "enforced: theirs")
	s.tempt()
	s.awaitConvergedBut(covers)
	s.expect(1, "sync", s.url)
	s.release()
	s.confirmed("resume", what...)
}

func (s *soak) pauseEverything() {
	s.pause(nil, pick(s.random, s.objects...), func(_, _ string) bool { return true })
}

func (s *soak) pauseAnObject() {
	o := pick(s.random, s.objects...)
	s.pause(o.arguments(), o, func(ref, _ string) bool { return ref == o.ref() })
}

func (s *soak) pauseAPolicy() {
	s.pause([]string{"--policy", enforcingPolicy}, pick(s.random, s.objects...), func(_, key string) bool { return key == "enforced" })
}

// publishHeld pushes a revision that has to be kept out, and returns it.
func (s *soak) publishHeld(by, settings, policy string) soakRevision {
	next := soakRevision{commit: s.revision.commit, backfill: s.revision.backfill + 1, settings: settings, policy: policy}
	s.history.setHold(&soakHold{by, func(c labelChange) bool { return c.key == "backfill" && c.now == strconv.Itoa(next.backfill) }})
	s.publish(next)
	return next
}

// checkKeptOut checks that the revision in force goes on repairing, and that sync does not let the newest one in.
func (s *soak) checkKeptOut() {
	s.tempt()
	s.awaitConverged()
	s.expect(2, "sync", s.url)
	s.release()
}

func (s *soak) pauseRevisions() {
	s.awaitConverged()
	s.confirmed("pause", "--revisions")
	next := s.publishHeld("the pause of revisions", "", "")
	s.awaitMetric(`revision_behind\{.*\} 1`)
	s.checkKeptOut()
	s.revision = next
	s.confirmed("resume", "--revisions")
}

// pushABadRevision checks that one invalid policy keeps the valid ones of its revision out too.
func (s *soak) pushABadRevision() {
	s.awaitConverged()
	s.publishHeld("the refusal of its revision", "", "labels: {bad: 'not valid'}")
	s.awaitMetric(`revision_behind\{reason="refused"\} 1`)
	s.checkKeptOut()
	s.newCommit()
}

func (s *soak) closeTheWindow() {
	s.revision.settings = "windows: [{kind: deny, schedule: '* * * * *', duration: 1h}]"
	s.newCommit()
	s.awaitConverged()
	next := s.publishHeld("a window", "", "") // It would lift the freeze, but may not let itself in.
	s.awaitHeldBy("window")
	s.checkKeptOut()
	s.revision = next
	s.approveUntil(expectation{})
}

// exceedTheCaps has a revision, an edit and a sweep held in turn. So each approval is shown not to cover the next change.
// The caps are so low that tempt cannot bring a change under them.
func (s *soak) exceedTheCaps() {
	s.awaitConverged()
	next := s.publishHeld("maxChanges", "maxChanges: 5", "")
	s.awaitHeldBy("revision")
	s.expect(2, "approve", "0000000000")
	s.tempt()
	s.release()
	s.revision = next
	s.approveUntil(expectation{strict: true})

	namespace := pick(s.random, s.namespaces...)
	// An object that has lost the key gets the new value at once.
	s.history.setHold(&soakHold{"maxChanges", func(c labelChange) bool { return c.key == "team" && c.was != "" }})
	s.changeTeam(namespace)
	s.awaitHeldBy("edit")
	s.tempt()
	s.release()
	s.approveUntil(expectation{})

	orphan := keyOfCommit(s.revision.commit)
	s.history.setHold(&soakHold{"maxRemovals", func(c labelChange) bool { return c.key == orphan && c.now == "" }})
	s.revision.settings = "maxRemovals: 5"
	s.newCommit()
	s.awaitHeldBy("sweep")
	s.tempt()
	s.awaitConverged() // Only the removals wait.
	s.release()
	s.approveUntil(expectation{strict: true})

	s.revision.settings = ""
	s.newCommit()
}

type soakHeld struct{ ID, Cause string }

func (s *soak) heldChanges() []soakHeld {
	var status struct{ Held []soakHeld }
	s.decode(s.expect(0, "status", "-o", "json"), &status)
	return status.Held
}

func (s *soak) awaitHeldBy(cause string) {
	s.t.Helper()
	s.awaitMetric(`held_objects\{cause="` + cause + `"\} [1-9].*`)
	s.until("status shows a change that is held, with the cause "+cause, func() bool {
		return slices.ContainsFunc(s.heldChanges(), func(h soakHeld) bool { return h.Cause == cause })
	})
}

// approveUntil approves whatever is held until the cluster has converged. One approval
// may not do: an id is outdated by any drift, and a new leader counts what is left again.
func (s *soak) approveUntil(e expectation) {
	s.t.Helper()
	s.awaitNothing(func() string { return s.firstWrong(e) }, func() {
		held := s.heldChanges()
		for _, h := range held {
			s.try("approve", h.ID)
		}
		if len(held) == 0 {
			s.hangUp()
		}
	})
}
