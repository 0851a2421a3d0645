package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/names"
)

type daemon struct{ *sandbox.Process }

func (b *bench) daemon(source string, flags ...string) daemon {
	return daemon{b.start(b.program, append([]string{"run", source, "--listen=", "--state-namespace=default"}, flags...)...)}
}

func (d daemon) sweeps() int { return strings.Count(d.Output(), `"sweep finished"`) }

func (b *bench) awaitSweeps(d daemon, n int) {
	b.waitFor(d.Process, 100*time.Millisecond, func() bool { return d.sweeps() >= n })
}

func milliseconds(since time.Time) float64 { return time.Since(since).Seconds() * 1000 }

func (b *bench) latency() {
	fmt.Println("\nFrom a Node's creation to its labels, and with the startup taint, until it has its label and its taint and is let in")
	const nodePolicy = "target: {kinds: Node}, labels: {role: worker}"
	const taintPolicy = `target: {kinds: Node, names: "startup-*"}, taints: {"dedicated:NoSchedule": gpu}`
	inMain := func(value string) string {
		return "target: {kinds: cm, namespaces: main}, labels: {team: " + value + "}"
	}
	b.sync("main", teamPolicy(b.nextValue()))
	source := b.policies(nodePolicy, taintPolicy, inMain(b.currentValue()))
	d := b.daemon(source)
	defer d.Kill()
	b.awaitSweeps(d, 1)
	nodes := b.Client.CoreV1().Nodes()
	sandbox.Must(b.t, nodes.DeleteCollection(b.ctx, metav1.DeleteOptions{}, metav1.ListOptions{})) // from an earlier measurement
	events, err := nodes.Watch(b.ctx,
		metav1.ListOptions{LabelSelector: "role=worker", ResourceVersion: "0", TimeoutSeconds: new(int64(600))})
	sandbox.Must(b.t, err)
	defer events.Stop()
	startup := corev1.Taint{Key: names.StartupTaints[0], Effect: corev1.TaintEffectNoSchedule}
	register := func(name string, taints ...corev1.Taint) float64 {
		_, err := nodes.Create(b.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Taints: taints}}, metav1.CreateOptions{})
		sandbox.Must(b.t, err)
		created := time.Now()
		for event := range events.ResultChan() {
			if node, ok := event.Object.(*corev1.Node); ok && node.Name == name && !slices.Contains(node.Spec.Taints, startup) {
				return milliseconds(created)
			}
		}
		b.t.Fatalf("Node %s never got its label", name)
		return 0
	}
	var idle, patches, busy, idleLifts, busyLifts []float64
	reads := func() float64 { return b.requests(`verb="LIST"`) + b.requests(`verb="GET"`, `resource="nodes"`) }
	readsBefore := reads()
	for i := range 100 {
		idle, idleLifts = append(idle, register(name(i))), append(idleLifts, register("startup-"+name(i), startup))
		start := time.Now()
		_, err := nodes.Patch(b.ctx, name(i), types.MergePatchType, []byte(`{"metadata":{"labels":{"other":"v"}}}`), metav1.PatchOptions{})
		sandbox.Must(b.t, err)
		patches = append(patches, milliseconds(start))
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Printf("  median %.1f ms; one bare patch %.1f ms\n", median(idle), median(patches))
	atMost("median, in bare patches", median(idle)/median(patches), 2)
	atMost("p95, ms", p95(idle), 100)
	atMost("p95 with the startup taint, ms", p95(idleLifts), 100)
	atMost("lists, and reads of a Node, meanwhile", reads()-readsBefore, 0)

	lists := b.requests(`verb="LIST"`)
	sandbox.Must(b.t, d.Signal(syscall.SIGHUP))
	b.awaitSweeps(d, 2)
	atMost("requests for each kind in the daemon's clean sweep", (b.requests(`verb="LIST"`)-lists)/2, 1)

	sandbox.Must(b.t, os.Rename(filepath.Join(b.policies(nodePolicy, taintPolicy, inMain(b.nextValue())), "p.yaml"), filepath.Join(source, "p.yaml")))
	sandbox.Must(b.t, d.Signal(syscall.SIGHUP))
	sandbox.Eventually(b.t, "the new revision is in force", func() bool { return strings.Count(d.Output(), `"msg":"new revision"`) == 2 })
	for i := 0; len(busy) == 0 || d.sweeps() == 2; i++ {
		busy, busyLifts = append(busy, register("busy-"+name(i))), append(busyLifts, register("startup-busy-"+name(i), startup))
		time.Sleep(100 * time.Millisecond)
	}
	atMost(fmt.Sprintf("p95 of %d Nodes during a back-fill of %d, ms", len(busy), b.objects), p95(busy), 250)
	atMost("the same with the startup taint, ms", p95(busyLifts), 100)
}
