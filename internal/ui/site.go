package ui

import (
	"context"
	"errors"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/inspect"
	"github.com/metadrift/metadrift/internal/inventory"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/status"
	"github.com/metadrift/metadrift/policies"
)

// site is one cluster, with all that is read of it.
type site struct {
	*fleet.Member
	Title string

	daemon    feed[struct{}, daemon]
	survey    feed[struct{}, fleet.Survey]
	objects   feed[objectName, explained]
	history   feed[inspect.HistoryFilter, inspect.History]
	inventory feed[inventoryQuery, *inventory.Inventory]
}

func newSite(m *fleet.Member) *site {
	// The kubeconfig is read again and again, and kubectl config use-context must not lead the page to another cluster.
	m.Access.Overrides.CurrentContext = m.Access.Context()
	c := &site{Member: m, Title: m.ClusterName()}
	c.daemon.read, c.survey.read = c.readDaemon, c.readSurvey
	c.objects.read, c.history.read, c.inventory.read = c.readObject, c.readHistory, c.readInventory
	return c
}

func (c *site) afresh(ctx context.Context, progress *report.Progress) *fleet.Member {
	m := c.Afresh(ctx)
	m.Progress = progress
	return m
}

// daemon is the status of the field manager's daemon, or why there is none.
type daemon struct {
	Manager string
	Status  status.Status
	Err     error
}

func (c *site) readDaemon(ctx context.Context, _ struct{}, _ *report.Progress) daemon {
	d := c.Afresh(ctx).Daemon()
	s, err := d.Status(ctx)
	if fleet.Answered(err) {
		s.Others = d.Others(ctx)
	}
	return daemon{d.Manager, s, err}
}

func (c *site) readSurvey(ctx context.Context, _ struct{}, progress *report.Progress) fleet.Survey {
	return c.afresh(ctx, progress).Survey(ctx)
}

// hasNoPolicies tells a cluster with neither a source nor a daemon from one whose policies cannot be read.
func hasNoPolicies(s fleet.Survey) bool {
	return len(s.Report.Errors) == 1 && errors.Is(s.Report.Errors[0].Cause, fleet.ErrNoDaemon)
}

// hiddenKeys returns a test for the keys whose values are not to be shown, and a warning if that is a guess.
func hiddenKeys(ctx context.Context, m *fleet.Member) (hides func(policies.Key) bool, warnings []string) {
	loaded, err := m.InForce(ctx)
	switch {
	case err == nil:
		return loaded.Set.Hides, nil
	case m.Loader != nil:
		return func(policies.Key) bool { return true }, []string{"the source cannot be read, so all values are hidden: " + fleet.ErrorLines(err)[0]}
	}
	return new(policies.Set).Hides, nil // The user knows of no policy, and kubectl would show as much.
}
