package plan

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/report"
)

// section is a heading of ours over lines that hold other people's text.
type section struct {
	title string
	lines []string
	open  bool // in Markdown, not collapsed
}

// sections are those of a plan. Each format has its own order for them.
type sections struct{ settings, policies, keys, preserved, impact, notes section }

func (p *Plan) sections(style report.Style) sections {
	var settings, policies, preserved, impacts, notes, findings []string
	for _, c := range p.Settings {
		name := report.InContext(c.Context, report.Line(c.Name))
		switch {
		case c.Old == nil:
			settings = append(settings, fmt.Sprintf("  + %s: %s", name, report.Value(*c.New)))
		case c.New == nil:
			settings = append(settings, fmt.Sprintf("  - %s: %s", name, report.Value(*c.Old)))
		default:
			settings = append(settings, fmt.Sprintf("  ~ %s: %s -> %s", name, report.Value(*c.Old), report.Value(*c.New)))
		}
	}
	for _, c := range p.Policies {
		sign := map[string]string{"added": "+", "changed": "~", "deleted": "-", "unchanged": " "}[c.Change]
		policies = append(policies, fmt.Sprintf("  %s %s (%s)", sign, report.InContext(c.Context, c.Name), c.Change))
		for _, list := range []struct {
			what  string
			items []string
		}{{"entering", c.Entering}, {"leaving", c.Leaving}, {"no longer excluded", c.DroppedExclusions}} {
			if len(list.items) > 0 {
				line := fmt.Sprintf("      %s (%d): %s", list.what, len(list.items), report.Some(list.items, 3))
				policies = append(policies, report.Line(line))
			}
		}
	}
	for _, k := range p.Preserved {
		sign, verb := "+", "is remembered from now on"
		if k.Effect == "stops" {
			sign, verb = "-", "is no longer put back if it is lost"
		}
		preserved = append(preserved, fmt.Sprintf("  %s %s %s, on %s", sign, report.InContext(k.Context, report.Key(k.Field, k.Key)),
			verb, hint.Count(k.Objects, "object")))
	}
	for _, i := range p.Impacts {
		sign := map[string]string{"starts": "+", "stops": "-"}[i.Effect]
		if i.Blocked {
			sign = "!"
		}
		impacts = append(impacts, fmt.Sprintf("  %s %s", sign, i))
		switch advice := i.Advice(); {
		case advice != "" && i.Blocked:
			impacts = append(impacts, "      blocked; "+advice)
		case advice != "":
			impacts = append(impacts, "      written with a warning; "+advice)
		}
	}
	note := func(prefix string, list ...string) {
		for _, text := range list {
			notes = append(notes, report.Line("  ! "+prefix+text))
		}
	}
	note("a cap would stop it: ", p.Caps...)
	if len(p.Webhooks) > 0 {
		note("a mutating webhook or admission policy covers ",
			hint.List(p.Webhooks, "and")+"; --dry-run shows whether the guard would block")
	}
	for _, w := range p.ServerWarnings {
		note("the API server warns of ", report.InContext(w.Context, report.Some(w.Objects, 3))+": "+w.Message)
	}
	for _, u := range p.NeedsUndo {
		note("needs undo: ", report.InContext(u.Context, fmt.Sprintf(
			"merging does not bring back the earlier value of %s on %s; afterwards, run metadrift undo %s",
			report.Key(u.Field, u.Key), report.Some(u.Objects, 3), ledger.Abbreviate(u.Revision))))
	}
	enforced := func(i report.Impact) bool { return i.Kind == "PodSecurity" && strings.HasPrefix(i.Name, "enforce") }
	if !p.DryRun && slices.ContainsFunc(p.Impacts, enforced) {
		note("an enforced Pod Security level changes; ", "with --dry-run, the API server names the Pods that would violate it")
	}
	note("unchecked: ", p.Unchecked...)
	if len(p.Findings) > 0 {
		for _, line := range report.FindingLines(p.Findings, style) {
			findings = append(findings, strings.TrimRight("  "+line, " "))
		}
	}
	return sections{
		settings:  section{title: "Settings", lines: settings, open: true},
		policies:  section{title: "Policies", lines: policies},
		keys:      section{title: "Keys", lines: findings},
		preserved: section{title: "Preserved", lines: preserved},
		impact:    section{title: "Impact", lines: impacts, open: true},
		notes:     section{title: "Notes", lines: notes, open: true},
	}
}

