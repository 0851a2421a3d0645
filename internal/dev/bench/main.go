// Command bench measures the built program, as a whole process, beside the API server's own limit and two peers.
// It reads peak memory from /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/hint"
)

func main() {
	b := &bench{}
	flag.StringVar(&b.program, "program", "bin/metadrift", "the binary to measure")
	flag.StringVar(&b.baseline, "baseline", "", "another build, for the groups compare, dump, lists and size")
	flag.StringVar(&b.kyvernoProgram, "kyverno", "", "Kyverno's background-controller, for -only kyverno")
	flag.StringVar(&b.kyvernoCRDs, "kyverno-crds", "", "the folder config/crds of the same Kyverno's source")
	flag.IntVar(&b.objects, "objects", 10_000, "how many objects to repair; the large cases have ten times as many")
	flag.IntVar(&b.sample, "sample", 1000, "how many objects to repair behind a webhook")
	flag.IntVar(&b.runs, "runs", 5, "how many runs each median is taken from")
	groups := map[string]func(){
		"helm": b.helm, "applies": b.applies, "reports": b.reports, "history": b.history,
		"repair": b.repair, "sweeps": b.sweeps, "related": b.related, "webhook": b.webhook, "latency": b.latency, "memory": b.memory,
		"lists": b.lists, "impact": b.impact, "ledger": b.ledger, "preserve": b.preserve, "backfill": b.backfill,
		"pods": b.pods, "million": b.million, "policies": b.manyPolicies, "dump": b.dump, "profile": b.profile, "compare": b.compare,
		"kyverno": b.kyverno, "size": b.footprint, "inventory": b.inventory, "ui": b.page,
	}
	names := []string{"repair", "helm", "reports", "history", "sweeps", "related", "lists", "impact", "ledger", "preserve", "webhook", "latency", "memory", "policies", "dump", "inventory", "ui"}
	choices := hint.List(slices.Sorted(maps.Keys(groups)), "or")
	flag.Func("only", "the one `group` to run: "+choices, func(name string) error {
		if groups[name] == nil {
			return errors.New("use " + choices)
		}
		names = []string{name}
		return nil
	})
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := sandbox.RunScript(ctx, func(t *sandbox.Script) {
		cluster, err := sandbox.Start(ctx, os.Stderr)
		sandbox.Must(t, err)
		t.Cleanup(cluster.Stop)
		b.program, err = filepath.Abs(b.program)
		sandbox.Must(t, err)
		b.ctx = ctx
		b.t = t
		b.Actor = cluster.Actor(t)
		b.prepare()
		for _, name := range names {
			groups[name]()
		}
	})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
