package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Cache is a set of watches, one for each kind. A nil Cache watches nothing.
type Cache struct {
	client  *Client
	handler Handler

	mu      sync.RWMutex
	watches map[Kind]*Watch
}

// Follow starts and stops watches so that there is one for each query. No two may have the same kind.
func (c *Cache) Follow(ctx context.Context, queries []Query) {
	if c == nil {
		return
	}
	c.mu.Lock()
	unwanted := c.watches
	c.watches = map[Kind]*Watch{}
	for _, q := range queries {
		if w := unwanted[q.Kind]; w != nil && w.query == q {
			c.watches[q.Kind] = w
			delete(unwanted, q.Kind)
		} else {
			c.watches[q.Kind] = c.client.Watch(ctx, q, c.handler)
		}
	}
	c.mu.Unlock()
	for _, w := range unwanted {
		w.Stop()
	}
}

// Close stops every watch, and waits for them.
func (c *Cache) Close() { c.Follow(context.Background(), nil) }

// Watch returns the watch on a kind, or nil.
func (c *Cache) Watch(kind Kind) *Watch {
	if c == nil {
		return nil
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.watches[kind]
}

// Serving returns the watch that has all of a query's objects and is following the server, or nil. It never waits.
func (c *Cache) Serving(q Query) *Watch {
	w := c.Watch(q.Kind)
	if w == nil || w.Err() != nil || q.Node != "" {
		return nil
	}
	lacksBody := w.query.With(q) != w.query
	otherNamespace := w.query.namespace() != "" && w.query.namespace() != q.namespace()
	if lacksBody || otherNamespace {
		return nil
	}
	return w
}

// Await waits until the watch on a kind, if it is new, has listed or failed to. It makes Progress while pages
// keep arriving, and reports whether it had to wait.
func (c *Cache) Await(ctx context.Context, kind Kind) (waited bool) {
	w := c.Watch(kind)
	if w == nil || w.hasTried() {
		return false
	}
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for pages := w.pages.Load(); ; {
		select {
		case <-w.tried:
			return true
		case <-w.stopped:
			return true
		case <-ctx.Done():
			return true
		case <-tick.C:
		}
		if now := w.pages.Load(); now != pages {
			pages = now
			Progress(ctx)
		}
	}
}

// Confirm spends one small request to learn that the server is there, and is not behind the watch that
// serves a query. If it is not so, no watch can be trusted, and all of them list again.
func (c *Cache) Confirm(ctx context.Context, q Query) error {
	w := c.Serving(q)
	if w == nil {
		return nil
	}
	ours := w.resourceVersion()
	// Any list gives the server's resourceVersion. One for a single name in one namespace costs it a single key.
	probe := Query{Kind: q.Kind, Namespace: cmp.Or(q.Namespace, metav1.NamespaceDefault), Name: "metadrift-probe"}
	options := metav1.ListOptions{FieldSelector: probe.fieldSelector(), Limit: 1}
	var list *metav1.PartialObjectMetadataList
	err := retry(ctx, func(ctx context.Context) (err error) {
		list, err = c.client.metadata.Resource(q.Kind.Resource).Namespace(probe.namespace()).List(ctx, options)
		return err
	})
	err = explainRead(err, "list", q)
	switch {
	case err == nil:
		// An aggregated API's versions need not be comparable, and then say nothing.
		order, incomparable := resourceversion.CompareResourceVersion(list.ResourceVersion, ours)
		if incomparable == nil && order < 0 {
			c.relist(fmt.Errorf("the server went back from resourceVersion %s to %s, as after a restore of etcd", ours, list.ResourceVersion))
		}
	case apierrors.IsBadRequest(err): // An aggregated API need not know field selectors.
		return nil
	case errors.Is(context.Cause(ctx), context.Canceled), errors.As(err, new(apierrors.APIStatus)):
		// We gave up, or the server answered. Neither says anything against the watch.
	case ctx.Err() != nil:
		w.Relist(context.Cause(ctx))
	default:
		c.relist(err)
	}
	return err
}

func (c *Cache) relist(reason error) {
	c.mu.RLock()
	watches := slices.Collect(maps.Values(c.watches))
	c.mu.RUnlock()
	for _, w := range watches {
		w.Relist(reason)
	}
}
