package queue

import (
	"container/list"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/object"
)

// relatedWait is how long a job after an event waits for another's, whose kind may be stuck.
const relatedWait = 2 * time.Second

// Entry is an object that a sweep has counted. It is a pointer, since a sweep may have a million.
type Entry interface {
	comparable
	ID() object.ID
	// Stopped reports whether its sweep has been.
	Stopped() bool
}

// Task is one object's turn with a worker.
type Task[E Entry] struct {
	ID object.ID
	// Event is set if a watch event asked for it. EventTime is when the first did, and only on its first try.
	Event                bool
	EventTime, LastEvent time.Time
	// Entry is set if a sweep counted it.
	Entry E
	// Failures counts the turns in a row that failed.
	Failures int
	// Waited has the objects that it has asked to wait for: true if that is over, and false for one that waits for it in turn.
	Waited map[object.ID]bool
}

// Outcome is what a turn asks of the queue.
type Outcome struct {
	// Failed asks for another try, with backoff.
	Failed bool
	// RetryAfter, if set, asks for one then.
	RetryAfter time.Duration
	// Unfinished asks for another turn at once, or after that of one of WaitingFor.
	Unfinished bool
	WaitingFor []object.ID
}

// job is an object that is queued, is with a worker, or waits. There is at most one for each object,
// so two writes to an object never overlap.
type job[E Entry] struct {
	Task[E]
	backoff wait.Backoff
	running bool
	again   bool // more was asked while it ran
	place   place
	timer   clock.Timer
	timers  int // counts them, so that one which fires late is known

	waitingFor *job[E]
	waiters    []*job[E]
}

// Options say how many jobs run, and how often.
type Options struct {
	Workers int
	// StrictLimit keeps all kinds together to the number of workers. Without it, a kind gets its
	// share even while another, which had them all, is stuck.
	StrictLimit bool
	// Retries is how often a job that fails is run again.
	Retries int
}

// Queue runs jobs. It is safe for concurrent use.
type Queue[E Entry] struct {
	options Options
	clock   clock.WithDelayedExecution
	work    func(Task[E]) Outcome
	workers sync.WaitGroup

	mu      sync.Mutex
	jobs    map[object.ID]*job[E]
	lanes   lanes[E]
	stopped bool
}

// New returns a queue that calls work for each turn.
func New[E Entry](options Options, c clock.WithDelayedExecution, work func(Task[E]) Outcome) *Queue[E] {
	return &Queue[E]{options: options, clock: c, work: work, jobs: map[object.ID]*job[E]{}}
}

func (j *job[E]) hasEntry() bool { return j.Entry != *new(E) }

func (j *job[E]) dropEntry() { j.Entry = *new(E) }

// AddEvent queues an object ahead of all that sweeps have queued.
func (q *Queue[E]) AddEvent(id object.ID) {
	now := q.clock.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.noteEvent(id, now)
	q.startWorkers()
}

func (q *Queue[E]) noteEvent(id object.ID, now time.Time) *job[E] {
	j := q.job(id)
	j.Event, j.LastEvent, j.Waited = true, now, nil
	if j.EventTime.IsZero() {
		j.EventTime = now
	}
	q.ready(j)
	return j
}

// AddSweep queues a sweep's entries. Those that others wait for go first.
func (q *Queue[E]) AddSweep(entries []E, awaited map[object.ID]bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lanes.addBacklog(entries)
	if len(awaited) > 0 {
		for _, e := range q.lanes.takeBacklog(func(e E) bool { return awaited[e.ID()] }) {
			q.noteEntry(e)
		}
	}
	q.startWorkers()
}

func (q *Queue[E]) noteEntry(e E) {
	j := q.job(e.ID())
	j.Entry, j.Failures, j.Waited = e, 0, nil
	q.ready(j)
}

func (q *Queue[E]) job(id object.ID) *job[E] {
	j := q.jobs[id]
	if j == nil {
		j = &job[E]{Task: Task[E]{ID: id}}
		q.jobs[id] = j
	}
	return j
}

// DropStopped forgets what was queued only by sweeps that have since been stopped.
func (q *Queue[E]) DropStopped() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lanes.takeBacklog(E.Stopped)
	for _, j := range q.jobs {
		if j.running || !j.hasEntry() || !j.Entry.Stopped() {
			continue
		}
		j.dropEntry()
		if !j.Event {
			q.remove(j)
		}
	}
	q.startWorkers()
}

// EventsWaiting returns how many objects wait for a worker after an event.
func (q *Queue[E]) EventsWaiting() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lanes.eventsWaiting()
}

// Peek returns up to n of a kind's tasks that have not started, the next first.
func (q *Queue[E]) Peek(kind schema.GroupKind, n int) (tasks []Task[E]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	k := q.lanes.kind(kind)
	for _, lane := range []*list.List{&k.events, &k.sweep} {
		for e := lane.Front(); e != nil && len(tasks) < n; e = e.Next() {
			j, _ := e.Value.(*job[E])
			tasks = append(tasks, Task[E]{ID: j.ID, Event: j.Event, EventTime: j.EventTime, LastEvent: j.LastEvent, Entry: j.Entry})
		}
	}
	for _, e := range k.backlog[:min(len(k.backlog), n-len(tasks))] {
		tasks = append(tasks, Task[E]{ID: e.ID(), Entry: e})
	}
	return tasks
}

