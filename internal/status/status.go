package status

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/state"
)

// overdue is how late a sweep may be, since a long one delays the next, before the daemon counts as stopped.
const overdue = 30 * time.Minute

// Status is what is known of one cluster. Its JSON is what status -o json prints.
type Status struct {
	Context   string `json:"context,omitempty"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	state.State
	// Ledger is nil if there is none, or it may not be read.
	Ledger *Ledger `json:"ledger"`
	// Problems is empty if the newest revision is in force, and nothing is held or failing.
	Problems []string `json:"problems"`
	// Error is why the state could not be read.
	Error string `json:"error,omitempty"`
	Others

	// NoLeaderSince is set if the daemon's Lease has lapsed.
	NoLeaderSince time.Time `json:"-"`
	// Unseen, if set, is a revision in Git that the daemon has not polled.
	Unseen string `json:"-"`
	// Unverified, if set, is why it is not known that the daemon has seen the newest revision.
	Unverified string `json:"-"`
}

// Ledger is how full the ledger is, or why it cannot be used.
type Ledger struct {
	Entries int     `json:"entries"`
	Used    float64 `json:"used"` // from 0 to 1
	Error   string  `json:"error"`
}

// Judged returns the status as of now, with its Problems, and with no list that is null.
func (s Status) Judged(now time.Time) Status {
	s.Pauses = s.Pauses.At(now)
	s.Pauses.Objects, s.Pauses.Policies = report.NotNull(s.Pauses.Objects), report.NotNull(s.Pauses.Policies)
	s.Pauses.Notes = report.NotNull(s.Pauses.Notes)
	s.Kinds, s.Held, s.Locks = report.NotNull(s.Kinds), report.NotNull(s.Held), report.NotNull(s.Locks)
	s.Contested, s.Findings, s.WaitingNodes = report.NotNull(s.Contested), report.NotNull(s.Findings), report.NotNull(s.WaitingNodes)
	s.Installs = report.NotNull(s.Installs)
	if s.Error != "" {
		s.Problems = []string{s.Error}
		return s
	}
	landing := LandingOf(s.State)
	s.Problems = report.NotNull(slices.Concat(s.Outages(now), landing.Failures, landing.Pending))
	if s.Ledger != nil && s.Ledger.Error != "" {
		s.Problems = append(s.Problems, s.Ledger.Error)
	}
	return s
}

// Outages are the reasons why the rest may be out of date.
func (s Status) Outages(now time.Time) (lines []string) {
	if stopped := s.stopped(now); stopped != "" {
		lines = append(lines, stopped)
	}
	if s.Source.Error != "" {
		lines = append(lines, "the daemon cannot read the source: "+s.Source.Error)
	}
	if s.Unseen != "" {
		lines = append(lines, "the daemon has not seen "+s.Unseen+" yet")
	}
	if s.Unverified != "" {
		lines = append(lines, "it is not known whether the source has a newer revision: "+s.Unverified)
	}
	return lines
}

func (s Status) stopped(now time.Time) string {
	switch sweep := s.LastSweep; {
	case !s.Stopped.IsZero():
		return "the daemon was stopped " + duration.HumanDuration(now.Sub(s.Stopped)) + " ago"
	case !s.NoLeaderSince.IsZero():
		return "no daemon has held the Lease for " + duration.HumanDuration(now.Sub(s.NoLeaderSince))
	case sweep != nil && !sweep.Next.IsZero() && now.Sub(sweep.Next) > overdue:
		return "the daemon seems to have stopped: a sweep was due " + duration.HumanDuration(now.Sub(sweep.Next)) + " ago"
	}
	return ""
}
