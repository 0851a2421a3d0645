// Package cluster reads a Kubernetes cluster: it discovers kinds, and lists, gets and watches objects.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/policies"
)

const (
	// A list starts with pages of pageSize, and takes larger ones if the objects are small:
	// the server's cost for each page grows with the length of the whole list.
	pageSize, maxPageSize, pageBytes = 500, 5000, 2 << 20

	readTimeout = 2 * time.Minute
	readTries   = 4
)

// Client reads a live cluster. It is safe for concurrent use.
type Client struct {
	config   *rest.Config
	http     *http.Client
	metadata metadata.Interface
	dynamic  dynamic.Interface
}

// New returns a client. It does not connect.
func New(config *rest.Config) (*Client, error) {
	c := &Client{config: config}
	var err error
	if c.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, c.http); err != nil {
		return nil, err
	}
	c.dynamic, err = dynamic.NewForConfigAndClient(config, c.http)
	return c, err
}

// Config returns what the client was made from.
func (c *Client) Config() *rest.Config { return c.config }

// Discover returns the kinds that the cluster serves now. A group that is down fails only the kinds in it.
func (c *Client) Discover(ctx context.Context) (*Catalog, error) {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var groups []*metav1.APIGroup
	var lists []*metav1.APIResourceList
	down := map[string]error{}
	err = retry(ctx, func(ctx context.Context) (err error) {
		groups, lists, err = client.ServerGroupsAndResourcesWithContext(ctx)
		return err
	})
	if partial := (*discovery.ErrGroupDiscoveryFailed)(nil); errors.As(err, &partial) {
		for gv, cause := range partial.Groups {
			down[gv.Group] = cause
		}
	} else if err != nil {
		return nil, c.explainConnection(err)
	}
	rank := map[string]int{}
	for _, g := range groups {
		for i, v := range g.Versions {
			rank[v.GroupVersion] = i + 1
		}
		rank[g.PreferredVersion.GroupVersion] = 0
	}
	slices.SortStableFunc(lists, func(a, b *metav1.APIResourceList) int { return rank[a.GroupVersion] - rank[b.GroupVersion] })
	return NewCatalog(lists, down), nil
}

func (c *Client) explainConnection(err error) error {
	host := c.config.Host
	if u, err := url.Parse(host); err == nil && u.User != nil {
		u.User = nil
		host = u.String()
	}
	if transport := (*url.Error)(nil); errors.As(err, &transport) {
		err = transport.Err
	}
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the cluster at %s rejects our credentials; log in again, or check --context and --user", host)
	}
	return fmt.Errorf("cannot reach the cluster at %s: %w; check that it is up, and --kubeconfig and --context", host, err)
}

// Transient reports whether the same request may well succeed in a moment.
func Transient(err error) bool {
	if err == nil || strings.Contains(err.Error(), "invalid group/version") {
		return false
	}
	return apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsServerTimeout(err) ||
		utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// Backoff waits before the next of a few tries. It returns false if ctx ended first.
func Backoff(ctx context.Context, try int) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(50 * time.Millisecond << try):
		return true
	}
}

func retry(ctx context.Context, read func(context.Context) error) error {
	for try := 1; ; try++ {
		bounded, cancel := context.WithTimeout(ctx, readTimeout)
		err := read(bounded)
		if cancel(); !Transient(err) || try == readTries || !Backoff(ctx, try) {
			return err
		}
	}
}

// Query is the objects of one kind, in one namespace or in all.
type Query struct {
	Kind      Kind
	Namespace string
	Name      string // if set, only this object
	Whole     bool   // with Body
}

func (q Query) namespace() string {
	if q.Kind.Namespaced {
		return q.Namespace
	}
	return ""
}

func (q Query) fieldSelector() string {
	if q.Name == "" {
		return ""
	}
	return fields.OneTermEqualSelector("metadata.name", q.Name).String()
}

func (q Query) check() error {
	if q.Whole && q.Kind.IsSecret() {
		return errors.New("a Secret is never read whole; select only its metadata, kind or apiVersion")
	}
	return nil
}

