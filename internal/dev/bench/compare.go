package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// compare measures the program beside another build. The difference between them can be far smaller than that between
// one run and the next, so it takes many pairs of runs, each in a random order, and gives the mean ratio with its error.
func (b *bench) compare() {
	if b.baseline == "" {
		b.t.Fatalf("-only compare needs the other build; pass -baseline PATH")
	}
	program := b.program
	defer func() { b.program = program }()
	random := rand.New(rand.NewPCG(1, 1))
	inPairs := func(what string, pairs int, measure func() result) (times, memory []float64) {
		fmt.Println("\n" + what)
		for range pairs {
			var r [2]result
			for _, i := range random.Perm(2) {
				b.program = []string{b.baseline, program}[i]
				r[i] = measure()
			}
			times, memory = append(times, r[1].seconds/r[0].seconds), append(memory, r[1].peakMiB/r[0].peakMiB)
		}
		return times, memory
	}
	b.sync("main", teamPolicy(b.nextValue())) // So that every run changes a key of ours.
	times, memory := inPairs("sync repairs every object", 10*b.runs, func() result { return b.sync("main", teamPolicy(b.nextValue())) })
	noMore("time", times)
	noMore("memory", memory)

	times, memory = inPairs("The daemon repairs every object", 10*b.runs, func() result { return b.daemonBackfill("main") })
	noMore("time", times)
	noMore("memory", memory)

	b.fill("idle", 5*b.objects, metav1.ObjectMeta{Labels: map[string]string{"team": "a"}})
	_, memory = inPairs("The daemon has nothing to repair", 2*b.runs, func() result { return b.resident(b.policies(teamPolicy("a")), "-n", "idle") })
	noMore("memory", memory)

	for _, b.program = range []string{b.baseline, program} {
		fmt.Print("\n", b.program, ":")
		b.latency()
	}
}

// noMore judges the geometric mean of some ratios. It is missed if it is above 1 by more than two standard errors.
func noMore(what string, ratios []float64) {
	var sum, squares float64
	for _, r := range ratios {
		sum += math.Log(r)
		squares += math.Log(r) * math.Log(r)
	}
	n := float64(len(ratios))
	mean := sum / n
	margin := 2 * math.Sqrt((squares-n*mean*mean)/(n-1)/n)
	judge(fmt.Sprintf("%s in times the baseline's, over %d pairs, within %.3f", what, len(ratios), margin), fmt.Sprintf("%.2f", math.Exp(mean)), "at most", 1, mean <= margin)
}
