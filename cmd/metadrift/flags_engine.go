package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
)

// engineFlags are shared by the commands that compare policies with a cluster.
type engineFlags struct {
	source          sourceFlags
	cluster         clusterFlags
	settings        reconcile.Settings
	scope           reconcile.Scope
	dumps, contexts []string
	location        string // --source
}

func (e *engineFlags) addReading(cmd *cobra.Command) {
	e.source.add(cmd)
	e.cluster.add(cmd)
	e.settings, e.scope.Vars = reconcile.Defaults(), map[string]string{}
	f, s := cmd.Flags(), &e.settings
	f.Var(assignments(e.scope.Vars), "var", "a value for vars in expressions; may be repeated")
	f.StringVar(&s.Manager, "field-manager", s.Manager, "our name in managedFields; one name belongs to one whole source")
}

func (e *engineFlags) add(cmd *cobra.Command) {
	e.addReading(cmd)
	f, s := cmd.Flags(), &e.settings
	f.BoolVar(&s.Prune, "prune", false, "remove our keys that no policy accounts for; needs an explicit --field-manager")
	f.StringSliceVar(&e.scope.AlsoScan, "also-scan", nil, "`kinds` to search for orphans though no policy targets them")
	f.IntVar(&s.Concurrency, "concurrency", s.Concurrency, "most objects to work on at once")
	complete(cmd, "also-scan", e.cluster.completeKinds)
}

func (e *engineFlags) addWriting(cmd *cobra.Command, dryRunHelp string) {
	f, s := cmd.Flags(), &e.settings
	f.BoolVar(&s.DryRun, "dry-run", false, dryRunHelp)
	addChoice(cmd, &s.Guard, "guard", "", "which writes are dry-run first, and blocked if anything else would change", "auto", "always", "off")
	f.StringSliceVar(&s.AllowSideEffects, "allow-side-effect", nil, "`path` of a field that the guard lets change; may be repeated")
	f.IntVar(&s.MaxRemovals, "max-removals", s.MaxRemovals, "past this many objects to remove keys from, remove nothing; -1 for no cap")
	f.IntVar(&s.MaxChanges, "max-changes", s.MaxChanges, "past this many objects to change, write nothing; -1 for no cap")
}

// check validates every flag, and returns the loader. It connects to nothing.
func (e *engineFlags) check(cmd *cobra.Command, args []string) (*reconcile.Loader, error) {
	s := e.settings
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
	e.scope.Namespace = e.cluster.namespace()
	loader, err := e.source.loader(args)
	if err != nil {
		return nil, err
	}
	loader.Prune = s.Prune
	return loader, nil
}

func (e *engineFlags) addObjects(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&e.dumps, "objects", nil, "read this `file` of kubectl get -o yaml or -o json instead of a cluster; - for stdin")
}

// open returns an engine on the cluster, or on the dump.
func (e *engineFlags) open(ctx context.Context) (engine *reconcile.Engine, catalog *cluster.Catalog, warnings []string, err error) {
	if engine = (&reconcile.Engine{Settings: e.settings}); len(e.contexts) == 0 { // Several bars would draw over each other.
		engine.Progress = progress()
	}
	if len(e.dumps) > 0 {
		dump, err := cluster.ReadDump(e.dumps, os.Stdin)
		if err != nil {
			return nil, nil, nil, err
		}
		engine.Reader = dump
		return engine, dump.Catalog(), dump.Warnings(), nil
	}
	client, catalog, err := e.cluster.connect(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	engine.Reader, engine.Live = client, client
	engine.Writer, err = apply.New(client.Config(), e.settings.Options)
	return engine, catalog, nil, err
}

// addOptionalSource is for the commands that work without policies, and say more with them.
func (e *engineFlags) addOptionalSource(cmd *cobra.Command) {
	e.addReading(cmd)
	cmd.Flags().StringVar(&e.location, "source", "", "a folder, file or Git URL with policies")
}

func (e *engineFlags) checkOptionalSource(cmd *cobra.Command) ([]*member, error) {
	if _, err := e.check(cmd, []string{e.location}); err != nil {
		return nil, err
	}
	return e.members([]string{e.location})
}

// bindOptionalSource returns nil if no source was given.
func (m *member) bindOptionalSource(ctx context.Context, catalog *cluster.Catalog) (*reconcile.Binding, error) {
	if m.location == "" {
		return nil, nil
	}
	revision, err := m.load(ctx)
	if err != nil {
		return nil, err
	}
	return reconcile.Bind(revision, catalog, m.scope), nil
}
