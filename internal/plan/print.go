package plan

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
)

// section is a heading of ours over lines that hold other people's text.
type section struct {
	title string
	lines []string
	open  bool // in Markdown, not collapsed
}

func (p *Plan) sections(style report.Style) []section {
	var policies, impacts, notes, findings []string
	for _, c := range p.Policies {
		sign := map[string]string{"added": "+", "changed": "~", "deleted": "-", "unchanged": " "}[c.Change]
		policies = append(policies, fmt.Sprintf("  %s %s (%s)", sign, report.InContext(c.Context, c.Name), c.Change))
		for _, list := range []struct {
			what  string
			items []string
		}{{"entering", c.Entering}, {"leaving", c.Leaving}, {"no longer excluded", c.DroppedExclusions}} {
			if len(list.items) > 0 {
				policies = append(policies, report.Line(fmt.Sprintf("      %s (%d): %s", list.what, len(list.items), report.Some(list.items, 3))))
			}
		}
	}
	for _, i := range p.Impacts {
		impacts = append(impacts, report.Line(fmt.Sprintf("  %s %s %s %s matching %s, by %s: %s", map[string]string{"starts": "+", "stops": "-"}[i.Effect],
			report.InContext(i.Context, i.Kind), report.ObjectName(i.Namespace, i.Name), i.Effect, hint.Count(len(i.Objects), i.ObjectKind), i.Via, report.Some(i.Objects, 3))))
	}
	note := func(prefix string, list ...string) {
		for _, text := range list {
			notes = append(notes, report.Line("  ! "+prefix+text))
		}
	}
	note("a cap would stop it: ", p.Caps...)
	if len(p.Webhooks) > 0 {
		note("a mutating webhook or admission policy covers ", hint.List(p.Webhooks, "and")+"; --dry-run shows whether the guard would block")
	}
	note("unchecked: ", p.Unchecked...)
	if len(p.Findings) > 0 {
		for _, line := range report.FindingLines(p.Findings, style) {
			findings = append(findings, strings.TrimRight("  "+line, " "))
		}
	}
	return []section{{"Policies", policies, false}, {"Keys", findings, false}, {"Impact", impacts, true}, {"Notes", notes, true}}
}

// totals holds only our own words and numbers.
func (p *Plan) totals() []string {
	objects, keys := map[[4]string]bool{}, map[string]int{}
	for _, f := range p.Findings {
		what := string(f.Result)
		switch {
		case f.Result == drift.Reported && f.Status == drift.Orphaned:
			what = "orphaned"
		case f.Result != drift.Planned:
		case f.Action == drift.Set && f.Have != nil:
			what = "changed"
		default:
			what = map[drift.Action]string{drift.Set: "set", drift.Remove: "removed", drift.Adopt: "adopted", drift.Release: "released"}[f.Action]
		}
		objects[[4]string{f.Context, f.Kind, f.Namespace, f.Name}] = true
		keys[what]++
	}
	var parts []string
	for _, what := range []string{"set", "changed", "removed", "adopted", "released", "orphaned", "blocked", "failed", "reported", "skipped"} {
		if keys[what] > 0 {
			parts = append(parts, hint.Count(keys[what], "key")+" "+what)
		}
	}
	first := "Merging changes no label or annotation."
	if len(parts) > 0 {
		first = fmt.Sprintf("Merging affects %d of %s: %s; %s.", len(objects), hint.Count(p.Summary.Objects, "object"), strings.Join(parts, ", "), hint.Count(len(p.Impacts), "impact"))
	}
	if len(p.Errors) > 0 {
		if len(parts) == 0 {
			first = "No change was found in what could be read."
		}
		first += " This plan is incomplete: " + hint.Count(len(p.ErrorLines()), "error") + "."
	}
	lines := []string{first}
	if p.ExistingDrift > 0 {
		lines = append(lines, fmt.Sprintf("Drift that exists anyway, on %s, is not shown.", hint.Count(p.ExistingDrift, "object")))
	}
	if p.NoLongerDrifted > 0 {
		lines = append(lines, fmt.Sprintf("Drift on %s would no longer be repaired or reported.", hint.Count(p.NoLongerDrifted, "object")))
	}
	return lines
}

// WriteText prints the plan for a terminal.
func (p *Plan) WriteText(w io.Writer, style report.Style) error {
	var b strings.Builder
	for _, s := range p.sections(style) {
		if len(s.lines) > 0 {
			fmt.Fprintf(&b, "%s\n%s\n\n", style.Paint(report.Bold, s.title), strings.Join(s.lines, "\n"))
		}
	}
	_, err := io.WriteString(w, b.String()+strings.Join(p.totals(), "\n")+"\n")
	return err
}

// Page returns what an HTML page shows of the plan besides its findings.
func (p *Plan) Page(cluster string, coverage *report.Coverage) report.Page {
	page := report.Page{Title: "metadrift plan for " + cluster, Totals: p.totals(), Coverage: coverage}
	for _, s := range p.sections(report.Style{Fold: true}) {
		if s.title != "Keys" {
			page.Sections = append(page.Sections, report.Section{Title: s.title, Lines: s.lines})
		}
	}
	return page
}

const (
	// maxMarkdown is in bytes, and leaves room for a comment's marker within GitHub's 65,536 characters.
	maxMarkdown = 64_000
	maxLine     = 600
)

// inert is for text in a code fence, where nothing is markup but the fence itself. The other two are
// harmless there, and are escaped for the sake of bots and mail clients that read a comment as plain text.
var inert = strings.NewReplacer("`", `\x60`, "<", `\x3c`, "@", `\x40`)

// Markdown returns the plan as a comment. All text from the cluster and the policies is inside code fences.
func (p *Plan) Markdown(cluster string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "### metadrift plan for `%.100s`\n\n**%s**\n\n", inert.Replace(report.Line(cluster)), strings.Join(p.totals(), "**\n\n**"))
	var problems []string
	for prefix, list := range map[string][]string{"error: ": p.ErrorLines(), "warning: ": p.Warnings} {
		for _, text := range list {
			problems = append(problems, report.Line("  ! "+prefix+text))
		}
	}
	slices.Sort(problems)
	all := p.sections(report.Style{Fold: true})
	sections := slices.DeleteFunc([]section{{"Problems", problems, true}, all[3], all[2], all[0], all[1]}, func(s section) bool { return len(s.lines) == 0 })
	for i, s := range sections {
		// Each may take half of what is left, so that none crowds out the next; the last takes it all.
		limit := b.Len() + (maxMarkdown-b.Len())/min(2, len(sections)-i) - 200
		fmt.Fprintf(&b, "<details%s><summary>%s</summary>\n\n```diff\n", map[bool]string{true: " open"}[s.open && len(s.lines) <= 20], s.title)
		for n, line := range s.lines {
			if line = markdownLine(line); b.Len()+len(line) > limit {
				fmt.Fprintf(&b, "# ... and %s; -o json has them all\n", hint.Count(len(s.lines)-n, "more line"))
				break
			}
			b.WriteString(line)
		}
		b.WriteString("```\n\n</details>\n\n")
	}
	return b.String()
}

// markdownLine moves a line's sign to its start, where a diff is coloured by it.
func markdownLine(line string) string {
	if rest := strings.TrimLeft(line, " "); len(rest) > 1 && strings.ContainsRune("+-~!", rune(rest[0])) && rest[1] == ' ' {
		line = rest
	}
	if line = inert.Replace(line); len(line) > maxLine {
		line = strings.ToValidUTF8(line[:maxLine], "") + "..."
	}
	return line + "\n"
}
