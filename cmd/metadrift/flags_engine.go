package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/reconcile"
)

// engineFlags are shared by the commands that compare policies with a cluster.
type engineFlags struct {
	source  sourceFlags
	cluster clusterFlags
	options fleet.Options // but for the source and the cluster, which members fills in
}

func (e *engineFlags) addReading(cmd *cobra.Command) {
	e.source.add(cmd)
	e.cluster.add(cmd)
	e.options.Settings = reconcile.Defaults()
	e.options.Scope.Vars = map[string]string{}
	f, s := cmd.Flags(), &e.options.Settings
	f.Var(assignments(e.options.Scope.Vars), "var", "a value for vars in expressions; may be repeated")
	f.StringVar(&s.Manager, "field-manager", s.Manager, "our name in managedFields; one name belongs to one whole source")
}

func (e *engineFlags) add(cmd *cobra.Command) {
	e.addReading(cmd)
	f, s := cmd.Flags(), &e.options.Settings
	f.BoolVar(&s.Prune, "prune", false, "remove our keys that no policy accounts for; needs an explicit --field-manager")
	f.StringSliceVar(&e.options.Scope.AlsoScan, "also-scan", nil, "`kinds` to search for orphans though no policy targets them")
	f.IntVar(&s.Concurrency, "concurrency", s.Concurrency, "most objects to work on at once")
	complete(cmd, "also-scan", e.cluster.completeKinds)
}

func (e *engineFlags) addWriting(cmd *cobra.Command, dryRunHelp string) {
	f, s := cmd.Flags(), &e.options.Settings
	f.BoolVar(&s.DryRun, "dry-run", false, dryRunHelp)
	addChoice(cmd, &s.Guard, "guard", "",
		"which writes are dry-run first, and blocked if anything else would change", "auto", "always", "off")
	f.StringSliceVar(&s.AllowSideEffects, "allow-side-effect", nil, "`path` of a field that the guard lets change; may be repeated")
	f.IntVar(&s.MaxRemovals, "max-removals", s.MaxRemovals, "past this many objects to remove keys from, remove nothing; -1 for no cap")
	f.IntVar(&s.MaxChanges, "max-changes", s.MaxChanges, "past this many objects to change, write nothing; -1 for no cap")
}

func (e *engineFlags) addObjects(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&e.options.Dumps, "objects", nil,
		"read this `file` of kubectl get -o yaml or -o json instead of a cluster; - for stdin")
}

func (e *engineFlags) addFleet(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&e.options.Contexts, "contexts", nil,
		"work on these kubeconfig contexts at once; globs too; "+fleet.Placeholder+" in --path is each one's name")
	complete(cmd, "contexts", e.cluster.completeContexts)
}

// addOptionalSource is for the commands that work without policies, and say more with them.
func (e *engineFlags) addOptionalSource(cmd *cobra.Command) {
	e.addReading(cmd)
	cmd.Flags().StringVar(&e.source.Location, "source", "", "a folder, file or Git URL with policies")
}

// members checks every flag, and returns the clusters to work on. It connects to nothing.
func (e *engineFlags) members(cmd *cobra.Command, location string) ([]*fleet.Member, error) {
	s := e.options.Settings
	switch {
	case s.Manager == "":
		return nil, errors.New("--field-manager is empty; give a name such as metadrift")
	case s.Prune && !cmd.Flags().Changed("field-manager"):
		return nil, errors.New("--prune removes every key of our field manager that this source does not account for, " +
			"so it needs an explicit --field-manager; pass --field-manager metadrift if no other source uses that name")
	case s.MaxRemovals < reconcile.NoCap || s.MaxChanges < reconcile.NoCap:
		return nil, errors.New("--max-removals and --max-changes take a number of objects, or -1 for no cap")
	case s.Concurrency < 1 || s.Concurrency > 1024:
		return nil, errors.New("--concurrency must be from 1 to 1024")
	}
	if err := errors.Join(s.Validate(), e.cluster.check()); err != nil {
		return nil, err
	}
	origin, err := e.source.origin(location)
	if err != nil {
		return nil, err
	}
	o := e.options
	o.Origin = origin
	o.Access = e.cluster.Access
	o.Scope.Namespace = e.cluster.namespace()
	o.Progress = progress()
	return fleet.Members(cmd.Context(), o)
}
