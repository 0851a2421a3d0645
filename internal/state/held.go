package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
)

// Held is a change that is past a cap, and waits for approval.
type Held struct {
	// ID is the same only for the same changes to the same objects, under the same revision.
	ID       string `json:"id"`
	Cause    string `json:"cause"` // revision, sweep, edit or window
	Revision string `json:"revision"`
	// Object is the one that was edited, or nil.
	Object *object.ID `json:"object"`
	Count  int        `json:"count"` // of objects
	Reason string     `json:"reason"`
	// Changes are the commonest, and Examples the first few objects.
	Changes  []Change `json:"changes"`
	Examples []string `json:"examples"`
}

// Change is what would happen to one key of many objects.
type Change struct {
	Change  string `json:"change"`
	Objects int    `json:"objects"`
}

// Lines words it for a person.
func (h Held) Lines() []string {
	lines := []string{fmt.Sprintf("%s, at %s", h.Reason, h.Revision)}
	for _, c := range h.Changes {
		lines = append(lines, fmt.Sprintf("  %s, on %s", c.Change, hint.Count(c.Objects, "object")))
	}
	examples := h.Examples
	if more := h.Count - len(examples); more > 0 {
		examples = append(slices.Clip(examples), fmt.Sprint(more, " more"))
	}
	if len(examples) > 0 {
		lines = append(lines, "  "+hint.List(examples, "and"))
	}
	for i, line := range lines {
		lines[i] = report.Line(line)
	}
	return lines
}

// Answer is the daemon's to an approval.
type Answer string

// The answers.
const (
	Accepted Answer = "accepted"
	// Outdated says that what is held is no longer what was approved.
	Outdated Answer = "outdated"
)

// Approval is the last that was given.
type Approval struct {
	ID string `json:"id"`
	// Request tells it from an earlier approval of the same id.
	Request string `json:"request"`
	Answer  Answer `json:"answer,omitempty"`
}

// FindHeld returns the held change with an id, or for "" the only one.
func (s State) FindHeld(id string) (Held, error) {
	var ids []string
	for _, h := range s.Held {
		if h.ID == id || id == "" && len(s.Held) == 1 {
			return h, nil
		}
		ids = append(ids, h.ID)
	}
	switch {
	case len(ids) == 0:
		return Held{}, errors.New("nothing is held, so nothing was approved")
	case id == "":
		return Held{}, fmt.Errorf("%d changes are held; see metadrift status, and give the id of one: %s", len(ids), strings.Join(ids, ", "))
	}
	return Held{}, fmt.Errorf("%.40q is not held, so nothing was approved; a new commit, an edit or a new count gives a new id, "+
		"so look at metadrift status again", id)
}

// Approve asks the daemon to let a held change through. It fails if that is no longer held.
func (s *Store) Approve(ctx context.Context, id string) (Approval, error) {
	approval := Approval{ID: id, Request: rand.Text()}
	return approval, s.change(ctx, func(state *State) error {
		if _, err := state.FindHeld(id); err != nil {
			return err
		}
		earlier := state.Approval
		if earlier != nil && earlier.Answer == "" && earlier.ID != id {
			if _, err := state.FindHeld(earlier.ID); err == nil {
				return fmt.Errorf("no daemon has answered the approval of %s yet; check that one is running, then try again", earlier.ID)
			}
		}
		state.Approval = &approval
		return nil
	})
}

// Answer answers an approval. It reports false if that has been replaced, or has its answer already.
func (s *Store) Answer(ctx context.Context, approval Approval, answer Answer) (answered bool, err error) {
	err = s.Update(ctx, func(state *State) {
		answered = state.Approval != nil && *state.Approval == approval
		if !answered {
			return
		}
		state.Approval.Answer = answer
		if answer == Accepted {
			state.Held = slices.DeleteFunc(state.Held, func(h Held) bool { return h.ID == approval.ID })
		}
	})
	return answered && err == nil, err
}

// AwaitAnswer returns "" if there is none in time.
func (s *Store) AwaitAnswer(ctx context.Context, approval Approval, timeout time.Duration) (answer Answer) {
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, false, func(ctx context.Context) (bool, error) {
		if state, err := s.Read(ctx); err == nil && state.Approval != nil && state.Approval.Request == approval.Request {
			answer = state.Approval.Answer
		}
		return answer != "", nil // A read that fails is tried again.
	})
	return answer
}
