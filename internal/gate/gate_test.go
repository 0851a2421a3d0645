package gate

import (
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

func TestWhatEachFactHolds(t *testing.T) {
	id := object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "a"}
	label := func(status drift.Status, action drift.Action, have *string) drift.Finding {
		return drift.Finding{Field: policies.Labels, Key: "team", Policy: "p", Status: status, Action: action, Have: have, Want: new("v"), Result: drift.Planned}
	}
	findings := map[string]drift.Finding{
		"add": label(drift.Missing, drift.Set, nil), "overwrite": label(drift.Conflict, drift.Set, new("old")), "adopt": label(drift.Unadopted, drift.Adopt, new("v")),
		"remove": label(drift.Unwanted, drift.Remove, new("old")), "prune": label(drift.Orphaned, drift.Remove, new("old")),
		"put-back": label(drift.Orphaned, drift.PutBack, new("old")), "release": label(drift.Orphaned, drift.Release, new("old")),
	}
	const all, destructive, removals = "add adopt overwrite prune put-back release remove", "overwrite prune put-back remove", "prune put-back remove"
	pauses := func(p state.Pauses) func() state.Pauses { return func() state.Pauses { return p } }
	other := id
	other.Group = "example.com"
	var tally caps.Tally
	tally.Add(true, true)
	counted := Turn{ID: id, RemovalsCounted: true}
	turn := func(change func(*Turn)) Turn {
		one := counted
		change(&one)
		return one
	}
	for name, c := range map[string]struct {
		facts           Facts
		uncounted       bool
		holds, inCounts string
	}{
		"nothing":          {},
		"a pause of all":   {facts: Facts{Pauses: pauses(state.Pauses{All: true})}, holds: all},
		"of the object":    {facts: Facts{Pauses: pauses(state.Pauses{Objects: []object.ID{id}})}, holds: all, inCounts: all},
		"of its namesake":  {facts: Facts{Pauses: pauses(state.Pauses{Objects: []object.ID{other}})}},
		"of the policy":    {facts: Facts{Pauses: pauses(state.Pauses{Policies: []string{"p"}})}, holds: all, inCounts: all},
		"of another":       {facts: Facts{Pauses: pauses(state.Pauses{Policies: []string{"q"}})}, holds: "prune put-back release", inCounts: "prune put-back release"},
		"a lost lease":     {facts: Facts{LeaseExpired: func() bool { return true }}, holds: all},
		"no count yet":     {uncounted: true, holds: all},
		"an edit's count":  {facts: Facts{Held: caps.NewHolder(nil)}, holds: destructive},
		"too many removed": {facts: Facts{Exceeded: tally.Against(caps.Limits{Changes: caps.None})}, holds: removals, inCounts: removals},
		"not in a plan":    {facts: Facts{Included: func(object.ID) bool { return false }}, holds: all, inCounts: all},
		"an event":         {facts: Facts{Purpose: ForEvent}, holds: "prune put-back release remove"},
		"an opened label":  {facts: Facts{Purpose: ForEvent, Turn: Turn{ID: id, Opened: []string{"team"}}}},
		"a late removal":   {facts: Facts{Turn: Turn{ID: id}, Decision: Decision{ImpactChecked: true}}, holds: removals},
		"missing first":    {facts: Facts{Turn: turn(func(t *Turn) { t.AfterMissing = drift.Finding.IsDestructive })}, holds: destructive},
		"no record":        {facts: Facts{Turn: turn(func(t *Turn) { t.RecordErr = io.EOF })}, holds: destructive, inCounts: destructive},
		"a full ledger":    {facts: Facts{Turn: turn(func(t *Turn) { t.RecordErr = ledger.ErrFull })}, holds: "overwrite prune remove", inCounts: "overwrite prune remove"},
		"but for undo":     {facts: Facts{Turn: turn(func(t *Turn) { t.RecordErr, t.Undoing = ledger.ErrFull, true })}},
		"another's turn":   {facts: Facts{Turn: Turn{ID: other, RecordErr: io.EOF}, Decision: Decision{ImpactChecked: true}}},
		"no origins":       {facts: Facts{Decision: Decision{OriginErr: io.EOF}}, holds: "prune put-back", inCounts: "prune put-back"},
		"an impact":        {facts: Facts{Decision: Decision{Objections: map[string]string{"team": "why"}}}, holds: all, inCounts: all},
	} {
		b := &revision.Binding{Revision: &revision.Revision{Settings: revision.Settings{MaxChanges: 1}}}
		if c.uncounted {
			kind := cluster.Kind{Resource: schema.GroupVersionResource{Group: id.Group}, Name: id.Kind}
			b = b.WithUncounted([]*revision.Target{{Query: cluster.Query{Kind: kind}}})
		}
		for purpose, want := range map[Purpose]string{max(c.facts.Purpose, ForSweep): c.holds, ForCount: c.inCounts} {
			var held []string
			c.facts.Purpose = purpose
			for _, what := range slices.Sorted(maps.Keys(findings)) {
				v := c.facts.Ask(Write{id, &policies.Object{}, findings[what], b})
				if v.Held() {
					held = append(held, what)
				}
				if v.Held() != (v.Message != "" && v.Result != "") {
					t.Errorf("%s: got %+v", name, v)
				}
			}
			if got := strings.Join(held, " "); got != want {
				t.Errorf("%s, for purpose %d: holds %q, want %q", name, purpose, got, want)
			}
		}
	}
}
