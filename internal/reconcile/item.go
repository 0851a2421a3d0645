package reconcile

import (
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

// item is an object that needs more than counting. A sweep holds every one until it has
// counted them all, so an item keeps only what its repair and the report need.
type item struct {
	target   *Target
	object   *policies.Object // as far as we know; nil once it is gone, or the sweep is done with it
	findings []drift.Finding
	failures []policies.Failure
	awaits   []ObjectID
	written  bool
}

func newItem(t *Target, o *policies.Object, v Verdict) *item {
	it := &item{target: t, object: o}
	it.take(v)
	return it
}

func (it *item) take(v Verdict) {
	it.findings, it.failures, it.awaits = v.Findings, v.Failures, v.Awaits
}

func (it *item) id() ObjectID { return it.target.ID(it.object) }

// planned reports whether anything is still to be written.
func (it *item) planned() bool {
	return slices.ContainsFunc(it.findings, func(f drift.Finding) bool { return f.Result == drift.Planned })
}

func (it *item) removes() bool {
	return slices.ContainsFunc(it.findings, func(f drift.Finding) bool { return f.Result == drift.Planned && f.Action == drift.Remove })
}

const reasonInterrupted = "interrupted before it was written"

func (it *item) interrupted() bool {
	return slices.ContainsFunc(it.findings, func(f drift.Finding) bool { return f.Reason == reasonInterrupted })
}

// drifted also counts an object that was only skipped when its turn came.
func (it *item) drifted() bool {
	return it.interrupted() || slices.ContainsFunc(it.findings, drift.Finding.IsDrift)
}

// settle gives every planned finding its result.
func (it *item) settle(result drift.Result, reason string) {
	for i := range it.findings {
		if f := &it.findings[i]; f.Result == drift.Planned {
			f.Result, f.Reason = result, reason
		}
	}
}
