//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/state"
)

// awaitHeld waits until status shows one held change, which has these words, and returns it.
func (s *site) awaitHeld(cause, change string, count int) (held state.Held) {
	s.t.Helper()
	sandbox.Eventually(s.t, fmt.Sprint("status holds ", change, " on ", count), func() bool {
		var status struct{ Held []state.Held }
		sandbox.Must(s.t, json.Unmarshal([]byte(s.cli("status", "-o", "json")), &status))
		if len(status.Held) == 1 {
			held = status.Held[0]
		}
		return held.Cause == cause && held.Count == count && held.Changes[0].Change == change
	})
	return held
}

func (s *site) approval(args ...string) *exec.Cmd {
	return program(s.t, s.Config, append([]string{"approve", "--field-manager", s.ns, "--state-namespace", s.ns}, args...)...)
}

func (s *site) setTeam(team string) {
	s.Patch("Namespace/"+s.ns, "admin", "{labels: {team: "+team+"}}")
}

func (s *site) allHave(refs []string, labels string) {
	s.t.Helper()
	for _, ref := range refs {
		s.has(ref, labels)
	}
}

const copyTeam = "copy: {from: namespaceObject.metadata, labels: team}"

// withHeldEdit returns six objects with the team a, whose Namespace now says b.
func withHeldEdit(t *testing.T, specs ...string) (s *site, d *replica, refs []string) {
	s = newSite(t, team)
	s.pushWith("maxChanges: 3", append(specs, copyTeam)...)
	d = s.start()
	refs = s.addMany(6)
	s.setTeam("a") // Missing keys are not held, however many.
	for _, ref := range refs {
		sandbox.Eventually(t, ref+" has its team", func() bool { return s.Get(ref).GetLabels()["team"] == "a" })
	}
	s.setTeam("b")
	return s, d, refs
}

func TestOneEditPastTheCapIsHeldUntilItIsApproved(t *testing.T) {
	t.Parallel()
	s, d, refs := withHeldEdit(t, "mode: enforce, labels: {tier: gold}")
	first := s.awaitHeld("edit", "overwrite label team with b", 6)
	holds(t, s.cli("status"), "an edit of Namespace "+s.ns, "past the cap of 3", "metadrift approve "+first.ID)
	d.metric(`held_objects{cause="edit"} 6`)
	sandbox.Eventually(t, "the Namespace has an Event", func() bool {
		events, err := s.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "reason=Held,involvedObject.name=" + s.ns})
		return err == nil && len(events.Items) > 0
	})

	t.Log("all other repairs go on, to the same objects too")
	s.Patch(refs[0], "rival", "{labels: {tier: bronze}}")
	s.await(refs[0], "team:a tier:gold")
	s.await(s.add("new"), "team:b tier:gold")

	t.Log("a restart finds the same change, and its sweep repairs the rest")
	d.Kill()
	s.Patch(refs[1], "rival", "{labels: {tier: null}}")
	d = s.start()
	s.allHave(refs, "team:a tier:gold")
	if again := s.awaitHeld("edit", "overwrite label team with b", 6); again.ID != first.ID {
		t.Fatalf("its id was %s, and is %s", first.ID, again.ID)
	}

	t.Log("a second edit is another change")
	s.setTeam("c")
	second := s.awaitHeld("edit", "overwrite label team with c", 7)
	exits(t, 2, s.approval(first.ID))
	s.allHave(refs, "team:a tier:gold")
	holds(t, s.cli("approve", second.ID), "Approved "+second.ID+", for 7 objects.")
	for _, ref := range refs {
		s.await(ref, "team:c tier:gold")
	}
	d.metric(`held_objects{cause="edit"} 0`)

	t.Log("the next edit is held again, until it is undone")
	s.setTeam("d")
	d.logs("a change is held")
	sandbox.Eventually(t, "it is held", func() bool { return strings.Contains(s.cli("status"), "overwrite label team with d") })
	s.setTeam("c")
	d.metric(`held_objects{cause="edit"} 0`)
	d.sweep()
	s.allHave(refs, "team:c tier:gold")
	exits(t, 2, s.approval())
}

