// Command bench measures the built program, as a whole process, beside the API server's own limit and two peers.
// It reads peak memory from /proc, so it needs Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/metadrift/metadrift/internal/sandbox"
)

func main() {
	b := &bench{}
	flag.StringVar(&b.program, "program", "bin/metadrift", "the binary to measure")
	flag.IntVar(&b.objects, "objects", 10_000, "how many objects to repair; the large cases have ten times as many")
	flag.IntVar(&b.sample, "sample", 1000, "how many objects the slow cases work on")
	flag.IntVar(&b.runs, "runs", 3, "how many runs each median is taken from")
	only := flag.String("only", "", "the one group to run: sweeps, webhook, latency or memory")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := sandbox.RunScript(ctx, func(t *sandbox.Script) {
		cluster, err := sandbox.Start(ctx, os.Stderr)
		sandbox.Must(t, err)
		t.Cleanup(cluster.Stop)
		b.program, err = filepath.Abs(b.program)
		sandbox.Must(t, err)
		b.ctx, b.t, b.Hands = ctx, t, cluster.Hands(t)
		b.prepare()
		for _, group := range []struct {
			name string
			run  func()
		}{{"sweeps", b.sweeps}, {"webhook", b.webhook}, {"latency", b.latency}, {"memory", b.memory}} {
			if *only == "" || *only == group.name {
				group.run()
			}
		}
	})
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// percentile sorts values.
func percentile(values []float64, p int) float64 {
	slices.Sort(values)
	return values[min(len(values)*p/100, len(values)-1)]
}

// result is one run, or the medians of several.
type result struct {
	seconds, requests, peakMiB float64
	cpu, serverCPU             float64 // in seconds; the first only for a whole process
}

func (r *result) figures() []*float64 {
	return []*float64{&r.seconds, &r.requests, &r.peakMiB, &r.cpu, &r.serverCPU}
}

// medians runs the cases in turn, several times over, so that a slow minute hits them all alike.
func (b *bench) medians(cases ...func() result) []result {
	samples := make([][]result, len(cases))
	for range b.runs {
		for i, run := range cases {
			samples[i] = append(samples[i], run())
		}
	}
	out := make([]result, len(cases))
	for i, s := range samples {
		for j, median := range out[i].figures() {
			var values []float64
			for _, r := range s {
				values = append(values, *r.figures()[j])
			}
			*median = percentile(values, 50)
		}
	}
	return out
}

func row(name string, objects int, r result) {
	fmt.Printf("  %-34s %7d objects %8.3f s %8.0f a second %7.3f requests each", name, objects, r.seconds, float64(objects)/r.seconds, r.requests/float64(objects))
	if r.peakMiB > 0 {
		fmt.Printf(" %5.0f MiB", r.peakMiB)
	}
	if fmt.Printf("   CPU: server %.1f s", r.serverCPU); r.cpu > 0 {
		fmt.Printf(", client %.1f s", r.cpu)
	}
	fmt.Println()
}

func atLeast(what string, got, target float64) { judge(what, got, "at least", target, got >= target) }
func atMost(what string, got, target float64)  { judge(what, got, "at most", target, got <= target) }

func judge(what string, got float64, bound string, target float64, met bool) {
	fmt.Printf("  %-6s %s: %.2f (%s %g)\n", map[bool]string{true: "met", false: "MISSED"}[met], what, got, bound, target)
}
