package cluster

import (
	"context"
	"slices"
	"sync"

	"github.com/metadrift/metadrift/policies"
)

// Cache reads from watches, and from the server wherever there is none or it has
// stopped following. So nothing that it returns comes from an unsynced copy.
type Cache struct {
	client  *Client
	handler Handler

	mu      sync.RWMutex
	watches map[Kind]*Watch
}

// NewCache returns a cache that watches nothing yet.
func NewCache(client *Client, h Handler) *Cache { return &Cache{client: client, handler: h} }

// Follow starts and stops watches so that there is one for each query. No two may have the same kind.
func (c *Cache) Follow(ctx context.Context, queries []Query) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := map[Kind]*Watch{}
	for kind, w := range c.watches {
		if slices.Contains(queries, w.query) {
			next[kind] = w
		} else {
			w.Stop()
		}
	}
	for _, q := range queries {
		if next[q.Kind] == nil {
			next[q.Kind] = c.client.Watch(ctx, q, c.handler)
		}
	}
	c.watches = next
}

// Watch returns the watch on a kind, or nil.
func (c *Cache) Watch(kind Kind) *Watch {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.watches[kind]
}

func (c *Cache) serving(ctx context.Context, q Query) *Watch {
	w := c.Watch(q.Kind)
	if w == nil || q.Whole && !w.query.Whole || w.query.namespace() != "" && w.query.namespace() != q.namespace() || w.Wait(ctx) != nil {
		return nil
	}
	return w
}

// List calls visit with each page of objects.
func (c *Cache) List(ctx context.Context, q Query, visit func([]*policies.Object)) error {
	w := c.serving(ctx, q)
	if w == nil {
		return c.client.List(ctx, q, visit)
	}
	for page := range slices.Chunk(w.Objects(q.namespace()), pageSize) {
		visit(page)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// Get returns an object, or nil if it does not exist.
func (c *Cache) Get(ctx context.Context, q Query, name string) (*policies.Object, error) {
	if w := c.serving(ctx, q); w != nil {
		return w.Get(q.namespace(), name), nil
	}
	return c.client.Get(ctx, q, name)
}
