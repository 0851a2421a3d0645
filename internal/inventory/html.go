package inventory

import (
	_ "embed"
	"io"
	"strings"
	"time"

	"github.com/metadrift/metadrift/internal/report"
)

//go:embed page.html.tmpl
var pageText string

type htmlGroup struct {
	Group
	Name    string
	Percent int
}

type htmlKey struct {
	Key
	Name, Managers, Similar string
	Values                  []string
	MoreValues              int
}

// WriteHTML prints one page that needs nothing else, and runs no script.
func (inv *Inventory) WriteHTML(w io.Writer, title string) error {
	page := struct {
		Title, Time, Kinds, CoverageTitle, Problems string
		Objects                                     int
		Totals                                      []string
		Groups                                      []htmlGroup
		Keys                                        []htmlKey
	}{
		Title: title, Time: time.Now().UTC().Format(time.RFC3339), Kinds: report.Line(strings.Join(inv.Kinds, ", ")),
		CoverageTitle: inv.coverageTitle(), Objects: inv.Summary.Objects, Totals: inv.totals(),
	}
	var problems strings.Builder
	inv.WriteProblems(&problems)
	page.Problems = problems.String()
	if len(inv.Require) > 0 {
		for _, g := range inv.Coverage {
			page.Groups = append(page.Groups, htmlGroup{g, g.name(), Percent(g.Covered, g.Objects)})
		}
	}
	for _, k := range inv.Keys {
		page.Keys = append(page.Keys, htmlKey{
			k, report.Key(k.Field, k.Key), report.Line(strings.Join(k.Managers, ", ")), report.Line(strings.Join(k.Similar, ", ")),
			k.valueTexts(), k.DistinctValues - len(k.Values),
		})
	}
	return report.WritePage(w, pageText, page)
}
