package inventory

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

func TestTheTextFitsOneScreen(t *testing.T) {
	long := strings.Repeat("x\x1b\t", 100)
	for _, required := range [][]string{nil, {"team"}} {
		inv := &Inventory{Require: required, By: "namespace", Kinds: []string{"Pod"}, Summary: Summary{1_000_000, 999_999, 40}}
		for i := range 100 {
			name := fmt.Sprint(i, long)
			inv.Coverage = append(inv.Coverage, Group{long, name, 10_000, 9_999})
			inv.Errors = append(inv.Errors, Error{long, name, long})
			inv.Keys = append(inv.Keys, Key{
				Key: name, Field: policies.Annotations, Objects: 1_000_000, Values: []Value{{long, 2}}, DistinctValues: 20_000,
				Managers: []string{long, long}, Similar: []string{long},
			})
		}
		var b strings.Builder
		if err := inv.WriteText(&b, report.Style{}); err != nil {
			t.Fatal(err)
		}
		text := b.String()
		if strings.Count(text, "\n") > screenLines || strings.ContainsAny(text, "\x1b\t") || strings.Contains(text, "100%") || !strings.Contains(text, "Incomplete") {
			t.Errorf("\n%s", text)
		}
		for line := range strings.SplitSeq(text, "\n") {
			if utf8.RuneCountInString(line) > screenColumns {
				t.Errorf("too wide: %s", line)
			}
		}
	}
}

func TestCellsStayText(t *testing.T) {
	for _, text := range []string{"=1+1", "+1", "-1", "@A1", " =1", "007", "1.20", "1e3", "2024-01-01", "TRUE", "Mar-1", "sept2", "(1)", "'a", "＝1"} {
		if got := cell(text); got != "'"+text {
			t.Errorf("%q became %q", text, got)
		}
	}
	for text, want := range map[string]string{"": "", "team": "team", "(none)": "(none)", "marketing": "marketing", "a\n=1": `a\n=1`, "\t=1": `'\t=1`, "a;=1": "a;'=1"} {
		if got := cell(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
