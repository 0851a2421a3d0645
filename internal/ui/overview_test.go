package ui

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/internal/status"
	"github.com/metadrift/metadrift/policies"
)

func TestTheOverviewShowsWhatStatusWarnsOf(t *testing.T) {
	s, err := Listen("127.0.0.1:0", []*fleet.Member{{Name: "prod"}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.listener.Close()
	read := freshness{At: time.Now()}
	clean := reading[fleet.Survey]{read, fleet.Survey{Revision: &revision.Revision{Set: &policies.Set{}}, Report: &report.Report{Summary: report.Summary{Objects: 1, Matched: 1}}}}
	for want, change := range map[string]func(*status.Status, *reading[fleet.Survey]){
		">In sync<": func(*status.Status, *reading[fleet.Survey]) {},
		"Node n1, tainted 5m ago: a label is blocked": func(d *status.Status, _ *reading[fleet.Survey]) {
			d.WaitingNodes = []state.WaitingNode{{Name: "n1", Since: time.Now().Add(-5 * time.Minute), Reason: "a label is blocked"}}
		},
		"Node n1: label team, with helm": func(d *status.Status, _ *reading[fleet.Survey]) {
			d.Contested = []state.Contested{{ID: object.ID{Kind: "Node", Name: "n1"}, Field: "labels", Key: "team", Rivals: []string{"helm"}}}
		},
		"p.yaml:1: wrong": func(d *status.Status, _ *reading[fleet.Survey]) {
			d.Refused = &state.Refused{Revision: "b", Problems: []string{"p.yaml:1: wrong"}}
		},
		"no daemon has held the Lease": func(d *status.Status, _ *reading[fleet.Survey]) { d.NoLeaderSince = time.Now() },
		"its sweep has not finished":   func(d *status.Status, _ *reading[fleet.Survey]) { d.LastSweep = nil },
		"on 3 objects":                 func(d *status.Status, _ *reading[fleet.Survey]) { d.Failing = 3 },
		"metadrift pause --field-manager shop --state-namespace shop": func(d *status.Status, _ *reading[fleet.Survey]) {
			d.Pauses.All, d.Installs = true, []status.Install{{Manager: "shop", Namespace: "shop"}}
		},
		"4,000 of about 100,000 objects": func(_ *status.Status, scan *reading[fleet.Survey]) {
			*scan = reading[fleet.Survey]{freshness: freshness{Busy: true, Done: 4000, Expected: 100_000}}
		},
	} {
		d, scan := status.Status{State: state.State{Revision: &state.Saved{ID: "a"}, LastSweep: &state.Sweep{Revision: "a"}}}, clean
		change(&d, &scan)
		cards := []card{s.newCard(s.clusters[0], reading[daemon]{read, daemon{Status: d}}, scan)}
		p := &page{Query: url.Values{}, All: s.clusters}
		p.show("overview", "", "overview", overview{s.tiles(p, cards), cards})
		text, err := s.render(p)
		if err != nil || !strings.Contains(string(text), want) || (cards[0].Tone == good) != (want == ">In sync<") {
			t.Errorf("want %q, got %v and a verdict that is %s:\n%s", want, err, cards[0].Tone, p.Body)
		}
	}
}
