package reconcile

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

	"k8s.io/apimachinery/pkg/runtime/schema"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/metadrift/metadrift/internal/cluster"
)

// testQueue is a queue whose jobs run until the test ends them. Objects are named like "Node/a".
type testQueue struct {
	*queue
	t     *testing.T
	clock *clocktesting.FakeClock

	turnsMu sync.Mutex
	turns   map[string]testTurn
}

type testTurn struct {
	task task
	end  chan Result
}

func withQueue(t *testing.T, options queueOptions, test func(q *testQueue)) {
	synctest.Test(t, func(t *testing.T) {
		q := &testQueue{t: t, clock: clocktesting.NewFakeClock(time.Now()), turns: map[string]testTurn{}}
		ended := make(chan struct{})
		q.queue = newQueue(options, q.clock, func(job task) Result {
			name, end := job.id.Kind.Kind+"/"+job.id.Name, make(chan Result)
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
				return Result{}
			}
		})
		defer q.stop()
		defer close(ended)
		test(q)
	})
}

func idOf(name string) ObjectID {
	kind, name, _ := strings.Cut(name, "/")
	return ObjectID{Kind: schema.GroupKind{Kind: kind}, Name: name}
}

func (q *testQueue) events(names ...string) {
	for _, name := range names {
		q.addEvent(idOf(name))
	}
}

// sweep queues entries. A name that ends in "!" is one that another waits for.
func (q *testQueue) sweep(names ...string) (stop func()) {
	ctx, cancel := context.WithCancel(q.t.Context())
	s := &Sweep{ctx: ctx}
	var entries []*entry
	awaited := map[ObjectID]bool{}
	for _, name := range names {
		name, isAwaited := strings.CutSuffix(name, "!")
		id := idOf(name)
		awaited[id] = isAwaited
		target := &Target{Query: cluster.Query{Kind: cluster.Kind{Name: id.Kind.Kind}}}
		entries = append(entries, &entry{kind: &kindScan{sweep: s, target: target}, name: id.Name})
	}
	q.addSweep(entries, awaited)
	return func() {
		cancel()
		q.dropStopped()
	}
}

func (q *testQueue) running(want string) {
	q.t.Helper()
	synctest.Wait()
	if got := strings.Join(slices.Sorted(maps.Keys(q.turns)), " "); got != want {
		q.t.Fatalf("running: %q, want %q", got, want)
	}
}

