//go:build unix

package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// history checks every state that the server stores. It knows the soak's policies, and uses none of the product's code.
// Everyone but metadrift changes the annotation "operation" with each write, which is how it tells whose a write is.
type history struct {
	t *testing.T

	mu        sync.Mutex
	objects   map[string]objectState
	writes    int
	lost      map[lostValue]bool // what metadrift has overwritten or removed
	deletions map[string]int     // that the soak has made, and the history has yet to see
	hold      *soakHold
	permitted func(labelChange) bool // what a command or a passing policy may do; nil for nothing
}

// labelChange is what a write of metadrift's did to one label. The soak has no empty values, so "" is absent.
type labelChange struct {
	ref, key, was, now string
	operation          int // the last that had touched the object
}

// soakHold is what may not be written for now.
type soakHold struct {
	by     string
	covers func(labelChange) bool
}

type lostValue struct {
	uid        types.UID
	key, value string
}

// recordedWrite is an entry in the JSON of the history command.
type recordedWrite struct {
	UID      types.UID
	Key, Old string
}

type objectState struct {
	ref     string
	object  *unstructured.Unstructured
	highest map[string]int    // what metadrift has written to each counting label, under any uid
	handSet map[string]string // the preserved labels, under any uid, but for those that were forgotten
	repeats map[string]repeat
}

// repeat is how often in a row metadrift has written one value to a label.
type repeat struct {
	value string
	times int
}

const anyValue = "*"

var countingLabels = []string{"commit", "backfill", "team", "chained", "size", "zone", "spec", "listed"}

func newHistory(t *testing.T) *history {
	return &history{t: t, objects: map[string]objectState{}, lost: map[lostValue]bool{}, deletions: map[string]int{}}
}

func historyRef(u *unstructured.Unstructured) string {
	return u.GetKind() + "/" + u.GetNamespace() + "/" + u.GetName()
}

// operationOf returns -1 for an object that the soak did not make.
func operationOf(u *unstructured.Unstructured) int {
	n, err := strconv.Atoi(u.GetAnnotations()["operation"])
	if err != nil {
		return -1
	}
	return n
}

func (h *history) state(ref string) objectState {
	h.mu.Lock()
	defer h.mu.Unlock()
	state := h.objects[ref]
	state.highest, state.repeats, state.handSet = maps.Clone(state.highest), maps.Clone(state.repeats), nil
	return state
}

func (h *history) ourWrites() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.writes
}

func (h *history) expectDeletion(ref string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deletions[ref]++
}

func (h *history) setHold(hold *soakHold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hold = hold
}

func (h *history) permit(permitted func(labelChange) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.permitted = permitted
}

// unrecorded returns the lost values that no entry has, and how many were lost in all.
func (h *history) unrecorded(entries []recordedWrite) (missing []lostValue, lost int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	left := maps.Clone(h.lost)
	for _, e := range entries {
		delete(left, lostValue{e.UID, e.Key, e.Old})
	}
	return slices.Collect(maps.Keys(left)), len(h.lost)
}

// fail reports only the first broken promise, since the others tend to follow from it.
func (h *history) fail(format string, args ...any) {
	if !h.t.Failed() {
		h.t.Errorf(format, args...)
	}
}

func (h *history) add(before, after *unstructured.Unstructured) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if after == nil {
		ref := historyRef(before)
		if h.deletions[ref]--; h.deletions[ref] < 0 {
			h.fail("%s was deleted, or lost the label that the policies select it by", ref)
		}
		return
	}
	state, known := h.objects[historyRef(after)]
	if !known {
		state = objectState{ref: historyRef(after), highest: map[string]int{}, handSet: map[string]string{}}
	}
	state.object = after
	if before == nil {
		state.repeats = map[string]repeat{}
	}
	switch {
	case operationOf(after) < 0:
		h.fail("%s was created, or lost its annotations", state.ref)
	case before == nil || operationOf(before) != operationOf(after):
		for key, value := range after.GetLabels() {
			if strings.HasPrefix(key, "hand-") {
				state.handSet[key] = value
			}
		}
	default:
		h.writes++
		if broken := h.check(state, before, after); broken != "" {
			h.fail("%s: %s:\nbefore %v\nafter  %v", state.ref, broken, before.GetLabels(), after.GetLabels())
		}
	}
	h.objects[state.ref] = state
}

