package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
)

// confirmationWait is how long a daemon has to answer a pause or an approval.
const confirmationWait = 5 * time.Second

// Pause is a pause to begin, or to end.
type Pause struct {
	Note state.Note
	// Kind and Name, if set, give the note its object, which is looked up in each cluster as kubectl would.
	Kind, Name string
	Resume     bool
	Out        Output
}

// Set saves it in all the clusters at once, waits for their daemons to confirm it, and returns the errors of all.
func (p Pause) Set(ctx context.Context, daemons []Daemon) error {
	return errors.Join(Each(daemons, func(d Daemon) error { return d.InContext(p.set(ctx, d)) })...)
}

func (p Pause) set(ctx context.Context, d Daemon) (err error) {
	saved := false
	defer func() { // last, so that a slow list cannot delay the pause
		if saved || Answered(err) {
			p.warnOfOthers(ctx, d)
		}
	}()
	store, err := d.Store(ctx, "get", "update")
	if err != nil {
		return err
	}
	if p.Name != "" {
		if p.Note.Object, err = p.object(ctx, d); err != nil {
			return err
		}
	}
	before, unread := store.Read(ctx)
	if unread == nil {
		p.warnOfTypos(d, before, p.Note.Selector)
	}
	pauses, err := store.SetPause(ctx, p.Note, !p.Resume)
	if err != nil {
		return err
	}
	saved = true
	if !store.AwaitConfirmation(ctx, confirmationWait) {
		unconfirmed := fmt.Sprintf("this is saved in %s/%s, but no daemon has confirmed it within %s", store.Namespace, store.Name, confirmationWait)
		if d.Presence(ctx, store, before).MayRun || unread != nil && !apierrors.IsNotFound(unread) {
			return fmt.Errorf("%s, so one may be going on as before; check its log for an error about the state, or stop it", unconfirmed)
		}
		p.Out.Warn(d.Name, "%s; none seems to be running with this field manager, and sync, and one that starts, will go by it", unconfirmed)
	}
	switch {
	case !p.Resume:
		p.Out.Say(d.Name, "Paused: %s.", pauses)
	case len(pauses.Selectors()) > 0:
		p.Out.Say(d.Name, "Still paused: %s.", pauses)
	default:
		p.Out.Say(d.Name, "Resumed. Nothing is paused.")
	}
	return nil
}

// warnOfOthers names the installs that go on writing. A policy is of one install, so its pause concerns no other.
func (p Pause) warnOfOthers(ctx context.Context, d Daemon) {
	if p.Resume || p.Note.Policy != "" {
		return
	}
	words := []string{"pause"}
	switch {
	case p.Note.Revisions:
		words = append(words, "--revisions")
	case p.Name != "":
		words = append(words, p.Kind+"/"+p.Name, "-n", d.Access.Namespace())
	}
	if !p.Note.Until.IsZero() {
		words = append(words, "--for", max(time.Until(p.Note.Until).Round(time.Minute), time.Minute).String())
	}
	if p.Note.Reason != "" {
		words = append(words, "--reason", p.Note.Reason)
	}
	others := d.Others(ctx)
	for _, i := range others.Installs {
		if !i.Obeys(p.Note.Selector) {
			p.Out.Warn(d.Name, "this did not stop the install %s; to stop it, run: %s", i, d.CommandFor(i.Manager, i.Namespace, words...))
		}
	}
	if others.Unlisted != "" {
		p.Out.Warn(d.Name, "a pause stops only one install, and %s", others.Unlisted)
	}
}

func (p Pause) warnOfTypos(d Daemon, before state.State, s state.Selector) {
	switch {
	case p.Resume && s == state.Selector{} && !before.Pauses.Has(s) && len(before.Pauses.Selectors()) > 0:
		p.Out.Warn(d.Name, "nothing was resumed, because no such pause exists; give resume what you gave pause: --revisions, --policy NAME or KIND/NAME")
	case p.Resume && s.Object != object.ID{} && !before.Pauses.Has(s):
		p.Out.Warn(d.Name, "%s was not paused by name; check the name and -n", s)
	case p.Resume && s.Policy != "" && !before.Pauses.Has(s):
		p.Out.Warn(d.Name, "%s was not paused; check the name", s)
	case !p.Resume && s.Policy != "" && before.Revision != nil:
		if loaded, err := revision.CompileSaved(before.Revision, nil); err == nil && loaded.Set.Policy(s.Policy) == nil {
			p.Out.Warn(d.Name, "the revision in force has no %s; check the name, and --field-manager if it is another install's", s)
		}
	}
}

// object takes one that does not exist, which may be about to be created again, but warns of a typo.
func (p Pause) object(ctx context.Context, d Daemon) (object.ID, error) {
	client, catalog, err := d.Access.Connect(ctx)
	if err != nil {
		return object.ID{}, err
	}
	q, err := d.Access.Object(catalog, p.Kind, p.Name)
	if err != nil {
		return object.ID{}, err
	}
	object := object.ID{Group: q.Kind.Resource.Group, Kind: q.Kind.Name, Namespace: q.Namespace, Name: p.Name}
	if o, err := client.Get(ctx, q, p.Name); o == nil && err == nil && !p.Resume {
		p.Out.Warn(d.Name, "%s does not exist now; check the name and -n", object)
	}
	return object, nil
}
