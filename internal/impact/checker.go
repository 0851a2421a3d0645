package impact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/policies"
)

const (
	// maxListAge keeps a long sweep from going by the Services that there were at its start.
	maxListAge = 30 * time.Second
	// additionAge is how old a controller's selector may always be for an addition, which must not wait without need.
	additionAge = time.Minute
)

// Reader is a cluster, or a dump.
type Reader interface {
	List(ctx context.Context, q cluster.Query, visit func([]*policies.Object)) error
	Get(ctx context.Context, q cluster.Query, name string) (*policies.Object, error)
}

// Checker shares its reads among checks, and keeps only the selectors of what it reads. It is safe for concurrent use.
type Checker struct {
	reader  Reader
	clock   clock.WithDelayedExecution
	timeout time.Duration

	controllers memo.Recent[cluster.Query, *controller]
	namespaces  memo.Recent[cluster.Query, map[string]string]
	lists       memo.Recent[listKey, []matcher]
	podOwners   memo.Recent[cluster.Query, map[string]bool]
	pods        memo.Recent[podsKey, podSummary]
	members     memo.Recent[cluster.Query, []member]
	joiners     joiners
	forbidden   sync.Map // of request to its error, so that it is not sent again for each object
}

type listKey struct {
	query    cluster.Query
	selected string // the kind
}

type request struct {
	verb      string
	kind      cluster.Kind
	namespace string
}

// NewChecker returns one whose reads fail after going this long without an answer, or never if that is 0.
func NewChecker(reader Reader, c clock.WithDelayedExecution, timeout time.Duration) *Checker {
	return &Checker{reader: reader, clock: c, timeout: timeout}
}

// Forget drops all that was read, and what was forbidden.
func (c *Checker) Forget() {
	c.controllers.Clear()
	c.namespaces.Clear()
	c.lists.Clear()
	c.podOwners.Clear()
	c.pods.Clear()
	c.members.Clear()
	c.joiners.clear()
	c.forbidden.Clear()
}

// send makes a read, which calls answered after each page.
func (x *check) send(verb string, q cluster.Query, read func(ctx context.Context, answered func()) error) error {
	r := request{verb, q.Kind, q.Namespace}
	if _, known := x.forbidden.Load(r); known {
		return forbiddenError{r, x.scope.Remedy}
	}
	ctx, cancel := context.WithCancelCause(x.ctx)
	defer cancel(nil)
	var timer clock.Timer
	if x.timeout > 0 {
		timer = x.clock.AfterFunc(x.timeout, func() {
			cancel(fmt.Errorf("the server did not answer for %s", x.timeout.Round(time.Second)))
		})
		defer timer.Stop()
	}
	err := read(ctx, func() {
		if timer != nil {
			timer.Reset(x.timeout)
		}
		if x.scope.Progress != nil {
			x.scope.Progress()
		}
	})
	switch {
	case apierrors.IsForbidden(err):
		x.forbidden.Store(r, true)
		return forbiddenError{r, x.scope.Remedy}
	case err != nil:
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (x *check) get(q cluster.Query) (o *policies.Object, err error) {
	name := q.Name
	q.Name = ""
	err = x.send("get", q, func(ctx context.Context, _ func()) (err error) {
		o, err = x.reader.Get(ctx, q, name)
		return err
	})
	return o, err
}

// list calls start before the first object, and again if the list has to begin anew.
func (x *check) list(q cluster.Query, start func(), visit func(*policies.Object) error) error {
	return cluster.Relisting(func() error {
		start()
		var malformed error
		err := x.send("list", q, func(ctx context.Context, answered func()) error {
			return x.reader.List(ctx, q, func(page []*policies.Object) {
				for _, o := range page {
					malformed = cmp.Or(malformed, visit(o))
				}
				answered()
			})
		})
		return cmp.Or(err, malformed)
	})
}

func (x *check) listsSince() time.Time {
	if recent := x.clock.Now().Add(-maxListAge); recent.After(x.scope.Since) {
		return recent
	}
	return x.scope.Since
}

// readController returns nil and no gap if it does not exist.
func (x *check) readController(named Selector) (*controller, *Gap) {
	r := x.scope.Catalog.Resolve(ControllerKind(x.change.Object))
	if r.Err != nil {
		return nil, new(x.gap(named.Kind, named.Ref(), LettingGo, r.Err))
	}
	since := x.scope.Since
	if old := x.clock.Now().Add(-additionAge); len(x.destroyed) == 0 && old.Before(since) {
		since = old
	}
	q := cluster.Query{Kind: r.Kind, Namespace: named.Namespace, Name: named.Name, Whole: true}
	got := x.readOwner(q, since)
	if owner := controllerOf(x.change.Object); got.Err == nil && (got.Value == nil || got.Value.uid != owner.UID) {
		got = x.readOwner(q, x.scope.Since) // It may have been made again since that read.
	}
	if got.Err != nil {
		return nil, new(x.gap(r.String(), named.Ref(), LettingGo, got.Err))
	}
	return got.Value, nil
}

func (x *check) readOwner(q cluster.Query, since time.Time) memo.Reading[*controller] {
	return x.controllers.Get(x.ctx, q, since, x.clock.Now, func() (*controller, error) {
		o, err := x.get(q)
		if o == nil {
			return nil, err
		}
		return newController(o), nil
	})
}

// matchers returns the selectors of one kind that could select the object.
func (x *check) matchers(s source) []matcher {
	r := x.scope.Catalog.Resolve(s.kind)
	got := memo.Reading[[]matcher]{Err: r.Err}
	if r.Err == nil {
		q := cluster.Query{Kind: r.Kind, Namespace: x.scope.Namespace, Whole: true}
		if s.sameNamespace {
			q.Namespace = x.change.Object.Namespace
		}
		got = x.lists.Get(x.ctx, listKey{q, x.change.Kind.Kind}, x.listsSince(), x.clock.Now, func() (all []matcher, err error) {
			err = x.list(q, func() { all = nil }, func(o *policies.Object) error {
				found, err := s.extract(o)
				all = append(all, found...)
				return err
			})
			return all, err
		})
	}
	switch fromDump := x.scope.Catalog.FromDump(); {
	case got.Err == nil, !fromDump && errors.Is(got.Err, cluster.ErrNoSuchKind):
	case fromDump && !x.exploring && (s.adopts || x.depth >= Controllers): // Else nearly every dump would get a warning.
	default:
		x.Gaps = append(x.Gaps, x.gap(s.kind, s.name()+"/*", s.depth, got.Err))
	}
	return got.Value
}

// namespaceMatches reports whether the object's Namespace is one that a matcher looks in.
func (x *check) namespaceMatches(m *matcher) bool {
	name := x.change.Object.Namespace
	if relabelled, ok := x.scope.Relabelled[name]; ok {
		return m.namespaces.Matches(labels.Set(relabelled))
	}
	r := x.scope.Catalog.Resolve(namespaceKind.Kind)
	got := memo.Reading[map[string]string]{Err: r.Err}
	if q := (cluster.Query{Kind: r.Kind, Name: name}); r.Err == nil {
		got = x.namespaces.Get(x.ctx, q, x.listsSince(), x.clock.Now, func() (map[string]string, error) {
			o, err := x.get(q)
			if o == nil {
				return nil, cmp.Or(err, fmt.Errorf("%q was not found", name))
			}
			return o.Labels, nil
		})
	}
	if got.Err != nil {
		x.Gaps = append(x.Gaps, x.gap(namespaceKind.Kind, m.Ref(), Everything, got.Err))
		return false
	}
	return m.namespaces.Matches(labels.Set(got.Value))
}
