package main

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/policies"
)

// resident is a daemon's peak over its start and two sweeps.
func (b *bench) resident(source string, flags ...string) result {
	return b.timed(func() float64 {
		d := b.daemon(source, flags...)
		defer d.Kill()
		b.awaitSweeps(d, 1)
		sandbox.Must(b.t, d.Signal(syscall.SIGHUP))
		b.awaitSweeps(d, 2)
		return d.PeakMiB()
	})
}

func (b *bench) memory() {
	b.footprint()
	fmt.Println("\nMemory")
	repaired := metav1.ObjectMeta{Labels: map[string]string{"team": "a"}}
	b.fill("tenth", b.objects, repaired)
	b.fill("large", 10*b.objects, repaired)
	repaired.Annotations = map[string]string{policies.LastApplied.Name: strings.Repeat("x", 16<<10)}
	b.fill("heavy", b.objects*2/5, repaired)
	diff := func(namespace string) func() result {
		return func() result { return b.process(b.program, "diff", b.policies(teamPolicy("a")), "-n", namespace) }
	}
	resident := func(namespace string) func() result {
		return func() result { return b.resident(b.policies(teamPolicy("a")), "-n", namespace) }
	}
	r := b.medians(diff("tenth"), diff("large"), resident("large"), resident("heavy"), resident("tenth"))
	row("a clean diff", b.objects, r[0])
	row("a clean diff", 10*b.objects, r[1])
	row("the daemon", b.objects, r[4])
	row("the daemon", 10*b.objects, r[2])
	row("the daemon, 16 KiB last-applied", b.objects*2/5, r[3])
	atMost("the large diff, MiB", r[1].peakMiB, 120)
	ratio(r[1], r[0]).atMost("the large diff, in times the small one's time", 12)
	atMost("the large daemon, MiB", r[2].peakMiB, 250)
	atMost("the daemon with last-applied, MiB", r[3].peakMiB, 110)
}

// daemonBackfill measures a daemon from its start until it has repaired every object of a namespace.
func (b *bench) daemonBackfill(namespace string) result {
	return b.untilReady(b.policies(teamPolicy(b.nextValue())), "-n", namespace)
}

// untilReady measures a daemon from its start to the end of its first sweep.
func (b *bench) untilReady(source string, flags ...string) result {
	return b.timed(func() float64 {
		address, err := sandbox.FreeAddress()
		sandbox.Must(b.t, err)
		d := b.daemon(source, append(flags, "--listen", address)...)
		defer d.Kill()
		b.waitFor(d.Process, 50*time.Millisecond, func() bool { return ready(address) }) // Its log grows too long to be read this often.
		return d.PeakMiB()
	})
}

func ready(address string) bool {
	response, err := http.Get("http://" + address + "/readyz")
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}
