package main

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// compare measures the program beside another build. They take turns and swap places, since a
// difference between two builds can be smaller than that between one run and the next.
func (b *bench) compare() {
	if b.baseline == "" {
		b.t.Fatalf("-only compare needs the other build; pass -baseline PATH")
	}
	program := b.program
	defer func() { b.program = program }()
	inTurns := func(what string, objects int, measure func() result) (baseline, now result) {
		with := func(binary string) func() result {
			return func() result {
				b.program = binary
				return measure()
			}
		}
		r := b.mediansInOrder([]int{0, 1, 1, 0}, with(b.baseline), with(program))
		fmt.Println("\n" + what)
		row("the baseline", objects, r[0])
		row("this build", objects, r[1])
		return r[0], r[1]
	}
	baseline, now := inTurns("sync repairs every object", b.objects, func() result { return b.sync("main", teamPolicy(b.nextValue())) })
	atMost("time, in times the baseline's", now.seconds/baseline.seconds, 1)
	atMost("memory, in times the baseline's", now.peakMiB/baseline.peakMiB, 1)

	baseline, now = inTurns("The daemon repairs every object", b.objects, func() result { return b.daemonBackfill("main") })
	atMost("time, in times the baseline's", now.seconds/baseline.seconds, 1)
	atMost("memory, in times the baseline's", now.peakMiB/baseline.peakMiB, 1)

	b.fill("idle", 5*b.objects, metav1.ObjectMeta{Labels: map[string]string{"team": "a"}})
	baseline, now = inTurns("The daemon has nothing to repair", 5*b.objects, func() result { return b.resident("idle") })
	atMost("memory, in times the baseline's", now.peakMiB/baseline.peakMiB, 1)

	for _, b.program = range []string{b.baseline, program} {
		fmt.Print("\n", b.program, ":")
		b.latency()
	}
}
