package inspect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// History is what the history command prints.
type History struct {
	Warnings []string `json:"-"`
	// Namespace and Used are the ledger's. Of several, they are the fullest one's.
	Namespace string   `json:"namespace"`
	Used      float64  `json:"used"`
	Revisions []Totals `json:"revisions"`
	Entries   []Entry  `json:"entries"`
	// Errors has the clusters of a fleet whose ledger could not be read.
	Errors []report.Error `json:"errors"`

	narrowed bool // by a filter
	fleet    bool
}

// Totals are those of one revision, in one of possibly several clusters.
type Totals struct {
	Context string `json:"context,omitempty"`
	ledger.Totals
}

// Entry is a ledger.Entry in one of possibly several clusters.
type Entry struct {
	Context string `json:"context,omitempty"`
	ledger.Entry
}

// HistoryFilter chooses entries. What is left out chooses all.
type HistoryFilter struct {
	Kind, Name string // of one object, as kubectl takes them
	Revision   string
	Since      time.Duration
	// Key and Policy are globs.
	Key, Policy string
}

func (f HistoryFilter) matches(e ledger.Entry, now time.Time) bool {
	return (f.Since == 0 || now.Sub(e.Time) <= f.Since) && (f.Key == "" || e.KeyID().Matches(f.Key)) && (f.Policy == "" || names.Match(e.Policy, f.Policy))
}

// ReadHistory reads each cluster's ledger.
func ReadHistory(ctx context.Context, members []*fleet.Member, filter HistoryFilter) History {
	type part struct {
		ledger.History
		err      error
		warnings []string
	}
	parts := fleet.Each(members, func(m *fleet.Member) part {
		h, err := readHistory(ctx, m, filter)
		inUse, unknown := m.Ledger()
		if unknown != nil {
			return part{History: h, err: err}
		}
		namespace, _ := inUse.Namespace(ctx) // readHistory has said why not.
		return part{h, err, m.OtherLedgers(ctx, namespace)}
	})
	known := slices.ContainsFunc(parts, func(p part) bool { return p.err == nil })
	all := History{Revisions: []Totals{}, Entries: []Entry{}, Errors: []report.Error{}, narrowed: filter != HistoryFilter{}, fleet: members[0].Name != ""}
	for i, p := range parts {
		context := members[i].Name
		if p.err != nil && (!known || !errors.Is(p.err, ledger.ErrNoWrite)) {
			all.Errors = append(all.Errors, report.Error{Context: context, Message: p.err.Error(), Cause: p.err})
		}
		for _, warning := range p.warnings {
			all.Warnings = append(all.Warnings, report.InContext(context, warning))
		}
		if all.Namespace == "" || p.Used > all.Used {
			all.Namespace, all.Used = p.Namespace, p.Used
		}
		for _, r := range p.Revisions() {
			all.Revisions = append(all.Revisions, Totals{context, r})
		}
		for _, e := range p.Entries {
			all.Entries = append(all.Entries, Entry{context, e})
		}
	}
	return all
}

func readHistory(ctx context.Context, m *fleet.Member, filter HistoryFilter) (none ledger.History, err error) {
	l, err := m.Ledger()
	if err != nil {
		return none, err
	}
	inScope := func(e ledger.Entry) bool { return m.Scope.Namespace == "" || e.Namespace == m.Scope.Namespace }
	if filter.Kind != "" {
		_, catalog, err := m.Access.Connect(ctx)
		if err != nil {
			return none, err
		}
		q, err := m.Access.Object(catalog, filter.Kind, filter.Name)
		if err != nil {
			return none, err
		}
		inScope = entriesOf(q)
	}
	now := time.Now()
	matches := func(e ledger.Entry) bool { return inScope(e) && filter.matches(e, now) }
	kept := matches
	if filter.Revision != "" {
		kept = ledger.MayBeOf(filter.Revision) // Find has to see them all, to tell a revision that wrote nothing here from a misspelt one.
	}
	h, err := l.HistoryOf(ctx, kept)
	if err != nil {
		return none, err
	}
	if filter.Revision != "" {
		_, test, err := h.Find(filter.Revision)
		if err != nil {
			return none, err
		}
		h = h.Only(func(e ledger.Entry) bool { return test(e) && matches(e) })
	}
	if inForce, err := m.InForce(ctx); err == nil { // The ledger is shown without the policies too.
		hideUnrecorded(h.Entries, inForce.Set)
	}
	return h, nil
}

