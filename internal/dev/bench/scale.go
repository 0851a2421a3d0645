package main

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// fillSmall makes a namespace of ConfigMaps with no data, so that the server can hold a million. Each has a label of its own.
func (b *bench) fillSmall(namespace string, n int) {
	b.fill(namespace, 1, metav1.ObjectMeta{})
	template, err := b.Client.CoreV1().ConfigMaps(namespace).Get(b.ctx, name(0), metav1.GetOptions{})
	sandbox.Must(b.t, err)
	template.TypeMeta, template.Data = metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, nil
	b.seed("configmaps", n-1, func(i int) sandbox.Seeded {
		m := template.DeepCopy()
		m.Name, m.Labels["app"] = name(i+1), name(i+1)
		return m
	})
}

// footprint is the peak memory of the daemon on the objects of one kind in a namespace.
type footprint struct{ backfill, idle result }

func (b *bench) footprintOf(kind, namespace string, n int) (f footprint) {
	source := b.source(sandbox.Policies("kinds: "+kind, teamPolicy(b.nextValue())))
	f.backfill = b.untilReady(source, "-n", namespace)
	row("the daemon repairs every "+kind, n, f.backfill)
	f.idle = b.resident(source, "-n", namespace)
	row("it starts, and sweeps twice", n, f.idle)
	return f
}

// kibEach is what each further object costs, from the footprints on two numbers of objects.
func kibEach(small, large footprint, more int) (idle, backfill float64) {
	each := func(a, b result) float64 { return (b.peakMiB - a.peakMiB) * 1024 / float64(more) }
	return each(small.idle, large.idle), each(small.backfill, large.backfill)
}

// backfill is the worst case for memory: every object waits for its repair. Each case runs once, as it takes minutes.
func (b *bench) backfill() {
	fmt.Println("\nA back-fill")
	objects := 10 * b.objects
	b.fillSmall("backfill", objects)
	idle, backfill := kibEach(b.footprintOf("ConfigMap", "main", b.objects), b.footprintOf("ConfigMap", "backfill", objects), objects-b.objects)
	atMost("KiB for each object, idle", idle, 0.6)
	atMost("the same in a back-fill", backfill, 0.72)
	sync := b.sync("backfill", teamPolicy(b.nextValue()))
	row("metadrift sync", objects, sync)
	atMost("its MiB", sync.peakMiB, 128)
}

// pods is backfill for objects with the metadata of running Pods.
func (b *bench) pods() {
	fmt.Println("\nRunning Pods")
	few, many := b.objects, 5*b.objects
	b.fillPods("few-pods", few, 100)
	b.fillPods("many-pods", many, 100)
	idle, backfill := kibEach(b.footprintOf("Pod", "few-pods", few), b.footprintOf("Pod", "many-pods", many), many-few)
	fmt.Printf("  KiB for each Pod: %.2f idle, %.2f in a back-fill\n", idle, backfill)
}

func (b *bench) million() {
	fmt.Println("\nA million objects")
	objects := 100 * b.objects
	b.fillSmall("million", objects)
	f := b.footprintOf("ConfigMap", "million", objects)
	atMost("MiB", max(f.idle.peakMiB, f.backfill.peakMiB), 512)
	atMost("the back-fill, in times the idle daemon's memory", f.backfill.peakMiB/f.idle.peakMiB, 1.2)
}

// manyPolicies has each of them add a key to the same few objects.
func (b *bench) manyPolicies() {
	fmt.Println("\nEach policy adds a key to the same objects")
	const objects = 30
	syncOf := func(policies int) func() result {
		var specs []string
		for i := range policies {
			specs = append(specs, fmt.Sprintf("labels: {key-%d: v}", i))
		}
		return func() result {
			namespace := "crowded-" + b.nextValue()
			b.fill(namespace, objects, metav1.ObjectMeta{})
			return b.sync(namespace, specs...)
		}
	}
	r := b.medians(syncOf(250), syncOf(1000))
	row("250 policies", objects, r[0])
	row("1,000 policies", objects, r[1])
	ratio(r[1], r[0]).atMost("four times the policies, in times the time", 4)
	atMost("the same in our own CPU time", r[1].cpu/r[0].cpu, 4)
}
