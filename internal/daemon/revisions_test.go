package daemon

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/state"
)

func TestTheChoiceOfRevision(t *testing.T) {
	term := time.Now()
	before := poll{&reconcile.Revision{ID: "a"}, term.Add(-time.Millisecond)}
	during := poll{before.revision, term}
	same, other := &state.Revision{ID: "a"}, &state.Revision{ID: "b"}
	for _, c := range []struct {
		name     string
		polled   poll
		term     time.Time
		saved    *state.Revision
		readable bool
		want     choice
	}{
		{"a poll of this term wins, even if it is a revert", during, term, other, true, usePolled},
		{"it needs no state", during, term, nil, false, usePolled},
		{"an earlier poll may be older than the saved revision", before, term, other, true, useSaved},
		{"even if that was too large to save", before, term, &state.Revision{ID: "b", TooLarge: true}, true, useSaved},
		{"it is not if they are the same", before, term, same, true, usePolled},
		{"nor if nothing was ever saved", before, term, nil, true, usePolled},
		{"an unreadable state cannot vouch for it", before, term, nil, false, useNone},
		{"without an election every poll is our own", before, time.Time{}, other, true, usePolled},
		{"Git has never answered", poll{}, time.Time{}, other, true, useSaved},
		{"there is nothing", poll{}, term, nil, true, useNone},
	} {
		if got := chooseRevision(c.polled, c.term, c.saved, c.readable); got != c.want {
			t.Errorf("%s: chose %d, want %d", c.name, got, c.want)
		}
	}
}

// A poll that hung since before the term may bring what Git had then.
func TestAPollIsDatedFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := clocktesting.NewFakeClock(time.Now())
		answers := make(chan *reconcile.Revision)
		load := func(ctx context.Context) (*reconcile.Revision, error) {
			select {
			case revision := <-answers:
				return revision, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		p := newPoller(load, time.Hour, clock, slog.New(slog.DiscardHandler), newMetrics().sourceHealthy)
		go p.run(t.Context())
		synctest.Wait()
		clock.Step(time.Minute)
		term := clock.Now()
		go p.pollNow(t.Context())
		synctest.Wait()
		for _, want := range []choice{useSaved, usePolled} {
			answers <- &reconcile.Revision{ID: "a"}
			synctest.Wait()
			if got := chooseRevision(p.latest(), term, &state.Revision{ID: "b"}, true); got != want {
				t.Fatalf("chose %d, want %d", got, want)
			}
		}
	})
}
