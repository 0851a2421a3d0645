package sandbox

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
)

const controllerManager = "kube-controller-manager"

// RunControllers runs some of kube-controller-manager's controllers, such as "replicaset", until t ends.
// They act on the whole cluster. There is still no scheduler and no kubelet.
func (a Actor) RunControllers(log io.Writer, names ...string) {
	a.t.Helper()
	program, err := findControllerManager(context.Background(), log, a.assets)
	Must(a.t, err)
	p, err := StartProcess(exec.Command(program, "--kubeconfig="+a.Kubeconfig, "--controllers="+strings.Join(names, ","),
		"--leader-elect=false", "--bind-address=127.0.0.1", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=200"),
		filepath.Join(TempDir(a.t), "log"))
	Must(a.t, err)
	a.t.Cleanup(p.Kill)
}

// findControllerManager takes the one beside the API server. KUBEBUILDER_ASSETS seldom has one,
// and a build from source makes it only when it is needed.
func findControllerManager(ctx context.Context, log io.Writer, assets string) (string, error) {
	if path, err := exec.LookPath(filepath.Join(assets, controllerManager)); err == nil {
		return path, nil
	}
	own, err := cachedAssets(ctx, log)
	if err != nil {
		return "", err
	}
	path := filepath.Join(own, controllerManager)
	if _, err := exec.LookPath(path); err == nil {
		return path, nil
	}
	fmt.Fprintf(log, "Building %s %s from source (once).\n", controllerManager, builtVersion)
	return path, buildCommand(ctx, log, own, controllerManager)
}
