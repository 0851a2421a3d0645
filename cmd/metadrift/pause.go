package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
)

const (
	confirmationWait = 5 * time.Second
	maxReason        = 500
)

// pauseCommand is pause, and resume.
type pauseCommand struct {
	stateFlags
	paused   bool
	note     state.Note
	duration time.Duration
	out      *lines
}

func newPause() *cobra.Command {
	c := &pauseCommand{paused: true}
	cmd := c.command("pause", "Stop a daemon's writes: all of them, one object's or one policy's; or keep new revisions out")
	cmd.Example += " --for 2h --reason 'database upgrade'"
	cmd.Flags().DurationVar(&c.duration, "for", 0, "end the pause by itself after this long, such as 2h")
	cmd.Flags().StringVar(&c.note.Reason, "reason", "", "why you are pausing; status shows it")
	return cmd
}

func newResume() *cobra.Command {
	return new(pauseCommand).command("resume", "End a pause, and repair what was missed")
}

func (c *pauseCommand) command(name, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name + " [KIND/NAME]",
		Short: short,
		Long: short + ".\n\nPauses are kept in the daemon's state: they survive restarts, and the object is not touched. " +
			"sync obeys them too. Exits 2 if a daemon may be running, and does not confirm.",
		Example: fmt.Sprintf("  metadrift %s\n  metadrift %[1]s deploy/checkout -n shop\n  metadrift %[1]s --policy workers\n"+
			"  metadrift %[1]s --revisions --contexts 'prod-*'", name),
		Args:              objectArguments(0),
		ValidArgsFunction: c.cluster.completeKinds,
		RunE:              c.run,
	}
	c.add(cmd)
	cmd.Flags().BoolVar(&c.note.Revisions, "revisions", false, "apply to new revisions only; the revision in force goes on repairing")
	cmd.Flags().StringVar(&c.note.Policy, "policy", "", "apply to the policy of this `name` only")
	return cmd
}

func (c *pauseCommand) check(cmd *cobra.Command, args []string) error {
	byPolicy := cmd.Flags().Changed("policy")
	switch {
	case byPolicy && c.note.Revisions, len(args) > 0 && (byPolicy || c.note.Revisions):
		return errors.New("an object, --policy and --revisions are separate pauses; give one at a time")
	case byPolicy && c.note.Policy == "":
		return errors.New("--policy is empty; give a policy's name, or leave the flag out for everything")
	case cmd.Flags().Changed("for") && c.duration < time.Second:
		return errors.New("--for: give a time such as 30m or 48h")
	case len(c.note.Reason) > maxReason:
		return fmt.Errorf("--reason has more than %d bytes; shorten it", maxReason)
	}
	return nil
}

func (c *pauseCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.check(cmd, args); err != nil {
		return err
	}
	daemons, err := c.daemons(cmd)
	if err != nil {
		return err
	}
	if c.duration > 0 {
		c.note.Until = time.Now().Add(c.duration + time.Second - 1).UTC().Truncate(time.Second)
	}
	c.out = newLines(cmd)
	return eachDaemon(daemons, func(d fleet.Daemon) error { return c.change(cmd.Context(), d, args) })
}

func (c *pauseCommand) change(ctx context.Context, d fleet.Daemon, args []string) error {
	store, err := d.Store(ctx, "get", "update")
	if err != nil {
		return err
	}
	note := c.note
	if len(args) > 0 {
		if note.Object, err = c.object(ctx, d, args); err != nil {
			return err
		}
	}
	before, unread := store.Read(ctx)
	if unread == nil {
		c.warnOfTypos(d, before, note.Selector)
	}
	pauses, err := store.SetPause(ctx, note, c.paused)
	if err != nil {
		return err
	}
	if !store.AwaitConfirmation(ctx, confirmationWait) {
		unconfirmed := fmt.Sprintf("this is saved in %s/%s, but no daemon has confirmed it within %s", store.Namespace, store.Name, confirmationWait)
		if d.Presence(ctx, store, before).MayRun || unread != nil && !apierrors.IsNotFound(unread) {
			return fmt.Errorf("%s, so one may be going on as before; check its log for an error about the state, or stop it", unconfirmed)
		}
		c.out.warn(d.Name, "%s; none seems to be running with this field manager, and sync, and one that starts, will go by it", unconfirmed)
	}
	switch {
	case c.paused:
		c.out.say(d.Name, "Paused: %s.", pauses)
	case len(pauses.Selectors()) > 0:
		c.out.say(d.Name, "Still paused: %s.", pauses)
	default:
		c.out.say(d.Name, "Resumed. Nothing is paused.")
	}
	return nil
}

func (c *pauseCommand) warnOfTypos(d fleet.Daemon, before state.State, s state.Selector) {
	switch {
	case !c.paused && s == state.Selector{} && !before.Pauses.Has(s) && len(before.Pauses.Selectors()) > 0:
		c.out.warn(d.Name, "nothing was resumed, because no such pause exists; give resume what you gave pause: --revisions, --policy NAME or KIND/NAME")
	case !c.paused && s.Object != state.Object{} && !before.Pauses.Has(s):
		c.out.warn(d.Name, "%s was not paused by name; check the name and -n", s)
	case !c.paused && s.Policy != "" && !before.Pauses.Has(s):
		c.out.warn(d.Name, "%s was not paused; check the name", s)
	case c.paused && s.Policy != "" && before.Revision != nil:
		if revision, err := revision.CompileSaved(before.Revision, nil); err == nil && revision.Set.Policy(s.Policy) == nil {
			c.out.warn(d.Name, "the revision in force has no %s; check the name", s)
		}
	}
}

// object takes one that does not exist, which may be about to be created again, but warns of a typo.
func (c *pauseCommand) object(ctx context.Context, d fleet.Daemon, args []string) (state.Object, error) {
	client, catalog, err := d.Access.Connect(ctx)
	if err != nil {
		return state.Object{}, err
	}
	kind, name := splitObject(args)
	q, err := d.Access.Object(catalog, kind, name)
	if err != nil {
		return state.Object{}, err
	}
	object := state.Object{Group: q.Kind.Resource.Group, Kind: q.Kind.Name, Namespace: q.Namespace, Name: name}
	if o, err := client.Get(ctx, q, name); o == nil && err == nil && c.paused {
		c.out.warn(d.Name, "%s does not exist now; check the name and -n", object)
	}
	return object, nil
}