// Stop starts no more jobs, and waits for those that are running.
func (q *Queue[E]) Stop() {
	q.mu.Lock()
	q.stopped = true
	for _, j := range q.jobs {
		j.stopWaiting()
	}
	q.mu.Unlock()
	q.workers.Wait()
}

// ready has a job run as soon as there is a worker for it.
func (q *Queue[E]) ready(j *job[E]) {
	if j.running {
		j.again = true
		return
	}
	j.stopWaiting()
	q.lanes.put(j)
}

func (j *job[E]) stopWaiting() {
	j.waitingFor = nil // The other's list of waiters is checked against this.
	j.timers++
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
}

func (q *Queue[E]) remove(j *job[E]) {
	j.stopWaiting()
	j.place.leave()
	q.wakeWaiters(j)
	delete(q.jobs, j.ID)
}

func (q *Queue[E]) wakeWaiters(j *job[E]) {
	for _, waiter := range j.waiters {
		if waiter.waitingFor == j {
			q.ready(waiter)
		}
	}
	j.waiters = nil
}

func (q *Queue[E]) readyAfter(j *job[E], delay time.Duration) {
	if q.stopped {
		return
	}
	current := j.timers
	j.timer = q.clock.AfterFunc(delay, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if j.timers == current {
			j.timer = nil
			q.ready(j)
			q.startWorkers()
		}
	})
}

// turn is a job that a worker has taken.
type turn[E Entry] struct {
	job  *job[E]
	task Task[E]
	slot slot[E]
}

// next takes a job that may start now.
func (q *Queue[E]) next() (turn[E], bool) {
	for !q.stopped {
		free, ok := q.lanes.freeSlot(q.options)
		if !ok {
			break
		}
		j, e := free.pop()
		if j == nil {
			q.noteEntry(e)
			continue
		}
		q.lanes.occupy(free)
		t := turn[E]{j, j.Task, free}
		j.running, j.EventTime = true, time.Time{}
		return t, true
	}
	return turn[E]{}, false
}

func (q *Queue[E]) startWorkers() {
	for t, ok := q.next(); ok; t, ok = q.next() {
		q.workers.Go(func() { q.runWorker(t) })
	}
}

func (q *Queue[E]) runWorker(t turn[E]) {
	for more := true; more; {
		result := q.work(t.task)
		q.mu.Lock()
		q.lanes.vacate(t.slot)
		q.finish(t.job, t.task, result)
		t, more = q.next()
		q.startWorkers()
		q.mu.Unlock()
	}
}

// finish decides what becomes of a job after its turn.
func (q *Queue[E]) finish(j *job[E], t Task[E], result Outcome) {
	again := j.again
	j.running, j.again = false, false
	if result.Unfinished {
		if !t.EventTime.IsZero() {
			j.EventTime = t.EventTime
		}
		if again || !q.waitForRelated(j, result.WaitingFor) {
			q.ready(j)
		}
		return
	}
	q.wakeWaiters(j)
	j.Waited = nil
	delay := q.retryDelay(j, result)
	if j.Entry == t.Entry && j.hasEntry() && (delay == 0 || j.Entry.Stopped()) {
		j.dropEntry()
	}
	switch {
	case again:
		q.ready(j)
	case delay > 0 && (j.Event || j.hasEntry()):
		q.readyAfter(j, delay)
	default:
		q.remove(j)
	}
}

// retryDelay counts a failure, and returns how long until the next try, or 0 if there is to be none.
func (q *Queue[E]) retryDelay(j *job[E], result Outcome) time.Duration {
	if !result.Failed {
		j.Failures = 0
		return result.RetryAfter
	}
	if j.Failures == 0 {
		j.backoff = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Cap: time.Minute, Steps: q.options.Retries}
	}
	j.Failures++
	if j.Failures > q.options.Retries {
		return result.RetryAfter
	}
	return j.backoff.Step()
}

// waitForRelated parks a job until the repair of one of these objects has had its turn, and reports whether
// it did. It notes each object that it has dealt with, so that it waits for none twice.
func (q *Queue[E]) waitForRelated(j *job[E], ids []object.ID) bool {
	if j.Waited == nil {
		j.Waited = map[object.ID]bool{}
	}
	for _, id := range ids {
		j.Waited[id] = true
		other := q.jobs[id]
		if other == nil && j.Event {
			other = q.noteEvent(id, q.clock.Now())
		}
		switch {
		case other == nil, other.Failures > 0, other.timer != nil && other.waitingFor == nil:
			// Its repair is not coming soon.
		case other.waitsFor(j):
			j.Waited[id] = false
		default:
			j.waitingFor = other
			other.waiters = append(other.waiters, j)
			if j.Event {
				q.readyAfter(j, relatedWait)
			}
			return true
		}
	}
	return false
}

func (j *job[E]) waitsFor(other *job[E]) bool {
	for ; j != nil; j = j.waitingFor {
		if j == other {
			return true
		}
	}
	return false
}
