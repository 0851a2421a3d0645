package state

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
)

const (
	// overdue is how late a sweep may be, since a long one delays the next, before the daemon counts as stopped.
	overdue = 30 * time.Minute
	// shownInText is how many contested keys, and how many findings, the text has.
	shownInText = 10
)

// Status is what the status command prints of one cluster.
type Status struct {
	Context   string `json:"context,omitempty"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	State
	// Ledger is nil if there is none, or it may not be read.
	Ledger *LedgerStatus `json:"ledger"`
	// Problems is empty if the newest revision is in force, and nothing is held or failing.
	Problems []string `json:"problems"`
	// Error is why the state could not be read.
	Error string `json:"error,omitempty"`

	// NoLeaderSince is set if the daemon's Lease has lapsed.
	NoLeaderSince time.Time `json:"-"`
	// Unseen, if set, is a revision in Git that the daemon has not polled.
	Unseen string `json:"-"`
	// Unverified, if set, is why it is not known that the daemon has seen the newest revision.
	Unverified string `json:"-"`
}

// LedgerStatus is how full the ledger is, or why it cannot be used.
type LedgerStatus struct {
	Entries int     `json:"entries"`
	Used    float64 `json:"used"` // from 0 to 1
	Error   string  `json:"error"`
}

// Judged returns the status as of now, with its Problems, and with no list that is null.
func (s Status) Judged(now time.Time) Status {
	s.Pauses = s.Pauses.At(now).withoutNulls()
	s.Kinds, s.Held, s.Locks = report.NotNull(s.Kinds), report.NotNull(s.Held), report.NotNull(s.Locks)
	s.Contested, s.Findings = report.NotNull(s.Contested), report.NotNull(s.Findings)
	if s.Error != "" {
		s.Problems = []string{s.Error}
		return s
	}
	verdict := s.Verdict()
	s.Problems = report.NotNull(slices.Concat(s.outages(now), verdict.Failures, verdict.Pending))
	if s.Ledger != nil && s.Ledger.Error != "" {
		s.Problems = append(s.Problems, s.Ledger.Error)
	}
	return s
}

// outages are the reasons why the rest may be out of date.
func (s Status) outages(now time.Time) (lines []string) {
	if stopped := s.stopped(now); stopped != "" {
		lines = append(lines, stopped)
	}
	if s.Source.Error != "" {
		lines = append(lines, "the daemon cannot read the source: "+s.Source.Error)
	}
	if s.Unseen != "" {
		lines = append(lines, "the daemon has not seen "+s.Unseen+" yet")
	}
	if s.Unverified != "" {
		lines = append(lines, "it is not known whether the source has a newer revision: "+s.Unverified)
	}
	return lines
}

func (s Status) stopped(now time.Time) string {
	switch sweep := s.LastSweep; {
	case !s.NoLeaderSince.IsZero():
		return "no daemon has held the Lease for " + duration.HumanDuration(now.Sub(s.NoLeaderSince))
	case sweep != nil && !sweep.Next.IsZero() && now.Sub(sweep.Next) > overdue:
		return "the daemon seems to have stopped: a sweep was due " + duration.HumanDuration(now.Sub(sweep.Next)) + " ago"
	}
	return ""
}

// rows is a table of two columns, whose second holds other people's text.
type rows struct{ bytes.Buffer }

func (r *rows) add(name, format string, args ...any) {
	fmt.Fprintf(r, "%s\t%s\n", name, report.Line(fmt.Sprintf(format, args...)))
}

// list names only its first line.
func (r *rows) list(name string, lines []string) {
	for _, line := range lines {
		r.add(name, "%s", line)
		name = ""
	}
}

func writeTable(w io.Writer, text []byte) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := table.Write(text); err != nil {
		return err
	}
	return table.Flush()
}

// WriteText prints a status that has been judged.
func (s Status) WriteText(w io.Writer, now time.Time) error {
	var r rows
	r.add("State:", "ConfigMap %s/%s", s.Namespace, s.Name)
	s.addRevision(&r, now)
	if sweep := s.LastSweep; sweep == nil {
		r.add("Last sweep:", "none yet")
	} else {
		r.add("Last sweep:", "%s (%s ago)", sweep.Time.Format(time.RFC3339), duration.HumanDuration(now.Sub(sweep.Time)))
		r.add("", "%s checked, %d drifted, %d written, %d still drifted",
			hint.Count(sweep.Summary.Objects, "object"), sweep.Summary.Drifted, sweep.Summary.Written, sweep.Remaining)
		r.list("Error:", sweep.Errors)
	}
	for _, h := range s.Held {
		r.list("Held:", append(h.Lines(), "if that is right, run: metadrift approve "+h.ID))
	}
	var contested, findings []string
	for _, c := range s.Contested {
		contested = append(contested, c.String())
	}
	for _, f := range s.Findings {
		findings = append(findings, report.FindingLine(f))
	}
	r.list("Contested:", firstFew(contested))
	r.list("Drifted:", firstFew(findings))
	r.list("Locks:", s.Locks)
	if len(s.Kinds) > 0 {
		r.add("Kinds:", "%s", hint.List(s.Kinds, "and"))
	}
	if l := s.Ledger; l != nil && l.Error != "" {
		r.add("Ledger:", "%s", l.Error)
	} else if l != nil {
		r.add("Ledger:", "%.0f%% full, with %s", 100*l.Used, hint.Count(l.Entries, "write"))
	}
	r.add("Paused:", "%s", s.Pauses)
	if s.Unconfirmed != "" {
		r.add("", "no daemon has confirmed this yet")
	}
	return writeTable(w, r.Bytes())
}

func firstFew(lines []string) []string {
	if len(lines) <= shownInText {
		return lines
	}
	return append(lines[:shownInText:shownInText], fmt.Sprintf("and more; -o json lists the first %d", Listed))
}

func (s Status) addRevision(r *rows, now time.Time) {
	if revision := s.Revision; revision != nil {
		r.add("Source:", "%s", revision.Source)
		r.add("Revision:", "%s", revision.ID)
		if revision.TooLarge {
			r.add("Error:", "%v", ErrTooLarge)
		}
	}
	r.list("Warning:", s.outages(now))
	if s.Source.Behind > 0 {
		r.add("Behind:", "%s; the newest is %s", s.behind(now), s.Source.Newest)
	}
	if s.Refused != nil {
		r.list("Refused:", append([]string{s.Refused.Revision}, s.Refused.Problems...))
	}
	switch sweep := s.LastSweep; {
	case s.Source.Waits == WaitsForResume:
		r.add("Waiting:", "new revisions are paused; metadrift resume --revisions lets it in")
	case s.Source.Waits != "":
		r.add("Waiting:", "%s", s.pending())
	case sweep != nil && sweep.Held && s.Revision == nil:
		r.add("Waiting:", "%s is not in force, and no other is; until it is, nothing is written", sweep.Revision)
	case sweep != nil && sweep.Held:
		r.add("Waiting:", "%s is not in force; until it is, sweeps write nothing, and the earlier revision repairs only after watch events", sweep.Revision)
	}
}

func (s Status) behind(now time.Time) string {
	switch {
	case s.Source.Behind > 0:
		return hint.Count(s.Source.Behind, "revision") + " for " + duration.HumanDuration(now.Sub(s.Source.Since))
	case s.Unseen != "":
		return "yes"
	case s.Source.Newest == "" || len(s.outages(now)) > 0:
		return "unknown"
	}
	return "no"
}

// WriteFleet prints a row for each of several statuses that have been judged.
func WriteFleet(w io.Writer, all []Status, now time.Time) error {
	var b bytes.Buffer
	b.WriteString("CLUSTER\tREVISION\tBEHIND\tREFUSED\tHELD\tCONTESTED\tPAUSED\tSTATUS\n")
	for _, s := range all {
		row := []string{s.Context, "-", "-", "-", "-", "-", "-", "ok"}
		if s.Revision != nil {
			row[1] = report.Abbreviate(s.Revision.ID)
		}
		if s.Error == "" {
			row[2] = s.behind(now)
		}
		if s.Refused != nil {
			row[3] = report.Abbreviate(s.Refused.Revision)
		}
		if len(s.Held) > 0 {
			row[4] = fmt.Sprintf("%s (%s)", s.Held[0].ID, hint.Count(s.Held[0].Count, "object"))
		}
		if len(s.Contested) > 0 {
			row[5] = hint.Count(len(s.Contested), "key")
		}
		if pauses := s.Pauses.Selectors(); len(pauses) > 0 {
			row[6] = pauses[0].String()
		}
		if len(s.Problems) > 0 {
			row[7] = s.Problems[0]
		}
		for column, n := range map[int]int{4: len(s.Held), 6: len(s.Pauses.Selectors()), 7: len(s.Problems)} {
			if n > 1 {
				row[column] += fmt.Sprintf(" +%d", n-1)
			}
		}
		for i, cell := range row {
			row[i] = report.Line(cell)
		}
		b.WriteString(strings.Join(row, "\t") + "\n")
	}
	return writeTable(w, b.Bytes())
}
