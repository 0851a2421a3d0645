package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
)

// History is a ledger's entries, from the oldest on, without those whose writes were never made.
type History struct {
	Namespace string // of the ledger
	// Used is the share of its room that overwrites and removals take.
	Used    float64
	Entries []Entry
}

// History reads the whole ledger.
func (l *Ledger) History(ctx context.Context) (History, error) {
	return l.HistoryOf(ctx, func(Entry) bool { return true })
}

// HistoryOf holds only the entries that pass a test. That must not go by Confirmed, which is not known yet.
func (l *Ledger) HistoryOf(ctx context.Context, test func(Entry) bool) (h History, err error) {
	if h.Namespace, err = l.Namespace(ctx); err == nil {
		err = l.Load(ctx, l.clock.Now())
	}
	if errors.As(err, new(*UnreadableError)) {
		return h, err
	} else if err != nil {
		return h, fmt.Errorf("cannot read the ledger: %w", err)
	}
	var all chunk
	for _, m := range l.store.Seen() {
		err := unpack(m, 0, func(c chunk) {
			c.Entries = slices.DeleteFunc(c.Entries, func(e Entry) bool { return !test(e) })
			all.add(c)
		})
		if err != nil {
			return h, err
		}
	}
	h.Used = l.Usage().Used
	written, skipped := map[uint64]bool{}, map[uint64]bool{}
	for _, o := range all.Outcomes {
		for _, id := range o.Written {
			written[id] = true
		}
		for _, id := range o.Void {
			skipped[id] = true
		}
	}
	h.Entries = all.Entries[:0]
	for _, e := range all.Entries {
		if !skipped[e.ID] {
			skipped[e.ID] = true // An entry that was being moved can be there twice.
			e.Confirmed = e.Confirmed || written[e.ID]
			h.Entries = append(h.Entries, e)
		}
	}
	h.Entries = withoutRepeats(h.Entries)
	slices.SortFunc(h.Entries, func(a, b Entry) int {
		if order := a.Time.Compare(b.Time); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
			a.position().compare(b.position()))
	})
	return h, nil
}

// withoutRepeats drops an unconfirmed entry if another is for the same write to the same state of the object, as after a crash.
func withoutRepeats(entries []Entry) []Entry {
	type attempt struct {
		write
		resourceVersion string
	}
	kept := map[attempt]uint64{}
	for _, e := range entries {
		if !e.Confirmed {
			kept[attempt{e.write(), e.ResourceVersion}] = e.ID
		}
	}
	for _, e := range entries {
		if a := (attempt{e.write(), e.ResourceVersion}); e.Confirmed && kept[a] != 0 {
			kept[a] = e.ID
		}
	}
	return slices.DeleteFunc(entries, func(e Entry) bool { return !e.Confirmed && kept[attempt{e.write(), e.ResourceVersion}] != e.ID })
}

// Only returns the entries that pass a test.
func (h History) Only(test func(Entry) bool) History {
	only := History{Namespace: h.Namespace, Used: h.Used}
	for _, e := range h.Entries {
		if test(e) {
			only.Entries = append(only.Entries, e)
		}
	}
	return only
}

// Totals sums up one revision's entries.
type Totals struct {
	Revision    string    `json:"revision"`
	Commit      string    `json:"commit,omitempty"`
	First       time.Time `json:"first"`
	Last        time.Time `json:"last"`
	Objects     int       `json:"objects"`
	Added       int       `json:"added"` // keys, as are the others
	Overwritten int       `json:"overwritten"`
	Removed     int       `json:"removed"`
}

// Revisions returns them in the order of their first entries.
func (h History) Revisions() []Totals {
	revisions, at, seen := []Totals{}, map[string]int{}, map[[2]string]bool{}
	for _, e := range h.Entries {
		name := e.Revision + e.Commit
		if _, known := at[name]; !known {
			at[name] = len(revisions)
			revisions = append(revisions, Totals{Revision: e.Revision, Commit: e.Commit, First: e.Time})
		}
		r := &revisions[at[name]]
		r.Last = e.Time
		if object := [2]string{name, string(e.UID)}; !seen[object] {
			seen[object] = true
			r.Objects++
		}
		switch {
		case e.Old == nil:
			r.Added++
		case e.New == nil:
			r.Removed++
		default:
			r.Overwritten++
		}
	}
	return revisions
}

// shortName returns a revision's hash, with UndoPrefix for each time that it is an undo. One commit can be reached by several refs.
func shortName(revision string) string {
	if undone, isUndo := strings.CutPrefix(revision, UndoPrefix); isUndo {
		return UndoPrefix + shortName(undone)
	}
	return revision[strings.LastIndex(revision, ":")+1:]
}

// Abbreviate returns as much of a revision's id as a person needs to name it.
func Abbreviate(revision string) string {
	name := shortName(revision)
	return name[:strings.LastIndex(name, ":")+1] + report.Abbreviate(name)
}

const leastPrefix = 4

// ErrNoWrite is wrapped by the error for a revision that the ledger does not have.
var ErrNoWrite = errors.New("no write of the revision")

// Find takes a revision's id, or the start of its hash. It returns the id, and a test for the revision's entries.
func (h History) Find(name string) (id string, test func(Entry) bool, err error) {
	wanted := shortName(name)
	var found, ids []string
	for _, r := range h.Revisions() {
		for _, full := range []string{r.Revision, r.Commit} {
			short := shortName(full)
			sameSort := strings.Count(short, UndoPrefix) == strings.Count(wanted, UndoPrefix)
			longEnough := len(strings.ReplaceAll(wanted, UndoPrefix, "")) >= leastPrefix
			if sameSort && longEnough && strings.HasPrefix(short, wanted) && !slices.Contains(found, short) {
				found, ids = append(found, short), append(ids, full)
			}
		}
	}
	switch len(found) {
	case 0:
		return "", nil, fmt.Errorf("the ledger in namespace %s has %w %.100q; give at least %d characters of a commit "+
			"that metadrift history lists, which is the last one of a push or merge, and check --field-manager and --state-namespace",
			h.Namespace, ErrNoWrite, name, leastPrefix)
	case 1:
		return ids[0], func(e Entry) bool { return shortName(e.Revision) == found[0] || e.Commit == found[0] }, nil
	}
	return "", nil, fmt.Errorf("%.100q may mean %s; give more of it", name, hint.List(ids, "or"))
}
