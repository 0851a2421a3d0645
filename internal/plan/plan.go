// Package plan shows what merging a change of policies would do to a cluster.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
	"github.com/metadrift/metadrift/source"
)

// Plan is diff's document, with only the findings that the change causes.
type Plan struct {
	*report.Report
	Base string `json:"base"`
	// ExistingDrift counts the objects that are drifted with or without the change.
	ExistingDrift int `json:"existingDrift"`
	// NoLongerDrifted counts the objects with drift that the change stops asking to repair.
	NoLongerDrifted int            `json:"noLongerDrifted"`
	Policies        []PolicyChange `json:"policies"`
	Impacts         []Impact       `json:"impacts"`
	// Unchecked says what could not be read to find impacts.
	Unchecked []string `json:"unchecked"`
	// Caps says which would stop the sweep.
	Caps []string `json:"caps"`
	// Webhooks are the changed kinds that a mutating webhook or admission policy covers.
	Webhooks []string `json:"webhooks"`
}

// Base is the revision that a change is compared with.
type Base struct {
	*reconcile.Revision
	// Unusable, if set, says why it counts as having no policies.
	Unusable string
}

// LoadBase takes a base that is invalid or has no policies as empty, so that it cannot block the change that fixes it.
func LoadBase(ctx context.Context, src *source.Source, ref string) (Base, error) {
	revision, err := (&reconcile.Loader{Source: src, AllowEmpty: true}).Load(ctx)
	base := Base{Revision: &reconcile.Revision{ID: ref, Set: &policies.Set{}}, Unusable: "the base has no policies yet, so every policy counts as added"}
	var invalid *reconcile.InvalidError
	switch {
	case errors.As(err, &invalid):
		base.ID, base.Unusable = invalid.Revision, "the base is itself invalid, so every policy counts as added: "+invalid.Problems[0].String()
	case errors.Is(err, source.ErrPathNotFound):
	case err != nil:
		return base, fmt.Errorf("--base: %w. If this is a shallow checkout, fetch the base: set fetch-depth: 0 or GIT_DEPTH: 0, or run git fetch origin BRANCH:BRANCH", err)
	case len(revision.Set.Policies()) > 0:
		return Base{Revision: revision}, nil
	}
	return base, nil
}

var conditions = []string{"impact", "set", "remove", "adopt", "release", "none",
	"missing", "outdated", "conflict", "unwanted", "unadopted", "required", "ambiguous", "unknown", "orphaned", "blocked"}

// CheckFailOn validates the words of --fail-on.
func CheckFailOn(words []string) error {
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
			return f.Result != drift.Skipped && slices.Contains([]string{string(f.Action), string(f.Status), string(f.Result)}, word)
		})
	})
}

// excuseWholeReads keeps a base with no policies, which allows no whole read, from failing the change.
func (p *Plan) excuseWholeReads() {
	p.Errors = slices.DeleteFunc(p.Errors, func(e report.Error) bool {
		refused := strings.Contains(e.Message, wholeFlag)
		if refused {
			p.Unchecked = append(p.Unchecked, e.Message)
		}
		return refused
	})
}

// From returns a plan that holds only a report, such as that of a change which could not be evaluated.
func From(r *report.Report) *Plan {
	return &Plan{Report: r, Policies: []PolicyChange{}, Impacts: []Impact{}, Unchecked: []string{}, Caps: []string{}, Webhooks: []string{}}
}

// Add takes in one cluster's plan. The context is "" if there is no other.
func (p *Plan) Add(context string, other *Plan) {
	p.Report.Add(context, other.Report)
	p.Base = cmp.Or(p.Base, other.Base)
	p.ExistingDrift, p.NoLongerDrifted = p.ExistingDrift+other.ExistingDrift, p.NoLongerDrifted+other.NoLongerDrifted
	for _, c := range other.Policies {
		c.Context = context
		p.Policies = append(p.Policies, c)
	}
	for _, i := range other.Impacts {
		i.Context = context
		p.Impacts = append(p.Impacts, i)
	}
	for into, list := range map[*[]string][]string{&p.Unchecked: other.Unchecked, &p.Caps: other.Caps, &p.Webhooks: other.Webhooks} {
		for _, text := range list {
			*into = append(*into, report.InContext(context, text))
		}
	}
}
