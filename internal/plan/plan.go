// Package plan shows what merging a change of policies would do to a cluster.
package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
)

// Plan is diff's document, with only the findings that the change causes.
type Plan struct {
	*report.Report
	Base string `json:"base"`
	// ExistingDrift counts the objects that are drifted with or without the change.
	ExistingDrift int `json:"existingDrift"`
	// NoLongerDrifted counts the objects with drift that the change stops asking to repair.
	NoLongerDrifted int             `json:"noLongerDrifted"`
	Policies        []PolicyChange  `json:"policies"`
	Settings        []SettingChange `json:"settings"`
	// Unchecked says what could not be read to find impacts.
	Unchecked []string `json:"unchecked"`
	// Caps says which would stop the sweep.
	Caps []string `json:"caps"`
	// Webhooks are the changed kinds that a mutating webhook or admission policy covers.
	Webhooks []string `json:"webhooks"`
	// ServerWarnings come from dry runs.
	ServerWarnings []ServerWarning `json:"serverWarnings"`
	NeedsUndo      []NeedsUndo     `json:"needsUndo"`
	Preserved      []PreservedKey  `json:"preserved"`

	cluster string // what its headings call the cluster
}

var conditions = []string{"impact", "set", "remove", "adopt", "release", "yield", "put-back", "lift", "none",
	"missing", "outdated", "conflict", "unwanted", "unadopted", "shared", "renamed", "claimed", "required", "ambiguous", "unknown", "orphaned", "kept",
	"uninitialized", "blocked"}

// checkFailOn validates the words of --fail-on.
func checkFailOn(words []string) error {
	for _, word := range words {
		if !slices.Contains(conditions, word) {
			return fmt.Errorf("--fail-on %q is no action or status; %s", word, hint.Choose(word, conditions))
		}
	}
	return nil
}

// Matches reports whether the plan has any of these actions or statuses, a blocked key, or an impact.
func (p *Plan) Matches(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return word == "impact" && len(p.Impacts) > 0 || word == "blocked" && len(p.Caps) > 0 || p.Any(func(f drift.Finding) bool {
			if f.Status == drift.Kept {
				return word == string(drift.Kept) // and not "none"
			}
			return f.Result != drift.Skipped && slices.Contains([]string{string(f.Action), string(f.Status), string(f.Result)}, word)
		})
	})
}

// from returns a plan that holds only a report, such as that of a change which could not be evaluated.
func from(r *report.Report) *Plan {
	return &Plan{
		Report: r, Policies: []PolicyChange{}, Settings: []SettingChange{}, ServerWarnings: []ServerWarning{},
		Unchecked: []string{}, Caps: []string{}, Webhooks: []string{}, NeedsUndo: []NeedsUndo{}, Preserved: []PreservedKey{},
	}
}

// merge takes in one cluster's plan. The context is "" if there is no other.
func (p *Plan) merge(context string, other *Plan) {
	p.Add(context, other.Report)
	p.Base = cmp.Or(p.Base, other.Base)
	p.ExistingDrift += other.ExistingDrift
	p.NoLongerDrifted += other.NoLongerDrifted
	for _, c := range other.Policies {
		c.Context = context
		p.Policies = append(p.Policies, c)
	}
	for _, c := range other.Settings {
		c.Context = context
		p.Settings = append(p.Settings, c)
	}
	for _, u := range other.NeedsUndo {
		u.Context = context
		p.NeedsUndo = append(p.NeedsUndo, u)
	}
	for _, k := range other.Preserved {
		k.Context = context
		p.Preserved = append(p.Preserved, k)
	}
	for _, w := range other.ServerWarnings {
		w.Context = context
		p.ServerWarnings = append(p.ServerWarnings, w)
	}
	for into, list := range map[*[]string][]string{&p.Unchecked: other.Unchecked, &p.Caps: other.Caps, &p.Webhooks: other.Webhooks} {
		for _, text := range list {
			*into = append(*into, report.InContext(context, text))
		}
	}
}
