package status

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/state"
)

// shownInText is how many contested keys, and how many findings, the text has.
const shownInText = 10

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
	var waiting, contested, findings []string
	for _, n := range s.WaitingNodes {
		waiting = append(waiting, fmt.Sprintf("Node %s has kept its startup taint for %s: %s", n.Name, duration.HumanDuration(now.Sub(n.Since)), n.Reason))
	}
	for _, c := range s.Contested {
		contested = append(contested, c.String())
	}
	for _, f := range s.Findings {
		findings = append(findings, report.FindingLine(f))
	}
	r.list("Nodes:", firstFew(waiting))
	r.list("Contested:", firstFew(contested))
	r.list("Drifted:", firstFew(findings))
	if s.FailingBefore > 0 {
		r.add("Failing:", "%s, of which %d failed before this revision too, which --check leaves out", hint.Count(s.Failing, "object"), s.FailingBefore)
	}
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
	if p := s.Pauses; p.All || len(p.Policies)+len(p.Objects) > 0 {
		r.add("", "the repairs that this holds are not listed above; metadrift diff shows them")
	}
	if s.Unconfirmed != "" {
		r.add("", "no daemon has confirmed this yet")
	}
	r.list("Others:", s.lines())
	return writeTable(w, r.Bytes())
}

func firstFew(lines []string) []string {
	if len(lines) <= shownInText {
		return lines
	}
	return append(lines[:shownInText:shownInText], fmt.Sprintf("and more; -o json lists the first %d", state.Listed))
}

func (s Status) addRevision(r *rows, now time.Time) {
	if revision := s.Revision; revision != nil {
		r.add("Source:", "%s", revision.Source)
		r.add("Revision:", "%s", revision.ID)
		if revision.TooLarge {
			r.add("Error:", "%v", state.ErrTooLarge)
		}
	}
	r.list("Warning:", s.Outages(now))
	if s.Source.Behind > 0 {
		r.add("Behind:", "%s; the newest is %s", s.HowFarBehind(now), s.Source.Newest)
	}
	if s.Refused != nil {
		r.list("Refused:", append([]string{s.Refused.Revision}, s.Refused.Problems...))
	}
	switch sweep := s.LastSweep; {
	case s.Revision == nil && sweep == nil && s.Source == state.Source{}:
		r.add("Waiting:", "no daemon has started yet; status --wait 2m waits for one, and kubectl get pods -n %s shows what keeps it", s.Namespace)
	case s.Source.Waits == state.WaitsForResume:
		r.add("Waiting:", "new revisions are paused; metadrift resume --revisions lets it in")
	case s.Source.Waits != "":
		r.add("Waiting:", "%s", pending(s.State))
	case sweep != nil && sweep.Held && s.Revision == nil:
		r.add("Waiting:", "%s is not in force, and no other is; until it is, nothing is written", sweep.Revision)
	case sweep != nil && sweep.Held:
		r.add("Waiting:", "%s is not in force; until it is, sweeps write nothing, and the earlier revision repairs only after watch events", sweep.Revision)
	}
}

// HowFarBehind is "no", "yes", "unknown", or as in "2 revisions for 5m".
func (s Status) HowFarBehind(now time.Time) string {
	switch {
	case s.Source.Behind > 0:
		return hint.Count(s.Source.Behind, "revision") + " for " + duration.HumanDuration(now.Sub(s.Source.Since))
	case s.Unseen != "":
		return "yes"
	case s.Source.Newest == "" || len(s.Outages(now)) > 0:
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
			row[2] = s.HowFarBehind(now)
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
	heading := "\nOther installs:\n"
	for _, s := range all {
		for _, line := range s.lines() {
			b.WriteString(heading + "  " + report.InContext(s.Context, report.Line(line)) + "\n")
			heading = ""
		}
	}
	return writeTable(w, b.Bytes())
}
