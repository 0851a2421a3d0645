package queue

import (
	"container/list"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// pool is a set of workers. Events have their own, so that a new Node never waits behind a back-fill.
type pool int

const (
	eventPool pool = iota
	sweepPool
	pools
)

// lanes is the order in which jobs run. Within a pool, the kinds that have work share the workers equally,
// so a kind whose writes hang holds up no other.
type lanes[E Entry] struct {
	byKind  map[schema.GroupKind]*kindLanes[E]
	kinds   []*kindLanes[E]
	last    int // the kind that was served last
	running int
}

// kindLanes is what waits of one kind, from the most urgent to the least.
type kindLanes[E Entry] struct {
	events  list.List // of *job
	sweep   list.List
	backlog []E // become jobs only when their turn comes
	retries list.List
	running [pools]int
}

// place is where in a lane a job is, if it is in one.
type place struct {
	lane    *list.List
	element *list.Element
}

func (p *place) leave() {
	if p.lane != nil {
		p.lane.Remove(p.element)
	}
	*p = place{}
}

func (l *lanes[E]) kind(id schema.GroupKind) *kindLanes[E] {
	k := l.byKind[id]
	if k == nil {
		if l.byKind == nil {
			l.byKind = map[schema.GroupKind]*kindLanes[E]{}
		}
		k = &kindLanes[E]{}
		l.byKind[id] = k
		l.kinds = append(l.kinds, k)
	}
	return k
}

// put moves a job to the back of the lane that it belongs in, unless it is in that already.
func (l *lanes[E]) put(j *job[E]) {
	k := l.kind(j.ID.GroupKind())
	lane := &k.sweep
	if j.Event {
		lane = &k.events
	} else if j.Failures > 0 {
		lane = &k.retries
	}
	if j.place.lane != lane {
		j.place.leave()
		j.place = place{lane, lane.PushBack(j)}
	}
}

// addBacklog appends each run of one kind at once, since growing a million entries step by step takes five times their room.
func (l *lanes[E]) addBacklog(entries []E) {
	for len(entries) > 0 {
		kind, run := entries[0].ID().GroupKind(), 1
		for run < len(entries) && entries[run].ID().GroupKind() == kind {
			run++
		}
		k := l.kind(kind)
		k.backlog, entries = append(k.backlog, entries[:run]...), entries[run:]
	}
}

// takeBacklog removes and returns the entries that pass a test.
func (l *lanes[E]) takeBacklog(test func(E) bool) (taken []E) {
	for _, k := range l.kinds {
		k.backlog = slices.DeleteFunc(k.backlog, func(e E) bool {
			passes := test(e)
			if passes {
				taken = append(taken, e)
			}
			return passes
		})
		k.trimBacklog()
	}
	return taken
}

// trimBacklog gives back the room that a back-fill took.
func (k *kindLanes[E]) trimBacklog() {
	if len(k.backlog) == 0 {
		k.backlog = nil
	}
}

func (l *lanes[E]) eventsWaiting() (n int) {
	for _, k := range l.kinds {
		n += k.events.Len()
	}
	return n
}

func (k *kindLanes[E]) waiting(p pool) bool {
	if p == eventPool {
		return k.events.Len() > 0
	}
	return k.sweep.Len()+len(k.backlog)+k.retries.Len() > 0
}

// slot is a worker of one pool, at work on one kind.
type slot[E Entry] struct {
	kind *kindLanes[E]
	pool pool
}

// freeSlot finds a kind that has work waiting and less than its share of the workers. The kinds take turns.
func (l *lanes[E]) freeSlot(options Options) (slot[E], bool) {
	if options.StrictLimit && l.running >= options.Workers {
		return slot[E]{}, false
	}
	for p := range pools {
		active := 0
		for _, k := range l.kinds {
			if k.waiting(p) || k.running[p] > 0 {
				active++
			}
		}
		share := max(1, options.Workers/max(active, 1))
		for step := range l.kinds {
			k := l.kinds[(l.last+1+step)%len(l.kinds)]
			if k.waiting(p) && k.running[p] < share {
				return slot[E]{k, p}, true
			}
		}
	}
	return slot[E]{}, false
}

// pop returns the most urgent job that a slot can take, or else the next entry of its backlog.
func (s slot[E]) pop() (j *job[E], e E) {
	k := s.kind
	lane := &k.retries
	switch {
	case s.pool == eventPool:
		lane = &k.events
	case k.sweep.Len() > 0:
		lane = &k.sweep
	case len(k.backlog) > 0:
		e = k.backlog[0]
		k.backlog = k.backlog[1:]
		k.trimBacklog()
		return nil, e
	}
	j, _ = lane.Front().Value.(*job[E])
	j.place.leave()
	return j, e
}

func (l *lanes[E]) occupy(s slot[E]) {
	s.kind.running[s.pool]++
	l.running++
	l.last = slices.Index(l.kinds, s.kind)
}

func (l *lanes[E]) vacate(s slot[E]) {
	s.kind.running[s.pool]--
	l.running--
}
