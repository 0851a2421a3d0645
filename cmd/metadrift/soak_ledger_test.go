//go:build unix

package main

import (
	"fmt"
	"strings"
)

// preserveAndForget sets labels by hand. The history fails on any that is put back with another value, or after it was forgotten.
func (s *soak) preserveAndForget() {
	s.awaitConverged()
	o := pick(s.random, s.objects...)
	first, second := fmt.Sprint("hand-first-", s.operation), fmt.Sprint("hand-second-", s.operation)
	o.kept = fmt.Sprint("changed-", s.operation)
	s.edit(o, fmt.Sprintf("hand-kept: %s, %s: v", o.kept, first))
	s.awaitRemembered(o, first) // The changed value is stored with it.
	s.recreate(o)
	s.awaitLabels(o, map[string]string{"hand-kept": o.kept, first: "v"})

	s.edit(o, second+": v") // So the daemon has this object's values to store while forget changes them.
	s.forget(o, first)
	s.awaitRemembered(o, second)
	s.recreate(o)
	s.awaitLabels(o, map[string]string{"hand-kept": o.kept, first: "", second: "v"})
	s.forget(o, second)
	s.tempt()
}

// awaitRemembered waits until a key is stored. Until then, a crash may lose it.
func (s *soak) awaitRemembered(o *soakObject, key string) {
	s.t.Helper()
	s.until(key+" of "+o.ref()+" is stored", func() bool {
		return strings.Contains(s.try(append([]string{"forget", "--dry-run"}, o.arguments()...)...).stdout, key)
	})
}

func (s *soak) forget(o *soakObject, key string) {
	s.t.Helper()
	s.history.permit(func(c labelChange) bool { return c.ref == o.ref() && c.key == key && c.now == "" })
	s.expect(0, append([]string{"forget", "--keys", key}, o.arguments()...)...)
	s.awaitLabels(o, map[string]string{key: ""})
	s.history.permit(nil)
}

// undoABadMerge follows the runbook: pause, revert, undo, resume. With the daemon paused, only undo can bring the values back.
func (s *soak) undoABadMerge() {
	s.settle() // Otherwise the bad revision makes ordinary repairs too, which undo refuses to take back.
	bad, good := map[string]string{"cost": "wrong", "note": "", "added": "wrong"}, map[string]map[string]string{}
	for _, o := range s.objects {
		labels := s.history.state(o.ref()).object.GetLabels()
		good[o.ref()] = map[string]string{"cost": labels["cost"], "note": labels["note"], "added": ""}
	}
	s.history.permit(func(c labelChange) bool {
		value, named := bad[c.key]
		return named && (c.now == value || c.now == good[c.ref][c.key])
	})
	awaitAll := func(want func(ref string) map[string]string) {
		s.awaitNothing(func() string {
			for _, o := range s.objects {
				if wrong := s.history.state(o.ref()).lacks(want(o.ref()), expectation{strict: true}); wrong != "" {
					return wrong
				}
			}
			return ""
		}, nil)
	}

	merge := s.revision
	merge.policy = "mode: enforce, labels: {cost: wrong, added: wrong}, remove: {labels: note}"
	hash := s.publish(merge)
	awaitAll(func(string) map[string]string { return bad })
	s.confirmed("pause")
	s.awaitMetric(`revision_info\{revision=".*` + s.publish(s.revision) + `"\} 1`)
	s.expect(0, "undo", hash)
	s.catchUp()
	// An addition is recorded only after it is made, so undo may leave it to pruning.
	undone := expectation{strict: true, excused: func(_, key string) bool { return key == "added" }}
	for _, o := range s.objects {
		if wrong := s.history.state(o.ref()).lacks(good[o.ref()], undone); wrong != "" {
			s.t.Fatalf("after undo, %s", wrong)
		}
	}
	s.confirmed("resume")
	s.sweep()
	s.catchUp()
	awaitAll(func(ref string) map[string]string { return good[ref] })
	s.history.permit(nil)
}

// checkTheLedger checks that it has every value that was overwritten or removed.
func (s *soak) checkTheLedger() {
	s.catchUp()
	var recorded struct{ Entries []recordedWrite }
	s.decode(s.expect(0, "history", "-o", "json"), &recorded)
	if missing, lost := s.history.unrecorded(recorded.Entries); len(missing) > 0 || lost == 0 {
		s.t.Fatalf("of %d lost values, the ledger lacks %d, such as %v", lost, len(missing), missing[:min(len(missing), 3)])
	}
}