// check returns the promise that a write of metadrift's broke, or "".
func (h *history) check(state objectState, before, after *unstructured.Unstructured) string {
	if !reflect.DeepEqual(besidesLabels(before), besidesLabels(after)) {
		return "more than labels changed"
	}
	was, now := before.GetLabels(), after.GetLabels()
	if metav1.GetControllerOf(after) != nil && (now["app"] != "web" || now["hash"] != "abc" || now["legacy"] != "") {
		return "it was taken out of its controller's selector"
	}
	all := maps.Clone(was)
	maps.Copy(all, now)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		c := labelChange{state.ref, key, was[key], now[key], operationOf(before)}
		if c.was == c.now {
			continue
		}
		if c.was != "" {
			h.lost[lostValue{after.GetUID(), key, c.was}] = true
		}
		var broken string
		switch {
		case h.hold != nil && h.hold.covers(c):
			broken = fmt.Sprintf("%s went from %q to %q, though %s holds that", key, c.was, c.now, h.hold.by)
		case h.permitted != nil && h.permitted(c):
			delete(state.handSet, key)
		case c.now == "":
			broken = checkRemoval(key, now["commit"])
		default:
			broken = state.checkValue(c)
		}
		if broken != "" {
			return broken
		}
	}
	return ""
}

// besidesLabels returns what no write may change.
func besidesLabels(u *unstructured.Unstructured) *unstructured.Unstructured {
	u = u.DeepCopy()
	u.SetLabels(nil)
	u.SetManagedFields(nil)
	u.SetResourceVersion("")
	if losesLastApplied(u.GetKind(), u.GetName()) {
		unstructured.RemoveNestedField(u.Object, "metadata", "annotations", soakLastApplied)
	}
	return u
}

func checkRemoval(key, commit string) string {
	n, err := strconv.Atoi(commit)
	orphan := strings.HasPrefix(key, "only-") && (err != nil || key != keyOfCommit(n))
	if orphan || key == "unwanted" || key == "hash" {
		return ""
	}
	return key + " was dropped"
}

func (s objectState) checkValue(c labelChange) string {
	key, value := c.key, c.now
	times := 1
	if s.repeats[key].value == value {
		times += s.repeats[key].times
	}
	s.repeats[key] = repeat{value, times}
	switch {
	case slices.Contains(countingLabels, key):
		n, err := strconv.Atoi(value)
		if err != nil || n < s.highest[key] {
			return fmt.Sprintf("%s went back from %d to %s", key, s.highest[key], value)
		}
		s.highest[key] = n
	case key == "app" && value == "shop", key == "legacy" && value == "v":
	case c.was != "" && key != "enforced":
		return "someone else's " + key + " was overwritten"
	case strings.HasPrefix(key, "hand-") && s.handSet[key] == "":
		return key + " came back, though it was forgotten"
	case strings.HasPrefix(key, "hand-"):
		if value != s.handSet[key] {
			return fmt.Sprintf("%s came back as %s, though it was last set to %s", key, value, s.handSet[key])
		}
	case strings.HasPrefix(key, "only-") && value == "v":
	case value != "ours" || !slices.Contains([]string{"enforced", "filled", "restored"}, key):
		return key + " came from nowhere"
	}
	return ""
}

// lacks says which label is not as wanted, or returns "". Wanting "" means that it must be absent.
func (s objectState) lacks(want map[string]string, e expectation) string {
	if s.object == nil {
		return "an object has no history"
	}
	labels := s.object.GetLabels()
	for key, value := range want {
		have, last := labels[key], s.repeats[key]
		inAFight := last.times >= 5 && (last.value == value || value == anyValue)
		switch {
		case have == value, value == anyValue && have != "":
		case inAFight && !e.strict, e.excused != nil && e.excused(s.ref, key):
		default:
			return fmt.Sprintf("%s has %s=%q, want %q", s.ref, key, have, value)
		}
	}
	return ""
}
