package sandbox

import (
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
)

// RunControllers runs some of kube-controller-manager's controllers, such as "replicaset", until t ends.
// They act on the whole cluster. There is still no kubelet.
func (a Actor) RunControllers(log io.Writer, names ...string) {
	a.t.Helper()
	a.runComponent(log, "kube-controller-manager", "--controllers="+strings.Join(names, ","))
}

// RunScheduler runs kube-scheduler until t ends.
func (a Actor) RunScheduler(log io.Writer) {
	a.t.Helper()
	a.runComponent(log, "kube-scheduler")
}

func (a Actor) runComponent(log io.Writer, name string, args ...string) {
	a.t.Helper()
	program, err := findCommand(context.Background(), log, a.assets, name)
	Must(a.t, err)
	args = append(args, "--kubeconfig="+a.Kubeconfig, "--leader-elect=false", "--bind-address=127.0.0.1", "--secure-port=0",
		"--kube-api-qps=200", "--kube-api-burst=200")
	p, err := StartProcess(exec.Command(program, args...), filepath.Join(TempDir(a.t), "log"))
	Must(a.t, err)
	a.t.Cleanup(p.Kill)
}
