package plan

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/forge"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
)

// Review is the plan of one change, on one cluster or several.
type Review struct {
	Base string // the ref to compare with
	// AllowWhole are kinds that the change may read whole though the base does not.
	AllowWhole  []string
	ClusterName string
	FailOn      []string
	// PullRequest, if set, gets a comment for each cluster.
	PullRequest *forge.PullRequest
}

// Check finds what is wrong with the flags. It connects to nothing.
func (r Review) Check(o fleet.Options) error {
	switch {
	case r.Base == "":
		return errors.New("--base is missing; give the branch that the change would be merged into, such as --base main")
	case o.DryRun && len(o.Dumps) > 0:
		return errors.New("--dry-run needs a cluster, and --objects replaces it; pass one of them")
	}
	return checkFailOn(r.FailOn)
}

// Run returns one plan for all the clusters, with what could not be read among its errors.
// Its own error is a comment that could not be posted, and the plan is whole all the same.
func (r Review) Run(ctx context.Context, members []*fleet.Member) (*Plan, error) {
	plans := fleet.Each(members, func(m *fleet.Member) *Plan {
		p, err := r.plan(ctx, m)
		if err != nil {
			// Its comment is still replaced: the last push's plan must not stand for this one.
			return from(revision.Failed(err))
		}
		return p
	})
	all := from(&report.Report{})
	var names []string
	var errs []error
	for i, m := range members {
		name, key := r.names(m)
		names = append(names, name)
		if r.PullRequest != nil {
			plans[i].cluster = name
			errs = append(errs, r.PullRequest.Comment(ctx, key, plans[i].markdown()))
		}
		all.merge(m.Name, plans[i])
	}
	all.cluster = strings.Join(names, ", ")
	return all, errors.Join(errs...)
}

// names returns what to call a cluster, and what tells its comment from another cluster's.
func (r Review) names(m *fleet.Member) (name, key string) {
	name = cmp.Or(m.Name, r.ClusterName, strings.Join(m.Dumps, ","))
	if name != "" {
		return name, name
	}
	name = cmp.Or(m.Access.Context(), "the cluster")
	if config, err := m.Access.Config(); err == nil {
		return name, name + " " + config.Host // Many kubeconfigs call their one context "default".
	}
	return name, name
}

func (r Review) plan(ctx context.Context, m *fleet.Member) (p *Plan, err error) {
	in := input{scope: m.Scope, allowWhole: r.AllowWhole}
	if in.head, err = m.Revision(); err != nil {
		return nil, err
	}
	if in.base, err = loadBase(ctx, m.Origin, r.Base, in.head); err != nil {
		return nil, err
	}
	if in.Opened, err = m.Open(ctx); err != nil {
		return nil, err
	}
	return compare(ctx, in), nil
}
