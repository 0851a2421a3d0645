// Package demo plays the five incidents against a real API server, with the real program.
package demo

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// Stage is what the scenes share.
type Stage struct {
	Sandbox *sandbox.Cluster
	Program string // the metadrift binary
	Root    string // the checkout, for examples/ and the library
	Out     io.Writer

	repo sandbox.Repo
}

// Scene is one story. It fails t if metadrift does not do what the story says.
type Scene struct {
	Name string
	play func(*scene)
}

const overlay = "examples/policies/clusters/demo"

// Prepare installs the CRDs and commits the example policies to a new repository.
func (s *Stage) Prepare(t sandbox.T) {
	s.repo = sandbox.NewRepo(t)
	for _, dir := range []string{"examples/policies", "policies/library"} {
		sandbox.Must(t, os.CopyFS(filepath.Join(s.repo.Dir, dir), os.DirFS(filepath.Join(s.Root, dir))))
	}
	commit := s.repo.Commit(nil)
	c := &scene{s, s.Sandbox.Actor(t), t}
	for _, crd := range c.create("crds") {
		c.Kind(filepath.Base(crd))
	}
	fmt.Fprintf(s.Out, "The policies from examples/ are in a Git repository, at commit %.7s.\n", commit)
	fmt.Fprintf(s.Out, "$ export METADRIFT_SOURCE=%s METADRIFT_PATH=%s\n", s.repo.URL(), overlay)
}

// Play runs one scene. Its objects are deleted when t ends.
func (s *Stage) Play(t sandbox.T, which Scene) {
	fmt.Fprintf(s.Out, "\n== %s %s\n", which.Name, strings.Repeat("=", 72-len(which.Name)))
	which.play(&scene{s, s.Sandbox.Actor(t), t})
}

type scene struct {
	*Stage
	sandbox.Actor
	t sandbox.T
}

func (c *scene) say(text string) { fmt.Fprintf(c.Out, "\n%s\n", text) }

func (c *scene) create(name string) []string {
	manifests, err := os.ReadFile(filepath.Join(c.Root, "examples", "incidents", name+".yaml"))
	sandbox.Must(c.t, err)
	return c.Create(string(manifests))
}

func (c *scene) command(args ...string) *exec.Cmd {
	cmd := exec.Command(c.Program, args...)
	// The user's own settings must not point the demo at a real cluster.
	for _, v := range os.Environ() {
		if !strings.HasPrefix(v, "METADRIFT_") {
			cmd.Env = append(cmd.Env, v)
		}
	}
	cmd.Env = append(cmd.Env, "KUBECONFIG="+c.Kubeconfig, "METADRIFT_SOURCE="+c.repo.URL(), "METADRIFT_PATH="+overlay)
	return cmd
}

// metadrift runs the program, shows what it prints, and checks its exit code.
func (c *scene) metadrift(wantExit int, args ...string) string {
	c.t.Helper()
	cmd := c.command(args...)
	line := "metadrift " + strings.Join(args, " ")
	out, err := cmd.CombinedOutput()
	if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) {
		sandbox.Must(c.t, err)
	}
	fmt.Fprintf(c.Out, "\n$ %s\n%s", line, out)
	if got := cmd.ProcessState.ExitCode(); got != wantExit {
		c.t.Fatalf("%s exited with %d, want %d:\n%s", line, got, wantExit, out)
	}
	return string(out)
}

// repair is diff, then sync.
func (c *scene) repair() {
	c.t.Helper()
	c.metadrift(1, "diff")
	c.metadrift(0, "sync")
}

func (c *scene) verify(claim string, holds bool) {
	c.t.Helper()
	if !holds {
		c.t.Fatalf("not true: %s", claim)
	}
	fmt.Fprintf(c.Out, "  ok: %s\n", claim)
}

func (c *scene) hasLabels(ref string, want map[string]string) bool {
	return maps.Equal(c.Get(ref).GetLabels(), want)
}
