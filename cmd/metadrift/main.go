// Command metadrift keeps Kubernetes labels, annotations and Node taints as Git says they should be.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	_ "time/tzdata" // The image has no zone files.

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/report"
)

func main() { os.Exit(run()) }

func run() int {
	paceCollector()
	klog.SetLogger(logr.Discard()) // client-go's errors reach us as values.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the program at once.

	err := newRoot().ExecuteContext(ctx)
	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	}
	for _, line := range fleet.ErrorLines(err) {
		fmt.Fprintln(os.Stderr, "error:", report.Line(line))
	}
	return int(exitFailed)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "metadrift",
		Short: "Keep Kubernetes labels, annotations and Node taints as Git says they should be",
		Long: `metadrift keeps Kubernetes labels, annotations and Node taints as Git says they should be.

SOURCE is a folder or a file (by default "."), or a Git URL. Every flag can also
be set by a variable: --field-manager by METADRIFT_FIELD_MANAGER.`,
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnvironment(cmd.Flags()) },
		RunE:              unknownCommand,
		Args:              cobra.ArbitraryArgs,
	}
	root.SetFlagErrorFunc(flagError)
	root.SetUsageFunc(usage)
	addGroup(root, "Write and review policies", newInventory(), newInit(), newCapture(), newValidate(), newRender(), newTest(), newPlan())
	addGroup(root, "Find and repair drift", newDiff(), newSync(), newExplain(), newDoctor(), newUI())
	addGroup(root, "Install the daemon", newInstall(), newManifests(), newLocks(), newRun(), newUninstall())
	addGroup(root, "Follow a merge, or stop it", newStatus(), newApprove(), newPause(), newResume())
	addGroup(root, "Take a change back", newHistoryCommand(), newUndo(), newForget())
	addGroup(root, otherGroup, newVersion())
	root.SetCompletionCommandGroupID(otherGroup)
	asPlugin(root)
	return root
}

func unknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	cmd.SuggestionsMinimumDistance = 2
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], similar[0])
	}
	// The word is not repeated: with the command left out it is the source, which may hold a password.
	return fmt.Errorf("unknown command; see %s --help", strings.TrimSpace(cmd.CommandPath()))
}
