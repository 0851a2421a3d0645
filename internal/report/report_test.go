package report

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

func missing(name, value string) Finding {
	return Finding{Finding: drift.Finding{
		APIVersion: "v1", Kind: "Node", Name: name, Field: policies.Labels, Key: "team", Status: drift.Missing,
		Want: &value, Policy: "p", Action: drift.Set, Result: drift.Planned,
	}}
}

func text(t *testing.T, r *Report, style Style) string {
	t.Helper()
	var out strings.Builder
	if err := r.WriteText(&out, style, false); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextFoldsOnlyObjectsWhoseFindingsAreTheSame(t *testing.T) {
	conflict := missing("d", "a")
	conflict.Have, conflict.Managers = new("two words"), []string{"helm"}
	conflict.Status, conflict.Action, conflict.Result, conflict.Reason = drift.Conflict, drift.None, drift.Reported, "it is theirs"
	r := &Report{
		Summary:  Summary{Objects: 5, Matched: 4, Drifted: 4},
		Findings: []Finding{conflict, missing("c", "a"), missing("a", "a"), missing("b", "a")},
	}
	r.Sort()
	const want = `3 Node objects: a, b and c
  + label team=a  (missing, policy p)

Node d
  ! label team: "two words" -> a  (conflict, owned by helm, policy p)
      it is theirs

5 objects checked, 4 matched, 4 drifted; 1 key reported.
`
	if got := text(t, r, Style{Fold: true}); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := text(t, r, Style{}); strings.Count(got, "+ label team=a") != 3 {
		t.Errorf("unfolded:\n%s", got)
	}
}

func TestAClustersTextStaysText(t *testing.T) {
	const hostile = "\x1b[2J\u009b\u202e</script>\n"
	f := missing(hostile, hostile)
	f.Key, f.Have, f.Managers, f.Reason = hostile, new(hostile+"x"), []string{hostile}, hostile
	r := &Report{Findings: []Finding{f}, Warnings: []string{hostile}}
	r.Fail("p", errors.New(hostile))
	var problems, page strings.Builder
	r.WriteProblems(&problems)
	if out := text(t, r, Style{}) + problems.String(); strings.ContainsAny(out, "\x1b\u009b\u202e") || strings.Count(out, "\n") != 7 {
		t.Errorf("text: %q", out)
	}
	if err := r.WriteHTML(&page, Page{Title: hostile, Coverage: &Coverage{}}); err != nil || strings.Contains(page.String(), "\u202e</script>") {
		t.Errorf("the page has it unescaped; %v", err)
	}
}

func TestALongValueIsCutBetweenCharacters(t *testing.T) {
	if got := Value(strings.Repeat("é", 500)); strings.Contains(got, `\x`) || !strings.HasSuffix(got, "(1000 bytes)") || len(got) > 300 {
		t.Errorf("got %s", got)
	}
}

func TestClustersMergeAndEachErrorIsSaidOnce(t *testing.T) {
	all := &Report{}
	for _, context := range []string{"west", "east"} {
		r := &Report{Revision: "r1", Summary: Summary{Objects: 2}}
		for _, policy := range []string{"b", "a", "a"} {
			r.Fail(policy, errors.New("forbidden"))
		}
		all.Add(context, r)
	}
	got := strings.Join(append(all.ErrorLines(), all.Revision, all.Totals(true)), "\n")
	const want = `[east] policies "a" and "b": forbidden
[west] policies "a" and "b": forbidden
r1
4 objects checked, 0 matched, 0 drifted, 0 written; incomplete: 2 errors.`
	if got != want || !all.Incomplete() {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestJSONHasNoNullLists(t *testing.T) {
	r := &Report{}
	r.Sort()
	var out strings.Builder
	if err := WriteJSON(&out, r); err != nil || strings.Contains(out.String(), "null") {
		t.Errorf("got %s, %v", &out, err)
	}
}

func TestJSONEscapesWhatWouldSteerATerminal(t *testing.T) {
	const value = "é\u009b\u202e\u2066\x7f😀"
	var out strings.Builder
	var back string
	err := errors.Join(WriteJSON(&out, value), json.Unmarshal([]byte(out.String()), &back))
	if want := `"é\u009b\u202e\u2066\u007f😀"` + "\n"; out.String() != want || back != value || err != nil {
		t.Errorf("got %s, %v", &out, err)
	}
}
