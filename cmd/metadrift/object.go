package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// splitObject takes KIND/NAME, or KIND NAME, as kubectl does.
func splitObject(args []string) (kind, name string) {
	kind, name, _ = strings.Cut(strings.Join(args, "/"), "/")
	return kind, name
}

func objectArguments(least int) cobra.PositionalArgs {
	return cobra.MatchAll(arguments(least, 2), func(_ *cobra.Command, args []string) error {
		if kind, name := splitObject(args); len(args) > 0 && (kind == "" || name == "" || strings.Contains(name, "/")) {
			return fmt.Errorf("%q is not KIND/NAME; write it as node/worker-1, and give a namespace with -n", strings.Join(args, " "))
		}
		return nil
	})
}

// namesObject reports whether a command has been given KIND/NAME.
func namesObject(cmd *cobra.Command) bool {
	return strings.Contains(cmd.Use, "KIND/NAME") && cmd.Flags().NArg() > 0
}
