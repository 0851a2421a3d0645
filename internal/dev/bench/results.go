package main

import (
	"fmt"
	"slices"
)

// p95 is the 95th percentile. It sorts values.
func p95(values []float64) float64 {
	slices.Sort(values)
	return values[min(len(values)*95/100, len(values)-1)]
}

// median sorts values. Of an even number it takes the mean of the middle two, since either would favour one side of a ratio.
func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// result is one run, or the medians of several.
type result struct {
	seconds, requests, peakMiB float64
	cpu, serverCPU             float64 // in seconds; the first only for a whole process

	times []float64 // the seconds of each run, in order
}

// quotient is the median of the ratios of two cases' times, each from the same run, with the least and the greatest of them.
type quotient struct{ median, least, greatest float64 }

func ratio(a, b result) quotient {
	var each []float64
	for i := range a.times {
		each = append(each, a.times[i]/b.times[i])
	}
	return quotient{median(each), slices.Min(each), slices.Max(each)}
}

func (q quotient) String() string {
	return fmt.Sprintf("%.2f, from %.2f to %.2f", q.median, q.least, q.greatest)
}

func (q quotient) atLeast(what string, target float64) {
	judge(what, q.String(), "at least", target, q.median >= target)
}

func (q quotient) atMost(what string, target float64) {
	judge(what, q.String(), "at most", target, q.median <= target)
}

func (r *result) figures() []*float64 {
	return []*float64{&r.seconds, &r.requests, &r.peakMiB, &r.cpu, &r.serverCPU}
}

// medians runs the cases in turn, several times over, so that a slow minute hits them all alike.
func (b *bench) medians(cases ...func() result) []result {
	order := make([]int, len(cases))
	for i := range order {
		order[i] = i
	}
	return b.mediansInOrder(order, cases...)
}

// mediansInOrder is medians with the cases of one run given by index, so that some can come up more often.
func (b *bench) mediansInOrder(order []int, cases ...func() result) []result {
	samples := make([][]result, len(cases))
	out := make([]result, len(cases))
	for range b.runs {
		seconds, turns := make([]float64, len(cases)), make([]float64, len(cases))
		for _, i := range order {
			r := cases[i]()
			samples[i] = append(samples[i], r)
			seconds[i] += r.seconds
			turns[i]++
		}
		for i := range out {
			out[i].times = append(out[i].times, seconds[i]/turns[i])
		}
	}
	for i, s := range samples {
		for j, figure := range out[i].figures() {
			var values []float64
			for _, r := range s {
				values = append(values, *r.figures()[j])
			}
			*figure = median(values)
		}
	}
	return out
}

func row(name string, objects int, r result) {
	fmt.Printf("  %-34s %7d objects %8.3f s %8.0f a second %7.3f requests each",
		name, objects, r.seconds, float64(objects)/r.seconds, r.requests/float64(objects))
	if r.peakMiB > 0 {
		fmt.Printf(" %5.0f MiB", r.peakMiB)
	}
	fmt.Printf("   CPU: server %.1f s", r.serverCPU)
	if r.cpu > 0 {
		fmt.Printf(", client %.1f s", r.cpu)
	}
	fmt.Println()
}

func atLeast(what string, got, target float64) {
	judge(what, fmt.Sprintf("%.2f", got), "at least", target, got >= target)
}
func atMost(what string, got, target float64) {
	judge(what, fmt.Sprintf("%.2f", got), "at most", target, got <= target)
}

func judge(what, got, bound string, target float64, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	fmt.Printf("  %-6s %s: %s (%s %g)\n", verdict, what, got, bound, target)
}
