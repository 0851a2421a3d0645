package daemon

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

const (
	// findingsEvery bounds the writes to the state while objects keep changing.
	findingsEvery = 3 * time.Second
	// A ConfigMap is small, so the state has only the start of a long text, and the first held changes.
	maxStatusValue, maxStatusText = 200, 600
	heldInStatus                  = 50
)

// observe brings what status shows up to date.
func (t *term) observe(p *published, swept bool) {
	inForce, now := "", time.Now()
	b := t.reconciler.Binding()
	if b != nil {
		inForce = b.Revision.ID
	} else if saved := t.state.current().Revision; saved != nil {
		inForce = saved.ID
	}
	t.observeSource(&p.observed, inForce, now)
	t.observeHeld(p)
	if waiting := t.waitingNodes.overdue(now, t.recorder.waits); len(waiting) == 0 || len(p.observed.WaitingNodes) == 0 || now.Sub(p.waitingAt) >= findingsEvery {
		p.waitingAt, p.observed.WaitingNodes = now, waiting[:min(len(waiting), state.Listed)]
	}
	if o := &p.observed; b != nil && (swept || !p.findingsAt.IsZero() && now.Sub(p.findingsAt) >= findingsEvery) {
		p.findingsAt, o.Findings = now, t.drifted.left()
		t.observeFailures(p, b.Revision)
		for i := range o.Findings {
			f := &o.Findings[i]
			f.Reason = shorten(f.Reason, maxStatusText)
			for _, value := range []**string{&f.Have, &f.Want} {
				if *value != nil {
					*value = new(shorten(**value, maxStatusValue))
				}
			}
		}
	}
}

func (t *term) observeSource(o *state.Observed, inForce string, now time.Time) {
	last, source := t.poller.lastAttempt(), &o.Source
	if last.started.IsZero() || last.started.Before(t.mandate.started) {
		return
	}
	newest, problems := revision.Refusal(last.err)
	source.Error, source.Polled = "", last.request
	switch {
	case last.err == nil:
		newest, o.Refused = last.revision.ID, nil
	case newest == "":
		newest, source.Error = source.Newest, shorten(last.err.Error(), maxStatusText)
	default:
		o.Refused = &state.Refused{Revision: newest, Commit: revision.CommitOf(newest)}
		for _, problem := range problems[:min(len(problems), errorsInStatus)] {
			o.Refused.Problems = append(o.Refused.Problems, shorten(problem, maxStatusText))
		}
	}
	switch {
	case newest == inForce || newest == "":
		source.Behind, source.Since = 0, time.Time{}
	case source.Behind == 0:
		source.Behind, source.Since = 1, now.UTC().Truncate(time.Second)
	case newest != source.Newest:
		source.Behind++
	}
	w := t.waiting()
	source.Newest, source.Waits, source.Opens = newest, w.waits, w.opens
}

func shorten(text string, limit int) string {
	start, ellipsis := hint.Start(text, limit)
	return start + ellipsis
}

// observeHeld tells of each held change once, in the log and in an Event about the edited object, or else the state.
func (t *term) observeHeld(p *published) {
	held, known := t.held.List()
	if !known {
		return
	}
	var saving []state.Held
	for _, h := range held[:min(len(held), heldInStatus)] {
		saving = append(saving, heldAsSaved(h))
		if p.held == nil || !slices.ContainsFunc(*p.held, func(told state.Held) bool { return told.ID == h.ID }) {
			t.recorder.held(cmp.Or(h.EditedObject, t.stateObject()), h)
		}
	}
	p.held = &saving
}

// stateObject is what an Event is about if it is about no one object.
func (t *term) stateObject() *policies.Object {
	return &policies.Object{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: t.store.Namespace, Name: t.store.Name, UID: t.state.current().UID},
	}
}

func heldAsSaved(h *caps.Held) state.Held {
	saved := state.Held{ID: h.ID, Cause: string(h.Cause), Revision: h.Revision, Count: h.Count, Reason: h.Reason}
	if h.Cause == caps.ByEdit {
		saved.Object = new(h.Edited)
	}
	for _, c := range h.Commonest {
		saved.Changes = append(saved.Changes, state.Change{Change: c.Words, Objects: c.Objects})
	}
	for _, id := range h.Examples {
		saved.Examples = append(saved.Examples, id.String())
	}
	return saved
}
