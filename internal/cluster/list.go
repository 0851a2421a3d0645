package cluster

import (
	"bytes"
	"context"
	"errors"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/internal/kubeproto"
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
	var answer bytes.Buffer // One for all pages, whose bytes would otherwise be a third of a list's garbage.
	for {
		var p page
		err := retry(ctx, func(ctx context.Context) (err error) {
			p, err = c.fetchPage(ctx, q, options, &answer)
			return err
		})
		switch {
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
			return "", ErrRelist
		case err != nil:
			return "", err
		}
		if count, ok := ctx.Value(countKey{}).(func(int)); ok && options.Continue == "" && (p.Continue == "" || p.RemainingItemCount != nil) {
			count(len(p.objects) + int(ptr.Deref(p.RemainingItemCount, 0)))
		}
		pages <- p.objects
		if p.Continue == "" {
			return p.ResourceVersion, nil
		}
		options.Continue, options.Limit = p.Continue, pageSize
		if p.bytes > 0 {
			options.Limit = int64(min(max(pageBytes*len(p.objects)/p.bytes, pageSize), maxPageSize))
		}
	}
}

// page is the answer to one list request.
type page struct {
	metav1.ListMeta
	objects []*policies.Object
	bytes   int // in protobuf; 0 for JSON, whose pages stay small because they take many times their size once parsed
}

func (c *Client) fetchPage(ctx context.Context, q Query, options metav1.ListOptions, answer *bytes.Buffer) (page, error) {
	if !q.Whole {
		return c.metadataPage(ctx, q, options)
	}
	if p, err := c.protobuf.page(ctx, q, options, answer); !errors.Is(err, kubeproto.ErrNeedsJSON) {
		return p, err
	}
	return c.jsonPage(ctx, q, options)
}

func (c *Client) metadataPage(ctx context.Context, q Query, options metav1.ListOptions) (page, error) {
	list, err := c.metadata.Resource(q.Kind.Resource).Namespace(q.namespace()).List(ctx, options)
	if err != nil {
		return page{}, err
	}
	objects := make([]*policies.Object, len(list.Items))
	for i := range objects {
		objects[i] = FromMetadata(q.Kind, list.Items[i].ObjectMeta)
	}
	return page{list.ListMeta, objects, list.Size()}, nil
}

func (c *Client) jsonPage(ctx context.Context, q Query, options metav1.ListOptions) (page, error) {
	list, err := c.dynamic.Resource(q.Kind.Resource).Namespace(q.namespace()).List(ctx, options)
	if err != nil {
		return page{}, err
	}
	objects, kept := make([]*policies.Object, len(list.Items)), q.Kept()
	for i := 0; i < len(objects) && err == nil; i++ {
		if objects[i], err = FromUnstructured(&list.Items[i]); err == nil && objects[i].Body != nil {
			objects[i].Body = kept.Keep(objects[i].Body)
		}
	}
	meta := metav1.ListMeta{ResourceVersion: list.GetResourceVersion(), Continue: list.GetContinue(), RemainingItemCount: list.GetRemainingItemCount()}
	return page{ListMeta: meta, objects: objects}, err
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
