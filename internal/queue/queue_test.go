package queue

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/metadrift/metadrift/internal/object"
)

// testQueue is a queue whose jobs run until the test ends them. Objects are named like "Node/a".
type testQueue struct {
	*Queue[*entry]
	t     *testing.T
	clock *clocktesting.FakeClock

	turnsMu sync.Mutex
	turns   map[string]testTurn
}

type entry struct {
	id    object.ID
	sweep context.Context
}

func (e *entry) ID() object.ID { return e.id }
func (e *entry) Stopped() bool { return e.sweep.Err() != nil }

type testTurn struct {
	task Task[*entry]
	end  chan Outcome
}

func withQueue(t *testing.T, options Options, test func(q *testQueue)) {
	synctest.Test(t, func(t *testing.T) {
		q := &testQueue{t: t, clock: clocktesting.NewFakeClock(time.Now()), turns: map[string]testTurn{}}
		ended := make(chan struct{})
		q.Queue = New(options, q.clock, func(job Task[*entry]) Outcome {
			name, end := job.ID.Kind+"/"+job.ID.Name, make(chan Outcome)
			q.turnsMu.Lock()
			if _, twice := q.turns[name]; twice {
				t.Errorf("%s is with two workers", name)
			}
			q.turns[name] = testTurn{job, end}
			q.turnsMu.Unlock()
			select {
			case result := <-end:
				return result
			case <-ended:
				return Outcome{}
			}
		})
		defer q.Stop()
		defer close(ended)
		test(q)
	})
}

func idOf(name string) object.ID {
	kind, name, _ := strings.Cut(name, "/")
	return object.ID{Kind: kind, Name: name}
}

func (q *testQueue) events(names ...string) {
	for _, name := range names {
		q.AddEvent(idOf(name))
	}
}

// sweep queues entries. A name that ends in "!" is one that another waits for.
func (q *testQueue) sweep(names ...string) (stop func()) {
	ctx, cancel := context.WithCancel(q.t.Context())
	var entries []*entry
	awaited := map[object.ID]bool{}
	for _, name := range names {
		name, isAwaited := strings.CutSuffix(name, "!")
		id := idOf(name)
		awaited[id] = isAwaited
		entries = append(entries, &entry{id, ctx})
	}
	q.AddSweep(entries, awaited)
	return func() {
		cancel()
		q.DropStopped()
	}
}

func (q *testQueue) running(want string) {
	q.t.Helper()
	synctest.Wait()
	if got := strings.Join(slices.Sorted(maps.Keys(q.turns)), " "); got != want {
		q.t.Fatalf("running: %q, want %q", got, want)
	}
}

func (q *testQueue) end(name string, result Outcome) Task[*entry] {
	q.t.Helper()
	synctest.Wait()
	turn, ok := q.turns[name]
	if !ok {
		q.t.Fatalf("%s is not running", name)
	}
	delete(q.turns, name)
	turn.end <- result
	synctest.Wait()
	return turn.task
}

func (q *testQueue) isEmpty() {
	q.t.Helper()
	q.running("")
	if len(q.jobs) > 0 || q.clock.HasWaiters() {
		q.t.Fatalf("%d jobs are left; timers: %v", len(q.jobs), q.clock.HasWaiters())
	}
}

func waitFor(name string) Outcome {
	return Outcome{Unfinished: true, WaitingFor: []object.ID{idOf(name)}}
}

func TestAnEventDoesNotWaitBehindASweep(t *testing.T) {
	withQueue(t, Options{Workers: 1}, func(q *testQueue) {
		q.sweep("Node/a", "Node/b", "Node/c")
		q.events("Node/c")
		q.running("Node/a Node/c")
		if turn := q.end("Node/c", Outcome{}); !turn.Event || turn.Entry != nil {
			t.Fatalf("the event ran as %+v", turn)
		}
		for _, name := range []string{"Node/a", "Node/b", "Node/c"} {
			q.running(name)
			q.end(name, Outcome{})
		}
		q.isEmpty()
	})
}

func TestEventsDuringATurnBecomeOneMore(t *testing.T) {
	withQueue(t, Options{Workers: 4}, func(q *testQueue) {
		q.events("Node/a")
		q.running("Node/a")
		q.events("Node/a", "Node/a")
		q.sweep("Node/a")
		q.end("Node/a", Outcome{})
		if turn := q.end("Node/a", Outcome{}); !turn.Event || turn.Entry == nil {
			t.Fatalf("the second turn was %+v", turn)
		}
		q.isEmpty()
	})
}

func TestAStuckKindKeepsOnlyItsShare(t *testing.T) {
	withQueue(t, Options{Workers: 4}, func(q *testQueue) {
		q.events("Stuck/a", "Stuck/b", "Stuck/c", "Stuck/d", "Stuck/e")
		q.events("Node/a", "Node/b", "Node/c")
		q.running("Node/a Node/b Stuck/a Stuck/b Stuck/c Stuck/d")
		q.end("Stuck/a", Outcome{})
		q.end("Node/a", Outcome{})
		q.running("Node/b Node/c Stuck/b Stuck/c Stuck/d")
		if q.EventsWaiting() != 1 {
			t.Fatalf("%d events wait", q.EventsWaiting())
		}
	})
}

