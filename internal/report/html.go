package report

import (
	_ "embed"
	"io"
	"time"

	template "github.com/DataDog/datadog-agent/pkg/template/html"
)

// Section is a heading over preformatted lines.
type Section struct {
	Title string
	Lines []string
}

// Page is what -o html shows besides the findings.
type Page struct {
	Title    string
	Totals   []string
	Sections []Section
	Coverage *Coverage
}

//go:embed page.html.tmpl
var pageText string

//go:embed head.html.tmpl
var headText string

// WritePage prints a template that starts with {{template "head" TITLE}}, which gives every report the same look.
func WritePage[T any](w io.Writer, text string, data T) error {
	page, err := template.New("").Funcs(template.FuncMap{
		"percent": func(part, whole int) float64 { return float64(10000*part/max(whole, 1)) / 100 },
	}).Parse(`{{define "head"}}` + headText + `{{end}}` + text)
	if err != nil {
		return err
	}
	return page.Execute(w, data)
}

// WriteHTML prints one page that needs nothing else. The findings go in as data, and the page draws a few hundred at a time.
func (r *Report) WriteHTML(w io.Writer, page Page) error {
	rows := make([][7]string, len(r.Findings))
	for i, f := range r.Findings {
		object, owners := Title(f.Context, f.Kind, []string{ObjectName(f.Namespace, f.Name)}), ""
		if f.Have != nil {
			owners = Owners(f.Managers)
		}
		rows[i] = [7]string{object, sign(f.Finding), change(f.Finding), string(f.Status), owners, f.Policy, why(f.Finding)}
	}
	page.Sections = append([]Section{{"Errors", r.ErrorLines()}, {"Warnings", r.Warnings}}, page.Sections...)
	return WritePage(w, pageText, struct {
		Page
		Revision, Time, Unmatched string
		Charts                    []chart
		Rows                      [][7]string
	}{page, r.Revision, time.Now().UTC().Format(time.RFC3339), r.Summary.Unmatched(), page.Coverage.top(), rows})
}
