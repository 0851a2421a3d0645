package main

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

type bench struct {
	sandbox.Actor
	ctx                   context.Context
	t                     sandbox.T
	program, baseline     string
	objects, sample, runs int

	kyvernoProgram, kyvernoCRDs string

	value int // of the label "team"; a new one makes every object need a write
}

func (b *bench) prepare() {
	version, err := b.Client.Discovery().ServerVersion()
	sandbox.Must(b.t, err)
	fmt.Printf("kube-apiserver %s, ConfigMaps of 2 KiB, medians of %d runs\n", version, b.runs)
	b.fill("main", b.objects, metav1.ObjectMeta{})
}

func (b *bench) inParallel(n int, f func(i int) error) {
	var g errgroup.Group
	g.SetLimit(32)
	for i := range n {
		g.Go(func() error { return f(i) })
	}
	sandbox.Must(b.t, g.Wait())
}

func name(i int) string { return fmt.Sprintf("c%06d", i) }

// fill makes a namespace of ConfigMaps. Each has a label of its own, as real objects do.
func (b *bench) fill(namespace string, n int, meta metav1.ObjectMeta) {
	b.Create("{apiVersion: v1, kind: Namespace, metadata: {labels: {env: prod}, name: " + namespace + "}}")
	data := map[string]string{"data": strings.Repeat("x", 2048)}
	b.inParallel(n, func(i int) error {
		labels := map[string]string{"app": name(i)}
		maps.Copy(labels, meta.Labels)
		m := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name(i), Labels: labels, Annotations: meta.Annotations}, Data: data}
		_, err := b.Client.CoreV1().ConfigMaps(namespace).Create(b.ctx, m, metav1.CreateOptions{FieldManager: "creator"})
		return err
	})
}

func (b *bench) nextValue() string {
	b.value++
	return b.currentValue()
}

func (b *bench) currentValue() string { return fmt.Sprint("v", b.value) }

func (b *bench) policies(specs ...string) string {
	return b.source(sandbox.Policies("kinds: cm", specs...))
}

func (b *bench) source(text string) string {
	return sandbox.WriteFiles(b.t, sandbox.TempDir(b.t), map[string]string{"p.yaml": text})
}

// syncWith is sync with settings, given as the inside of a flow map.
func (b *bench) syncWith(settings, namespace string, specs ...string) result {
	return b.process(b.program, "sync", b.source(sandbox.Settings(settings)+sandbox.Policies("kinds: cm", specs...)), "-n", namespace)
}

func teamPolicy(value string) string { return "labels: {team: " + value + "}" }

// requests is the server's own count of the requests whose labels hold all the parts.
func (b *bench) requests(parts ...string) float64 {
	return b.metric("apiserver_request_total", parts...)
}

func (b *bench) metric(name string, parts ...string) (total float64) {
	metrics, err := b.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.ctx)
	sandbox.Must(b.t, err)
series:
	for _, m := range regexp.MustCompile(`(?m)^`+name+`(\{.*\})? (\S+)$`).FindAllStringSubmatch(string(metrics), -1) {
		for _, part := range parts {
			if !strings.Contains(m[1], part) {
				continue series
			}
		}
		n, err := strconv.ParseFloat(m[2], 64)
		sandbox.Must(b.t, err)
		total += n
	}
	return total
}

const configMaps = `resource="configmaps"`

// timed measures f, which returns its peak memory if it knows it.
func (b *bench) timed(f func() float64) result {
	const cpu = "process_cpu_seconds_total"
	sent := func() float64 { return b.requests(configMaps) + b.requests(`resource="pods"`) }
	requests := sent()
	serverCPU := b.metric(cpu)
	start := time.Now()
	r := result{peakMiB: f()}
	r.seconds = time.Since(start).Seconds()
	r.serverCPU = b.metric(cpu) - serverCPU
	r.requests = sent() - requests
	return r
}

func (b *bench) start(program string, args ...string) *sandbox.Process {
	return b.startWith(nil, program, args...)
}

func (b *bench) startWith(variables []string, program string, args ...string) *sandbox.Process {
	return b.startCommand(exec.Command(program, append(args, "--kubeconfig", b.Kubeconfig)...), variables)
}

func (b *bench) startCommand(cmd *exec.Cmd, variables []string) *sandbox.Process {
	cmd.Env = append([]string{"HOME=" + sandbox.TempDir(b.t)}, variables...) // None of the user's own settings.
	p, err := sandbox.StartProcess(cmd, filepath.Join(sandbox.TempDir(b.t), "output"))
	sandbox.Must(b.t, err)
	b.t.Cleanup(p.Kill)
	return p
}

// waitFor has no time limit, since a million objects take many minutes. It fails if the process ends.
func (b *bench) waitFor(p *sandbox.Process, interval time.Duration, condition func() bool) {
	for !condition() {
		select {
		case <-p.Done():
			output := p.Output()
			b.t.Fatalf("the process ended: %s", output[max(0, len(output)-2000):])
		case <-b.ctx.Done():
			b.t.Fatalf("interrupted")
		case <-time.After(interval):
			continue
		}
	}
}

// logged reports whether one line of a process's output has both texts.
func logged(p *sandbox.Process, text, other string) bool {
	for line := range strings.Lines(p.Output()) {
		if strings.Contains(line, text) && strings.Contains(line, other) {
			return true
		}
	}
	return false
}

// process runs a program to its end.
func (b *bench) process(program string, args ...string) result {
	return b.toItsEnd(func() *sandbox.Process { return b.start(program, args...) })
}

func (b *bench) toItsEnd(start func() *sandbox.Process) result {
	var cpu time.Duration
	r := b.timed(func() (peak float64) {
		p := start()
		for tick := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-tick:
				peak = max(peak, p.PeakMiB())
			case <-p.Done():
				if !p.State().Success() {
					b.t.Fatalf("the process failed: %.2000s", p.Output())
				}
				cpu = p.State().UserTime() + p.State().SystemTime()
				return peak
			}
		}
	})
	r.cpu = cpu.Seconds()
	return r
}

// besideBaseline gives the medians of a case, and prints its row. With -baseline, that build takes turns with ours.
// The other cases take turns too, and their results follow.
func (b *bench) besideBaseline(what string, objects int, ours func() result, others ...func() result) []result {
	cases := append([]func() result{ours}, others...)
	if b.baseline != "" {
		cases = append(cases, func() result {
			defer func(program string) { b.program = program }(b.program)
			b.program = b.baseline
			return ours()
		})
	}
	r := b.medians(cases...)
	row(what, objects, r[0])
	if b.baseline != "" {
		row("  the baseline", objects, r[len(r)-1])
	}
	return r
}

func (b *bench) sync(namespace string, specs ...string) result {
	return b.process(b.program, "sync", b.policies(specs...), "-n", namespace)
}
