// Command cmd plays the demo with the metadrift binary that its argument names.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/metadrift/metadrift/internal/dev/demo"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := sandbox.RunScript(ctx, func(t *sandbox.Script) { play(ctx, t) })
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	}
	fmt.Println("\nEvery check passed. The cluster and the repository are deleted.")
}

func play(ctx context.Context, t *sandbox.Script) {
	if len(os.Args) != 2 {
		t.Fatalf("usage: demo PATH-OF-METADRIFT")
	}
	program, err := filepath.Abs(os.Args[1])
	sandbox.Must(t, err)
	root, err := sandbox.ProjectRoot(ctx)
	sandbox.Must(t, err)
	fmt.Println("Starting a throwaway etcd and kube-apiserver on 127.0.0.1.")
	cluster, err := sandbox.Start(ctx, os.Stderr)
	sandbox.Must(t, err)
	t.Cleanup(cluster.Stop)
	stage := &demo.Stage{Sandbox: cluster, Program: program, Root: root, Out: os.Stdout}
	stage.Prepare(t)
	for _, scene := range demo.Scenes {
		sandbox.Must(t, sandbox.RunScript(ctx, func(t *sandbox.Script) { stage.Play(t, scene) }))
	}
}
