package daemon

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/metadrift/metadrift/internal/revision"
)

// A poll that hung since before the term may bring what Git had then.
func TestAPollIsDatedFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := make(chan *revision.Revision)
		load := func(ctx context.Context) (*revision.Revision, error) {
			select {
			case answer := <-answers:
				return answer, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		p := newPoller(load, time.Hour, slog.New(slog.DiscardHandler), newMetrics().sourceHealthy)
		go p.run(t.Context())
		time.Sleep(time.Minute)
		term := time.Now()
		go p.pollNow(t.Context())
		synctest.Wait()
		for _, inTerm := range []bool{false, true} {
			answers <- &revision.Revision{ID: "a"}
			synctest.Wait()
			if started := p.latest().started; started.Before(term) == inTerm {
				t.Fatalf("it began at %s, and the term at %s", started, term)
			}
		}
	})
}
