package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/forge"
	"github.com/metadrift/metadrift/internal/plan"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/source"
)

type planCommand struct {
	engineFlags
	output             outputFlags
	base, clusterName  string
	failOn, allowWhole []string
	comment            bool
	pull               forge.PullRequest
}

func newPlan() *cobra.Command {
	c := &planCommand{}
	cmd := &cobra.Command{
		Use:   "plan [SOURCE] --base REF",
		Short: "Show what merging a change of policies would do to the cluster",
		Long: "Show what merging a change of policies would do to the cluster. It needs only get and list.\n\n" +
			"Exits 1 if --fail-on matches, and 2 if anything could not be read.",
		Example: "  metadrift plan clusters/prod --base main\n  metadrift plan clusters/prod --base origin/main --comment --fail-on remove,impact",
		Args:    arguments(0, 1),
		RunE:    c.run,
	}
	c.add(cmd)
	c.addObjects(cmd)
	c.addFleet(cmd)
	c.addWriting(cmd, "add the guard's verdicts, by dry runs on the server; needs patch")
	c.output.add(cmd, "text", "json", "markdown", "html")
	c.output.addFold(cmd)
	f := cmd.Flags()
	f.StringVar(&c.base, "base", "", "the branch, tag or commit to compare with")
	f.StringSliceVar(&c.failOn, "fail-on", nil, "exit 1 on these actions or statuses, on blocked, or on impact")
	f.StringSliceVar(&c.allowWhole, "allow-whole", nil, "`kinds` that the change may read whole though the base does not")
	f.BoolVar(&c.comment, "comment", false, "keep a comment with the plan up to date on the pull request")
	f.StringVar(&c.clusterName, "cluster-name", "", "names the cluster's comment (default: the context)")
	addChoice(cmd, &c.pull.Forge, "forge", "", "where the pull request is", "auto", "github", "gitea", "gitlab")
	f.StringVar(&c.pull.URL, "forge-url", "", "the forge's API; for Gitea, its server (default: from the CI)")
	f.StringVar(&c.pull.TokenFile, "forge-token-file", "", "file with a token (default: GITHUB_TOKEN, GITEA_TOKEN or GITLAB_TOKEN)")
	f.StringVar(&c.pull.Repository, "repository", "", "OWNER/NAME (default: from the CI)")
	f.Int64Var(&c.pull.Number, "pull-request", 0, "its number (default: from the CI)")
	f.StringVar(&c.pull.Author, "comment-author", "", "the login that the token comments under; needed for a GitHub App's token")
	return cmd
}

func (c *planCommand) run(cmd *cobra.Command, args []string) error {
	_, err := c.check(cmd, args)
	switch {
	case err != nil:
	case c.base == "":
		err = errors.New("--base is missing; give the branch that the change would be merged into, such as --base main")
	case c.settings.DryRun && len(c.dumps) > 0:
		err = errors.New("--dry-run needs a cluster, and --objects replaces it; pass one of them")
	case c.comment:
		c.pull, err = c.pull.Complete(c.source.Git.AllowPlainHTTP)
	}
	if err = cmp.Or(err, plan.CheckFailOn(c.failOn)); err != nil {
		return err
	}
	members, err := c.members(args)
	if err != nil {
		return err
	}
	plans := onEach(members, func(m *member) *plan.Plan {
		p, err := c.plan(cmd.Context(), m, sourceLocation(args))
		if err != nil {
			// Its comment is still replaced: the last push's plan must not stand for this one.
			return plan.From(failedReport(err))
		}
		return p
	})
	all, names, errs := plan.From(&report.Report{}), []string(nil), []error(nil)
	for i, m := range members {
		name, key := c.names(m)
		if names = append(names, name); c.comment {
			errs = append(errs, c.pull.Comment(cmd.Context(), key, plans[i].Markdown(name)))
		}
		all.Add(m.name, plans[i])
	}
	all.WriteProblems(cmd.ErrOrStderr())
	return cmp.Or(errors.Join(append(errs, c.print(cmd.OutOrStdout(), all, strings.Join(names, ", ")))...), verdict(all.Incomplete(), all.Matches(c.failOn)))
}

func (c *planCommand) print(out io.Writer, p *plan.Plan, name string) (err error) {
	switch {
	case c.output.format == "json":
		err = report.WriteJSON(out, p)
	case c.output.format == "markdown":
		_, err = io.WriteString(out, p.Markdown(name))
	case c.output.format == "html":
		err = p.WriteHTML(out, p.Page(name, &c.output.coverage))
	case p.Base != "": // Otherwise there is only the error.
		err = p.WriteText(out, c.output.style())
	}
	return err
}

// names returns what to call a cluster, and what tells its comment from another cluster's.
func (c *planCommand) names(m *member) (name, key string) {
	if name = cmp.Or(m.name, c.clusterName, strings.Join(c.dumps, ",")); name != "" {
		return name, name
	}
	name = cmp.Or(m.cluster.contextName(), "the cluster")
	if config, err := m.cluster.config(); err == nil {
		return name, name + " " + config.Host // Many kubeconfigs call their one context "default".
	}
	return name, name
}

func (c *planCommand) plan(ctx context.Context, m *member, location string) (*plan.Plan, error) {
	in := plan.Input{Scope: m.scope, AllowWhole: c.allowWhole}
	opts, err := m.source.options()
	if err != nil {
		return nil, err
	}
	opts.Ref = c.base
	base, err := source.New(location, opts)
	if err != nil {
		return nil, err
	}
	if in.Head, err = m.load(ctx); err != nil {
		return nil, err
	}
	if in.Base, err = plan.LoadBase(ctx, base, c.base); err != nil {
		return nil, err
	}
	var warnings []string
	if in.Engine, in.Catalog, warnings, err = m.open(ctx); err != nil {
		return nil, err
	}
	c.output.watch(in.Engine)
	p := plan.Make(ctx, in)
	p.Warnings = append(p.Warnings, warnings...)
	return p, nil
}
