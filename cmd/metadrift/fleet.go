package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/reconcile"
)

const contextPlaceholder = "{context}"

func (e *engineFlags) addFleet(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&e.contexts, "contexts", nil, "work on these kubeconfig contexts at once; globs too; "+contextPlaceholder+" in --path is each one's name")
	complete(cmd, "contexts", e.cluster.completeContexts)
}

// fillInContext gives vars.context and --path the context's name, unless --var has given another.
func (e *engineFlags) fillInContext() {
	if name := cmp.Or(e.scope.Vars["context"], e.cluster.contextName()); name != "" {
		e.scope.Vars["context"] = name
		e.source.Path = strings.ReplaceAll(e.source.Path, contextPlaceholder, name)
	}
}

// member is the flags as they apply to one cluster.
type member struct {
	engineFlags
	name string // "" unless it is one of --contexts
	load func(context.Context) (*reconcile.Revision, error)
}

// members returns the clusters to work on. Those with the same path load it once.
func (e *engineFlags) members(args []string) ([]*member, error) {
	contexts, err := e.contextNames()
	if err != nil {
		return nil, err
	}
	var all []*member
	loads := map[string]func(context.Context) (*reconcile.Revision, error){}
	for _, name := range contexts {
		m := &member{engineFlags: *e, name: name}
		m.scope.Vars = maps.Clone(e.scope.Vars)
		if name != "" {
			m.cluster.overrides.CurrentContext, m.scope.Vars["context"] = name, name
		}
		m.fillInContext()
		if loads[m.source.Path] == nil {
			loader, err := m.source.loader(args)
			if err != nil {
				return nil, err
			}
			loader.Prune, loads[m.source.Path] = e.settings.Prune, loadOnce(loader)
		}
		m.load, all = loads[m.source.Path], append(all, m)
	}
	return all, nil
}

func loadOnce(loader *reconcile.Loader) func(context.Context) (*reconcile.Revision, error) {
	var once sync.Once
	var revision *reconcile.Revision
	var err error
	return func(ctx context.Context) (*reconcile.Revision, error) {
		once.Do(func() { revision, err = loader.Load(ctx) })
		return revision, err
	}
}

func (e *engineFlags) contextNames() (contexts []string, err error) {
	o := e.cluster.overrides
	switch {
	case len(e.contexts) == 0 && strings.Contains(e.source.Path, contextPlaceholder) && e.cluster.contextName()+e.scope.Vars["context"] == "":
		return nil, errors.New("--path has " + contextPlaceholder + " and there is no context; pass --context, or --var context=NAME")
	case len(e.contexts) == 0:
		return []string{""}, nil
	case o.CurrentContext != "" || o.ClusterInfo.Server != "" || o.Context.Cluster != "" || len(e.dumps) > 0:
		return nil, errors.New("--contexts names the clusters; leave out --context, --cluster, --server and --objects")
	}
	raw, err := e.cluster.loader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	known := slices.Sorted(maps.Keys(raw.Contexts))
	for _, pattern := range e.contexts {
		matching := slices.DeleteFunc(slices.Clone(known), func(name string) bool { return !names.Match(name, pattern) })
		if len(matching) == 0 {
			return nil, fmt.Errorf("--contexts: the kubeconfig has no context %q; %s", pattern, hint.Choose(pattern, append(known, "another --kubeconfig")))
		}
		contexts = append(contexts, matching...)
	}
	slices.Sort(contexts)
	return slices.Compact(contexts), nil
}

// onEach works on all the clusters at once, so that one which is down holds up no other.
func onEach[T any](members []*member, work func(*member) T) []T {
	results := make([]T, len(members))
	var all sync.WaitGroup
	for i, m := range members {
		all.Go(func() { results[i] = work(m) })
	}
	all.Wait()
	return results
}
