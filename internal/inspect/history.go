package inspect

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/report"
)

// History is what the history command prints.
type History struct {
	// Namespace is the ledger's.
	Namespace string            `json:"namespace"`
	Used      float64           `json:"used"`
	Revisions []ledger.Revision `json:"revisions"`
	Entries   []ledger.Entry    `json:"entries"`

	narrowed bool // to an object or a revision
}

// ReadHistory reads the ledger. The object's kind and name, and the revision, may be "".
func ReadHistory(ctx context.Context, m *fleet.Member, kind, name, revision string) (History, error) {
	l, err := m.Ledger()
	if err != nil {
		return History{}, err
	}
	h, err := l.History(ctx)
	if err != nil {
		return History{}, err
	}
	if revision != "" {
		_, test, err := h.Find(revision)
		if err != nil {
			return History{}, err
		}
		h = h.Only(test)
	}
	if kind != "" {
		_, catalog, err := m.Access.Connect(ctx)
		if err != nil {
			return History{}, err
		}
		q, err := m.Access.Object(catalog, kind, name)
		if err != nil {
			return History{}, err
		}
		h = h.Only(entriesOf(q))
	} else if namespace := m.Scope.Namespace; namespace != "" {
		h = h.Only(func(e ledger.Entry) bool { return e.Namespace == namespace })
	}
	return History{h.Namespace, h.Used, h.Revisions(), report.NotNull(h.Entries), kind != "" || revision != ""}, nil
}

// entriesOf goes by name, so that it includes the object's earlier namesakes.
func entriesOf(q cluster.Query) func(ledger.Entry) bool {
	return func(e ledger.Entry) bool {
		return e.Name == q.Name && e.Namespace == q.Namespace && e.GroupKind() == q.Kind.ID()
	}
}

// WriteText prints the revisions, or the writes if it is of one object or revision.
func (h History) WriteText(w io.Writer, _ report.Style) error {
	if len(h.Entries) == 0 {
		_, err := fmt.Fprintf(w, "The ledger in namespace %s has no such write. Writes are recorded only with ledger: true in the settings.\n"+
			"If a sync recorded it in another namespace, pass --state-namespace.\n",
			h.Namespace)
		return err
	}
	var b bytes.Buffer
	if h.narrowed {
		b.WriteString("TIME\tREVISION\tOBJECT\tPOLICY\tCHANGE\n")
		for _, e := range h.Entries {
			fmt.Fprintf(&b, "%s\t%s\t%s %s\t%s\t%s\n", e.Time.Format(time.RFC3339), e.Label(),
				report.Line(e.Kind), report.ObjectName(e.Namespace, e.Name), report.Line(cmp.Or(e.Policy, "-")), changeOf(e))
		}
	} else {
		b.WriteString("REVISION\tFIRST WRITE\tLAST WRITE\tOBJECTS\tADDED\tOVERWRITTEN\tREMOVED\n")
		for _, r := range h.Revisions {
			fmt.Fprintf(&b, "%s\t%s\t%s\t%d\t%d\t%d\t%d\n", ledger.Abbreviate(cmp.Or(r.Commit, r.Revision)), r.First.Format(time.RFC3339),
				r.Last.Format(time.RFC3339), r.Objects, r.Added, r.Overwritten, r.Removed)
		}
		fmt.Fprintf(&b, "\nThe ledger in namespace %s is %.0f%% full.\n", h.Namespace, 100*h.Used)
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
