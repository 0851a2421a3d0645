package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/reconcile"
)

// engineFlags are shared by the commands that compare policies with a cluster.
type engineFlags struct {
	source   sourceFlags
	cluster  clusterFlags
	settings settingsFlags
	options  fleet.Options // but for the source and the cluster, which members fills in
}

func (e *engineFlags) addReading(cmd *cobra.Command) {
	e.source.add(cmd)
	e.cluster.add(cmd)
	e.settings.addManager(cmd)
	e.options.Concurrency = reconcile.DefaultConcurrency
	e.options.Scope.Vars = map[string]string{}
	cmd.Flags().Var(assignments(e.options.Scope.Vars), "var", "a value for vars in expressions; may be repeated")
}

func (e *engineFlags) add(cmd *cobra.Command) {
	e.addReading(cmd)
	e.settings.addComparing(cmd)
	cmd.Flags().StringSliceVar(&e.options.Scope.AlsoScan, "also-scan", nil, "`kinds` to search for orphans though no policy targets them")
	e.addConcurrency(cmd)
	complete(cmd, "also-scan", e.cluster.completeKinds)
}

func (e *engineFlags) addConcurrency(cmd *cobra.Command) {
	cmd.Flags().IntVar(&e.options.Concurrency, "concurrency", e.options.Concurrency, "how many objects to work on at once")
}

func (e *engineFlags) addDryRun(cmd *cobra.Command, help string) {
	cmd.Flags().BoolVar(&e.options.DryRun, "dry-run", false, help)
	e.settings.addGuard(cmd)
}

func (e *engineFlags) addWriting(cmd *cobra.Command, dryRunHelp string) {
	e.addDryRun(cmd, dryRunHelp)
	e.settings.addLimits(cmd)
}

func (e *engineFlags) addStateNamespace(cmd *cobra.Command) {
	cmd.Flags().StringVar(&e.options.StateNamespace, "state-namespace", "", stateNamespaceHelp)
}

func (e *engineFlags) addObjects(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&e.options.Dumps, "objects", nil,
		"read this `file` or folder of objects in YAML or JSON instead of a cluster; - for stdin")
}

func (e *engineFlags) addFleet(cmd *cobra.Command) { e.cluster.addContexts(cmd, &e.options.Contexts) }

func (c *clusterFlags) addContexts(cmd *cobra.Command, contexts *[]string) {
	cmd.Flags().StringSliceVar(contexts, "contexts", nil,
		"work on these kubeconfig contexts at once; globs too; "+fleet.Placeholder+" in --path is each one's name")
	complete(cmd, "contexts", c.completeContexts)
}

// addOptionalSource is for the commands that work without policies, and say more with them.
func (e *engineFlags) addOptionalSource(cmd *cobra.Command) {
	e.addReading(cmd)
	cmd.Flags().StringVar(&e.source.Location, "source", "", "a folder, file or Git URL with policies")
}

// members checks every flag, and returns the clusters to work on. It connects to nothing.
func (e *engineFlags) members(cmd *cobra.Command, location string) ([]*fleet.Member, error) {
	if e.options.Concurrency < 1 || e.options.Concurrency > 1024 {
		return nil, errors.New("--concurrency must be from 1 to 1024")
	}
	given, err := e.settings.given(cmd)
	if err := errors.Join(err, e.cluster.check(), checkNamespace("--state-namespace", e.options.StateNamespace)); err != nil {
		return nil, err
	}
	origin, err := e.source.origin(location)
	if err != nil {
		return nil, err
	}
	o := e.options
	o.Origin = origin
	o.Origin.Flags, o.Origin.HasLedgerFlag = given, cmd.Flags().Lookup("ledger") != nil
	o.Access = e.cluster.Access
	o.Scope.Namespace = e.cluster.namespace()
	o.NamesObject = namesObject(cmd)
	if name := cmd.Name(); name == "run" || name == "sync" { // An install runs one of these.
		o.Scope.Remedy = o.InstallRemedy(name == "sync")
	}
	o.Progress = progress()
	return fleet.Members(cmd.Context(), o)
}
