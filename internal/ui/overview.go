package ui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/status"
)

// mostPoliciesOnACard are shown, the most drifted first.
const mostPoliciesOnACard = 5

type overview struct {
	Tiles []tile
	Cards []card
}

// tile is one total. Known counts the clusters that it is of, and Partial says that there are others.
type tile struct {
	Label, Link string
	Tone        tone
	N, Known    int
	Partial     bool
}

// card is one cluster.
type card struct {
	*site
	Tone    tone
	Verdict string
	Notices []notice

	Scan     reading[fleet.Survey]
	Counted  bool // the scan has counts to show
	Policies []policyRow
	// Status is nil without a daemon. NoDaemon then says why, unless a notice does.
	Status          *status.Status
	Manager, Behind string
	NoDaemon        string
	Others          []otherInstall
	Unlisted        string
	// Bare says that there are no policies to compare with, and Repair is the command for drift that no daemon will repair.
	Bare   bool
	Repair string

	daemon reading[daemon]
}

type otherInstall struct {
	status.Install
	Behind, Pause, Look string
}

func (s *Server) overview(ctx context.Context, p *page) {
	o := overview{Cards: fleet.Each(p.Chosen, func(c *site) card {
		c.survey.ask(ctx, struct{}{}) // So both are read at once.
		return s.newCard(c, c.daemon.get(ctx, struct{}{}), c.survey.get(ctx, struct{}{}))
	})}
	for _, c := range o.Cards {
		p.uses(c.site, c.daemon.freshness)
		p.uses(c.site, c.Scan.freshness)
	}
	o.Tiles = s.tiles(p, o.Cards)
	p.show("overview", "Overview", "overview", o)
}

func (s *Server) newCard(c *site, d reading[daemon], scan reading[fleet.Survey]) card {
	k := card{site: c, Scan: scan, daemon: d, Manager: d.Value.Manager, Unlisted: d.Value.Status.Unlisted}
	now := time.Now()
	if scan.Ready() {
		k.Counted = len(scan.Value.Report.Errors) == 0 || scan.Value.Report.Summary.Objects > 0
		if k.Bare = hasNoPolicies(scan.Value); !k.Bare {
			k.Notices = noticesOf("", scan.Value.Report)
		}
		k.Policies = policyRows(c, scan.Value)
		slices.SortStableFunc(k.Policies, func(a, b policyRow) int {
			return cmp.Or(b.Share.Drifted-a.Share.Drifted, b.Share.Matched-a.Share.Matched)
		})
		k.Policies = k.Policies[:min(len(k.Policies), mostPoliciesOnACard)]
	}
	absent, isAbsent := errors.AsType[*fleet.NoStateError](d.Value.Err)
	switch err := d.Value.Err; {
	case !d.Ready():
	case err == nil:
		k.Status = new(d.Value.Status.Judged(now))
		k.Behind = k.Status.HowFarBehind(now)
		k.Notices = append(k.Notices, s.daemonNotices(c, k.Manager, k.Status, now)...)
	case isAbsent && absent.Installed:
		k.Notices = append(k.Notices, notice{Tone: warning, Title: "Not started", Lines: plain(err.Error())})
	case isAbsent:
		k.NoDaemon = err.Error()
		if k.Counted && scan.Value.Report.Summary.Drifted > 0 {
			k.Repair = c.CommandWithPolicies("sync")
		}
	default:
		n := notice{Tone: bad, Title: failure(err.Error()), Lines: plain(err.Error())}
		if i := slices.IndexFunc(k.Notices, func(other notice) bool { return other.Title == n.Title }); i < 0 {
			k.Notices = append(k.Notices, n)
		} else { // The scan has often failed on the very same request.
			others := slices.DeleteFunc(k.Notices[i].Lines, func(l line) bool { return strings.Contains(err.Error(), l.Text) })
			k.Notices[i].Lines = slices.Concat(others, n.Lines)
		}
	}
	for _, i := range d.Value.Status.Installs {
		other := otherInstall{Install: i, Look: c.CommandFor(i.Manager, i.Namespace, "status")}
		if i.Status != nil {
			other.Behind = i.Status.HowFarBehind(now)
		}
		if k.Status != nil && k.Status.Pauses.All && !i.Pauses.All {
			other.Pause = c.CommandFor(i.Manager, i.Namespace, "pause")
		}
		k.Others = append(k.Others, other)
	}
	worstFirst := []tone{bad, warning, neutral}
	slices.SortStableFunc(k.Notices, func(a, b notice) int { return slices.Index(worstFirst, a.Tone) - slices.Index(worstFirst, b.Tone) })
	k.Tone, k.Verdict = k.verdict()
	return k
}

// verdict is good only if everything was read, and nothing is amiss.
func (k card) verdict() (tone, string) {
	switch {
	case len(k.Notices) > 0 && k.Notices[0].Tone != neutral:
		return k.Notices[0].Tone, k.Notices[0].Title
	case !k.Scan.Ready() || !k.daemon.Ready():
		return neutral, "Reading"
	case k.Bare:
		return neutral, "No policies"
	case k.Scan.Value.Report.Summary.Drifted > 0:
		return warning, "Drifted"
	case k.Scan.Value.Report.Summary.Matched == 0:
		return neutral, "Nothing matched"
	}
	return good, "In sync"
}

func (s *Server) tiles(p *page, cards []card) []tile {
	ofScans := []tile{
		{Label: "Objects checked", Link: s.link("/policies", "cluster", p.Cluster)},
		{Label: "Drifted", Tone: warning, Link: s.link("/findings", "cluster", p.Cluster)},
	}
	ofDaemons := []tile{{Label: "Held changes", Tone: warning}, {Label: "Fights", Tone: bad}, {Label: "Pauses", Tone: warning}, {Label: "Waiting Nodes", Tone: bad}}
	add := func(tiles []tile, partial bool, counts ...int) {
		for i := range tiles {
			tiles[i].Partial = tiles[i].Partial || partial
		}
		for i, n := range counts {
			tiles[i].N, tiles[i].Known = tiles[i].N+n, tiles[i].Known+1
		}
	}
	for _, k := range cards {
		if r := k.Scan.Value.Report; k.Counted {
			add(ofScans, r.Incomplete(), r.Summary.Objects, r.Summary.Drifted)
		} else {
			add(ofScans, !k.Bare)
		}
		if d := k.Status; d != nil {
			add(ofDaemons, false, len(d.Held), len(d.Contested), len(d.Pauses.Selectors()), len(d.WaitingNodes))
		} else {
			add(ofDaemons, k.NoDaemon == "")
		}
	}
	return slices.DeleteFunc(append(ofScans, ofDaemons...), func(t tile) bool { return t.Known == 0 })
}
