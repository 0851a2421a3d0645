package inspect

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// Explanation is everything known about one object's keys.
type Explanation struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Namespace  string         `json:"namespace"`
	Name       string         `json:"name"`
	Keys       []ExplainedKey `json:"keys"`
	// Unmatched has, for each policy of the kind that does not match, the condition that failed.
	Unmatched map[string]string `json:"unmatched"`
	// History is the ledger's entries for the object's name.
	History []ledger.Entry `json:"history"`
}

// ExplainedKey is a key that the object has, or that a policy wants.
type ExplainedKey struct {
	Field    policies.Field `json:"field"`
	Key      string         `json:"key"`
	Value    *string        `json:"value"`
	Managers []Owner        `json:"managers"`
	Status   drift.Status   `json:"status,omitempty"`
	Reason   string         `json:"reason,omitempty"`
	Policy   *Opinion       `json:"policy,omitempty"`
	// Preserved says that the ledger remembers its value, or will from the next sweep on.
	Preserved bool `json:"preserved,omitempty"`
	// removable says that the preserving policies all accept its removal.
	removable bool
	// TrackedBy is the deployment tool that tracks objects by the key. SparedBy are the policies whose globs leave it alone.
	TrackedBy string   `json:"trackedBy,omitempty"`
	SparedBy  []string `json:"sparedBy,omitempty"`
}

// Opinion is the policy that wins a key.
type Opinion struct {
	Name string `json:"name"`
	policies.Position
	Mode      policies.Mode `json:"mode"`
	Goal      policies.Goal `json:"goal"`
	Want      string        `json:"want"`
	Overruled []string      `json:"overruled"`
}

// Explain describes what kubectl would take KIND/NAME to mean. What the policies could not read goes into problems.
func Explain(ctx context.Context, m *fleet.Member, kind, name string, problems *report.Report) (Explanation, error) {
	client, catalog, err := m.Access.Connect(ctx)
	if err != nil {
		return Explanation{}, err
	}
	q, err := m.Access.Object(catalog, kind, name)
	if err != nil {
		return Explanation{}, err
	}
	binding, warnings, err := bind(ctx, m, catalog)
	if err != nil {
		return Explanation{}, err
	}
	problems.Warnings = warnings
	var target *revision.Target
	if binding != nil {
		target = binding.Target(q.Kind.ID())
	}
	if target != nil {
		q.Kind, q.Whole = target.Kind, target.Whole
	} else if binding != nil {
		problems.Warnings = append(problems.Warnings, "no policy targets "+q.Kind.String())
	}
	o, err := client.Get(ctx, q.WithKeys(), name)
	switch {
	case err != nil:
		return Explanation{}, err
	case o == nil:
		return Explanation{}, fmt.Errorf("%s %s does not exist; check the name and the namespace", q.Kind.Name, report.ObjectName(q.Namespace, name))
	}
	l, err := m.Ledger()
	if err != nil {
		return Explanation{}, err
	}
	var decision drift.Decision
	if target != nil {
		config := reconcile.Reading(client)
		config.Ledger = l
		decision = reconcile.New(config).Decide(ctx, binding, target, o)
		pauses := m.Pauses(ctx, binding.Revision.Settings.Manager)
		for i, f := range decision.Findings {
			if f.IsPlanned() && pauses.Hold(target.ID(o), f.Policy) {
				decision.Findings[i].Reason = "its repair is paused; metadrift status shows the pause"
			}
		}
	}
	for _, f := range decision.Failures {
		problems.Fail(f.Policy, f.Err)
	}
	history, ledgerErr := l.HistoryOf(ctx, entriesOf(q))
	// Most who may look at an object may not read the ledger, and there may be none.
	if ledgerErr != nil && (!apierrors.IsForbidden(ledgerErr) || binding != nil && binding.Revision.Settings.Ledger) {
		problems.Warnings = append(problems.Warnings, "the history is not shown: "+ledgerErr.Error())
	}
	explanation, err := describe(o, decision)
	explanation.History = report.NotNull(history.Entries)
	explanation.hide(decision.Change.Hidden)
	return explanation, err
}

// hide takes out every value of the keys that a policy hides, or that the ledger knows one has hidden.
func (e *Explanation) hide(byPolicies map[policies.Key]bool) {
	omitted := map[policies.Key]bool{} // by each key's last entry
	for _, entry := range e.History {
		omitted[entry.KeyID()] = entry.Omitted
	}
	hide := func(k policies.Key, values ...**string) (hidden bool) {
		hidden = byPolicies[k] || omitted[k]
		for _, value := range values {
			if hidden && *value != nil {
				*value = new(drift.Hidden)
			}
		}
		return hidden
	}
	for i := range e.Keys {
		k := &e.Keys[i]
		if hide(policies.Key{Field: k.Field, Name: k.Key}, &k.Value) && k.Policy != nil && k.Policy.Goal == policies.Present {
			k.Policy.Want = drift.Hidden
		}
	}
	for i := range e.History {
		entry := &e.History[i]
		hide(entry.KeyID(), &entry.Old, &entry.New)
	}
}

