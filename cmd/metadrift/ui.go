package main

import (
	"fmt"

	"github.com/cli/browser"
	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/ui"
)

type uiCommand struct {
	engineFlags
	listen string
	open   bool
}

func newUI() *cobra.Command {
	c := &uiCommand{}
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a read-only page of installs, policies, findings, objects, the ledger and the inventory",
		Long: "Serve a read-only page of installs, policies, findings, objects, the ledger and the inventory.\n\n" +
			"It runs on this machine with your kubeconfig until Ctrl-C, and never writes to a cluster. " +
			"It compares with the daemon's policies, or with those of --source, which needs no daemon.",
		Example: "  metadrift ui\n  metadrift ui --source ./policies\n  metadrift ui --contexts 'prod-*' --listen 127.0.0.1:8080 --open=false",
		Args:    arguments(0, 0),
		RunE:    c.run,
	}
	c.addOptionalSource(cmd)
	c.addFleet(cmd)
	c.addStateNamespace(cmd)
	cmd.Flags().StringVar(&c.listen, "listen", "127.0.0.1:0", "the loopback `address` to serve on; port 0 is any that is free")
	cmd.Flags().BoolVar(&c.open, "open", true, "open the page in a browser")
	return cmd
}

func (c *uiCommand) run(cmd *cobra.Command, _ []string) error {
	members, err := c.members(cmd, c.source.Location)
	if err != nil {
		return err
	}
	server, err := ui.Listen(c.listen, members)
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), server.URL())
	fmt.Fprintln(cmd.ErrOrStderr(), "Anyone on this machine who has that address can read the page. Ctrl-C ends it.")
	if c.open {
		browser.Stdout = cmd.ErrOrStderr() // The address is all that a script should get.
		go func() {                        // Some browsers do not return until they are closed.
			if err := browser.OpenURL(server.URL()); err != nil {
				newLines(cmd).warn("", "no browser could be opened, so open the address yourself, or pass --open=false: %v", err)
			}
		}()
	}
	return server.Serve(cmd.Context())
}
