package inventory

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
)

// The text fits a screen of this size, with a line left for the prompt.
const (
	screenLines   = 23
	screenColumns = 100
)

const (
	barColumns  = 20
	shownGroups = 8
)

// WriteText prints the worst groups, the commonest keys and the totals. The other formats have all that does not fit.
func (inv *Inventory) WriteText(w io.Writer, style report.Style) error {
	if len(inv.Kinds) == 0 {
		return nil // There are only the errors, which go to stderr.
	}
	coverage, closing := inv.coverageLines(style), slices.Concat(inv.spellingLines(), inv.totals())
	if len(inv.Require) == 0 {
		closing = append(closing, "To see how many objects have a key, pass --require KEY.")
	}
	for i, line := range closing {
		closing[i] = fit(line, screenColumns)
	}
	keys := inv.keyLines(style, screenLines-len(coverage)-len(closing))
	_, err := io.WriteString(w, strings.Join(slices.Concat(coverage, keys, closing), "\n")+"\n")
	return err
}

func (inv *Inventory) coverageTitle() string {
	return fmt.Sprintf("Objects that have %s, by %s", hint.List(inv.Require, "and"), strings.Replace(inv.By, ":", " ", 1))
}

func (inv *Inventory) coverageLines(style report.Style) []string {
	if len(inv.Require) == 0 || len(inv.Coverage) == 0 {
		return nil
	}
	var rows []string
	for _, g := range fold(inv.Coverage, shownGroups) {
		rows = append(rows, fmt.Sprintf("  %s\t%s %3d%%\t%d of %d", fit(g.name(), 48), bar(g), Percent(g.Covered, g.Objects), g.Covered, g.Objects))
	}
	return slices.Concat([]string{style.Paint(report.Bold, fit(inv.coverageTitle(), screenColumns))}, aligned(rows), []string{""})
}

func (g Group) name() string { return report.InContext(g.Context, report.Line(g.Group)) }

// fold returns at most n groups. The last sums up those that do not fit.
func fold(groups []Group, n int) []Group {
	if len(groups) <= n {
		return groups
	}
	rest := Group{Group: fmt.Sprintf("(%d more)", len(groups)-n+1)}
	for _, g := range groups[n-1:] {
		rest.Objects, rest.Covered = rest.Objects+g.Objects, rest.Covered+g.Covered
	}
	return append(slices.Clone(groups[:n-1]), rest)
}

// bar is full only if all are covered, and empty only if none is.
func bar(g Group) string {
	filled := max(barColumns*g.Covered/g.Objects, min(g.Covered, 1))
	return strings.Repeat("█", filled) + strings.Repeat("░", barColumns-filled)
}

// keyLines takes at most room lines, with its heading and the blank one after it.
func (inv *Inventory) keyLines(style report.Style, room int) []string {
	if len(inv.Keys) == 0 {
		return nil
	}
	shown := inv.Keys
	if len(shown) > room-2 {
		shown = shown[:room-3]
	}
	rows := []string{"KEY\tOBJECTS\tCOMMONEST VALUES\tMANAGERS"}
	for _, k := range shown {
		rows = append(rows, fmt.Sprintf("%s\t%d\t%s\t%s", fit(report.Key(k.Field, k.Key), 36), k.Objects, k.valuesWithin(32), within(k.Managers, len(k.Managers), 19)))
	}
	lines := aligned(rows)
	lines[0] = style.Paint(report.Bold, lines[0])
	if more := len(inv.Keys) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("and %s; -o json, csv and html have them all", hint.Count(more, "more key")))
	}
	return append(lines, "")
}

func (k Key) valueTexts() (texts []string) {
	for _, v := range k.Values {
		texts = append(texts, fmt.Sprintf("%s (%d)", report.Value(v.Value), v.Objects))
	}
	if k.Hidden {
		texts = append(texts, "(hidden)")
	}
	return texts
}

func (k Key) valuesWithin(columns int) string {
	if k.DistinctValues > listedValues && k.Values[0].Objects == 1 {
		return "all different"
	}
	texts := k.valueTexts()
	return within(texts, len(texts)+k.DistinctValues-len(k.Values), columns)
}

// within lists as many of the texts as fit, and counts the rest of a total.
func within(texts []string, total, columns int) string {
	for n := len(texts); n > 0; n-- {
		list, more := report.Line(strings.Join(texts[:n], ", ")), ""
		if n < total {
			more = fmt.Sprintf(" +%d", total-n)
		}
		if n == 1 || len([]rune(list))+len(more) <= columns {
			return fit(list, columns-len(more)) + more
		}
	}
	return "-"
}

// spellingLines names each set of spellings once.
func (inv *Inventory) spellingLines() []string {
	var sets []string
	named := map[[2]string]bool{}
	for _, k := range inv.Keys {
		if len(k.Similar) == 0 || named[[2]string{string(k.Field), k.Key}] {
			continue
		}
		for _, name := range k.Similar {
			named[[2]string{string(k.Field), name}] = true
		}
		sets = append(sets, report.Line(k.Key+" as "+report.Some(k.Similar, 3)))
	}
	if len(sets) == 0 {
		return nil
	}
	return []string{"Other spellings: " + strings.Join(sets, "; ") + "."}
}

// totals are the closing sentences.
func (inv *Inventory) totals() []string {
	s := inv.Summary
	counted := fmt.Sprintf("%s of %s", hint.Count(s.Objects, "object"), hint.Count(len(inv.Kinds), "kind"))
	if len(inv.Require) > 0 && s.Objects > 0 {
		counted += fmt.Sprintf(", %d covered (%d%%)", s.Covered, Percent(s.Covered, s.Objects))
	}
	lines := []string{counted + "."}
	if s.FoldedKeys > 0 {
		lines[0] += fmt.Sprintf(" --all-keys adds %s.", hint.Count(s.FoldedKeys, "system or tracking key"))
	}
	var unread []string
	for _, e := range inv.Errors {
		unread = append(unread, report.InContext(e.Context, report.Line(cmp.Or(e.Kind, "everything"))))
	}
	if len(unread) > 0 {
		lines = append(lines, "Incomplete: could not read "+report.Some(unread, 4)+".")
	}
	return lines
}

func aligned(rows []string) []string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, strings.Join(rows, "\n"))
	_ = table.Flush() // A Builder takes all.
	return strings.Split(b.String(), "\n")
}

// fit cuts text to a number of characters.
func fit(text string, columns int) string {
	if runes := []rune(text); len(runes) > columns {
		return string(runes[:columns-3]) + "..."
	}
	return text
}

// WriteProblems prints the warnings and errors, which belong on stderr.
func (inv *Inventory) WriteProblems(w io.Writer) {
	for _, warning := range inv.Warnings {
		fmt.Fprintln(w, "warning:", report.Line(warning))
	}
	for _, e := range inv.Errors {
		fmt.Fprintln(w, "error:", e)
	}
}

// String is the error on one line, after its cluster and its kind.
func (e Error) String() string {
	if e.Kind == "" {
		return report.InContext(e.Context, report.Line(e.Message))
	}
	return report.InContext(e.Context, report.Line("not counting "+e.Kind+": "+e.Message))
}
