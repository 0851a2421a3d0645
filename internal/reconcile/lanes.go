package reconcile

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
type lanes struct {
	byKind  map[schema.GroupKind]*kindLanes
	kinds   []*kindLanes
	last    int // the kind that was served last
	running int
}

// kindLanes is what waits of one kind, from the most urgent to the least.
type kindLanes struct {
	events  list.List // of *job
	sweep   list.List
	backlog []*entry // become jobs only when their turn comes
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

func (l *lanes) kind(id schema.GroupKind) *kindLanes {
	k := l.byKind[id]
	if k == nil {
		if l.byKind == nil {
			l.byKind = map[schema.GroupKind]*kindLanes{}
		}
		k = &kindLanes{}
		l.byKind[id] = k
		l.kinds = append(l.kinds, k)
	}
	return k
}

// put moves a job to the back of the lane that it belongs in, unless it is in that already.
func (l *lanes) put(j *job) {
	k := l.kind(j.id.Kind)
	lane := &k.sweep
	if j.event {
		lane = &k.events
	} else if j.failures > 0 {
		lane = &k.retries
	}
	if j.place.lane != lane {
		j.place.leave()
		j.place = place{lane, lane.PushBack(j)}
	}
}

func (l *lanes) addBacklog(entries []*entry) {
	for _, e := range entries {
		k := l.kind(e.kind.target.Kind.ID())
		k.backlog = append(k.backlog, e)
	}
}

// takeBacklog removes and returns the entries that pass a test.
func (l *lanes) takeBacklog(test func(*entry) bool) (taken []*entry) {
	for _, k := range l.kinds {
		k.backlog = slices.DeleteFunc(k.backlog, func(e *entry) bool {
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
func (k *kindLanes) trimBacklog() {
	if len(k.backlog) == 0 {
		k.backlog = nil
	}
}

func (l *lanes) eventsWaiting() (n int) {
	for _, k := range l.kinds {
		n += k.events.Len()
	}
	return n
}

func (k *kindLanes) waiting(p pool) bool {
	if p == eventPool {
		return k.events.Len() > 0
	}
	return k.sweep.Len()+len(k.backlog)+k.retries.Len() > 0
}

// slot is a worker of one pool, at work on one kind.
type slot struct {
	kind *kindLanes
	pool pool
}

// freeSlot finds a kind that has work waiting and less than its share of the workers. The kinds take turns.
func (l *lanes) freeSlot(options queueOptions) (slot, bool) {
	if options.strictLimit && l.running >= options.workers {
		return slot{}, false
	}
	for p := range pools {
		active := 0
		for _, k := range l.kinds {
			if k.waiting(p) || k.running[p] > 0 {
				active++
			}
		}
		share := max(1, options.workers/max(active, 1))
		for step := range l.kinds {
			k := l.kinds[(l.last+1+step)%len(l.kinds)]
			if k.waiting(p) && k.running[p] < share {
				return slot{k, p}, true
			}
		}
	}
	return slot{}, false
}

// pop returns the most urgent job that a slot can take, or else the next entry of its backlog.
func (s slot) pop() (*job, *entry) {
	k := s.kind
	lane := &k.retries
	switch {
	case s.pool == eventPool:
		lane = &k.events
	case k.sweep.Len() > 0:
		lane = &k.sweep
	case len(k.backlog) > 0:
		e := k.backlog[0]
		k.backlog = k.backlog[1:]
		k.trimBacklog()
		return nil, e
	}
	j, _ := lane.Front().Value.(*job)
	j.place.leave()
	return j, nil
}

func (l *lanes) occupy(s slot) {
	s.kind.running[s.pool]++
	l.running++
	l.last = slices.Index(l.kinds, s.kind)
}

func (l *lanes) vacate(s slot) {
	s.kind.running[s.pool]--
	l.running--
}
