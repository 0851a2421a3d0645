package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/state"
)

// Landing says whether the newest revision has landed. It has if both lists are empty.
type Landing struct {
	// Failures need a person. Pending are reasons that pass by themselves, or that someone chose.
	Failures, Pending []string
}

// LandingOf leaves out whether the source and the daemon can be reached, which says nothing of the revision.
func LandingOf(s state.State) (l Landing) {
	fail := func(format string, args ...any) { l.Failures = append(l.Failures, fmt.Sprintf(format, args...)) }
	if s.Refused != nil {
		fail("the newest revision is refused: %s", report.Some(s.Refused.Problems, 1))
	}
	for _, h := range s.Held {
		if h.Cause != string(state.WaitsForWindow) {
			fail("held until it is approved: %s", h.Reason)
		}
	}
	if why := pending(s); why != "" {
		l.Pending = append(l.Pending, why)
		return l // What follows is of an earlier revision, or is about to change.
	}
	for _, message := range s.LastSweep.Errors {
		fail("the last sweep is incomplete: %s", message)
	}
	// What was failing before the revision says nothing of it.
	if contested := slices.DeleteFunc(slices.Clone(s.Contested), func(c state.Contested) bool { return c.Before }); len(contested) > 0 {
		fail("%s contested", hint.Count(len(contested), "key"))
	}
	if s.Failing > s.FailingBefore {
		fail("repairs are blocked or failing on %s", hint.Count(s.Failing-s.FailingBefore, "object"))
	}
	return l
}

func pending(s state.State) string {
	switch sweep := s.LastSweep; {
	case s.Source.Waits == state.WaitsForResume:
		return "new revisions are paused"
	case s.Source.Waits == state.WaitsForWindow && s.Source.Opens.IsZero():
		return "it waits for a window, and none is in sight"
	case s.Source.Waits == state.WaitsForWindow:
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
