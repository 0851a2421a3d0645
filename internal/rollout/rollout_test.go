package rollout

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

func TestTheChoiceOfRevision(t *testing.T) {
	monday := time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	// Two revisions whose ids begin with the same letter have the same policy.
	with := func(id, settings string) *revision.Revision {
		set, err := policies.Load(policies.Document{Data: fmt.Appendf(nil, `
{apiVersion: metadrift.dev/v1, kind: MetadataSettings, metadata: {name: s}, spec: {%s}}
---
{apiVersion: metadrift.dev/v1, kind: MetadataPolicy, metadata: {name: p}, spec: {target: {kinds: [Node]}, labels: {team: %c}}}`, settings, id[0])})
		if err != nil {
			t.Fatal(err)
		}
		return &revision.Revision{ID: id, Set: set, Settings: revision.Defaults().With(set.Settings())}
	}
	const closed, limit = "windows: [{kind: deny, schedule: '0 0 * * MON', duration: 24h}]", "maxChanges: 1"
	a, b, frozen, cappedA, cappedB := with("a", ""), with("b", ""), with("a", closed), with("a", limit), with("b", limit)
	saved := func(r *revision.Revision) Saved { return Saved{ID: r.ID, Revision: r, SameSource: true, Counted: true} }
	past, within := map[string]bool{"b": false}, map[string]bool{"b": true}
	for name, c := range map[string]struct {
		Facts
		stale bool // the poll is from before the term
		want  string
	}{
		"nothing yet":    {want: ""},
		"a first poll":   {Facts: Facts{Polled: a}, want: "use a"},
		"a new revision": {Facts: Facts{InForce: a, Polled: b, Saved: saved(a)}, want: "use b"},

		"a restart while Git is down":      {Facts: Facts{Saved: saved(a)}, want: "use a"},
		"with another source":              {Facts: Facts{Saved: Saved{ID: "a", Revision: a}}, want: ""},
		"with one that was too large":      {Facts: Facts{Saved: Saved{ID: "a", SameSource: true}}, want: ""},
		"a failover with an older poll":    {Facts{Polled: a, Saved: saved(b), StateReadable: true}, true, "use b"},
		"with a poll of the same":          {Facts{Polled: a, Saved: Saved{ID: "a", SameSource: true}}, true, "use a"},
		"with nothing saved":               {Facts{Polled: a, StateReadable: true}, true, "use a"},
		"with a state that cannot be read": {Facts{Polled: a}, true, ""},
		"which then becomes unreadable":    {Facts{InForce: b, Polled: a}, true, "use b"},

		"a pause":                         {Facts: Facts{InForce: a, Polled: b, Paused: true}, want: "use a, paused"},
		"a pause, and a restart":          {Facts: Facts{Polled: b, Saved: saved(a), Paused: true}, want: "use a, paused"},
		"a pause, with nothing before":    {Facts: Facts{Polled: b, Paused: true}, want: "use b"},
		"a pause, and nothing usable":     {Facts: Facts{Polled: b, Saved: Saved{ID: "a"}, Paused: true}, want: "hold b, paused"},
		"a pause outranks an approval":    {Facts: Facts{InForce: a, Polled: b, Paused: true, Approved: true}, want: "use a, paused"},
		"a commit that lifts its window":  {Facts: Facts{InForce: frozen, Polled: b}, want: "use a, window, until Tue 00:00"},
		"a restart with another source":   {Facts: Facts{Polled: b, Saved: Saved{ID: "a", Revision: frozen}}, want: "use a, window, until Tue 00:00"},
		"a commit that brings a window":   {Facts: Facts{InForce: b, Polled: frozen}, want: "use a"},
		"a commit that changes nothing":   {Facts: Facts{InForce: frozen, Polled: with("a2", closed)}, want: "use a2"},
		"the window opens":                {Facts: Facts{InForce: frozen, Polled: b, Now: monday.Add(12 * time.Hour)}, want: "use b"},
		"an approval passes it":           {Facts: Facts{InForce: frozen, Polled: b, Approved: true}, want: "use b"},
		"the window comes before a count": {Facts: Facts{InForce: frozen, Polled: cappedB}, want: "use a, window, until Tue 00:00"},

		"a cap needs a count":               {Facts: Facts{InForce: a, Polled: cappedB}, want: "count b"},
		"within the cap":                    {Facts: Facts{InForce: a, Polled: cappedB, WithinCap: within}, want: "use b"},
		"past the cap":                      {Facts: Facts{InForce: a, Polled: cappedB, WithinCap: past}, want: "use a, hold b"},
		"past it, at the first start":       {Facts: Facts{Polled: cappedB, WithinCap: past}, want: "hold b"},
		"past it, after a restart":          {Facts: Facts{Polled: cappedB, Saved: saved(cappedA), WithinCap: past}, want: "use a, hold b"},
		"if the saved one was not counted":  {Facts: Facts{Polled: cappedB, Saved: Saved{"a", cappedA, true, false}, WithinCap: past}, want: "hold b"},
		"past it, while in force":           {Facts: Facts{InForce: cappedB, Polled: cappedB, WithinCap: past}, want: "use b"},
		"a restart needs no count":          {Facts: Facts{Polled: cappedB, Saved: saved(cappedB)}, want: "use b"},
		"unless there was none":             {Facts: Facts{Polled: cappedB, Saved: Saved{"b", cappedB, true, false}}, want: "count b"},
		"a pause that came during a count":  {Facts: Facts{InForce: a, Polled: cappedB, WithinCap: within, Paused: true}, want: "use a, paused"},
		"a kept revision of another source": {Facts: Facts{Polled: b, Saved: Saved{"a", cappedA, false, true}, Paused: true}, want: "count a"},
	} {
		c.Now, c.PolledInTerm = cmp.Or(c.Now, monday), !c.stale
		step := Next(c.Facts)
		var words []string
		for i, r := range []*revision.Revision{step.Count, step.Use, step.Held} {
			if r != nil {
				words = append(words, []string{"count ", "use ", "hold "}[i]+r.ID)
			}
		}
		if step.Waits != "" {
			words = append(words, string(step.Waits))
		}
		if !step.Opens.IsZero() {
			words = append(words, step.Opens.Format("until Mon 15:04"))
		}
		if got := strings.Join(words, ", "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
