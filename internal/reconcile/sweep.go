package reconcile

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// Sweep is one reading of the cluster, and what has become of what it found. It is stopped when its context ends.
type Sweep struct {
	ctx     context.Context
	config  *Config
	binding *revision.Binding
	started time.Time
	done    chan struct{}

	mu         sync.Mutex
	kinds      []*kindScan // those that were read completely
	errors     []report.Error
	awaited    map[object.ID]bool // the objects whose repair another waits for
	scanEnded  time.Time
	exceeded   caps.Exceeded
	admitted   bool // all that it will queue
	unfinished int
	progressed time.Time // when a repair last ended without a failure
}

func (s *Sweep) addKind(t *revision.Target, kind *kindScan, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.kinds = append(s.kinds, kind)
		for _, id := range kind.awaited {
			s.awaited[id] = true
		}
		kind.awaited = nil
		return
	}
	for _, p := range t.Rules.Policies() {
		s.errors = append(s.errors, report.Error{Policy: p.Name(), Message: err.Error()})
	}
	if len(t.Rules.Policies()) == 0 {
		s.errors = append(s.errors, report.Error{Message: err.Error()})
	}
}

func (s *Sweep) endScan() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scanEnded = time.Now()
	s.progressed = s.scanEnded
	var sum caps.Tally
	for _, kind := range s.kinds {
		for _, e := range kind.entries {
			sum.Add(e.removes, e.changes)
		}
	}
	s.exceeded = sum.Against(s.binding.Revision.Settings.Caps())
	if s.ctx.Err() != nil {
		s.errors = []report.Error{{Message: "interrupted before all objects were read; nothing was written"}}
	}
}

// takeCount fills in a count with the changes that the scan has kept.
func (s *Sweep) takeCount(c caps.Count) caps.Count {
	c.Revision, c.Limits, c.Started, c.Complete = s.binding.Revision.ID, s.binding.Revision.Settings.Caps(), s.started, !s.ReadFailed()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, kind := range s.kinds {
		c.Objects, kind.counted = append(c.Objects, kind.counted...), nil
	}
	return c
}

// review has the daemon's caps judge the count, which leave out what is approved.
func (s *Sweep) review(held *caps.Holder, c caps.Count) {
	if s.ctx.Err() == nil {
		exceeded := held.Review(s.takeCount(c))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.exceeded = exceeded
	}
}

// Caps says which the sweep went past.
func (s *Sweep) Caps() caps.Exceeded {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.exceeded
}

// admitEarly returns those of one kind's entries that need not wait for the other kinds to be counted.
func (s *Sweep) admitEarly(kind *kindScan) []*entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.binding.Revision.Settings.MaxChanges != caps.None {
		return nil
	}
	return s.admitKind(nil, kind, func(e *entry) bool { return !e.removes && !e.waits })
}

// admit returns the entries that are still to be queued. Past the cap on changes there are none.
func (s *Sweep) admit() (entries []*entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, kind := range s.kinds {
		if s.exceeded.Changes.Held() {
			s.blockKind(kind)
		} else {
			entries = s.admitKind(entries, kind, func(*entry) bool { return true })
		}
	}
	s.admitted = true
	if s.unfinished == 0 {
		close(s.done)
	}
	return entries
}

func (s *Sweep) admitKind(entries []*entry, kind *kindScan, ready func(*entry) bool) []*entry {
	for i, e := range kind.entries {
		if e.planned() && e.stage == scanned && ready(e) {
			e.stage = queued
			kind.unfinished++
			s.unfinished++
			entries = append(slices.Grow(entries, len(kind.entries)-i), e) // Allocates once for a back-fill.
		}
	}
	return entries
}

func (s *Sweep) blockKind(kind *kindScan) {
	removals, changes := s.exceeded.Removals.WithAdvice(), s.exceeded.Changes.WithAdvice()
	for _, e := range kind.entries {
		if e.detail == nil {
			continue
		}
		findings := e.findings()
		for i, f := range findings {
			if f.IsRemoval() && s.exceeded.Removals.Held() {
				drift.Resolve(findings[i:i+1], drift.Blocked, removals)
			}
		}
		drift.Resolve(findings, drift.Blocked, changes)
		e.keep(findings)
	}
}

// ticket is what a sweep's count allows the repair of one object.
type ticket struct {
	object     *policies.Object // as it was scanned, or nil
	findings   []drift.Finding  // the scan's, if they were kept and rest on nothing but the object
	started    time.Time
	scanEnded  time.Time // zero while the scan goes on
	removalCap caps.Excess
}

func (s *Sweep) ticket(e *entry) ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := ticket{started: s.started, scanEnded: s.scanEnded, removalCap: s.exceeded.Removals}
	if e.detail != nil {
		t.object = e.detail.object.Unpack(e.namespace.Value(), e.name)
	}
	if e.detail != nil && !e.detail.decideAgain {
		t.findings = e.findings()
	}
	return t
}

// record takes the result of an entry's turn. Retries that come after its first full turn change nothing.
func (s *Sweep) record(e *entry, result Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.stage == finished {
		return
	}
	e.take(result, !result.Unfinished)
	if e.stage != finished {
		return
	}
	if !result.Failed {
		s.progressed = time.Now()
	}
	s.config.Progress.Add(1)
	e.kind.unfinished--
	s.unfinished--
	if s.admitted && s.unfinished == 0 {
		close(s.done)
	}
}

// giveWay keeps a repair waiting while something more urgent needs the server. That is no stall.
func (s *Sweep) giveWay(urgent func() bool) {
	for urgent() && s.ctx.Err() == nil {
		s.mu.Lock()
		s.progressed = time.Now()
		s.mu.Unlock()
		time.Sleep(5 * time.Millisecond)
	}
}

// Done is closed once every object that the sweep queued has had its turn.
func (s *Sweep) Done() <-chan struct{} { return s.done }

// Wait waits until the sweep is done or stopped, or its repairs have stalled. It reports whether the sweep is done.
// Stalled repairs stay on the queue until the sweep is stopped.
func (s *Sweep) Wait() bool {
	for {
		var stalled <-chan time.Time
		if s.config.StallTimeout > 0 {
			s.mu.Lock()
			left := s.config.StallTimeout - time.Since(s.progressed)
			s.mu.Unlock()
			if left <= 0 {
				return false
			}
			stalled = time.After(left)
		}
		select {
		case <-s.done:
			return true
		case <-s.ctx.Done():
			return false
		case <-stalled:
		}
	}
}

// Scanned returns the targets that were read completely.
func (s *Sweep) Scanned() []*revision.Target { return s.targets(func(*kindScan) bool { return true }) }

// Clean returns the targets that were read completely, and have no finding left.
func (s *Sweep) Clean() []*revision.Target {
	return s.targets(func(k *kindScan) bool {
		return !slices.ContainsFunc(k.entries, func(e *entry) bool { return !e.clean })
	})
}

func (s *Sweep) targets(test func(*kindScan) bool) (targets []*revision.Target) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, kind := range s.kinds {
		if test(kind) {
			targets = append(targets, kind.target)
		}
	}
	return targets
}

// ReadFailed reports whether a kind or a related object could not be read, so that sweeping again could do better.
func (s *Sweep) ReadFailed() bool {
	withFailures := s.targets(func(k *kindScan) bool { return slices.ContainsFunc(k.entries, (*entry).readFailed) })
	return len(withFailures) > 0 || len(s.Scanned()) < len(s.binding.Targets)
}
