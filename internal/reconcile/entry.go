package reconcile

import (
	"slices"
	"sync"
	"unique"

	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// kindScan is a sweep's reading of one kind.
type kindScan struct {
	sweep   *Sweep
	target  *revision.Target
	watched bool // it was read from a watch

	findings sharedFindings

	mu      sync.Mutex // only while it is being read
	summary report.Summary
	entries []*entry
	awaited []object.ID
	counted []caps.Object // until the scan ends

	unfinished int // entries on the queue; guarded by the sweep's lock
}

// add counts an object. Its entry is nil if nothing is wrong with it, and counted if no cap could hold it.
func (k *kindScan) add(e *entry, d decide.Decision, counted *caps.Object) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.summary.Objects++
	if len(d.Matched) > 0 {
		k.summary.Matched++
	}
	if e == nil {
		return
	}
	k.entries = append(k.entries, e)
	if counted != nil {
		k.counted = append(k.counted, *counted)
	}
	for _, id := range d.WaitingFor {
		if len(k.awaited) == 0 || k.awaited[len(k.awaited)-1] != id {
			k.awaited = append(k.awaited, id)
		}
	}
}

// entry is an object that a scan found something wrong with. A sweep may hold a million, so it is little more than a name.
// It fills 48 bytes exactly. With one more, Go would give it 64.
type entry struct {
	kind      *kindScan
	namespace unique.Handle[string]
	name      string
	detail    *entryDetail // nil in most of a daemon's

	// What the scan planned.
	removes   bool
	changes   bool // anything else that the caps count
	uncounted bool // a yield or a lift
	waits     bool // for a related object

	// What has become of it. The sweep's lock guards these, and detail.
	stage            stage
	drifted, written bool
	clean            bool // nothing is left to report
}

// stage is how far an entry has come.
type stage uint8

const (
	scanned stage = iota
	queued
	finished
)

type entryDetail struct {
	// object stands in for the cache, until the entry is finished. If it is out of date the write fails, and reads it again.
	object cluster.Packed
	// findings is nil unless they are kept. They lack the object's name, and are shared with other entries.
	findings    []drift.Finding
	failures    []policies.Failure
	decideAgain bool            // the findings alone are not enough to write from
	checked     *decide.Checked // kept with the findings, if the impact was checked
}

func newEntry(kind *kindScan, o *policies.Object, d decide.Decision, keepFindings bool) *entry {
	e := &entry{
		kind: kind, namespace: unique.Make(o.Namespace), name: o.Name,
		removes:   slices.ContainsFunc(d.Findings, func(f drift.Finding) bool { return f.Result == drift.Planned && f.IsRemoval() }),
		changes:   slices.ContainsFunc(d.Findings, func(f drift.Finding) bool { return f.IsCounted() && !f.IsRemoval() }),
		uncounted: len(d.Change.Yield)+len(d.Change.Lift) > 0,
		waits:     len(d.WaitingFor) > 0,
		drifted:   slices.ContainsFunc(d.Findings, drift.Finding.IsDrift),
	}
	if keepFindings {
		e.keep(d.Findings)
		e.detail.decideAgain = d.Ran || len(d.Change.Hidden) > 0
		if d.Ran {
			e.detail.checked = new(d.Checked)
		}
	}
	if len(d.Failures) > 0 {
		e.details().failures = d.Failures
	}
	return e
}

func (e *entry) details() *entryDetail {
	if e.detail == nil {
		e.detail = &entryDetail{}
	}
	return e.detail
}

func (e *entry) keep(findings []drift.Finding) {
	e.details().findings = e.kind.findings.share(findings)
}

// findings returns a copy of those that are kept, or nil.
func (e *entry) findings() []drift.Finding {
	if e.detail == nil {
		return nil
	}
	findings := slices.Clone(e.detail.findings)
	for i := range findings {
		findings[i].Namespace, findings[i].Name = e.namespace.Value(), e.name
	}
	return findings
}

// ID implements queue.Entry.
func (e *entry) ID() object.ID {
	return object.NewID(e.kind.target.Kind.ID(), e.namespace.Value(), e.name)
}

func (e *entry) readFailed() bool { return e.detail != nil && len(e.detail.failures) > 0 }

func (e *entry) planned() bool { return e.removes || e.changes || e.uncounted }

// Stopped reports whether the entry's sweep has been stopped, so that its count no longer allows a write.
func (e *entry) Stopped() bool { return e.kind.sweep.ctx.Err() != nil }

// take notes what a worker did. Until the last turn, only what was written is of interest.
func (e *entry) take(result Result, last bool) {
	e.written = e.written || result.Latest != nil
	findings := result.Findings
	if e.detail != nil && e.detail.findings != nil {
		if last {
			findings = withDone(findings, e.findings())
			e.keep(findings)
		} else {
			e.keep(withDone(e.findings(), findings))
		}
		if e.detail.checked != nil || result.Ran {
			e.detail.checked = new(result.After(ptr.Deref(e.detail.checked, decide.Checked{}), e.detail.findings))
		}
	}
	if !last {
		return
	}
	e.stage = finished
	e.drifted = e.written && (e.drifted || !e.uncounted) || slices.ContainsFunc(findings, drift.Finding.IsDrift)
	e.clean = !slices.ContainsFunc(findings, func(f drift.Finding) bool { return f.Result != drift.Done })
	if e.detail != nil || len(result.Failures) > 0 {
		e.details().object = cluster.Packed{}
		e.details().failures = result.Failures
	}
}

// withDone adds to findings those of an earlier try that were done, since a later decision no longer lists them.
func withDone(findings, earlier []drift.Finding) []drift.Finding {
	positions := make(map[policies.Key]int, len(findings))
	for i, f := range slices.Backward(findings) {
		positions[f.ID()] = i
	}
	for _, done := range earlier {
		switch i, listed := positions[done.ID()]; {
		case done.Result != drift.Done:
		case !listed:
			positions[done.ID()] = len(findings)
			findings = append(findings, done)
		case findings[i].Status == drift.Unknown, findings[i].Result == drift.Planned, findings[i].Action == drift.Yield && findings[i].Result == drift.Done:
			findings[i] = done
		}
	}
	return findings
}
