package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/state"
)

const maxReason = 500

// pauseCommand is pause, and resume.
type pauseCommand struct {
	stateFlags
	paused   bool
	note     state.Note
	duration time.Duration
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
	p := fleet.Pause{Note: c.note, Resume: !c.paused, Out: newLines(cmd).output()}
	p.Kind, p.Name = splitObject(args)
	return p.Set(cmd.Context(), daemons)
}
