package fleet

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/internal/status"
)

const (
	// pollWait is how long a check waits for the daemon's poll at least.
	pollWait   = 10 * time.Second
	checkEvery = 250 * time.Millisecond
)

// Check is Status for one who must not be told that an earlier revision has landed. Unless it has read the daemon's
// source itself, it has the daemon poll that. It then waits up to timeout for a status without problems.
func (d Daemon) Check(ctx context.Context, timeout time.Duration) (status.Status, error) {
	store, err := d.Store(ctx, "get", "update")
	if err != nil {
		return status.Status{Context: d.Name}, err
	}
	started := time.Now()
	s, err := d.readStatus(ctx, store)
	for apierrors.IsNotFound(err) && time.Since(started) < timeout && ctx.Err() == nil { // A daemon that is starting has yet to create it.
		time.Sleep(checkEvery)
		s, err = d.readStatus(ctx, store)
	}
	if err != nil {
		return s, err
	}
	poll := pollRequest{before: s.PollRequest}
	if !d.knowsSource(s.State) || s.Unseen != "" && timeout > 0 {
		poll.id, poll.refused = store.RequestPoll(ctx)
	}
	for seen := newestSeen(s.State); ; {
		awaited := false
		if !d.knowsSource(s.State) {
			s.Unverified, awaited = poll.unverified(s)
		}
		waited := time.Since(started)
		hopeless := s.Unverified != "" && poll.refused != nil || s.Refused != nil && s.Unverified == "" && s.Unseen == ""
		if hopeless || len(s.Judged(time.Now()).Problems) == 0 || waited >= timeout && (!awaited || waited >= pollWait) {
			s.Ledger = d.ledgerStatus(ctx, store)
			return s, nil
		}
		select {
		case <-ctx.Done():
			return s, context.Cause(ctx)
		case <-time.After(checkEvery):
		}
		next, err := d.readStatus(ctx, store)
		switch {
		case err != nil && time.Since(started) >= timeout:
			return s, err
		case err != nil: // The server may be being upgraded.
		case next.Unseen != "" && newestSeen(next.State) != seen: // There may have been another push since the source was read.
			manager := d.Manager
			_ = d.ReadSource(ctx, d.origin) // Newest says what is known.
			d.Manager, seen, s.Unseen = manager, newestSeen(next.State), next.Unseen
		default:
			s = next
		}
		if poll.id == "" && !d.knowsSource(s.State) {
			poll.before = s.PollRequest
			poll.id, poll.refused = store.RequestPoll(ctx)
		}
	}
}

type pollRequest struct {
	id, before string
	refused    error
}

// unverified says why the daemon is not known to have polled since the request, and whether it may yet.
func (p pollRequest) unverified(s status.Status) (why string, awaited bool) {
	switch {
	case p.refused != nil:
		return fmt.Sprintf("pass --source, since the daemon cannot be asked to poll it: %v", p.refused), false
	// Another's request may have taken the place of ours. If that has been answered, so has ours.
	case p.id != "" && s.Source.Polled != "" && (s.Source.Polled == p.id || s.Source.Polled == s.PollRequest && s.PollRequest != p.before):
		return "", false
	}
	return "the daemon has not answered a request to poll it; pass its Git URL as --source, or a longer --wait", s.NoLeaderSince.IsZero()
}
