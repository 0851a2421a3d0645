// Command cmd fetches the control plane ("assets"), or runs one until it is interrupted ("up").
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if len(args) == 2 && args[0] == "assets" {
		dir, err := sandbox.AssetsOf(ctx, os.Stderr, args[1])
		if err == nil {
			fmt.Println(dir)
		}
		return err
	}
	if len(args) != 1 || args[0] != "assets" && args[0] != "up" {
		return errors.New("usage: sandbox assets [VERSION] | up")
	}
	dir, err := sandbox.Assets(ctx, os.Stderr)
	if err != nil {
		return err
	}
	if args[0] == "assets" {
		fmt.Println(dir)
		return nil
	}
	c, err := sandbox.Start(ctx, os.Stderr)
	if err != nil {
		return err
	}
	defer c.Stop()
	fmt.Printf("export KUBECONFIG=%s\n", c.Kubeconfig)
	fmt.Fprintf(os.Stderr, "The cluster is up at %s. Paste the line above into another terminal; Ctrl-C here deletes the cluster.\n",
		c.Config.Host)
	<-ctx.Done()
	return nil
}
