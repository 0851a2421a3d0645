package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/state"
)

func newApprove() *cobra.Command {
	var flags stateFlags
	cmd := &cobra.Command{
		Use:   "approve [ID]",
		Short: "Let a change that a cap holds go through, once",
		Long: "Let a change that a cap holds go through, once.\n\n" +
			"The ID, which status shows, stands for exactly those changes under that revision. Without one it takes what is held now, " +
			"and on a terminal it asks first.",
		Example: "  metadrift status\n  metadrift approve 3f9a1c07be",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			store, err := flags.open(cmd, "get", "update")
			if err != nil {
				return err
			}
			return approve(cmd, store, cmp.Or(args...))
		},
	}
	flags.add(cmd)
	return cmd
}

func approve(cmd *cobra.Command, store *state.Store, id string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	current, err := store.Read(ctx)
	if err != nil {
		return err
	}
	held, err := current.FindHeld(id)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Held:", strings.Join(held.Lines(), "\n"))
	if id == "" && isTerminal(os.Stdin) && !confirmed(cmd, "Approve this?") {
		return errors.New("nothing was approved")
	}
	approval, err := store.Approve(ctx, held.ID)
	if err != nil {
		return err
	}
	switch store.AwaitAnswer(ctx, approval, confirmationWait) {
	case state.Accepted:
		fmt.Fprintf(out, "Approved %s, for %s.\n", held.ID, hint.Count(held.Count, "object"))
		if current.Pauses.All {
			fmt.Fprintln(out, "Everything is paused, so it will be written after metadrift resume.")
		}
	case state.Outdated:
		return errors.New("what is held has changed meanwhile, so nothing was approved; look at metadrift status again")
	default:
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: the approval is saved in %s/%s, but no daemon has answered within %s; "+
			"the next one to count will use it if it holds exactly this change\n", store.Namespace, store.Name, confirmationWait)
	}
	return nil
}

// confirmed asks a question, and reports whether the answer is yes.
func confirmed(cmd *cobra.Command, question string) bool {
	fmt.Fprint(cmd.ErrOrStderr(), question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No answer is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		return false
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	}
}
