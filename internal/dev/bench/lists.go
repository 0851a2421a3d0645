package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// lists has each Node count its Pods. With five times as many of both, the work would be 25 times as much if it were their product.
func (b *bench) lists() {
	fmt.Println("\nEach Node counts its Pods")
	nodes := b.Client.CoreV1().Nodes()
	defer b.setNodes(0)
	var clean []result
	var bare result
	for _, n := range []int{b.objects / 10, b.objects / 2} {
		namespace := fmt.Sprint("pods-of-", n)
		b.fillPods(namespace, 10*n, n)
		b.setNodes(n)
		source := b.source(sandbox.Policies("kinds: Node",
			`labels: {pods: {expr: "string(size(list('Pod', '`+namespace+`', {'spec.nodeName': object.metadata.name})))"}}`))
		row(fmt.Sprintf("sync, with %d Pods", 10*n), n, b.process(b.program, "sync", source))
		counted, err := nodes.List(b.ctx, metav1.ListOptions{LabelSelector: "pods=10"})
		sandbox.Must(b.t, err)
		atLeast("share of the Nodes with the right count", float64(len(counted.Items))/float64(n), 1)
		r := b.besideBaseline("a clean diff", n, func() result { return b.process(b.program, "diff", source) },
			func() result { return b.barePods(namespace) })
		row("a bare protobuf list of the Pods", 10*n, r[1])
		clean, bare = append(clean, r[0]), r[1]
		row("the daemon, to its first sweep", n, b.untilReady(source))
	}
	ratio(clean[1], clean[0]).atMost("the larger diff, in times the smaller one's time", 7.5)
	ratio(clean[1], bare).atMost("the larger diff, in times the bare list's time", 1.5)
}

// setNodes replaces all Nodes with n new ones.
func (b *bench) setNodes(n int) {
	nodes := b.Client.CoreV1().Nodes()
	sandbox.Must(b.t, nodes.DeleteCollection(b.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	b.inParallel(n, func(i int) error {
		_, err := nodes.Create(b.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name(i)}}, metav1.CreateOptions{})
		return err
	})
}

// barePods lists Pods in one request, with client-go's own types and a client that is already connected.
func (b *bench) barePods(namespace string) result {
	request := b.Client.CoreV1().RESTClient().Get().Namespace(namespace).Resource("pods").
		SetHeader("Accept", runtime.ContentTypeProtobuf)
	return b.timed(func() float64 {
		sandbox.Must(b.t, request.Do(b.ctx).Into(&corev1.PodList{}))
		return 0
	})
}
