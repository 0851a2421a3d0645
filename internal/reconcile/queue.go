package reconcile

import (
	"container/list"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
)

const (
	firstRetry = 200 * time.Millisecond
	lastRetry  = time.Minute
	// relatedWait is how long a repair after an event waits for a related object's, whose kind may be stuck.
	relatedWait = 2 * time.Second
)

// task is one object's turn with a worker.
type task struct {
	id ObjectID
	// event is set if a watch event asked for it. eventTime is when, on its first try.
	event     bool
	eventTime time.Time
	// entry is set if a sweep counted it.
	entry *entry
	// failures counts the turns in a row that ended in Requeue.
	failures int
	outlooks map[ObjectID]outlook
}

// job is an object that is queued, is with a worker, or waits. There is at most one for each object,
// so two writes to an object never overlap.
type job struct {
	task
	running bool
	again   bool // more was asked while it ran
	place   place
	timer   clock.Timer
	timers  int // counts them, so that one which fires late is known

	waitingFor *job
	waiters    []*job
}

type queueOptions struct {
	workers int
	// strictLimit keeps all kinds together to the number of workers. Without it, a kind gets its
	// share even while another, which had them all, is stuck.
	strictLimit bool
	// retries is how often a job that ends in Requeue is run again.
	retries int
}

// queue runs jobs. client-go's workqueue will not do: it has no priorities, and it indexes every item,
// which costs too much for a sweep of a million objects.
type queue struct {
	options queueOptions
	clock   clock.WithDelayedExecution
	work    func(task) Result
	workers sync.WaitGroup

	mu      sync.Mutex
	jobs    map[ObjectID]*job
	lanes   lanes
	stopped bool
}

func newQueue(options queueOptions, c clock.WithDelayedExecution, work func(task) Result) *queue {
	return &queue{options: options, clock: c, work: work, jobs: map[ObjectID]*job{}}
}

// addEvent queues an object ahead of all that sweeps have queued.
func (q *queue) addEvent(id ObjectID) {
	now := q.clock.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.noteEvent(id, now)
	q.startWorkers()
}

func (q *queue) noteEvent(id ObjectID, now time.Time) *job {
	j := q.job(id)
	j.event, j.outlooks = true, nil
	if j.eventTime.IsZero() {
		j.eventTime = now
	}
	q.ready(j)
	return j
}

// addSweep queues a sweep's entries. Those that others wait for go first.
func (q *queue) addSweep(entries []*entry, awaited map[ObjectID]bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lanes.addBacklog(entries)
	if len(awaited) > 0 {
		for _, e := range q.lanes.takeBacklog(func(e *entry) bool { return awaited[e.id()] }) {
			q.noteEntry(e)
		}
	}
	q.startWorkers()
}

func (q *queue) noteEntry(e *entry) {
	j := q.job(e.id())
	j.entry, j.failures, j.outlooks = e, 0, nil
	q.ready(j)
}

func (q *queue) job(id ObjectID) *job {
	j := q.jobs[id]
	if j == nil {
		j = &job{task: task{id: id}}
		q.jobs[id] = j
	}
	return j
}

// dropStopped forgets what was queued only by sweeps that have since been stopped.
func (q *queue) dropStopped() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lanes.takeBacklog((*entry).stopped)
	for _, j := range q.jobs {
		if j.running || j.entry == nil || !j.entry.stopped() {
			continue
		}
		j.entry = nil
		if !j.event {
			q.remove(j)
		}
	}
	q.startWorkers()
}

// eventsWaiting returns how many objects wait for a worker after an event.
func (q *queue) eventsWaiting() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lanes.eventsWaiting()
}

// peek returns up to n of a kind's tasks that have not started, the next first.
func (q *queue) peek(kind schema.GroupKind, n int) (tasks []task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	k := q.lanes.kind(kind)
	for _, lane := range []*list.List{&k.events, &k.sweep} {
		for e := lane.Front(); e != nil && len(tasks) < n; e = e.Next() {
			j, _ := e.Value.(*job)
			tasks = append(tasks, task{id: j.id, event: j.event, eventTime: j.eventTime, entry: j.entry})
		}
	}
	for _, e := range k.backlog[:min(len(k.backlog), n-len(tasks))] {
		tasks = append(tasks, task{id: e.id(), entry: e})
	}
	return tasks
}

