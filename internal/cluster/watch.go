package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/metadrift/metadrift/policies"
)

// openTimeout is how long a watch may take to open before it counts as down.
const openTimeout = 2 * time.Second

// pageTimeout is how long after its latest page a list still counts as catching up.
const pageTimeout = 10 * time.Second

var errClosed = errors.New("was closed")

// Handler hears from a Watch. Its functions must not block.
type Handler struct {
	// Changed is called when an object comes, goes (now is nil), or changes in a way that a policy could see.
	// It is not called for the first list.
	Changed func(q Query, before, now *policies.Object)
	// Health is called when a watch fails, and with nil when it works again.
	Health func(q Query, err error)
}

// Watch keeps a copy of a query's objects. It stands in for an informer, which holds a whole list before it
// lets anything shrink the objects, and which does not say when its copy has stopped following the server.
//
// It resumes a watch that the server ended at the agreed time. After any other end it lists again, unless the server
// at once replays the last change: the server that answers next may have been restored from a backup, and would
// accept our resourceVersion and then send nothing.
type Watch struct {
	store
	client  *Client
	query   Query
	handler Handler
	stop    context.CancelFunc
	tried   chan struct{} // closed once the first try has worked or failed
	stopped chan struct{}
	pages   atomic.Int64 // listed so far
	// changedAt is when the copy last changed, or began or stopped following the server.
	changedAt atomic.Pointer[time.Time]

	delivered  bool                      // an event has come since the last list began; only for run
	last       *change                   // the latest since that list, if it may be replayed; only for run
	catchingUp atomic.Pointer[time.Time] // when the latest page came, during the first list after such a watch

	reporting sync.Mutex // keeps the calls of Health in order

	healthMu sync.RWMutex
	err      error
	version  string // to resume from; "" to list again
	abandon  context.CancelCauseFunc
}

// Watch starts a watch that runs until ctx ends or Stop is called.
func (c *Client) Watch(ctx context.Context, q Query, h Handler) *Watch {
	w := &Watch{
		store: store{keep: q.Kept()}, client: c, query: q, handler: h, tried: make(chan struct{}), stopped: make(chan struct{}),
		err: errors.New("not synced yet"), abandon: func(error) {},
	}
	w.changedAt.Store(new(time.Now()))
	ctx, w.stop = context.WithCancel(ctx)
	go w.run(ctx)
	return w
}

// Stop ends the watch, and returns once its handler will be called no more.
func (w *Watch) Stop() {
	w.stop()
	<-w.stopped
}

// Err returns why the copy cannot be trusted, or nil.
func (w *Watch) Err() error {
	w.healthMu.RLock()
	defer w.healthMu.RUnlock()
	return w.err
}

// CatchingUp reports whether a watch that had been working is in the middle of listing again. The server keeps only a
// minute or two of a busy kind's changes, so if we write much during a long list, the watch that follows it has expired.
// It is false for any further list, so that a watch which never opens holds nothing up.
func (w *Watch) CatchingUp() bool {
	page := w.catchingUp.Load()
	return page != nil && time.Since(*page) < pageTimeout
}

// Relist stops trusting the copy, for this reason, and lists again. A watch that is down checks the server anyway.
func (w *Watch) Relist(reason error) {
	w.reporting.Lock()
	defer w.reporting.Unlock()
	w.healthMu.RLock()
	abandon, down := w.abandon, w.err != nil
	w.healthMu.RUnlock()
	if !down {
		abandon(reason)
		w.setHealth(reason)
	}
}

func (w *Watch) resourceVersion() string {
	w.healthMu.RLock()
	defer w.healthMu.RUnlock()
	return w.version
}

func (w *Watch) setResourceVersion(version string) {
	w.healthMu.Lock()
	defer w.healthMu.Unlock()
	w.version = version
}

