package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/metadrift/metadrift/policies"
)

// Handler hears from a Watch. Its functions must not block.
type Handler struct {
	// Changed is called when an object comes, goes (now is nil), or changes in a way that a policy could see.
	// It is not called for the first list.
	Changed func(q Query, before, now *policies.Object)
	// Health is called when a watch fails, and with nil when it works again.
	Health func(q Query, err error)
}

// Watch keeps a copy of a query's objects. It stands in for an informer, which
// holds a whole list before it lets anything shrink the objects, and which does
// not say when its copy has stopped following the server.
type Watch struct {
	*store
	client  *Client
	query   Query
	handler Handler
	stop    context.CancelFunc
	settled chan struct{} // closed once the first try has worked or failed
	version string        // to resume from; "" to list again
}

// Watch starts a watch that runs until ctx ends or Stop is called.
func (c *Client) Watch(ctx context.Context, q Query, h Handler) *Watch {
	w := &Watch{store: &store{err: errors.New("not synced yet")}, client: c, query: q, handler: h, settled: make(chan struct{})}
	ctx, w.stop = context.WithCancel(ctx)
	go w.run(ctx)
	return w
}

// Stop ends the watch.
func (w *Watch) Stop() { w.stop() }

// Wait waits for the first try, and then returns why the copy cannot be trusted, or nil.
func (w *Watch) Wait(ctx context.Context) error {
	select {
	case <-w.settled:
		return w.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *Watch) run(ctx context.Context) {
	for pause := time.Duration(0); ctx.Err() == nil; {
		started := time.Now()
		err := w.follow(ctx)
		if errors.Is(err, ErrRelist) || apierrors.IsNotFound(err) {
			w.version = ""
		}
		if err != nil && ctx.Err() == nil {
			w.report(err)
		}
		// Even a clean end is waited on if it came at once, so that a confused proxy is not hammered.
		pause = min(max(2*pause, 100*time.Millisecond), 10*time.Second)
		if time.Since(started) > 10*time.Second {
			pause = 0
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(pause, 0.2)):
		}
	}
	_ = w.setErr(ctx.Err()) // What it was before no longer matters.
	w.settle()
}

func (w *Watch) settle() (first bool) {
	select {
	case <-w.settled:
		return false
	default:
		close(w.settled)
		return true
	}
}

func (w *Watch) report(err error) {
	before := w.setErr(err)
	first := w.settle()
	failed := err != nil && (first || before == nil || apierrors.ReasonForError(before) != apierrors.ReasonForError(err))
	recovered := err == nil && before != nil && !first
	if (failed || recovered) && w.handler.Health != nil {
		w.handler.Health(w.query, err)
	}
}

// follow lists if it must, and then watches until the server ends the watch.
func (w *Watch) follow(ctx context.Context) error {
	if w.version == "" {
		if err := w.relist(ctx); err != nil {
			return err
		}
	}
	q, seconds := w.query, 300+rand.Int64N(300)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds+30)*time.Second)
	defer cancel()
	start := w.client.metadata.Resource(q.Kind.Resource).Namespace(q.namespace()).Watch
	if q.Whole {
		start = w.client.dynamic.Resource(q.Kind.Resource).Namespace(q.namespace()).Watch
	}
	events, err := start(ctx, metav1.ListOptions{
		ResourceVersion: w.version, AllowWatchBookmarks: true, TimeoutSeconds: &seconds, FieldSelector: q.fieldSelector(),
	})
	if err != nil {
		return w.explain(err)
	}
	defer events.Stop()
	w.report(nil)
	for event := range events.ResultChan() {
		if err := w.handle(event); err != nil {
			return w.explain(err)
		}
	}
	return nil
}

func (w *Watch) explain(err error) error {
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		return fmt.Errorf("the watch of %s expired: %w", w.query.Kind, ErrRelist)
	}
	return explainRead(err, "watch", w.query.Kind.Resource.GroupResource())
}

// relist replaces the copy a page at a time, so that two whole copies never exist.
func (w *Watch) relist(ctx context.Context) error {
	listed := w.beginList()
	version, err := w.client.list(ctx, w.query, func(page []*policies.Object) {
		for _, o := range page {
			if before, changed := w.put(o, always); changed && listed {
				w.changed(before, o)
			}
		}
	})
	if err != nil {
		return err
	}
	for _, gone := range w.endList() {
		w.changed(gone, nil)
	}
	w.version = version
	return nil
}

func (w *Watch) handle(event watch.Event) error {
	var o *policies.Object
	var err error
	switch raw := event.Object.(type) {
	case *metav1.PartialObjectMetadata:
		o = FromMetadata(w.query.Kind, raw.ObjectMeta)
	case *unstructured.Unstructured:
		if event.Type != watch.Error {
			o, err = FromUnstructured(raw)
		}
	}
	if o == nil {
		return errors.Join(err, apierrors.FromObject(event.Object))
	}
	w.version = o.ResourceVersion
	switch event.Type {
	case watch.Bookmark:
	case watch.Deleted:
		if before := w.remove(o); before != nil {
			w.changed(before, nil)
		}
	default:
		if before, changed := w.put(o, unlessOlder); changed {
			w.changed(before, o)
		}
	}
	return nil
}

// Wrote takes the metadata that a write of ours returned, so that the copy need not wait for the event.
func (w *Watch) Wrote(latest *policies.Object) {
	o := *latest
	if before, changed := w.put(&o, onlyIfNewer); changed {
		w.changed(before, &o)
	}
}

func (w *Watch) changed(before, now *policies.Object) {
	if w.handler.Changed != nil {
		w.handler.Changed(w.query, before, now)
	}
}
