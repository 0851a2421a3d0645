package ui

import (
	"context"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/inventory"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// mostGroups is how many of a cluster's groups get a bar. Those with the most uncovered objects come first.
const mostGroups = 30

// inventoryQuery is as it was typed, so that it can be a map's key.
type inventoryQuery struct {
	kinds, require, by string
	allKeys            bool
}

func (q inventoryQuery) options() inventory.Options {
	list := func(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
	return inventory.Options{Kinds: list(q.kinds), Require: list(q.require), By: q.by, AllKeys: q.allKeys}
}

// words is the command that takes the same inventory.
func (q inventoryQuery) words(namespace string) []string {
	o, words := q.options(), []string{"inventory"}
	if len(o.Kinds) > 0 {
		words = append(words, strings.Join(o.Kinds, ","))
	}
	for _, key := range o.Require {
		words = append(words, "--require", key)
	}
	if namespace != "" {
		words = append(words, "-n", namespace)
	}
	return words
}

func (c *site) readInventory(ctx context.Context, q inventoryQuery, progress *report.Progress) *inventory.Inventory {
	m := c.afresh(ctx, progress)
	hides, warnings := hiddenKeys(ctx, m)
	if name, byLabel := strings.CutPrefix(q.by, "label:"); byLabel && hides(policies.Key{Field: policies.Labels, Name: name}) {
		return &inventory.Inventory{Errors: []inventory.Error{{Message: "the values of label " + name + " are hidden; group by something else"}}}
	}
	inv := inventory.Take(ctx, []*fleet.Member{m}, q.options())
	inv.Warnings = append(inv.Warnings, warnings...)
	for i, k := range inv.Keys {
		if hides(policies.Key{Field: k.Field, Name: k.Key}) {
			inv.Keys[i].Values, inv.Keys[i].Hidden = nil, true
		}
	}
	return inv
}

// inventoryOf is one cluster's.
type inventoryOf struct {
	*inventory.Inventory
	Cluster, Title string
	Groups         []inventory.Group
	List           paged[inventory.Key]
	Actions        []action
}

// inventory takes each cluster's by itself, so that one which is down holds up no other.
func (s *Server) inventory(ctx context.Context, p *page) {
	q := inventoryQuery{p.get("kinds"), p.get("require"), p.get("by"), p.get("keys") == "all"}
	var all []inventoryOf
	defer func() { p.show("inventory", "Inventory", "inventory", all) }()
	if err := q.options().Check(); err != nil {
		p.refuse(err)
		return
	}
	for i, r := range fleet.Each(p.Chosen, func(c *site) reading[*inventory.Inventory] { return c.inventory.get(ctx, q) }) {
		c, inv := p.Chosen[i], r.Value
		if !p.uses(c, r.freshness) {
			continue
		}
		problems := report.Report{Warnings: inv.Warnings}
		for _, e := range inv.Errors {
			problems.Errors = append(problems.Errors, report.Error{Message: strings.TrimPrefix(e.Kind+": "+e.Message, ": ")})
		}
		if p.Notices = append(p.Notices, noticesOf(c.Name, &problems)...); len(inv.Kinds) == 0 {
			continue
		}
		v := inventoryOf{Inventory: inv, Cluster: c.Name, Title: c.Title, Groups: inv.Coverage[:min(len(inv.Coverage), mostGroups)]}
		if len(p.Chosen) == 1 {
			v.List = paginate(p, slices.Values(inv.Keys))
		}
		if inv.Summary.Covered < inv.Summary.Objects {
			v.Actions = []action{{"Get policies that would close the gap", c.Command(append(q.words(c.Scope.Namespace), "--suggest")...)}}
		}
		all = append(all, v)
	}
}
