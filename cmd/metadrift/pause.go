package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/state"
)

const confirmationWait = 5 * time.Second

func newPause() *cobra.Command {
	return pauseCommand("pause", "Stop a daemon's writes, to everything or to one object", true)
}

func newResume() *cobra.Command {
	return pauseCommand("resume", "End a pause, and repair what was missed", false)
}

func pauseCommand(name, short string, paused bool) *cobra.Command {
	var flags stateFlags
	cmd := &cobra.Command{
		Use:               name + " [KIND/NAME]",
		Short:             short,
		Long:              short + ".\n\nPauses are kept in the daemon's state: they survive restarts, and the object is not touched.",
		Example:           fmt.Sprintf("  metadrift %s\n  metadrift %[1]s node/worker-1\n  metadrift %[1]s deploy/checkout -n shop", name),
		Args:              objectArguments(0),
		ValidArgsFunction: flags.cluster.completeKinds,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			store, err := flags.open(cmd, "get", "update")
			if err != nil {
				return err
			}
			var object *state.Object
			if len(args) > 0 {
				if object, err = objectToPause(cmd, flags.cluster.Access, args, paused); err != nil {
					return err
				}
			}
			if before, err := store.Read(ctx); err == nil && !paused && object != nil && !slices.Contains(before.Pauses.Objects, *object) {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s was not paused by name; check the name and -n\n", object)
			}
			pauses, err := store.SetPause(ctx, object, paused)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), describePauses(pauses, paused))
			if !store.AwaitConfirmation(ctx, confirmationWait) {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: this is saved in %s/%s, but no daemon has confirmed it within %s; "+
					"check that one is running with this field manager, and that its log has no error about the state\n",
					store.Namespace, store.Name, confirmationWait)
			}
			return nil
		},
	}
	flags.add(cmd)
	return cmd
}

func describePauses(pauses state.Pauses, paused bool) string {
	switch {
	case paused:
		return fmt.Sprintf("Paused: %s.", pauses)
	case pauses.All || len(pauses.Objects) > 0:
		return fmt.Sprintf("Resumed. Still paused: %s.", pauses)
	}
	return "Resumed. Nothing is paused."
}

// objectToPause takes an object that does not exist, which may be about to be created again, but warns of a typo.
func objectToPause(cmd *cobra.Command, access cluster.Access, args []string, paused bool) (*state.Object, error) {
	client, catalog, err := access.Connect(cmd.Context())
	if err != nil {
		return nil, err
	}
	kind, name := splitObject(args)
	q, err := access.Object(catalog, kind, name)
	if err != nil {
		return nil, err
	}
	object := &state.Object{Group: q.Kind.Resource.Group, Kind: q.Kind.Name, Namespace: q.Namespace, Name: name}
	if o, err := client.Get(cmd.Context(), q, name); o == nil && err == nil && paused {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s does not exist now; check the name and -n\n", object)
	}
	return object, nil
}
