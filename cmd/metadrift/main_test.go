package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/metadrift/metadrift/internal/dev/demo"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

var server *sandbox.Cluster

type withCluster struct{ *testing.M }

func (m withCluster) Run() int {
	// The race detector otherwise sleeps for a second at every exit.
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1"); err != nil {
		panic(err)
	}
	return sandbox.Main(m.M, &server)
}

// testscript.Main puts this test binary on PATH as "metadrift".
func TestMain(m *testing.M) { testscript.Main(withCluster{m}, map[string]func(){"metadrift": main}) }

const root = "../.."

// scriptT lets a script's commands use the sandbox's helpers.
type scriptT struct{ *testscript.TestScript }

func (scriptT) Helper()            {}
func (s scriptT) Cleanup(f func()) { s.Defer(f) }

func command(f func(ts *testscript.TestScript, h sandbox.Actor, args []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) { f(ts, server.Actor(scriptT{ts}), args) }
}

func TestScripts(t *testing.T) {
	checkout, err := filepath.Abs(root)
	sandbox.Must(t, err)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, sandbox.GitEnv...), "KUBECONFIG="+server.Kubeconfig, "ROOT="+checkout, "NS="+server.Actor(t).Namespace())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARGS... runs metadrift, and checks its exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				if exit := (*exec.ExitError)(nil); errors.As(ts.Exec("metadrift", args[1:]...), &exit) {
					code = exit.ExitCode()
				}
				if strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit code %d, want %s", code, args[0])
				}
			},
			"create": command(func(ts *testscript.TestScript, h sandbox.Actor, args []string) {
				h.Create(os.Expand(ts.ReadFile(args[0]), ts.Getenv))
			}),
			"patch": command(func(_ *testscript.TestScript, h sandbox.Actor, args []string) { h.Patch(args[0], args[1], args[2]) }),
			"labels": command(func(ts *testscript.TestScript, h sandbox.Actor, args []string) {
				if got := fmt.Sprint(h.Get(args[0]).GetLabels()); got != "map["+strings.Join(args[1:], " ")+"]" {
					ts.Fatalf("the labels are %s", got)
				}
			}),
		},
	})
}

func TestTheDemo(t *testing.T) {
	stage := &demo.Stage{Sandbox: server, Program: "metadrift", Root: root, Out: t.Output()}
	stage.Prepare(t)
	for _, scene := range demo.Scenes {
		t.Run(scene.Name, func(t *testing.T) { stage.Play(t, scene) })
	}
}

// The test binary goes by its own name, so this needs the real one.
func TestAsAKubectlPlugin(t *testing.T) {
	dir := t.TempDir()
	plugin := filepath.Join(dir, "kubectl-metadrift")
	completer := filepath.Join(dir, "kubectl_complete-metadrift")
	exits(t, 0, exec.Command("go", "build", "-o", plugin, "."))
	sandbox.Must(t, os.Symlink(plugin, completer))
	holds(t, exits(t, 0, exec.Command(plugin, "diff", "--help")), "kubectl metadrift diff [SOURCE]")
	holds(t, exits(t, 0, exec.Command(completer, "doctor", "--kubeconfig", server.Kubeconfig, "nodes,flow")), "nodes,flowschemas.flowcontrol.apiserver.k8s.io\n")
}
