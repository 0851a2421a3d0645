package inspect

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// Diagnosis is what doctor prints.
type Diagnosis struct {
	Summary struct {
		Objects int `json:"objects"`
		AtRisk  int `json:"atRisk"`
	} `json:"summary"`
	Findings []Risk `json:"findings"`
	// Policy, if set, would keep the labels and taints that a Node's new registration would lose.
	Policy   string         `json:"policy,omitempty"`
	Errors   []report.Error `json:"errors"`
	Warnings []string       `json:"warnings"`
}

// Risk is one way in which an object can lose metadata.
type Risk struct {
	Context    string         `json:"context,omitempty"`
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Namespace  string         `json:"namespace"`
	Name       string         `json:"name"`
	Check      string         `json:"check"` // wipe, removed-version, size or uncovered
	Manager    string         `json:"manager"`
	Field      policies.Field `json:"field"`
	Keys       []string       `json:"keys"`
	Message    string         `json:"message"`
	Fix        string         `json:"fix"`
	// fromGit says that the keys are only metadrift's, so that no policy can preserve them.
	fromGit bool
}

// add takes in one cluster's diagnosis.
func (d *Diagnosis) add(context string, other *Diagnosis) {
	d.Summary.Objects += other.Summary.Objects
	d.Summary.AtRisk += other.Summary.AtRisk
	for _, r := range other.Findings {
		r.Context = context
		d.Findings = append(d.Findings, r)
	}
	for _, e := range other.Errors {
		d.Errors = append(d.Errors, report.Error{Context: context, Policy: e.Policy, Message: e.Message})
	}
	for _, w := range other.Warnings {
		d.Warnings = append(d.Warnings, report.InContext(context, w))
	}
	order := func(r Risk) []string {
		return []string{r.Context, r.Kind, r.Namespace, r.Name, r.Check, r.Manager, string(r.Field)}
	}
	slices.SortStableFunc(d.Findings, func(a, b Risk) int { return slices.Compare(order(a), order(b)) })
	d.Findings = report.NotNull(d.Findings)
	d.Errors = report.NotNull(d.Errors)
	d.Warnings = report.NotNull(d.Warnings)
}

// WriteText prints each risk once, with the objects that have it.
func (d *Diagnosis) WriteText(w io.Writer, style report.Style) error {
	type entry struct{ context, kind, text, object string }
	var order []entry
	names := map[entry][]string{}
	for _, r := range d.Findings {
		message := r.Message
		if len(r.Keys) > 0 {
			message += ": " + hint.List(r.Keys, "and")
		}
		text := fmt.Sprintf("  %s %s\n      next: %s\n", style.Paint(report.Red, "!"), report.Line(message), report.Line(r.Fix))
		e := entry{context: r.Context, kind: r.Kind, text: text}
		name := report.ObjectName(r.Namespace, r.Name)
		if !style.Fold {
			e.object = name
		}
		names[e] = append(names[e], name)
		if len(names[e]) == 1 {
			order = append(order, e)
		}
	}
	var b bytes.Buffer
	for _, e := range order {
		fmt.Fprintf(&b, "%s\n%s\n", style.Paint(report.Bold, report.Title(e.context, e.kind, names[e])), e.text)
	}
	fmt.Fprintf(&b, "%s checked, %d at risk", hint.Count(d.Summary.Objects, "object"), d.Summary.AtRisk)
	if len(d.Errors) > 0 {
		b.WriteString("; incomplete: " + hint.Count(len(d.Errors), "error"))
	}
	if b.WriteString(".\n"); d.Policy != "" {
		b.WriteString("\n# This policy keeps those labels and taints:\n" + d.Policy)
	}
	_, err := b.WriteTo(w)
	return err
}
