package status

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metadrift/metadrift/internal/state"
)

var now = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)

func landed() Status {
	return Status{Context: "prod", Namespace: "metadrift", Name: "metadrift-state", State: state.State{
		Revision:  &state.Saved{ID: "a", Source: "repo"},
		LastSweep: &state.Sweep{Revision: "a", Time: now.Add(-time.Hour)},
		Observed:  state.Observed{Source: state.Source{Newest: "a"}},
	}}
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Status)
		want   string
	}{
		"it has landed":       {func(*Status) {}, ""},
		"an unreadable state": {func(s *Status) { s.Error, s.Failing = "forbidden", 1 }, "forbidden"},
		"a new install":       {func(s *Status) { s.State = state.State{} }, "no revision is in force yet"},
		"an earlier sweep":    {func(s *Status) { s.LastSweep.Revision, s.Failing = "z", 1 }, "its sweep has not finished"},
		"failing repairs":     {func(s *Status) { s.Failing = 2 }, "repairs are blocked or failing on 2 objects"},
		"a cap":               {func(s *Status) { s.Held = []state.Held{{Cause: "sweep", Reason: "too many"}} }, "held until it is approved: too many"},
		"a pause":             {func(s *Status) { s.Pauses.All = true }, "everything is paused"},
		"a pause that ended":  {func(s *Status) { s.Pauses = state.Pauses{All: true, Notes: []state.Note{{Until: now}}} }, ""},
		"a lapsed Lease":      {func(s *Status) { s.NoLeaderSince = now.Add(-time.Hour) }, "no daemon has held the Lease for 60m"},
		"a late sweep":        {func(s *Status) { s.LastSweep.Next = now.Add(-overdue) }, ""},
		"a missed sweep":      {func(s *Status) { s.LastSweep.Next = now.Add(-time.Hour) }, "the daemon seems to have stopped: a sweep was due 60m ago"},
		"a broken ledger":     {func(s *Status) { s.Ledger = &Ledger{Error: "corrupt"} }, "corrupt"},
		"a refused revision": {
			func(s *Status) { s.Source.Behind, s.Refused = 1, &state.Refused{Problems: []string{"typo"}} }, "the newest revision is refused: typo",
		},
		"a window needs no approval": {
			func(s *Status) { s.Source.Waits, s.Held = state.WaitsForWindow, []state.Held{{Cause: "window"}} }, "it waits for a window, and none is in sight",
		},
	} {
		s := landed()
		c.change(&s)
		if got := strings.Join(s.Judged(now).Problems, "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnOutageIsNotTheRevisionsFault(t *testing.T) {
	s := landed()
	s.Source.Error = "Git is down"
	if l, problems := LandingOf(s.State), s.Judged(now).Problems; len(l.Failures)+len(l.Pending) > 0 || len(problems) != 1 {
		t.Fatalf("got %+v and %q", l, problems)
	}
}

func TestTheJSONHasEveryListEvenIfItIsEmpty(t *testing.T) {
	text, err := json.Marshal(Status{}.Judged(now))
	for _, want := range []string{
		`"pauses":{"all":false,"objects":[],"revisions":false,"policies":[],"notes":[]}`,
		`"kinds":[]`, `"held":[]`, `"locks":[]`, `"contested":[]`, `"findings":[]`,
	} {
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%s is not in %s, %v", want, text, err)
		}
	}
}

func TestText(t *testing.T) {
	s := landed()
	s.Pauses = state.Pauses{Policies: []string{"p", "q"}, Notes: []state.Note{{Selector: state.Selector{Policy: "p"}, Reason: "an audit"}}}
	s.Ledger = &Ledger{Entries: 3, Used: 0.5}
	var out strings.Builder
	const want = `State:       ConfigMap metadrift/metadrift-state
Source:      repo
Revision:    a
Last sweep:  2026-01-02T02:00:00Z (60m ago)
             0 objects checked, 0 drifted, 0 written, 0 still drifted
Ledger:      50% full, with 3 writes
Paused:      policy p (an audit) and policy q
             the repairs that this holds are not listed above; metadrift diff shows them
`
	if err := s.Judged(now).WriteText(&out, now); err != nil || out.String() != want {
		t.Errorf("got %v and\n%s", err, &out)
	}
	out.Reset()
	err := WriteFleet(&out, []Status{s.Judged(now)}, now)
	if _, row, _ := strings.Cut(out.String(), "\n"); err != nil || !slices.Equal(strings.Fields(row), strings.Fields("prod a no - - - policy p +1 ok")) {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