var (
	pastTense = map[drift.Action]string{
		drift.Set: "set", drift.Remove: "removed", drift.PutBack: "put back", drift.Adopt: "adopted", drift.Release: "released", drift.Yield: "yielded",
		drift.Lift: "lifted",
	}
	// outcomes are in the order that the totals give them.
	outcomes = []string{
		"set", "changed", "removed", "put back", "adopted", "released", "yielded", "lifted", "orphaned", "kept", "blocked", "failed", "reported", "skipped",
	}
)

// totals holds only our own words and numbers.
func (p *Plan) totals() []string {
	objects := map[[4]string]bool{}
	keys := map[string]int{}
	for _, f := range p.Findings {
		what := string(f.Result)
		switch {
		case f.Result == drift.Reported && (f.Status == drift.Orphaned || f.Status == drift.Kept):
			what = string(f.Status)
		case f.Result != drift.Planned:
		case f.Action == drift.Set && f.Have != nil:
			what = "changed"
		default:
			what = pastTense[f.Action]
		}
		objects[[4]string{f.Context, f.Kind, f.Namespace, f.Name}] = true
		keys[what]++
	}
	var parts []string
	for _, what := range outcomes {
		if keys[what] > 0 {
			parts = append(parts, hint.Count(keys[what], "key")+" "+what)
		}
	}
	first := "Merging changes no label or annotation."
	if len(parts) > 0 {
		first = fmt.Sprintf("Merging affects %d of %s: %s; %s.", len(objects),
			hint.Count(p.Summary.Objects, "object"), strings.Join(parts, ", "), hint.Count(len(p.Impacts), "impact"))
	}
	if len(p.Errors) > 0 {
		if len(parts) == 0 {
			first = "No change was found in what could be read."
		}
		first += " This plan is incomplete: " + hint.Count(len(p.ErrorLines()), "error") + "."
	}
	lines := []string{first}
	if len(parts) > 0 && p.Summary.Matched < p.Summary.Objects {
		lines = append(lines, p.Summary.Unmatched())
	}
	if p.ExistingDrift > 0 {
		lines = append(lines, fmt.Sprintf("Drift that exists anyway, on %s, is not shown.", hint.Count(p.ExistingDrift, "object")))
	}
	if p.NoLongerDrifted > 0 {
		lines = append(lines, fmt.Sprintf("Drift on %s would no longer be repaired or reported.", hint.Count(p.NoLongerDrifted, "object")))
	}
	return lines
}

// Write prints the plan as text, json, markdown or html. Only the last uses coverage.
func (p *Plan) Write(w io.Writer, format string, style report.Style, coverage *report.Coverage) error {
	switch {
	case format == "json":
		return report.WriteFindingsJSON(w, p, p.Report)
	case format == "html":
		return p.WriteHTML(w, p.page(coverage))
	case format == "markdown":
		_, err := io.WriteString(w, p.markdown())
		return err
	case p.Base == "":
		return nil // There is only the error, which goes to stderr.
	}
	return p.writeText(w, style)
}

func (p *Plan) writeText(w io.Writer, style report.Style) error {
	var b strings.Builder
	all := p.sections(style)
	for _, s := range []section{all.settings, all.policies, all.keys, all.preserved, all.impact, all.notes} {
		if len(s.lines) > 0 {
			fmt.Fprintf(&b, "%s\n%s\n\n", style.Paint(report.Bold, s.title), strings.Join(s.lines, "\n"))
		}
	}
	_, err := io.WriteString(w, b.String()+strings.Join(p.totals(), "\n")+"\n")
	return err
}

// page returns what an HTML page shows of the plan besides its findings.
func (p *Plan) page(coverage *report.Coverage) report.Page {
	page := report.Page{Title: "metadrift plan for " + p.cluster, Totals: p.totals(), Coverage: coverage}
	all := p.sections(report.Style{Fold: true})
	for _, s := range []section{all.settings, all.policies, all.preserved, all.impact, all.notes} {
		page.Sections = append(page.Sections, report.Section{Title: s.title, Lines: s.lines})
	}
	return page
}
