// Package cluster reads a Kubernetes cluster: it discovers kinds, and lists, gets and watches objects.
package cluster

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/internal/fieldpath"
	"github.com/metadrift/metadrift/policies"
)

// Client reads a live cluster. It is safe for concurrent use.
type Client struct {
	config   *rest.Config
	http     *http.Client
	metadata metadata.Interface
	dynamic  dynamic.Interface
	protobuf *protobufLister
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
	if c.protobuf, err = newProtobufLister(config, c.http); err != nil {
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
		return nil, ExplainConnection(c.config.Host, err)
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

// NodeKind is the one kind that has taints.
var NodeKind = schema.GroupKind{Kind: "Node"}

// Query is the objects of one kind, in one namespace or in all.
type Query struct {
	Kind      Kind
	Namespace string
	Name      string // if set, only this object
	Whole     bool   // with Body
	// Fields, if set, are all of the Body that is needed, as paths with commas between. Neither a list nor a watch keeps more.
	Fields string
	// Node, if set, keeps a list of Pods to those that are bound to this Node and have not ended.
	Node string
}

// WithKeys returns a query that has every key of its objects, which for Nodes takes more than their metadata.
func (q Query) WithKeys() Query {
	if q.Kind.ID() != NodeKind {
		return q
	}
	return q.With(Query{Whole: true, Fields: policies.TaintsPath})
}

// BeyondKeys reports whether a query reads more than metadata and taints.
func (q Query) BeyondKeys() bool {
	return q.Whole && (q.Kind.ID() != NodeKind || q.Fields != policies.TaintsPath)
}

// With returns a query that also has all of the Body that another needs.
func (q Query) With(other Query) Query {
	switch {
	case !other.Whole, q.Whole && (q.Fields == "" || q.Fields == other.Fields):
	case !q.Whole || other.Fields == "":
		q.Whole, q.Fields = true, other.Fields
	default:
		q.Fields = strings.Join(fieldpath.Union(strings.Split(q.Fields, ","), strings.Split(other.Fields, ",")), ",")
	}
	return q
}

// Kept returns the fields of a Body that are needed.
func (q Query) Kept() fieldpath.Tree { return fieldpath.NewTree(strings.Split(q.Fields, ",")) }

func (q Query) namespace() string {
	if q.Kind.Namespaced {
		return q.Namespace
	}
	return ""
}

func (q Query) fieldSelector() string {
	if q.Node != "" {
		return fields.AndSelectors(fields.OneTermEqualSelector("spec.nodeName", q.Node),
			fields.OneTermNotEqualSelector("status.phase", "Succeeded"), fields.OneTermNotEqualSelector("status.phase", "Failed")).String()
	}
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
	malformed := len(content.IsPathSegmentName(name))+len(content.IsPathSegmentName(q.namespace())) > 0
	if name == "" || q.Kind.Namespaced && q.Namespace == "" || malformed {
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
	return o, explainRead(err, "get", q)
}
