package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
)

// Pauses are the emergency stops.
type Pauses struct {
	All     bool        `json:"all"`
	Objects []object.ID `json:"objects"`
	// Revisions keeps the revision in force.
	Revisions bool     `json:"revisions"`
	Policies  []string `json:"policies"`
	// Notes has the reasons and ends of those pauses that have any.
	Notes []Note `json:"notes"`
}

// Selector names one pause. The zero one is that of everything.
type Selector struct {
	Object    object.ID `json:"object,omitzero"`
	Policy    string    `json:"policy,omitempty"`
	Revisions bool      `json:"revisions,omitempty"`
}

func (s Selector) String() string {
	switch {
	case s.Revisions:
		return "new revisions"
	case s.Policy != "":
		return "policy " + report.Line(s.Policy)
	case s.Object != object.ID{}:
		return s.Object.String()
	}
	return "everything"
}

// Note is what was said with a pause.
type Note struct {
	Selector
	Reason string `json:"reason,omitempty"`
	// Until is when it ends by itself, or zero.
	Until time.Time `json:"until,omitzero"`
}

// Selectors lists the pauses.
func (p Pauses) Selectors() (all []Selector) {
	if p.All {
		all = append(all, Selector{})
	}
	if p.Revisions {
		all = append(all, Selector{Revisions: true})
	}
	for _, policy := range p.Policies {
		all = append(all, Selector{Policy: policy})
	}
	for _, o := range p.Objects {
		all = append(all, Selector{Object: o})
	}
	return all
}

// Has reports whether exactly this is paused.
func (p Pauses) Has(s Selector) bool { return slices.Contains(p.Selectors(), s) }

// Hold reports whether they keep a policy from writing to an object.
func (p Pauses) Hold(id object.ID, policy string) bool {
	return p.All || slices.Contains(p.Objects, id) || slices.Contains(p.Policies, policy)
}

func toggled[T comparable](list []T, item T, present bool) []T {
	list = slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
	if present {
		list = append(list, item)
	}
	return list
}

// with starts or ends one pause. Starting it again replaces its note.
func (p Pauses) with(n Note, paused bool) Pauses {
	switch {
	case n.Revisions:
		p.Revisions = paused
	case n.Policy != "":
		p.Policies = toggled(p.Policies, n.Policy, paused)
	case n.Object != object.ID{}:
		p.Objects = toggled(p.Objects, n.Object, paused)
	default:
		p.All = paused
	}
	p.Notes = slices.DeleteFunc(slices.Clone(p.Notes), func(other Note) bool { return other.Selector == n.Selector })
	if paused && (n.Reason != "" || !n.Until.IsZero()) {
		p.Notes = append(p.Notes, n)
	}
	return p
}

// At returns the pauses without those that have ended by now.
func (p Pauses) At(now time.Time) Pauses {
	for _, n := range p.Notes {
		if !n.Until.IsZero() && !now.Before(n.Until) {
			p = p.with(n, false)
		}
	}
	return p
}

// NextEnd returns when the first of them ends by itself, or zero.
func (p Pauses) NextEnd() (end time.Time) {
	for _, n := range p.Notes {
		if !n.Until.IsZero() && (end.IsZero() || n.Until.Before(end)) {
			end = n.Until
		}
	}
	return end
}

// String names what is paused.
func (p Pauses) String() string {
	var names []string
	for _, s := range p.Selectors() {
		name := s.String()
		if i := slices.IndexFunc(p.Notes, func(n Note) bool { return n.Selector == s }); i >= 0 {
			name += p.Notes[i].words()
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return "nothing"
	}
	return hint.List(names, "and")
}

// String names the pause, with its end and its reason.
func (n Note) String() string { return n.Selector.String() + n.words() }

func (n Note) words() (text string) {
	if !n.Until.IsZero() {
		text = " until " + n.Until.Format(time.RFC3339)
	}
	if n.Reason != "" {
		text += fmt.Sprintf(" (%s)", report.Line(n.Reason))
	}
	return text
}
