package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// listsAtOnce hides the round trips of many small kinds. Each list in flight holds a few pages and counts of its own.
const listsAtOnce = 3

// Take counts the objects of every cluster. What could not be read is in the result's errors, and in none of its counts.
// It does not load the members' policies.
func Take(ctx context.Context, members []*fleet.Member, o Options) *Inventory {
	inv := &Inventory{By: o.by(), Require: []string{}, Kinds: []string{}, Keys: []Key{}, Coverage: []Group{}, Errors: []Error{}, Warnings: []string{}}
	if err := o.Check(); err != nil {
		for _, line := range fleet.ErrorLines(err) {
			inv.Errors = append(inv.Errors, Error{Message: line})
		}
		return inv
	}
	required := o.required()
	for _, k := range required {
		inv.Require = append(inv.Require, keyText(k))
	}
	keys := newKeyCounts(o)
	var merging sync.Mutex
	scans := fleet.Each(members, func(m *fleet.Member) *scan {
		s := &scan{options: o, context: m.Name, namespace: m.Scope.Namespace, merging: &merging, keys: keys, groups: groupCounts{}, gaps: newGaps(o)}
		s.run(ctx, m)
		return s
	})
	for _, s := range scans {
		inv.add(s)
	}
	slices.Sort(inv.Kinds)
	inv.Kinds = slices.Compact(inv.Kinds)
	slices.SortFunc(inv.Coverage, func(a, b Group) int {
		return cmp.Or((b.Objects-b.Covered)-(a.Objects-a.Covered), b.Objects-a.Objects, cmp.Compare(a.Context, b.Context), cmp.Compare(a.Group, b.Group))
	})
	if len(inv.Kinds) == 0 {
		return inv
	}
	inv.Keys, inv.Summary.FoldedKeys = keys.list(), len(keys.folded)
	inv.Warnings = append(inv.Warnings, keys.warnings()...)
	if o.Suggest {
		inv.Policies = suggest(scans)
	}
	return inv
}

func (inv *Inventory) add(s *scan) {
	for _, kind := range s.read {
		inv.Kinds = append(inv.Kinds, kind.String())
	}
	for name, g := range s.groups {
		inv.Coverage = append(inv.Coverage, Group{s.context, name, g.objects, g.covered})
		inv.Summary.Objects += g.objects
		inv.Summary.Covered += g.covered
	}
	if s.groups[otherGroups].objects > 0 {
		s.warnings = append(s.warnings, fmt.Sprintf("there are more than %d groups, so the rest are counted in %s; narrow it with -n or --by", maxGroups, otherGroups))
	}
	slices.SortFunc(s.errors, func(a, b Error) int { return cmp.Compare(a.Kind, b.Kind) })
	inv.Errors = append(inv.Errors, s.errors...)
	for _, w := range s.warnings {
		inv.Warnings = append(inv.Warnings, report.InContext(s.context, w))
	}
}

// scan reads one cluster.
type scan struct {
	options            Options
	context, namespace string
	reader             cluster.Reader
	catalog            *cluster.Catalog

	// merging guards all below while kinds are being read. The whole fleet shares it, and keys.
	merging  *sync.Mutex
	keys     *keyCounts
	groups   groupCounts
	gaps     gaps
	read     []cluster.Kind
	errors   []Error
	warnings []string
}

func (s *scan) fail(kind string, err error) {
	s.errors = append(s.errors, Error{s.context, kind, err.Error()})
}

func (s *scan) run(ctx context.Context, m *fleet.Member) {
	if err := s.open(ctx, m); err != nil {
		s.fail("", err)
		return
	}
	m.Progress.Begin("reading")
	defer m.Progress.End()
	kinds := s.chooseKinds()
	var lists errgroup.Group
	lists.SetLimit(listsAtOnce)
	for _, kind := range kinds {
		lists.Go(func() error {
			s.count(ctx, kind, kindName(kind, kinds), m.Progress)
			return nil
		})
	}
	_ = lists.Wait() // Each has noted its own error.
	if err := s.askNamespaces(ctx); err != nil {
		s.warnings = append(s.warnings, "no copy from a Namespace is suggested, since they cannot be read: "+err.Error())
	}
}

// open does not use Member.Open for a cluster: that finds the ledger, for which the policies have to load.
func (s *scan) open(ctx context.Context, m *fleet.Member) error {
	if len(m.Dumps) == 0 {
		client, catalog, err := m.Access.Connect(ctx)
		s.reader, s.catalog = client, catalog
		return err
	}
	opened, err := m.Open(ctx)
	if err != nil {
		return err
	}
	s.reader, s.catalog = opened.Config.Reads.Live, opened.Catalog
	for _, w := range opened.Warnings {
		// The dump goes on to say what that means for a comparison with policies.
		if lack, _, found := strings.Cut(w, ", so ownership is unknown"); found {
			w = lack + ", so the managers are not known; make it with --show-managed-fields"
		}
		s.warnings = append(s.warnings, w)
	}
	return nil
}

// count adds a kind's objects only if all of them were read.
func (s *scan) count(ctx context.Context, kind cluster.Kind, name string, progress *report.Progress) {
	required := s.options.required()
	var keys *keyCounts
	var groups groupCounts
	var found gaps
	err := cluster.Relisting(func() error {
		keys, groups, found = newKeyCounts(s.options), groupCounts{}, newGaps(s.options)
		return s.reader.List(cluster.WithCount(ctx, progress.Expect), cluster.Query{Kind: kind, Namespace: s.namespace}, func(page []*policies.Object) {
			for _, o := range page {
				keys.count(o)
				groups.count(s.options.groupOf(o, name), hasAll(o, required))
				found.count(kind, o)
			}
			progress.Add(len(page))
		})
	})
	s.merging.Lock()
	defer s.merging.Unlock()
	if err != nil {
		s.fail(kind.String(), err)
		return
	}
	s.read = append(s.read, kind)
	s.keys.merge(keys)
	s.groups.merge(groups)
	s.gaps.merge(found)
}

func hasAll(o *policies.Object, keys []policies.Key) bool {
	return !slices.ContainsFunc(keys, func(k policies.Key) bool { return !has(o, k) })
}

func has(o *policies.Object, k policies.Key) bool {
	_, present := o.Value(k)
	return present
}
