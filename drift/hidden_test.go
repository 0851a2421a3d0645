package drift_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

func TestNoFindingShowsAValueOfAPolicyThatDoesNotRecord(t *testing.T) {
	const private, sets = ", record: false", "labels: {k: hunter2}"
	computes := func(expr string) string { return fmt.Sprintf("labels: {k: {expr: %q}}", expr) + private }
	for _, c := range []struct {
		specs        []string
		labels, want string
	}{
		{[]string{sets + private}, "", "k missing set planned"},
		{[]string{sets + private}, "k=hunter1@rival", "k conflict none reported"},
		{[]string{sets + ", mode: audit" + private}, "k=hunter1@us", "k outdated none reported"},
		{[]string{"remove: {labels: '*'}" + private}, "k=hunter2", "k unwanted remove planned"},
		{[]string{sets + private, "labels: {k: hunter3}"}, "", "k ambiguous none reported"},
		{[]string{sets + private, "labels: {k: other}, priority: 1"}, "k=hunter2@us", "k outdated set planned"},
		{[]string{"target: {kinds: Node, selector: a}, " + sets + private}, "k=hunter2@us", "k orphaned remove planned"},
		{[]string{computes("object.metadata.labels.?a")}, "k=hunter2@us", "k kept none reported"},
		{[]string{computes("object.metadata.labels.a + '!'")}, "a=hunter2", "k unknown none reported"},
		{[]string{computes("object.metadata.labels[object.metadata.labels.a]")}, "a=hunter2", "k unknown none reported"},
		{[]string{computes("string(timestamp(object.metadata.labels.a))")}, "a=hunter2", "k unknown none reported"},
		{[]string{rename + private}, "old=hunter2", renamed},
		{[]string{rename + private}, "new=hunter2@us", handedOver},
	} {
		d := drift.Evaluate(t.Context(), rules(t, c.specs...), node(c.labels), drift.Options{Prune: true})
		data, err := json.Marshal(d.Findings)
		if shown := fmt.Sprintf("%s %+v", data, d.Findings); err != nil || describe(d) != c.want || strings.Contains(shown, "hunter") {
			t.Errorf("%v on %q: got %s, want %s with no value: %s %v", c.specs, c.labels, describe(d), c.want, shown, err)
		}
		if after := fmt.Sprint(d.Change.After().Labels); strings.Contains(after, drift.Hidden) {
			t.Errorf("%v on %q would write %s", c.specs, c.labels, after)
		}
	}
}

func TestAHiddenValueIsNotPreserved(t *testing.T) {
	nothing := func(string) (map[policies.Key]string, error) { return nil, nil }
	specs := rules(t, "preserve: {labels: '*'}", "labels: {k: v}, mode: fill, record: false", rename+", record: false")
	d := drift.Evaluate(t.Context(), specs, node("k=hunter2@admin old=hunter2@admin other=v@admin"), drift.Options{Remembered: nothing})
	if got := fmt.Sprint(d.Remember.ByIdentity[""].Keys); got != `map[label "other":v]` {
		t.Fatalf("it remembers %s", got)
	}
}

func TestRedactTakesOutHiddenValuesAndNothingElse(t *testing.T) {
	specs := rules(t, `labels: {right: a}, annotations: {k: 'say "hunter2"'}, record: false`, "labels: {open: shown}")
	change := drift.Evaluate(t.Context(), specs, node("right=a@us"), drift.Options{}).Change
	got := change.Redact(`label right=a is banned with "say \"hunter2\"", say "hunter2" or shown`)
	if want := `label right=(hidden) is banned with "(hidden)", (hidden) or shown`; got != want {
		t.Fatalf("got %s", got)
	}
}