// stop starts no more jobs, and waits for those that are running.
func (q *queue) stop() {
	q.mu.Lock()
	q.stopped = true
	for _, j := range q.jobs {
		j.stopWaiting()
	}
	q.mu.Unlock()
	q.workers.Wait()
}

// ready has a job run as soon as there is a worker for it.
func (q *queue) ready(j *job) {
	if j.running {
		j.again = true
		return
	}
	j.stopWaiting()
	q.lanes.put(j)
}

func (j *job) stopWaiting() {
	j.waitingFor = nil // The other's list of waiters is checked against this.
	j.timers++
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
}

func (q *queue) remove(j *job) {
	j.stopWaiting()
	j.place.leave()
	q.wakeWaiters(j)
	delete(q.jobs, j.id)
}

func (q *queue) wakeWaiters(j *job) {
	for _, waiter := range j.waiters {
		if waiter.waitingFor == j {
			q.ready(waiter)
		}
	}
	j.waiters = nil
}

func (q *queue) readyAfter(j *job, delay time.Duration) {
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
type turn struct {
	job  *job
	task task
	slot slot
}

// next takes a job that may start now.
func (q *queue) next() (turn, bool) {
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
		t := turn{j, j.task, free}
		j.running, j.eventTime = true, time.Time{}
		return t, true
	}
	return turn{}, false
}

func (q *queue) startWorkers() {
	for t, ok := q.next(); ok; t, ok = q.next() {
		q.workers.Go(func() { q.runWorker(t) })
	}
}

func (q *queue) runWorker(t turn) {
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
func (q *queue) finish(j *job, t task, result Result) {
	again := j.again
	j.running, j.again = false, false
	if result.unfinished() {
		if !t.eventTime.IsZero() {
			j.eventTime = t.eventTime
		}
		if again || !q.waitForRelated(j, result.WaitingFor) {
			q.ready(j)
		}
		return
	}
	q.wakeWaiters(j)
	j.outlooks = nil
	delay := q.retryDelay(j, result)
	if j.entry == t.entry && j.entry != nil && (delay == 0 || j.entry.stopped()) {
		j.entry = nil
	}
	switch {
	case again:
		q.ready(j)
	case delay > 0 && (j.event || j.entry != nil):
		q.readyAfter(j, delay)
	default:
		q.remove(j)
	}
}

// retryDelay counts a failure, and returns how long until the next try, or 0 if there is to be none.
func (q *queue) retryDelay(j *job, result Result) time.Duration {
	if !result.Requeue {
		j.failures = 0
		return result.RequeueAfter
	}
	j.failures++
	if j.failures > q.options.retries {
		return result.RequeueAfter
	}
	return min(firstRetry<<(j.failures-1), lastRetry)
}

// waitForRelated parks a job until the repair of one of these objects has had its turn, and reports whether
// it did. It notes how the job is to see each object that it has dealt with, so that it waits for none twice.
func (q *queue) waitForRelated(j *job, ids []ObjectID) bool {
	if j.outlooks == nil {
		j.outlooks = map[ObjectID]outlook{}
	}
	for _, id := range ids {
		j.outlooks[id] = asItIs
		other := q.jobs[id]
		if other == nil && j.event {
			other = q.noteEvent(id, q.clock.Now())
		}
		switch {
		case other == nil, other.failures > 0, other.timer != nil && other.waitingFor == nil:
			// Its repair is not coming soon.
		case other.waitsFor(j):
			j.outlooks[id] = asRepaired
		default:
			j.waitingFor = other
			other.waiters = append(other.waiters, j)
			if j.event {
				q.readyAfter(j, relatedWait)
			}
			return true
		}
	}
	return false
}

func (j *job) waitsFor(other *job) bool {
	for ; j != nil; j = j.waitingFor {
		if j == other {
			return true
		}
	}
	return false
}
