package state

import (
	"fmt"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
)

// Listed is how many findings, and how many contested keys, the state holds.
const Listed = 100

// Observed is what the leader sees between sweeps.
type Observed struct {
	Source Source `json:"source"`
	// Refused is the newest revision, if that cannot be used.
	Refused   *Refused    `json:"refused"`
	Contested []Contested `json:"contested"`
	// Findings are the first of those that repairing has left.
	Findings []drift.Finding `json:"findings"`
	// Failing counts the objects with a key whose repair has failed or is blocked.
	Failing int `json:"failing"`
}

// Source is how the source stands to the revision in force.
type Source struct {
	// Newest is the last revision that a poll found, whether or not it can be used.
	Newest string `json:"newest"`
	// Behind counts the revisions that polls have found since the one in force. Since is when they found the first.
	Behind int       `json:"behind"`
	Since  time.Time `json:"since,omitzero"`
	// Waits, if set, is why a good revision may not take over. With WaitsForWindow, Opens is when that ends, if it is known.
	Waits Waits     `json:"waits"`
	Opens time.Time `json:"opens,omitzero"`
	// Error is why the last poll found no revision.
	Error string `json:"error"`
	// Polled is the last request for a poll that had been made when that poll began.
	Polled string `json:"polled,omitempty"`
}

// Waits is what a revision waits for.
type Waits string

// What a revision can wait for, besides an approval.
const (
	WaitsForResume Waits = "paused"
	WaitsForWindow Waits = "window"
)

// Refused is a revision that is invalid.
type Refused struct {
	Revision string   `json:"revision"`
	Commit   string   `json:"commit"`   // "" for a folder
	Problems []string `json:"problems"` // the first few
}

// Contested is a key whose repair something keeps undoing.
type Contested struct {
	Object
	Field  string `json:"field"`
	Key    string `json:"key"`
	Policy string `json:"policy"`
	// Rivals is empty if the key is being deleted, which leaves no trace.
	Rivals []string `json:"rivals"`
}

func (c Contested) String() string {
	rival := "something that deletes it"
	if len(c.Rivals) > 0 {
		rival = report.Owners(c.Rivals)
	}
	return fmt.Sprintf("%s: %s %s, with %s", c.Object, c.Field[:max(0, len(c.Field)-1)], c.Key, rival)
}

// Verdict says whether the newest revision has landed. It has if both lists are empty.
type Verdict struct {
	// Failures need a person. Pending are reasons that pass by themselves, or that someone chose.
	Failures, Pending []string
}

// Verdict leaves out whether the source and the daemon can be reached, which says nothing of the revision.
func (s State) Verdict() (v Verdict) {
	fail := func(format string, args ...any) { v.Failures = append(v.Failures, fmt.Sprintf(format, args...)) }
	if s.Refused != nil {
		fail("the newest revision is refused: %s", report.Some(s.Refused.Problems, 1))
	}
	for _, h := range s.Held {
		if h.Cause != string(WaitsForWindow) {
			fail("held until it is approved: %s", h.Reason)
		}
	}
	if pending := s.pending(); pending != "" {
		v.Pending = append(v.Pending, pending)
		return v // What follows is of an earlier revision, or is about to change.
	}
	for _, message := range s.LastSweep.Errors {
		fail("the last sweep is incomplete: %s", message)
	}
	if len(s.Contested) > 0 {
		fail("%s contested", hint.Count(len(s.Contested), "key"))
	}
	if s.Failing > 0 {
		fail("repairs are blocked or failing on %s", hint.Count(s.Failing, "object"))
	}
	return v
}

func (s State) pending() string {
	switch sweep := s.LastSweep; {
	case s.Source.Waits == WaitsForResume:
		return "new revisions are paused"
	case s.Source.Waits == WaitsForWindow && s.Source.Opens.IsZero():
		return "it waits for a window, and none is in sight"
	case s.Source.Waits == WaitsForWindow:
		return "it waits for a window, which opens at " + s.Source.Opens.Format(time.RFC3339)
	case s.Revision == nil:
		return "no revision is in force yet"
	case s.Source.Behind > 0 && s.Refused == nil:
		return "the newest revision is not in force yet"
	case s.Pauses.All:
		return "everything is paused"
	case sweep == nil || sweep.Revision != s.Revision.ID || sweep.Held || sweep.Paused:
		return "its sweep has not finished"
	}
	return ""
}
