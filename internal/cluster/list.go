package cluster

import (
	"context"
	"errors"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/policies"
)

// A list starts with pages of pageSize, and takes larger ones if the objects are small:
// the server's cost for each page grows with the length of the whole list.
const (
	pageSize    = 500
	maxPageSize = 5000
	pageBytes   = 2 << 20
)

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

type countKey struct{}

// WithCount returns a context whose list calls count with how many objects it will have, if the server says.
func WithCount(ctx context.Context, count func(objects int)) context.Context {
	return context.WithValue(ctx, countKey{}, count)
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
		version, err = c.fetchPages(ctx, q, pages)
	}()
	for page := range pages {
		visit(page)
	}
	return version, explainRead(err, "list", q)
}

func (c *Client) fetchPages(ctx context.Context, q Query, pages chan<- []*policies.Object) (version string, err error) {
	if err := q.check(); err != nil {
		return "", err
	}
	options := metav1.ListOptions{Limit: pageSize, FieldSelector: q.fieldSelector()}
	for {
		var page []*policies.Object
		var meta metav1.ListMeta
		err := retry(ctx, func(ctx context.Context) (err error) {
			page, meta, err = c.page(ctx, q, &options)
			return err
		})
		switch {
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
			return "", ErrRelist
		case err != nil:
			return "", err
		}
		if count, ok := ctx.Value(countKey{}).(func(int)); ok && options.Continue == "" && (meta.Continue == "" || meta.RemainingItemCount != nil) {
			count(len(page) + int(ptr.Deref(meta.RemainingItemCount, 0)))
		}
		pages <- page
		if meta.Continue == "" {
			return meta.ResourceVersion, nil
		}
		options.Continue = meta.Continue
	}
}

// page fetches one, and sets the limit for the next.
func (c *Client) page(ctx context.Context, q Query, options *metav1.ListOptions) ([]*policies.Object, metav1.ListMeta, error) {
	if q.Whole {
		list, err := c.dynamic.Resource(q.Kind.Resource).Namespace(q.namespace()).List(ctx, *options)
		if err != nil {
			return nil, metav1.ListMeta{}, err
		}
		page := make([]*policies.Object, len(list.Items))
		kept := q.Kept()
		for i := 0; i < len(page) && err == nil; i++ {
			if page[i], err = FromUnstructured(&list.Items[i]); err == nil && page[i].Body != nil {
				page[i].Body = kept.Keep(page[i].Body)
			}
		}
		return page, metav1.ListMeta{
			ResourceVersion: list.GetResourceVersion(), Continue: list.GetContinue(), RemainingItemCount: list.GetRemainingItemCount(),
		}, err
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

// inPages calls visit with the objects, a page at a time, so that they need not all be in memory at once.
func inPages(ctx context.Context, objects iter.Seq[*policies.Object], visit func([]*policies.Object)) error {
	var page []*policies.Object
	for o := range objects {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if page = append(page, o); len(page) == pageSize {
			visit(page)
			page = nil
		}
	}
	if len(page) > 0 {
		visit(page)
	}
	return nil
}
