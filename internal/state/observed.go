package state

import (
	"fmt"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/object"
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
	// FailingBefore counts those of them whose failures were all there before the revision in force.
	FailingBefore int `json:"failingBefore"`
	// WaitingNodes are the first of the Nodes that keep their startup taint.
	WaitingNodes []WaitingNode `json:"waitingNodes"`
	// Stopped is when a daemon without an election was ended, until one starts again.
	Stopped time.Time `json:"stopped,omitzero"`
}

// Failures let a leader tell what a revision has brought from what was failing before it.
type Failures struct {
	Revision string `json:"revision"`
	// Both are sorted.
	Now    []Mark `json:"now,omitempty"`
	Before []Mark `json:"before,omitempty"`
}

// Mark is a hash of what fails.
type Mark uint32

// WaitingNode is a Node that keeps its startup taint, and so takes no Pod.
type WaitingNode struct {
	Name   string    `json:"name"`
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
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
	object.ID
	Field  string `json:"field"`
	Key    string `json:"key"`
	Policy string `json:"policy"`
	// Rivals is empty if the key is being deleted, which leaves no trace.
	Rivals []string `json:"rivals"`
	// Before says that the fight was there before the revision in force.
	Before bool `json:"before"`
}

func (c Contested) String() string {
	rival := "something that deletes it"
	if len(c.Rivals) > 0 {
		rival = report.Owners(c.Rivals)
	}
	return fmt.Sprintf("%s: %s %s, with %s", c.ID, c.Field[:max(0, len(c.Field)-1)], c.Key, rival)
}
