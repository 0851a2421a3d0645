package sandbox

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// Follow calls visit with the objects of a kind that a label selector matches, and then, until t ends, with
// every state that the server stores, in order. before is nil for a new object, and after for a deleted one.
func (a Actor) Follow(kind, selector string, visit func(before, after *unstructured.Unstructured)) {
	a.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	a.t.Cleanup(func() {
		cancel()
		following.Wait()
	})
	resource := a.Dynamic.Resource(a.Kind(kind).Resource)
	list, err := resource.List(ctx, metav1.ListOptions{LabelSelector: selector})
	Must(a.t, err)
	last := map[cache.ObjectName]*unstructured.Unstructured{}
	for i := range list.Items {
		last[cache.MetaObjectToName(&list.Items[i])] = &list.Items[i]
		visit(nil, &list.Items[i])
	}
	events, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			return resource.Watch(ctx, options)
		},
	})
	Must(a.t, err)
	following.Go(func() {
		for event := range events.ResultChan() {
			after, ok := event.Object.(*unstructured.Unstructured)
			if !ok {
				return // It has fallen too far behind. Whoever waits for a later state will give up.
			}
			name := cache.MetaObjectToName(after)
			if event.Type == watch.Deleted {
				after = nil
			}
			visit(last[name], after)
			last[name] = after
		}
	})
}
