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

	"github.com/metadrift/metadrift/internal/ledger"
)

// history checks every state that the server stores. It knows the soak's policies, and uses none of the product's code.
// Everyone but the daemon changes the annotation "operation" with each write, which is how it tells whose a write is.
type history struct {
	t *testing.T

	mu      sync.Mutex
	objects map[string]objectState
	writes  int
	lost    map[lostValue]bool // what the daemon has overwritten or removed
}

type lostValue struct {
	uid        types.UID
	key, value string
}

type objectState struct {
	ref     string
	object  *unstructured.Unstructured
	highest map[string]int // what the daemon has written to each counting label, under any uid
	repeats map[string]repeat
}

// repeat is how often in a row the daemon has written one value to a label.
type repeat struct {
	value string
	times int
}

const anyValue = "*"

var countingLabels = []string{"commit", "backfill", "team", "chained", "size", "zone"}

// keyOfCommit is a label that only every third commit wants, so that the next one prunes it.
func keyOfCommit(n int) string { return fmt.Sprint("only-", n%3) }

func newHistory(t *testing.T) *history {
	return &history{t: t, objects: map[string]objectState{}, lost: map[lostValue]bool{}}
}

func (h *history) state(ref string) objectState {
	h.mu.Lock()
	defer h.mu.Unlock()
	state := h.objects[ref]
	state.highest, state.repeats = maps.Clone(state.highest), maps.Clone(state.repeats)
	return state
}

func (h *history) ourWrites() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.writes
}

func (h *history) add(before, after *unstructured.Unstructured) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if after == nil {
		return // The soak makes it again. If we had taken it out of the selector, it would never converge.
	}
	ref := after.GetKind() + "/" + after.GetNamespace() + "/" + after.GetName()
	state := h.objects[ref]
	state.ref, state.object = ref, after
	if state.highest == nil {
		state.highest = map[string]int{}
	}
	if before == nil {
		state.repeats = map[string]repeat{}
	} else if before.GetAnnotations()["operation"] == after.GetAnnotations()["operation"] {
		h.writes++
		for key, old := range before.GetLabels() {
			if now, kept := after.GetLabels()[key]; !kept || now != old {
				h.lost[lostValue{after.GetUID(), key, old}] = true
			}
		}
		if broken := state.check(before, after); broken != "" {
			h.t.Errorf("%s: %s:\nbefore %v\nafter  %v", ref, broken, before.GetLabels(), after.GetLabels())
		}
	}
	h.objects[ref] = state
}

// checkRecorded checks that the ledger has every value that the daemon has overwritten or removed.
func (h *history) checkRecorded(entries []ledger.Entry) {
	h.mu.Lock()
	defer h.mu.Unlock()
	missing := maps.Clone(h.lost)
	for _, e := range entries {
		if e.Old != nil {
			delete(missing, lostValue{e.UID, e.Key, *e.Old})
		}
	}
	if len(missing) > 0 || len(h.lost) == 0 {
		h.t.Errorf("of %d lost values, the ledger lacks %v", len(h.lost), missing)
	}
}

// check returns the promise that a write of the daemon's broke, or "".
func (s objectState) check(before, after *unstructured.Unstructured) string {
	rest := func(u *unstructured.Unstructured) *unstructured.Unstructured {
		u = u.DeepCopy()
		u.SetLabels(nil)
		u.SetManagedFields(nil)
		u.SetResourceVersion("")
		return u
	}
	if !reflect.DeepEqual(rest(before), rest(after)) {
		return "more than labels changed"
	}
	was, now := before.GetLabels(), after.GetLabels()
	if _, legacy := now["legacy"]; metav1.GetControllerOf(after) != nil && (now["app"] != "web" || now["hash"] != "abc" || legacy) {
		return "it was taken out of its controller's selector"
	}
	commit, err := strconv.Atoi(now["commit"])
	for key := range was {
		_, kept := now[key]
		orphan := strings.HasPrefix(key, "only-") && (err != nil || key != keyOfCommit(commit))
		if !kept && !orphan && key != "unwanted" && key != "hash" {
			return key + " was dropped"
		}
	}
	for key, value := range now {
		old, present := was[key]
		if present && old == value {
			continue
		}
		times := 1
		if s.repeats[key].value == value {
			times += s.repeats[key].times
		}
		s.repeats[key] = repeat{value, times}
		if broken := s.checkValue(key, value, present); broken != "" {
			return broken
		}
	}
	return ""
}

func (s objectState) checkValue(key, value string, overwrote bool) string {
	switch {
	case slices.Contains(countingLabels, key):
		n, err := strconv.Atoi(value)
		if err != nil || n < s.highest[key] {
			return fmt.Sprintf("%s went back from %d to %s", key, s.highest[key], value)
		}
		s.highest[key] = n
	case key == "app" && value == "shop", key == "legacy" && value == "v":
	case overwrote && key != "enforced":
		return "someone else's " + key + " was overwritten"
	case strings.HasPrefix(key, "only-") && value == "v":
	case value != "ours" || !slices.Contains([]string{"enforced", "filled", "restored"}, key):
		return key + " came from nowhere"
	}
	return ""
}

// lacks says which label is not as wanted, or returns "". Wanting "" means that it must be absent.
func (s objectState) lacks(want map[string]string, strict bool) string {
	if s.object == nil {
		return "an object has no history"
	}
	for key, value := range want {
		have := s.object.GetLabels()[key]
		last := s.repeats[key]
		inAFight := last.times >= 5 && (last.value == value || value == anyValue)
		if have != value && (value != anyValue || have == "") && (strict || !inAFight) {
			return fmt.Sprintf("%s has %s=%q, want %q", s.ref, key, have, value)
		}
	}
	return ""
}
