package inventory

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/metadrift/metadrift/internal/report"
)

// csvRow is a group, a key, one of a key's values, or an error. One table holds them all, so that a spreadsheet can filter it.
type csvRow struct {
	is, context, group, field, key, value, objects, covered, managers, similar, message string
}

// WriteCSV prints all of the inventory as one table.
func (inv *Inventory) WriteCSV(w io.Writer) error {
	rows := []csvRow{{"row", "context", "group", "field", "key", "value", "objects", "covered", "managers", "similar", "message"}}
	for _, e := range inv.Errors {
		rows = append(rows, csvRow{is: "error", context: cell(e.Context), group: cell(e.Kind), message: cell(e.Message)})
	}
	for _, g := range inv.Coverage {
		rows = append(rows, csvRow{is: "coverage", context: cell(g.Context), group: cell(g.Group), objects: strconv.Itoa(g.Objects), covered: strconv.Itoa(g.Covered)})
	}
	for _, k := range inv.Keys {
		rows = append(rows, csvRow{
			is: "key", field: string(k.Field), key: cell(k.Key), objects: strconv.Itoa(k.Objects),
			managers: cell(strings.Join(k.Managers, ", ")), similar: cell(strings.Join(k.Similar, ", ")),
		})
		for _, v := range k.Values {
			rows = append(rows, csvRow{is: "value", field: string(k.Field), key: cell(k.Key), value: cell(v.Value), objects: strconv.Itoa(v.Objects)})
		}
	}
	records := make([][]string, len(rows))
	for i, r := range rows {
		records[i] = []string{r.is, r.context, r.group, r.field, r.key, r.value, r.objects, r.covered, r.managers, r.similar, r.message}
	}
	return csv.NewWriter(w).WriteAll(records)
}

var (
	// plainText starts as no formula or number can. Our own groups, such as (none), do too.
	plainText = regexp.MustCompile(`^\(?[A-Za-z]`)
	// converted is the plain text that a spreadsheet still takes for a truth value or a date.
	converted = regexp.MustCompile(`(?i)^((true|false) *$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/. ,]*\d)`)
	// afterSemicolon starts a formula where a spreadsheet splits cells at semicolons, as in much of Europe.
	afterSemicolon = regexp.MustCompile(`;([ "]*[-=+@])`)
)

// cell keeps text from a cluster as text, with an apostrophe before it where a spreadsheet would run or convert it.
func cell(text string) string {
	text = afterSemicolon.ReplaceAllString(report.Line(text), ";'$1")
	if text == "" || plainText.MatchString(text) && !converted.MatchString(text) {
		return text
	}
	return "'" + text
}