func describe(o *policies.Object, d drift.Decision) (Explanation, error) {
	e := Explanation{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
	e.Keys, e.Unmatched = []ExplainedKey{}, map[string]string{}
	owned, err := owners(o)
	var wants map[policies.Key]policies.Want
	var spared map[policies.Key][]string
	if d.Intent != nil {
		wants, spared = d.Intent.Wants, d.Intent.Spared()
		e.Unmatched = d.Intent.Mismatches()
	}
	keys := slices.AppendSeq(slices.AppendSeq(keysOf(o), maps.Keys(wants)), maps.Keys(spared))
	for _, f := range d.Findings {
		keys = append(keys, f.ID())
	}
	slices.SortFunc(keys, policies.Key.Compare)
	for _, k := range slices.Compact(keys) {
		key := ExplainedKey{Field: k.Field, Key: k.Name, Managers: []Owner{}, Preserved: d.Remember.Has(k)}
		key.removable = key.Preserved && !slices.ContainsFunc(d.Intent.Preservers, func(p policies.Preserver) bool {
			return p.Covers(k, nil) && !p.AcceptsRemovals
		})
		key.TrackedBy, key.SparedBy = o.TrackedBy(k), spared[k]
		if value, present := o.Value(k); present {
			key.Value = &value
			key.Managers = report.NotNull(owned[k])
			if o.Hides(k) {
				key.Value = new(drift.Hidden)
			}
		}
		if w, ok := wants[k]; ok {
			key.Policy = &Opinion{w.Policy, w.Position, w.Mode, w.Goal, w.Value, report.NotNull(w.Overruled)}
		}
		if i := slices.IndexFunc(d.Findings, func(f drift.Finding) bool { return f.ID() == k }); i >= 0 {
			key.Status, key.Reason = d.Findings[i].Status, d.Findings[i].Reason
		}
		switch {
		case key.Status == drift.Uninitialized: // No policy has a say in it.
			key.SparedBy = nil
		case key.Status == drift.Kept && wants[k].ByGlob:
			key.Policy, key.SparedBy = nil, append(key.SparedBy, wants[k].Policy)
		case key.Status == "" && k.Field == policies.Taints && len(key.SparedBy) > 0:
			key.Status, key.Reason = drift.Kept, "a glob spares a taint that Kubernetes, a cloud or an autoscaler sets; a policy gets it by its exact name"
		case key.Status == "" && key.TrackedBy == "" && len(key.SparedBy) > 0:
			key.Status, key.Reason = drift.Kept, "a glob spares a key that Kubernetes sets, or that a Node registers with; name it exactly to remove it"
		}
		e.Keys = append(e.Keys, key)
	}
	return e, err
}

// WriteText prints it for a terminal.
func (e Explanation) WriteText(w io.Writer, style report.Style) error {
	var b bytes.Buffer
	detail := func(format string, args ...any) {
		fmt.Fprintf(&b, "      %s\n", report.Line(fmt.Sprintf(format, args...)))
	}
	fmt.Fprintln(&b, style.Paint(report.Bold, report.Line(e.Kind)+" "+report.ObjectName(e.Namespace, e.Name)))
	if len(e.Keys) == 0 {
		b.WriteString("  It has no labels or annotations.\n")
	}
	for _, k := range e.Keys {
		value := " is absent"
		if k.Value != nil {
			value = "=" + report.Value(*k.Value)
		}
		fmt.Fprintf(&b, "  %s%s\n", report.Key(k.Field, k.Key), value)
		if k.Value != nil && len(k.Managers) == 0 {
			detail("owned by nobody")
		}
		for _, m := range k.Managers {
			detail("owned by %s", m)
		}
		if k.Policy != nil {
			detail("%s", k.Policy)
		}
		if k.TrackedBy != "" {
			detail("tracking key: %s tracks objects by it, so a policy gets it only by its exact name", k.TrackedBy)
		}
		for _, policy := range k.SparedBy {
			detail("spared by the glob of policy %s", policy)
		}
		if k.removable {
			detail("preserved: it is put back if the object is created again, but not if someone removes it")
		} else if k.Preserved {
			detail("preserved: it is put back if it is lost, and metadrift forget removes it")
		}
		if k.Status != "" {
			detail("%s", strings.TrimSuffix(string(k.Status)+": "+k.Reason, ": "))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Unmatched)) {
		fmt.Fprintf(&b, "  policy %s does not match: %s\n", name, report.Line(e.Unmatched[name]))
	}
	if len(e.History) > 0 {
		b.WriteString("  history\n")
	}
	for _, entry := range e.History {
		detail("%s  %s  %s", entry.Time.Format(time.RFC3339), entry.Label(), changeOf(entry))
	}
	_, err := b.WriteTo(w)
	return err
}

func (m Owner) String() string {
	if m.Operation == notedInAnnotation {
		return m.Manager + " (as an annotation says)"
	}
	how := strings.TrimSuffix(m.Operation+" of "+m.Subresource, " of ")
	if m.Time != nil {
		how += ", " + m.Time.Format(time.RFC3339)
	}
	if m.Yielding {
		how += "; it yields to other tools"
	}
	if m.Manager == ownership.BeforeFirstApply {
		how += "; " + ownership.BeforeFirstApplyMeans
	}
	return m.Manager + " (" + how + ")"
}

func (p *Opinion) String() string {
	goals := map[policies.Goal]string{
		policies.Present:   "wants " + report.Value(p.Want),
		policies.Absent:    "removes it",
		policies.Required:  "requires it",
		policies.Ambiguous: "is tied with another",
		policies.Unknown:   "cannot be evaluated",
	}
	text := fmt.Sprintf("policy %s (%s, %s) %s", p.Name, p.Position, p.Mode, goals[p.Goal])
	if len(p.Overruled) > 0 {
		text += ", and wins over " + hint.List(p.Overruled, "and")
	}
	return text
}
