// Package fleet turns a command's flags into the clusters that it works on, each with its own
// policies and variables. Without --contexts that is one cluster, or a dump in its place.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
)

const (
	// Placeholder in a source's path stands for the context's name.
	Placeholder = "{context}"
	contextVar  = "context"
)

// Options say where to work, and how.
type Options struct {
	Access   cluster.Access
	Contexts []string // globs; none for only the one that Access names
	Dumps    []string // files to read instead of a cluster

	Origin revision.Origin // without a location, there are no policies
	Scope  revision.Scope

	// StateNamespace is where the ledger is. If it is "", that is looked for.
	StateNamespace string
	// NamesObject says that -n is the namespace of an object that the command names, and no limit.
	NamesObject bool
	DryRun      bool
	Concurrency int

	// These may be nil.
	Progress *report.Progress
	Coverage *report.Coverage
}

// Members returns the clusters to work on. It connects to nothing. Those with the same path load it once.
func Members(ctx context.Context, o Options) ([]*Member, error) {
	contexts, err := o.contexts()
	if err != nil {
		return nil, err
	}
	var members []*Member
	byPath := map[string]*Member{}
	for _, name := range contexts {
		m, err := o.member(name)
		if err != nil {
			return nil, err
		}
		if first := byPath[m.Origin.Path]; first != nil {
			m.Loader, m.revision, m.polls = first.Loader, first.revision, first.polls
		} else if err := m.prepareSource(ctx); err != nil {
			return nil, err
		}
		byPath[m.Origin.Path] = m
		members = append(members, m)
	}
	return members, nil
}

// contexts returns the names that --contexts matches, or "" alone.
func (o Options) contexts() ([]string, error) {
	if len(o.Contexts) == 0 {
		return []string{""}, nil
	}
	given := o.Access.Overrides
	if given.CurrentContext != "" || given.ClusterInfo.Server != "" || given.Context.Cluster != "" || len(o.Dumps) > 0 {
		return nil, errors.New("--contexts names the clusters; leave out --context, --cluster, --server and --objects")
	}
	known, err := o.Access.Contexts()
	if err != nil {
		return nil, err
	}
	for _, pattern := range o.Contexts {
		if !slices.ContainsFunc(known, func(name string) bool { return names.Match(name, pattern) }) {
			fix := hint.Choose(pattern, append(known, "another --kubeconfig"))
			return nil, fmt.Errorf("--contexts: the kubeconfig has no context %q; %s", pattern, fix)
		}
	}
	return slices.DeleteFunc(known, func(name string) bool { return !names.Match(name, o.Contexts...) }), nil
}

// member gives vars.context and the path the context's name. For a single cluster, --var may give another.
func (o Options) member(name string) (*Member, error) {
	m := &Member{Options: o, Name: name}
	if name != "" {
		m.Access.Overrides.CurrentContext = name
		m.Progress = nil // Several bars would draw over each other.
	}
	m.Scope.Vars = map[string]string{}
	maps.Copy(m.Scope.Vars, o.Scope.Vars)
	name = cmp.Or(name, o.Scope.Vars[contextVar], o.Access.Context())
	switch {
	case name != "":
		m.Scope.Vars[contextVar] = name
		m.Origin.Path = strings.ReplaceAll(o.Origin.Path, Placeholder, name)
	case strings.Contains(o.Origin.Path, Placeholder):
		return nil, errors.New("--path has " + Placeholder + " and there is no context; pass --context, or --var context=NAME")
	}
	return m, nil
}

// Each works on all the clusters at once, so that one which is down holds up no other. The results are in their order.
func Each[M, T any](members []M, work func(M) T) []T {
	results := make([]T, len(members))
	var all sync.WaitGroup
	for i, m := range members {
		all.Go(func() { results[i] = work(m) })
	}
	all.Wait()
	return results
}