// Get returns an object, or nil if it does not exist.
func (c *Client) Get(ctx context.Context, q Query, name string) (o *policies.Object, err error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	if name == "" || q.Kind.Namespaced && q.Namespace == "" || len(content.IsPathSegmentName(name))+len(content.IsPathSegmentName(q.namespace())) > 0 {
		return nil, nil // No object can have such a name.
	}
	err = retry(ctx, func(ctx context.Context) error {
		if q.Whole {
			u, err := c.dynamic.Resource(q.Kind.Resource).Namespace(q.namespace()).Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				o, err = FromUnstructured(u)
			}
			return err
		}
		m, err := c.metadata.Resource(q.Kind.Resource).Namespace(q.namespace()).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			o = FromMetadata(q.Kind, m.ObjectMeta)
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return o, explainRead(err, "get", q.Kind.Resource.GroupResource())
}

// ErrRelist means that a list could not be continued, and has to start again.
var ErrRelist = errors.New("the list expired before its last page")

// Relisting calls list again, a few times, for as long as it fails with ErrRelist.
func Relisting(list func() error) (err error) {
	for range 3 {
		if err = list(); !errors.Is(err, ErrRelist) {
			break
		}
	}
	return err
}

// List calls visit with each page of objects, while it fetches the next.
func (c *Client) List(ctx context.Context, q Query, visit func([]*policies.Object)) error {
	_, err := c.list(ctx, q, visit)
	return err
}

// list also returns the resourceVersion to watch from.
func (c *Client) list(ctx context.Context, q Query, visit func([]*policies.Object)) (version string, err error) {
	pages := make(chan []*policies.Object)
	go func() {
		defer close(pages)
		options := metav1.ListOptions{Limit: pageSize, FieldSelector: q.fieldSelector()}
		for err = q.check(); err == nil; {
			var page []*policies.Object
			var meta metav1.ListMeta
			err = retry(ctx, func(ctx context.Context) (err error) {
				page, meta, err = c.page(ctx, q, &options)
				return err
			})
			if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
				err = ErrRelist
			} else if err == nil {
				pages <- page
				if version, options.Continue = meta.ResourceVersion, meta.Continue; meta.Continue == "" {
					return
				}
			}
		}
	}()
	for page := range pages {
		visit(page)
	}
	return version, explainRead(err, "list", q.Kind.Resource.GroupResource())
}

// page fetches one, and sets the limit for the next.
func (c *Client) page(ctx context.Context, q Query, options *metav1.ListOptions) ([]*policies.Object, metav1.ListMeta, error) {
	if q.Whole {
		list, err := c.dynamic.Resource(q.Kind.Resource).Namespace(q.namespace()).List(ctx, *options)
		if err != nil {
			return nil, metav1.ListMeta{}, err
		}
		page := make([]*policies.Object, len(list.Items))
		for i := 0; i < len(page) && err == nil; i++ {
			page[i], err = FromUnstructured(&list.Items[i])
		}
		return page, metav1.ListMeta{ResourceVersion: list.GetResourceVersion(), Continue: list.GetContinue()}, err
	}
	list, err := c.metadata.Resource(q.Kind.Resource).Namespace(q.namespace()).List(ctx, *options)
	if err != nil {
		return nil, metav1.ListMeta{}, err
	}
	options.Limit = int64(min(max(pageBytes*len(list.Items)/max(list.Size(), 1), pageSize), maxPageSize))
	page := make([]*policies.Object, len(list.Items))
	for i := range page {
		page[i] = FromMetadata(q.Kind, list.Items[i].ObjectMeta)
	}
	return page, list.ListMeta, nil
}

// Rule returns an RBAC rule as it would be written in a Role.
func Rule(resource schema.GroupResource, verbs ...string) string {
	return fmt.Sprintf("{apiGroups: [%q], resources: [%s], verbs: [%s]}", resource.Group, resource.Resource, strings.Join(verbs, ", "))
}

func explainRead(err error, verb string, resource schema.GroupResource) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) && verb == "list" && strings.Contains(err.Error(), "at the cluster scope"):
		return fmt.Errorf("%w; add the rule %s to its ClusterRole, or pass -n to stay in one namespace", err, Rule(resource, "get", "list"))
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; add the rule %s to its role", err, Rule(resource, verb))
	}
	return fmt.Errorf("cannot %s %s: %w", verb, resource, err)
}
