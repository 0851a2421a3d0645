package main

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// preserve remembers 10 labels on each of many Nodes, while some of them keep changing, and then puts them all back.
func (b *bench) preserve() {
	n, nodes := b.objects/2, b.Client.CoreV1().Nodes()
	fmt.Printf("\n10 labels are preserved on each of %d Nodes\n", n)
	deleteAll := func() { sandbox.Must(b.t, nodes.DeleteCollection(b.ctx, metav1.DeleteOptions{}, metav1.ListOptions{})) }
	deleteAll()
	defer deleteAll()
	b.inParallel(n, func(i int) error {
		labels := map[string]string{"kubernetes.io/hostname": name(i)}
		for k := range 10 {
			labels[fmt.Sprint("hand.example.com/key-", k)] = fmt.Sprintf("%s-%d", name(i), k)
		}
		_, err := nodes.Create(b.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name(i), Labels: labels}}, metav1.CreateOptions{})
		return err
	})
	relabel := func(count int, labels string) {
		b.inParallel(count, func(i int) error {
			_, err := nodes.Patch(b.ctx, name(i), types.MergePatchType, []byte(`{"metadata":{"labels":`+labels+`}}`), metav1.PatchOptions{})
			return err
		})
	}
	writes := b.valueWrites()
	sourceOf := func(spec string) string {
		return b.source(sandbox.Policies("kinds: Node", spec))
	}
	settled := func(source string) daemon {
		d := b.daemon(source)
		b.awaitSweeps(d, 1)
		sandbox.Must(b.t, d.Signal(syscall.SIGHUP))
		b.awaitSweeps(d, 2)
		time.Sleep(3 * time.Second) // for its flush
		return d
	}
	plain := settled(sourceOf("require: {labels: kubernetes.io/hostname}"))
	without := plain.PeakMiB()
	plain.Kill()

	source := sourceOf("preserve: {labels: 'hand.example.com/*', identity: name}")
	d := settled(source)
	defer d.Kill()
	fmt.Printf("  the daemon's peak is %.0f MiB, and %.0f MiB without preserve\n", d.PeakMiB(), without)
	atMost("KiB for each Node", (d.PeakMiB()-without)*1024/float64(n), 8)
	atMost("ledger writes to remember them all", writes(), 64)

	const churn = 2 * time.Minute
	changes := 0
	for end := time.Now().Add(churn); time.Now().Before(end); time.Sleep(time.Second) {
		relabel(1, `{"hand.example.com/key-0":"`+b.nextValue()+`"}`)
		changes++
	}
	atMost(fmt.Sprintf("ledger writes a minute, while one value changes %d times in %s", changes, churn), writes()/churn.Minutes(), 4)
	for end := time.Now().Add(churn); time.Now().Before(end); time.Sleep(time.Second) {
		relabel(n/50, `{"hand.example.com/key-0":"`+b.nextValue()+`"}`)
	}
	atMost(fmt.Sprintf("the same while one changes each second on each of %d Nodes", n/50), writes()/churn.Minutes(), 60)

	sandbox.Must(b.t, d.Signal(syscall.SIGTERM))
	<-d.Done()
	relabel(n, "null")
	row("sync puts them all back", n, b.process(b.program, "sync", source, "--state-namespace=default"))
	size := 0
	for _, m := range b.valueConfigMaps() {
		size += len(m.BinaryData["values.json.gz"])
	}
	fmt.Printf("  they take %d KiB in the ledger\n", size>>10)
}

func (b *bench) valueConfigMaps() (found []corev1.ConfigMap) {
	list, err := b.Client.CoreV1().ConfigMaps("default").List(b.ctx, metav1.ListOptions{})
	sandbox.Must(b.t, err)
	for _, m := range list.Items {
		if strings.Contains(m.Name, "-ledger-values-") {
			found = append(found, m)
		}
	}
	return found
}

// valueWrites returns what counts the updates of ConfigMaps since it was last called. A few are of the daemon's state.
func (b *bench) valueWrites() func() float64 {
	last := b.requests(configMaps, `verb="PUT"`)
	return func() float64 {
		before := last
		last = b.requests(configMaps, `verb="PUT"`)
		return last - before
	}
}
