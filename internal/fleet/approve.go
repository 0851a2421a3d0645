package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/state"
)

// approval is what one cluster holds, and what of that is to be approved.
type approval struct {
	Daemon
	store  *state.Store
	state  state.State
	chosen []state.Held
	err    error
}

// Approve shows the held changes with these ids, and approves them if confirm then agrees. Without ids it takes what is held now.
func Approve(ctx context.Context, daemons []Daemon, ids []string, confirm func() bool, out Output) error {
	all := Each(daemons, func(d Daemon) *approval {
		a := &approval{Daemon: d}
		if a.store, a.err = d.Store(ctx, "get", "update"); a.err == nil {
			a.state, a.err = a.store.Read(ctx)
		}
		return a
	})
	if err := chooseHeld(all, ids); err != nil {
		return errors.Join(append(errorsOf(all), err)...)
	}
	for _, a := range all {
		for _, held := range a.chosen {
			lines := held.Lines()
			lines[0] = "Held: " + lines[0]
			for _, line := range lines {
				out.Say(a.Name, "%s", line)
			}
		}
	}
	if !confirm() {
		return errors.New("nothing was approved")
	}
	return errors.Join(Each(all, func(a *approval) error {
		for _, held := range a.chosen {
			a.err = cmp.Or(a.err, a.approve(ctx, held, out))
		}
		return a.InContext(a.err)
	})...)
}

func errorsOf(all []*approval) (errs []error) {
	for _, a := range all {
		errs = append(errs, a.InContext(a.err))
	}
	return errs
}

// chooseHeld fails unless each id is held somewhere. Without ids it takes the one change of each cluster that holds any.
func chooseHeld(all []*approval, ids []string) error {
	if len(ids) == 0 {
		ids = []string{""}
	}
	for _, id := range ids {
		notHeld, found := errors.New("nothing was approved"), false
		for _, a := range all {
			held, err := a.state.FindHeld(id)
			switch {
			case err == nil:
				a.chosen, found = append(a.chosen, held), true
			case id == "" && len(a.state.Held) > 1:
				return a.InContext(err)
			case a.err == nil:
				notHeld = err
			}
		}
		if !found {
			return notHeld
		}
	}
	return nil
}

func (a *approval) approve(ctx context.Context, held state.Held, out Output) error {
	asked, err := a.store.Approve(ctx, held.ID)
	if err != nil {
		return err
	}
	switch a.store.AwaitAnswer(ctx, asked, confirmationWait) {
	case state.Accepted:
		out.Say(a.Name, "Approved %s, for %s.", held.ID, hint.Count(held.Count, "object"))
		if a.state.Pauses.At(time.Now()).All {
			out.Say(a.Name, "Everything is paused, so it will be written after metadrift resume.")
		}
	case state.Outdated:
		return errors.New("what is held has changed meanwhile, so nothing was approved; look at metadrift status again")
	default:
		out.Warn(a.Name, "the approval is saved in %s/%s, but no daemon has answered within %s; "+
			"the next one to count will use it if it holds exactly this change", a.store.Namespace, a.store.Name, confirmationWait)
	}
	return nil
}
