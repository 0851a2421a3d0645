package daemon

import (
	"context"
	"log/slog"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/forge"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/internal/status"
)

const (
	// maxSuperseded bounds the commits that are still to get the result of a later one.
	maxSuperseded = 20
	// maxPosts keeps a result that comes and goes from using up what a forge allows for one commit.
	maxPosts = 100
)

var statusRetry = wait.Backoff{Duration: time.Second, Factor: 2, Cap: 5 * time.Minute, Steps: math.MaxInt}

// SetStatus sets this cluster's status on a commit.
type SetStatus func(ctx context.Context, commit string, status forge.Status) error

// commitStatuses tells the forge what has become of each commit. It only looks at the state, so no repair ever waits for it.
type commitStatuses struct {
	set     SetStatus
	state   func() state.State
	clock   clock.Clock
	log     *slog.Logger
	trouble condition

	commit     string
	posted     forge.Status // on it
	posts      int
	superseded []string // left pending
}

func (c *commitStatuses) run(ctx context.Context) {
	if s := c.state(); s.LastSweep != nil { // The last leader has got past pending with that one.
		c.commit, c.posts = revision.CommitOf(s.LastSweep.Revision), 1
	}
	for delay, backoff := observeEvery, statusRetry; ; {
		select {
		case <-ctx.Done():
			return
		case <-c.clock.After(delay):
		}
		err := c.update(ctx, c.state())
		if ctx.Err() == nil {
			c.trouble.set(c.log, err, "the commit status cannot be set; it is tried again", "the commit status is set again")
		}
		if delay = backoff.Step(); err == nil {
			delay, backoff = observeEvery, statusRetry
		}
	}
}

func statusOf(s state.State) forge.Status {
	switch l := status.LandingOf(s); {
	case len(l.Failures) > 0 && (s.Refused != nil || s.LastSweep != nil && s.LastSweep.Revision == s.Source.Newest):
		return forge.Status{State: forge.Failure, Description: l.Failures[0]}
	case len(l.Pending) > 0:
		return forge.Status{State: forge.Pending, Description: l.Pending[0]}
	}
	if s.Failing+len(s.Contested) > 0 {
		return forge.Status{State: forge.Success, Description: "in force; only what failed before it still fails"}
	}
	return forge.Status{State: forge.Success, Description: "in force, and nothing is held or failing"}
}

func (c *commitStatuses) update(ctx context.Context, s state.State) error {
	commit, result := revision.CommitOf(s.Source.Newest), statusOf(s)
	if commit == "" {
		return nil
	}
	if commit != c.commit {
		if c.posted.State == forge.Pending && len(c.superseded) < maxSuperseded {
			c.superseded = append(c.superseded, c.commit)
		}
		c.commit, c.posted, c.posts = commit, forge.Status{}, 0
	}
	if c.posts == 0 && result.State != forge.Pending {
		result = forge.Status{State: forge.Pending, Description: "the daemon has seen it"}
	}
	result.Ref = revision.RefOf(s.Source.Newest)
	// What goes wrong after a commit has landed is not that commit's doing.
	if result != c.posted && c.posted.State != forge.Success && (c.posts < maxPosts || result.State == forge.Success) {
		if err := c.set(ctx, commit, result); err != nil {
			return err
		}
		c.posted = result
		c.posts++
	}
	for c.posted.State != forge.Pending && len(c.superseded) > 0 {
		later := forge.Status{State: c.posted.State, Ref: result.Ref, Description: "superseded by " + report.Abbreviate(commit) + ": " + c.posted.Description}
		if earlier := c.superseded[0]; earlier != commit {
			if err := c.set(ctx, earlier, later); err != nil {
				c.superseded = c.superseded[1:] // A force-push may have taken it away.
				return err
			}
		}
		c.superseded = c.superseded[1:]
	}
	return nil
}