func TestAnApprovalThatRacesWithASecondEditDoesNotCoverIt(t *testing.T) {
	t.Parallel()
	s, d, refs := withHeldEdit(t)
	s.awaitHeld("edit", "overwrite label team with b", 6)
	sandbox.Must(t, d.Signal(syscall.SIGSTOP))
	s.setTeam("c")
	holds(t, s.cli("approve"), "no daemon has answered")
	d.Kill()
	d = s.start()
	d.logs("an approval is ignored")
	s.awaitHeld("edit", "overwrite label team with c", 6)
	s.allHave(refs, "team:a")
}

func TestAnEditIsCountedAlongItsChain(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	s.Create(s.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: source, namespace: $NS}, data: {team: a}}"))
	s.pushWith("maxChanges: 3",
		`target: {kinds: sa, namespaces: $NS, names: "owner*"}, labels: {team: {expr: "lookup('ConfigMap', '$NS', 'source').data.team"}}`,
		`target: {kinds: sa, namespaces: $NS, names: "child*"}, copy: {from: "owner('ServiceAccount').metadata", labels: team}`)
	s.start()
	var refs []string
	for _, n := range []string{"1", "2"} {
		refs = append(refs, s.add("owner"+n), s.add("child"+n, "ownerReferences: [{apiVersion: v1, kind: ServiceAccount, name: owner"+n+"}]"))
	}
	for _, ref := range refs {
		s.await(ref, "team:a")
	}
	s.PatchObject("ConfigMap/"+s.ns+"/source", "admin", "{data: {team: b}}")
	s.awaitHeld("edit", "overwrite label team with b", 4)
	s.allHave(refs, "team:a")
	s.cli("approve")
	for _, ref := range refs {
		s.await(ref, "team:b")
	}
}

func TestApprovingARevisionAndItsRemovals(t *testing.T) {
	t.Parallel()
	s := newSite(t, team)
	const caps = "maxChanges: 1, maxRemovals: 1, prune: true"
	s.pushWith(caps, team)
	d := s.start()
	refs := s.addMany(3)
	for _, ref := range refs {
		s.await(ref, "team:a")
	}
	s.pushWith(caps, "labels: {team: b}")
	first := s.awaitHeld("revision", "overwrite label team with b", 3)

	t.Log("an approval of one commit does not cover the next, even with the same changes")
	d.Kill()
	s.cli("approve", first.ID)
	commit := s.pushWith(caps, "labels: {team: b}, priority: 1")
	d = s.start()
	d.logs("an approval is ignored")
	s.allHave(refs, "team:a")
	second := s.awaitHeld("revision", "overwrite label team with b", 3)
	holds(t, second.Revision, commit)
	s.cli("approve", second.ID)
	for _, ref := range refs {
		s.await(ref, "team:b")
	}

	s.pushWith(caps, "require: {labels: foreign}")
	s.cli("approve", s.awaitHeld("sweep", "remove label team", 3).ID)
	for _, ref := range refs {
		s.await(ref, "")
	}
	d.metric("last_sweep_capped 0")
}

func TestAnEditStaysHeldThroughARestartWhileARevisionIsHeldToo(t *testing.T) {
	t.Parallel()
	s, d, refs := withHeldEdit(t)
	s.awaitHeld("edit", "overwrite label team with b", 6)
	s.pushWith("maxChanges: 3", copyTeam, "labels: {new: v}")
	d.metric(`held_objects{cause="revision"} 6`)
	d.Kill()
	d = s.start()
	d.metric(`held_objects{cause="edit"} 6`)
	for _, ref := range refs {
		s.Patch(ref, "admin", "{annotations: {touched: v}}")
	}
	s.await(s.add("last"), "team:b") // Its event comes after theirs.
	d.sweep()
	s.allHave(refs, "team:a")
}