func (q *testQueue) end(name string, result Result) task {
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

func waitFor(name string) Result { return Result{WaitingFor: []ObjectID{idOf(name)}} }

func TestAnEventDoesNotWaitBehindASweep(t *testing.T) {
	withQueue(t, queueOptions{workers: 1}, func(q *testQueue) {
		q.sweep("Node/a", "Node/b", "Node/c")
		q.events("Node/c")
		q.running("Node/a Node/c")
		if turn := q.end("Node/c", Result{}); !turn.event || turn.entry != nil {
			t.Fatalf("the event ran as %+v", turn)
		}
		for _, name := range []string{"Node/a", "Node/b", "Node/c"} {
			q.running(name)
			q.end(name, Result{})
		}
		q.isEmpty()
	})
}

func TestEventsDuringATurnBecomeOneMore(t *testing.T) {
	withQueue(t, queueOptions{workers: 4}, func(q *testQueue) {
		q.events("Node/a")
		q.running("Node/a")
		q.events("Node/a", "Node/a")
		q.sweep("Node/a")
		q.end("Node/a", Result{})
		if turn := q.end("Node/a", Result{}); !turn.event || turn.entry == nil {
			t.Fatalf("the second turn was %+v", turn)
		}
		q.isEmpty()
	})
}

func TestAStuckKindKeepsOnlyItsShare(t *testing.T) {
	withQueue(t, queueOptions{workers: 4}, func(q *testQueue) {
		q.events("Stuck/a", "Stuck/b", "Stuck/c", "Stuck/d", "Stuck/e")
		q.events("Node/a", "Node/b", "Node/c")
		q.running("Node/a Node/b Stuck/a Stuck/b Stuck/c Stuck/d")
		q.end("Stuck/a", Result{})
		q.end("Node/a", Result{})
		q.running("Node/b Node/c Stuck/b Stuck/c Stuck/d")
		if q.eventsWaiting() != 1 {
			t.Fatalf("%d events wait", q.eventsWaiting())
		}
	})
}

func TestUnderAStrictLimitKindsTakeTurns(t *testing.T) {
	withQueue(t, queueOptions{workers: 1, strictLimit: true}, func(q *testQueue) {
		q.sweep("A/1", "A/2", "B/1", "B/2")
		for _, name := range []string{"B/1", "A/1", "B/2", "A/2"} {
			q.running(name)
			q.end(name, Result{})
		}
		q.isEmpty()
	})
}

func TestAFailureIsRetriedWithBackoffAndThenLeft(t *testing.T) {
	withQueue(t, queueOptions{workers: 1, retries: 10}, func(q *testQueue) {
		q.sweep("Node/a")
		for _, seconds := range []float64{0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 51.2, 60} {
			if turn := q.end("Node/a", Result{Requeue: true}); turn.entry == nil {
				t.Fatal("a retry is no longer the sweep's")
			}
			q.clock.Step(time.Duration(seconds*1000-1) * time.Millisecond)
			q.running("")
			q.clock.Step(time.Millisecond)
		}
		q.end("Node/a", Result{Requeue: true})
		q.isEmpty()
	})
}

func TestRetriesComeAfterTheBacklog(t *testing.T) {
	withQueue(t, queueOptions{workers: 1, retries: 1}, func(q *testQueue) {
		q.sweep("Node/a", "Node/b", "Node/c")
		q.end("Node/a", Result{Requeue: true})
		q.clock.Step(time.Second)
		q.end("Node/b", Result{})
		q.running("Node/c")
		q.end("Node/c", Result{})
		q.running("Node/a")
	})
}

func TestAHeldKeyComesBackWhenItsGateOpensOrAtAnEvent(t *testing.T) {
	withQueue(t, queueOptions{workers: 1}, func(q *testQueue) {
		q.events("Node/a")
		q.end("Node/a", Result{RequeueAfter: time.Minute})
		q.running("")
		q.clock.Step(time.Minute)
		q.end("Node/a", Result{RequeueAfter: time.Minute})
		q.events("Node/a")
		q.end("Node/a", Result{})
		q.isEmpty()
	})
}

func TestAStoppedSweepLeavesOnlyEvents(t *testing.T) {
	withQueue(t, queueOptions{workers: 1, retries: 1}, func(q *testQueue) {
		stop := q.sweep("Node/failed", "Node/running", "Node/queued")
		q.end("Node/failed", Result{Requeue: true})
		q.events("Node/event", "Node/queued")
		stop()
		q.end("Node/running", Result{Requeue: true})
		q.end("Node/event", Result{})
		if turn := q.end("Node/queued", Result{}); turn.entry != nil {
			t.Fatal("the stopped sweep's count still holds")
		}
		q.isEmpty()
	})
}

func TestAJobWaitsOnceForARelatedRepair(t *testing.T) {
	withQueue(t, queueOptions{workers: 1}, func(q *testQueue) {
		q.sweep("Namespace/other", "Namespace/n!", "Pod/p")
		q.running("Namespace/n Pod/p")
		q.end("Pod/p", waitFor("Namespace/n"))
		q.clock.Step(time.Hour)
		q.running("Namespace/n")
		q.end("Namespace/n", Result{})
		if turn := q.end("Pod/p", Result{}); turn.outlooks[idOf("Namespace/n")] != asItIs {
			t.Fatalf("it went on with %v", turn.outlooks)
		}
	})
}

func TestAnEventAsksForARelatedRepairAndWaitsOnlyBriefly(t *testing.T) {
	withQueue(t, queueOptions{workers: 1}, func(q *testQueue) {
		q.events("Pod/p")
		first := q.end("Pod/p", waitFor("Namespace/n"))
		q.running("Namespace/n")
		q.clock.Step(relatedWait)
		if turn := q.end("Pod/p", Result{}); !turn.eventTime.Equal(first.eventTime) || turn.outlooks[idOf("Namespace/n")] != asItIs {
			t.Fatalf("it went on as %+v", turn)
		}
	})
}

func TestNoJobWaitsForARepairThatIsNotComing(t *testing.T) {
	withQueue(t, queueOptions{workers: 2, retries: 1}, func(q *testQueue) {
		q.sweep("Namespace/failing!", "Pod/p")
		q.end("Namespace/failing", Result{Requeue: true})
		q.end("Pod/p", Result{WaitingFor: []ObjectID{idOf("Namespace/failing"), idOf("Namespace/uncounted")}})
		q.running("Pod/p")
	})
}

func TestJobsThatWaitForEachOtherDoNotDeadlock(t *testing.T) {
	withQueue(t, queueOptions{workers: 3}, func(q *testQueue) {
		q.sweep("A/0!", "A/1!", "A/2!")
		for i := range 3 {
			q.end(fmt.Sprint("A/", i), waitFor(fmt.Sprint("A/", (i+1)%3)))
		}
		if turn := q.end("A/2", Result{}); turn.outlooks[idOf("A/0")] != asRepaired {
			t.Fatalf("it went on with %v", turn.outlooks)
		}
		q.end("A/1", Result{})
		q.end("A/0", Result{})
		q.isEmpty()
	})
}