func TestUnderAStrictLimitKindsTakeTurns(t *testing.T) {
	withQueue(t, Options{Workers: 1, StrictLimit: true}, func(q *testQueue) {
		q.sweep("A/1", "A/2", "B/1", "B/2")
		for _, name := range []string{"B/1", "A/1", "B/2", "A/2"} {
			q.running(name)
			q.end(name, Outcome{})
		}
		q.isEmpty()
	})
}

func TestAFailureIsRetriedWithBackoffAndThenLeft(t *testing.T) {
	withQueue(t, Options{Workers: 1, Retries: 10}, func(q *testQueue) {
		q.sweep("Node/a")
		for _, seconds := range []float64{0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 51.2, 60} {
			if turn := q.end("Node/a", Outcome{Failed: true}); turn.Entry == nil {
				t.Fatal("a retry is no longer the sweep's")
			}
			q.clock.Step(time.Duration(seconds*1000-1) * time.Millisecond)
			q.running("")
			q.clock.Step(time.Millisecond)
		}
		q.end("Node/a", Outcome{Failed: true})
		q.isEmpty()
	})
}

func TestRetriesComeAfterTheBacklog(t *testing.T) {
	withQueue(t, Options{Workers: 1, Retries: 1}, func(q *testQueue) {
		q.sweep("Node/a", "Node/b", "Node/c")
		q.end("Node/a", Outcome{Failed: true})
		q.clock.Step(time.Second)
		q.end("Node/b", Outcome{})
		q.running("Node/c")
		q.end("Node/c", Outcome{})
		q.running("Node/a")
	})
}

func TestAHeldKeyComesBackWhenItsGateOpensOrAtAnEvent(t *testing.T) {
	withQueue(t, Options{Workers: 1}, func(q *testQueue) {
		q.events("Node/a")
		q.end("Node/a", Outcome{RetryAfter: time.Minute})
		q.running("")
		q.clock.Step(time.Minute)
		q.end("Node/a", Outcome{RetryAfter: time.Minute})
		q.events("Node/a")
		q.end("Node/a", Outcome{})
		q.isEmpty()
	})
}

func TestAStoppedSweepLeavesOnlyEvents(t *testing.T) {
	withQueue(t, Options{Workers: 1, Retries: 1}, func(q *testQueue) {
		stop := q.sweep("Node/failed", "Node/running", "Node/queued")
		q.end("Node/failed", Outcome{Failed: true})
		q.events("Node/event", "Node/queued")
		stop()
		q.end("Node/running", Outcome{Failed: true})
		q.end("Node/event", Outcome{})
		if turn := q.end("Node/queued", Outcome{}); turn.Entry != nil {
			t.Fatal("the stopped sweep's count still holds")
		}
		q.isEmpty()
	})
}

func TestAJobWaitsOnceForARelatedRepair(t *testing.T) {
	withQueue(t, Options{Workers: 1}, func(q *testQueue) {
		q.sweep("Namespace/other", "Namespace/n!", "Pod/p")
		q.running("Namespace/n Pod/p")
		q.end("Pod/p", waitFor("Namespace/n"))
		q.clock.Step(time.Hour)
		q.running("Namespace/n")
		q.end("Namespace/n", Outcome{})
		if turn := q.end("Pod/p", Outcome{}); !turn.Waited[idOf("Namespace/n")] {
			t.Fatalf("it went on with %v", turn.Waited)
		}
	})
}

func TestAnEventAsksForARelatedRepairAndWaitsOnlyBriefly(t *testing.T) {
	withQueue(t, Options{Workers: 1}, func(q *testQueue) {
		q.events("Pod/p")
		first := q.end("Pod/p", waitFor("Namespace/n"))
		q.running("Namespace/n")
		q.clock.Step(relatedWait)
		if turn := q.end("Pod/p", Outcome{}); !turn.EventTime.Equal(first.EventTime) || !turn.Waited[idOf("Namespace/n")] {
			t.Fatalf("it went on as %+v", turn)
		}
	})
}

func TestNoJobWaitsForARepairThatIsNotComing(t *testing.T) {
	withQueue(t, Options{Workers: 2, Retries: 1}, func(q *testQueue) {
		q.sweep("Namespace/failing!", "Pod/p")
		q.end("Namespace/failing", Outcome{Failed: true})
		q.end("Pod/p", Outcome{Unfinished: true, WaitingFor: []object.ID{idOf("Namespace/failing"), idOf("Namespace/uncounted")}})
		q.running("Pod/p")
	})
}

func TestJobsThatWaitForEachOtherDoNotDeadlock(t *testing.T) {
	withQueue(t, Options{Workers: 3}, func(q *testQueue) {
		q.sweep("A/0!", "A/1!", "A/2!")
		for i := range 3 {
			q.end(fmt.Sprint("A/", i), waitFor(fmt.Sprint("A/", (i+1)%3)))
		}
		if turn := q.end("A/2", Outcome{}); !maps.Equal(turn.Waited, map[object.ID]bool{idOf("A/0"): false}) {
			t.Fatalf("it went on with %v", turn.Waited)
		}
		q.end("A/1", Outcome{})
		q.end("A/0", Outcome{})
		q.isEmpty()
	})
}
