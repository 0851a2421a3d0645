package impact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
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
	c.forbidden.Clear()
}

// Cause is why something could not be checked.
type Cause int

// The causes.
const (
	// Failed is a read that may work the next time.
	Failed Cause = iota
	// Unavailable is a missing permission, or a controller's kind that the cluster does not serve.
	Unavailable
	// OutOfReach is what a dump lacks, or what a Role in one namespace can never grant.
	OutOfReach
)

// Gap is something that could not be checked.
type Gap struct {
	Kind string
	// Ref is what allowImpact has to cover to make the check needless.
	Ref   string
	Cause Cause
	Err   error
	// Controller says that it is the object's own.
	Controller bool
}

func (g Gap) Error() string { return g.Kind + ": " + g.Err.Error() }

// Describe words several gaps at once, with the missing rules in one list.
func Describe(gaps []Gap) string {
	var words, rules []string
	for _, g := range gaps {
		var forbidden forbiddenError
		if errors.As(g.Err, &forbidden) {
			rules = append(rules, cluster.Rule(forbidden.kind.Resource.GroupResource(), forbidden.verb))
		} else {
			words = append(words, g.Error())
		}
	}
	if len(rules) > 0 {
		words = append(words, "the role lacks "+hint.List(slices.Compact(rules), "and")+"; apply the output of metadrift manifests again, or add that")
	}
	return strings.Join(slices.Compact(words), "; ")
}

type forbiddenError struct{ request }

func (e forbiddenError) Error() string {
	resource := e.kind.Resource.GroupResource()
	return fmt.Sprintf("%s is forbidden; apply the output of metadrift manifests again, or add the rule %s",
		resource, cluster.Rule(resource, e.verb))
}

func (x *check) gap(kind, ref string, err error) Gap {
	g := Gap{Kind: kind, Ref: ref, Err: err}
	var forbidden forbiddenError
	switch {
	case x.scope.Catalog.FromDump():
		g.Cause = OutOfReach
	case errors.As(err, &forbidden) && x.scope.Namespace != "" && !forbidden.kind.Namespaced:
		g.Cause = OutOfReach
		g.Err = fmt.Errorf("%s is cluster-scoped, and forbidden to an account that keeps to one namespace", forbidden.kind.Resource.GroupResource())
	case errors.As(err, &forbidden), errors.Is(err, cluster.ErrNoSuchKind):
		g.Cause = Unavailable
	}
	return g
}

// send makes a read, which calls answered after each page.
func (x *check) send(verb string, q cluster.Query, read func(ctx context.Context, answered func()) error) error {
	r := request{verb, q.Kind, q.Namespace}
	if _, known := x.forbidden.Load(r); known {
		return forbiddenError{r}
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
		return forbiddenError{r}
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
		return nil, new(x.gap(named.Kind, named.Ref(), r.Err))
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
		return nil, new(x.gap(r.String(), named.Ref(), got.Err))
	}
	return got.Value, nil
}

func (x *check) readOwner(q cluster.Query, since time.Time) memo.Reading[*controller] {
	return x.controllers.Get(x.ctx, q, since, x.clock.Now, func() (*controller, error) {
		o, err := x.get(q)
		if o == nil {
			return nil, err
		}
		return &controller{o.UID, selectorOf(o)}, nil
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
	if got.Err != nil && (x.scope.Catalog.FromDump() || !errors.Is(got.Err, cluster.ErrNoSuchKind)) {
		x.Gaps = append(x.Gaps, x.gap(s.kind, s.name()+"/*", got.Err))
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
		x.Gaps = append(x.Gaps, x.gap(namespaceKind.Kind, m.Ref(), got.Err))
		return false
	}
	return m.namespaces.Matches(labels.Set(got.Value))
}

// hasPodOnNode reports whether a workload, or a ReplicaSet or Job of it, controls a Pod on the Node that is being changed.
func (x *check) hasPodOnNode(workload Selector) bool {
	r := x.scope.Catalog.Resolve("Pod")
	got := memo.Reading[map[string]bool]{Err: r.Err}
	if q := (cluster.Query{Kind: r.Kind, Node: x.change.Object.Name}); r.Err == nil {
		got = x.podOwners.Get(x.ctx, q, x.listsSince(), x.clock.Now, func() (owners map[string]bool, err error) {
			err = x.list(q, func() { owners = map[string]bool{} }, func(pod *policies.Object) error {
				if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && pod.DeletionTimestamp == nil {
					owners[Selector{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}.Ref()] = true
				}
				return nil
			})
			return owners, err
		})
	}
	if got.Err != nil {
		x.Gaps = append(x.Gaps, x.gap("Pod", workload.Ref(), got.Err))
		return false
	}
	if got.Value[workload.Ref()] {
		return true
	}
	for _, s := range sources[nodeKind] {
		if s.name() == madeBy[workload.Kind] {
			return slices.ContainsFunc(x.matchers(s), func(m matcher) bool { return m.partOf == workload.Ref() && got.Value[m.Ref()] })
		}
	}
	return false
}
