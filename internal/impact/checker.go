package impact

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/policies"
)

const (
	// maxListAge is how long a list of all namespaces is used. What is read by name, Node or namespace is read again after an event.
	maxListAge = 30 * time.Second
	// additionAge is how old a controller's selector may always be for an addition, which must not wait without need.
	additionAge = time.Minute
)

// Checker keeps only the selectors of what it reads. It is safe for concurrent use.
type Checker struct {
	reads   *cluster.Reads
	timeout time.Duration
	joiners joiners
}

// NewChecker returns one whose reads fail after going this long without an answer, or never if that is 0.
func NewChecker(reads *cluster.Reads, timeout time.Duration) *Checker {
	return &Checker{reads: reads, timeout: timeout}
}

// Forget frees the places that controllers have been found to have for objects.
func (c *Checker) Forget() { c.joiners.clear() }

// read works something out from the objects of a kind. It fills in the query's Kind.
func read[T any](x *check, kind string, d cluster.Digest[T], since time.Time) memo.Reading[T] {
	r := x.scope.Catalog.Resolve(kind)
	if r.Err != nil {
		return memo.Reading[T]{Err: r.Err}
	}
	d.Query.Kind, d.Timeout = r.Kind, x.timeout
	got := d.Get(x.ctx, x.reads, since)
	if apierrors.IsForbidden(got.Err) {
		got.Err = forbiddenError{d.Query, x.scope.Remedy}
	}
	return got
}

func (x *check) recently() time.Time {
	return cluster.Later(x.scope.Since, time.Now().Add(-maxListAge))
}

// readController returns nil and no gap if it does not exist.
func (x *check) readController(named Selector) (*controller, *Gap) {
	kind, since := ControllerKind(x.change.Object), x.scope.Since
	if old := time.Now().Add(-additionAge); len(x.destroyed) == 0 && old.Before(since) {
		since = old
	}
	d := cluster.Digest[*controller]{Purpose: "controller", Query: cluster.Query{Namespace: named.Namespace, Name: named.Name, Whole: true}}
	d.Add = func(c **controller, o *policies.Object) error {
		*c = newController(o)
		return nil
	}
	got := read(x, kind, d, since)
	if owner := controllerOf(x.change.Object); got.Err == nil && (got.Value == nil || got.Value.uid != owner.UID) {
		got = read(x, kind, d, x.scope.Since) // It may have been made again since that read.
	}
	if got.Err == nil {
		return got.Value, nil
	}
	if x.scope.Catalog.Resolve(kind).Err != nil {
		kind = named.Kind
	}
	return nil, new(x.gap(strings.TrimSuffix(kind, "."), named.Ref(), LettingGo, got.Err))
}

// selectors are those of the objects of one kind.
type selectors struct {
	matchers []matcher
	refs     map[string]bool // of all the objects, also those that select nothing
}

func (x *check) readSelectors(s source) memo.Reading[selectors] {
	d := cluster.Digest[selectors]{Purpose: "selectors of " + x.change.Kind.Kind, Query: cluster.Query{Namespace: x.scope.Namespace, Whole: true}}
	if s.sameNamespace {
		d.Query.Namespace = x.change.Object.Namespace
	}
	d.Add = func(all *selectors, o *policies.Object) error {
		found, err := s.extract(o)
		if all.refs == nil {
			all.refs = map[string]bool{}
		}
		all.matchers, all.refs[Selector{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}.Ref()] = append(all.matchers, found...), true
		return err
	}
	if d.Query.Namespace == "" && !x.listsAgain {
		return read(x, s.kind, d, time.Now().Add(-maxListAge))
	}
	return read(x, s.kind, d, x.recently())
}

// matchers returns the selectors of one kind that could select the object.
func (x *check) matchers(s source) []matcher {
	got := x.readSelectors(s)
	switch fromDump := x.scope.Catalog.FromDump(); {
	case got.Err == nil, !fromDump && errors.Is(got.Err, cluster.ErrNoSuchKind):
	case fromDump && !x.exploring && (s.adopts || x.depth >= Controllers): // Else nearly every dump would get a warning.
	default:
		x.Gaps = append(x.Gaps, x.gap(s.kind, s.name()+"/*", s.depth, got.Err))
	}
	return got.Value.matchers
}

// namespaceMatches reports whether the object's Namespace is one that a matcher looks in.
func (x *check) namespaceMatches(m *matcher) bool {
	name := x.change.Object.Namespace
	if relabelled, ok := x.scope.Relabelled[name]; ok {
		return m.namespaces.Matches(labels.Set(relabelled))
	}
	got := read(x, namespaceKind.Kind, cluster.Digest[labels.Set]{Purpose: "labels", Query: cluster.Query{Name: name},
		Add: func(set *labels.Set, o *policies.Object) error {
			*set = labels.Merge(nil, o.Labels)
			return nil
		},
	}, x.recently())
	if got.Value == nil {
		x.Gaps = append(x.Gaps, x.gap(namespaceKind.Kind, m.Ref(), Everything, cmp.Or(got.Err, fmt.Errorf("%q was not found", name))))
		return false
	}
	return m.namespaces.Matches(got.Value)
}