// hideUnrecorded hides what was recorded before its policy got its record: false.
func hideUnrecorded(entries []ledger.Entry, set *policies.Set) {
	for i := range entries {
		e := &entries[i]
		for _, value := range []**string{&e.Old, &e.New} {
			if p := set.Policy(e.Policy); p != nil && !p.Records() && *value != nil {
				*value = new(drift.Hidden)
			}
		}
	}
}

// entriesOf goes by name, so that it includes the object's earlier namesakes.
func entriesOf(q cluster.Query) func(ledger.Entry) bool {
	return func(e ledger.Entry) bool {
		return e.Name == q.Name && e.Namespace == q.Namespace && e.GroupKind() == q.Kind.ID()
	}
}

// WriteText prints the revisions, or the writes if it is filtered.
func (h History) WriteText(w io.Writer, _ report.Style) error {
	if len(h.Entries) == 0 {
		which := "writes"
		if h.narrowed {
			which = "such writes"
		}
		_, err := fmt.Fprintf(w, "No %s were found in the ledger in namespace %s.\n"+
			"If they were recorded in another namespace, or under another field manager, pass --state-namespace or --field-manager.\n",
			which, h.Namespace)
		return err
	}
	var b bytes.Buffer
	row := func(context, format string, args ...any) {
		if h.fleet {
			b.WriteString(report.Line(context) + "\t")
		}
		fmt.Fprintf(&b, format+"\n", args...)
	}
	if h.narrowed {
		row("CLUSTER", "TIME\tREVISION\tOBJECT\tPOLICY\tCHANGE")
		for _, e := range h.Entries {
			row(e.Context, "%s\t%s\t%s %s\t%s\t%s", e.Time.Format(time.RFC3339), e.Label(),
				report.Line(e.Kind), report.ObjectName(e.Namespace, e.Name), report.Line(cmp.Or(e.Policy, "-")), changeOf(e.Entry))
		}
	} else {
		row("CLUSTER", "REVISION\tFIRST WRITE\tLAST WRITE\tOBJECTS\tADDED\tOVERWRITTEN\tREMOVED")
		for _, r := range h.Revisions {
			row(r.Context, "%s\t%s\t%s\t%d\t%d\t%d\t%d", ledger.Abbreviate(cmp.Or(r.Commit, r.Revision)), r.First.Format(time.RFC3339),
				r.Last.Format(time.RFC3339), r.Objects, r.Added, r.Overwritten, r.Removed)
		}
		which := "The ledger in namespace " + h.Namespace
		if h.fleet {
			which = "The fullest ledger"
		}
		fmt.Fprintf(&b, "\n%s is %.0f%% full.\n", which, 100*h.Used)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := b.WriteTo(table); err != nil {
		return err
	}
	return table.Flush()
}

func changeOf(e ledger.Entry) string {
	key := report.Key(e.Field, e.Key)
	var text string
	switch {
	case e.Old == nil && e.New != nil:
		text = "+ " + key + "=" + report.Value(*e.New)
	case e.Old != nil && e.New == nil:
		text = "- " + key + "=" + report.Value(*e.Old)
	case e.Old != nil:
		text = "~ " + key + ": " + report.Value(*e.Old) + " -> " + report.Value(*e.New)
	}
	if e.Old != nil {
		text += "  (was owned by " + report.Owners(e.Managers) + ")"
	}
	if !e.Confirmed {
		text += "  (not confirmed)"
	}
	return text
}
