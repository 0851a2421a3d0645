package main

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/inventory"
)

type inventoryCommand struct {
	engineFlags
	output outputFlags
	asked  inventory.Options
}

func newInventory() *cobra.Command {
	c := &inventoryCommand{}
	cmd := &cobra.Command{
		Use:   "inventory [KINDS]",
		Short: "Show which labels and annotations there are, and how many objects have the required ones",
		Long: "Show which labels and annotations there are, and how many objects have the required ones.\n" +
			"It needs no policy, and only lists metadata. Without KINDS it takes Namespaces, Nodes, workloads, Services and volume claims.\n\n" +
			"Exits 0 whatever the coverage, also if some kinds could not be read, which it names. Exits 2 if none could.",
		Example: `  metadrift inventory
  metadrift inventory deploy,svc --require team --by kind
  metadrift inventory --require team --suggest > team.yaml`,
		Args:              arguments(0, 1),
		ValidArgsFunction: c.cluster.completeKinds,
		RunE:              c.run,
	}
	c.cluster.add(cmd)
	c.addFleet(cmd)
	c.addObjects(cmd)
	c.output.add(cmd, "text", "json", "csv", "html")
	f := cmd.Flags()
	f.Lookup("contexts").Usage = "work on these kubeconfig contexts at once; globs too"
	f.StringSliceVar(&c.asked.Require, "require", nil, "`keys` that an object must have to be covered: a label, or annotation:KEY; may be repeated")
	f.StringVar(&c.asked.By, "by", "namespace", "what to group the coverage by: namespace, kind or label:KEY")
	f.BoolVar(&c.asked.AllKinds, "all-kinds", false, "take every kind that can be listed and patched, except Events")
	f.BoolVar(&c.asked.AllKeys, "all-keys", false, "also show the keys of Kubernetes and of deployment tools")
	f.BoolVar(&c.asked.Suggest, "suggest", false, "print policies, in audit mode, that would give objects the required keys")
	complete(cmd, "by", cobra.FixedCompletions([]string{"namespace", "kind", "label:"}, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace))
	return cmd
}

func (c *inventoryCommand) run(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		c.asked.Kinds = strings.Split(args[0], ",")
	}
	if c.asked.Suggest && (c.output.format == "csv" || c.output.format == "html") {
		return errors.New("--suggest prints YAML, or with -o json a field named policies; leave out -o " + c.output.format)
	}
	if err := errors.Join(c.asked.Check(), c.cluster.check()); err != nil {
		return err
	}
	o := c.options
	o.Access, o.Scope.Namespace, o.Progress = c.cluster.Access, c.cluster.namespace(), progress()
	members, err := fleet.Members(cmd.Context(), o)
	if err != nil {
		return err
	}
	inv := inventory.Take(cmd.Context(), members, c.asked)
	inv.WriteProblems(cmd.ErrOrStderr())
	switch out := cmd.OutOrStdout(); {
	case c.output.format == "csv":
		err = inv.WriteCSV(out)
	case c.output.format == "html":
		err = inv.WriteHTML(out, "metadrift inventory of "+clusterNames(members))
	case c.output.format == "text" && c.asked.Suggest:
		_, err = io.WriteString(out, inv.Policies)
	default:
		err = c.output.print(cmd, inv)
	}
	return cmp.Or(err, verdict(len(inv.Kinds) == 0 || cmd.Context().Err() != nil, false))
}
