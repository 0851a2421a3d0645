package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/scaffold"
)

func loads(t *testing.T, text string) {
	t.Helper()
	exits(t, 0, exec.Command("metadrift", "validate", sandbox.WriteFiles(t, t.TempDir(), map[string]string{"p.yaml": text})))
}

func TestWhatRenderPrintsLoadsAgain(t *testing.T) {
	t.Parallel()
	const odd = `annotations: {on: "\u009b\u202e\u2028\ufeff\U0001F600\x7f", "1.20": "010"}`
	dir := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"p.yaml": sandbox.Policies("kinds: Pod", odd)})
	want := exits(t, 0, exec.Command("metadrift", "render", dir))
	for _, format := range []string{"yaml", "json"} {
		out := exits(t, 0, exec.Command("metadrift", "render", dir, "-o", format))
		again := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"p." + format: out})
		if got := exits(t, 0, exec.Command("metadrift", "render", again)); got != want || strings.ContainsAny(out, "\u009b\u202e") {
			t.Errorf("%s: %q loads as %q, want %q", format, out, got, want)
		}
	}

	large := map[string]string{}
	for i := range 20 {
		policy := sandbox.Policies("kinds: Pod", "annotations: {a: "+strings.Repeat("x", 250_000)+"}")
		large[fmt.Sprint(i, ".yaml")] = strings.Replace(policy, "p0", fmt.Sprint("p", i), 1)
	}
	var stderr strings.Builder
	render := exec.Command("metadrift", "render", sandbox.WriteFiles(t, t.TempDir(), large))
	render.Stderr = &stderr
	sandbox.Must(t, render.Run())
	holds(t, stderr.String(), "to load it again, split the YAML")
}

func TestCaptureRefusesWhatWouldNotLoad(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for i := range 20 {
		s.add(fmt.Sprint("a", i), fmt.Sprintf(`annotations: {large: %s%d, odd: "\u009b\u202e\u2028"}`, strings.Repeat("x", 250_000), i))
	}
	loads(t, exits(t, 0, program(t, s.Config, "capture", "sa", "-n", s.ns, "--keys", "odd")))
	out, err := program(t, s.Config, "capture", "sa", "-n", s.ns, "--keys", "large").CombinedOutput()
	if err == nil || len(out) > 1000 {
		t.Fatalf("it printed %d bytes; %v", len(out), err)
	}
	holds(t, string(out), "would not load", "capture less at a time")
}

func TestWhatInitWritesLoadsWithoutAWarning(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	exits(t, 0, exec.Command("metadrift", "init", dir, "--ci", "gitea", "--library", strings.Join(scaffold.Libraries(), ",")))
	if out := exits(t, 0, exec.Command("metadrift", "validate", filepath.Join(dir, "clusters/prod"))); strings.Contains(out, "warning") {
		t.Error(out)
	}
	exits(t, 0, exec.Command("metadrift", "test", dir))
	loads(t, exits(t, 0, exec.Command("metadrift", "render", filepath.Join(dir, "clusters/prod"))))
}