func (w *Watch) run(ctx context.Context) {
	defer close(w.stopped)
	first := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Cap: 10 * time.Second, Steps: math.MaxInt}
	for backoff := first; ctx.Err() == nil; {
		started := time.Now()
		err := w.try(ctx)
		if err == nil || ctx.Err() != nil {
			continue
		}
		w.setResourceVersion("")
		w.report(ctx, err)
		pause := backoff.Step()
		if time.Since(started) > 10*time.Second {
			backoff, pause = first, 0
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	w.healthMu.Lock()
	defer w.healthMu.Unlock()
	w.err = ctx.Err()
}

// try lists if it must, and then watches. It returns nil if the watch may be resumed.
func (w *Watch) try(ctx context.Context) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	w.healthMu.Lock()
	w.abandon = abandon
	resumable := w.err == nil && w.version != ""
	w.healthMu.Unlock()
	var err error
	var replay *change
	switch {
	case resumable:
	case w.last.isRecent():
		replay = w.last
		w.setResourceVersion(replay.after)
	default:
		w.last = nil
		err = w.list(ctx)
	}
	if err == nil {
		err = w.follow(ctx, abandon, replay)
	}
	if ctx.Err() != nil || err != nil && !errors.Is(err, errClosed) {
		w.last = nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// report sets the watch's health, unless the try that ctx belongs to has been abandoned.
func (w *Watch) report(ctx context.Context, err error) {
	w.reporting.Lock()
	defer w.reporting.Unlock()
	if ctx.Err() == nil {
		w.setHealth(err)
	}
}

func (w *Watch) setHealth(err error) {
	w.healthMu.Lock()
	before := w.err
	w.err = err
	if (before == nil) != (err == nil) {
		w.changedAt.Store(new(time.Now()))
	}
	w.healthMu.Unlock()
	first := !w.hasTried()
	if first {
		close(w.tried)
	}
	failed := err != nil && (first || before == nil || apierrors.ReasonForError(before) != apierrors.ReasonForError(err))
	recovered := err == nil && before != nil && !first
	if (failed || recovered) && w.handler.Health != nil {
		w.handler.Health(w.query, err)
	}
}

func (w *Watch) hasTried() bool {
	select {
	case <-w.tried:
		return true
	default:
		return false
	}
}

// follow watches until the server ends the watch. Its first event has to be replay, if that is given.
func (w *Watch) follow(ctx context.Context, abandon context.CancelCauseFunc, replay *change) error {
	q, seconds := w.query, 300+rand.Int64N(300)
	agreed, started := time.Duration(seconds)*time.Second, time.Now()
	overdue := time.AfterFunc(agreed+30*time.Second, func() { abandon(fmt.Errorf("the watch of %s went silent", q.Kind)) })
	defer overdue.Stop()
	if replay != nil {
		overdue.Reset(replayTimeout)
	}
	open := w.client.metadata.Resource(q.Kind.Resource).Namespace(q.namespace()).Watch
	if q.Whole {
		open = w.client.dynamic.Resource(q.Kind.Resource).Namespace(q.namespace()).Watch
	}
	opening, opened := context.WithCancel(ctx)
	slow := time.AfterFunc(openTimeout, func() { w.report(opening, fmt.Errorf("the server has not answered the watch of %s", q.Kind)) })
	events, err := open(ctx, metav1.ListOptions{
		ResourceVersion: w.resourceVersion(), AllowWatchBookmarks: true, TimeoutSeconds: &seconds, FieldSelector: q.fieldSelector(),
	})
	slow.Stop()
	opened()
	if err != nil {
		return w.explain(err)
	}
	defer events.Stop()
	if replay != nil {
		if err := replay.awaitReplay(ctx, events, q.Kind); err != nil {
			return err
		}
		overdue.Reset(agreed + 30*time.Second)
		w.setResourceVersion(replay.version)
	}
	lost := fmt.Errorf("the connection for the watch of %s %w", q.Kind, errClosed)
	// For a connection that was closed without an answer, client-go returns no error, but a watch that has ended.
	select {
	case event, ok := <-events.ResultChan():
		if !ok {
			return lost
		}
		if err := w.handle(event); err != nil {
			return w.explain(err)
		}
	default:
	}
	w.report(ctx, nil)
	for event := range events.ResultChan() {
		if err := w.handle(event); err != nil {
			return w.explain(err)
		}
	}
	// The server ends a watch at the agreed time, and its last bookmark comes two seconds before.
	if time.Since(started) < agreed-5*time.Second {
		return lost
	}
	return nil
}

func (w *Watch) explain(err error) error {
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		return fmt.Errorf("the watch of %s expired", w.query.Kind)
	}
	return explainRead(err, "watch", w.query)
}

// list replaces the copy a page at a time, so that two whole copies never exist.
func (w *Watch) list(ctx context.Context) error {
	listed, catchingUp := w.beginList(), w.delivered
	w.delivered = false
	defer w.catchingUp.Store(nil)
	version, err := w.client.list(ctx, w.query, func(page []*policies.Object) {
		w.pages.Add(1)
		if catchingUp {
			w.catchingUp.Store(new(time.Now()))
		}
		for _, o := range page {
			before, changed := w.put(o, always)
			if changed && listed {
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
	w.setResourceVersion(version)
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
	w.delivered = true
	if event.Type != watch.Bookmark {
		w.last = &change{after: w.resourceVersion(), uid: o.UID, version: o.ResourceVersion, seen: time.Now()}
	}
	w.setResourceVersion(o.ResourceVersion)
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

// advance takes an object as a request of ours has found or left it, so that the copy need not wait for the event.
func (w *Watch) advance(o *policies.Object) {
	if before, changed := w.put(o, onlyIfNewer); changed {
		w.changed(before, o)
	}
}

func (w *Watch) changed(before, now *policies.Object) {
	w.changedAt.Store(new(time.Now()))
	if w.handler.Changed != nil {
		w.handler.Changed(w.query, before, now)
	}
}
