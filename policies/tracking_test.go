package policies

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/internal/names"
)

func TestNoGlobMatchesATrackingKeyAndItsNameDoes(t *testing.T) {
	const release = "{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.web.v1}}"
	for _, tracker := range names.Trackers {
		for _, pattern := range slices.Concat(tracker.Keys, tracker.ReleaseLabels) {
			k := label(strings.ReplaceAll(pattern, "*", "x"))
			o := object(t, release).With(map[Key]string{k: "v"}, nil)
			if tool := o.TrackedBy(k); tool != tracker.Tool {
				t.Errorf("%s is tracked by %q, want %s", k, tool, tracker.Tool)
			}
			for _, section := range []string{"remove: {", "preserve: {", "copy: {from: object.metadata, "} {
				for keys, want := range map[string]bool{"'*'": false, "'" + k.Name + "*'": false, "['*', " + k.Name + "]": true} {
					in := intent(t, policy("p", "target: {kinds: x}, "+section+"labels: "+keys+"}"), o, nil)
					_, got := in.Wants[k]
					got = got || len(in.Preservers) > 0 && in.Preservers[0].Covers(k, nil)
					if spared := in.Spared()[k]; got != want || slices.Equal(spared, []string{"p"}) == want {
						t.Errorf("%slabels: %s} takes %s: got %v, want %v; it is spared by %v", section, keys, k, got, want, spared)
					}
				}
			}
		}
	}
}

func TestHelmsPlainWordsAreTrackingKeysOnlyOnItsReleases(t *testing.T) {
	for text, want := range map[string]string{
		"{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.web.v1, labels: {status: a}}}":  "[]",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: web, labels: {owner: helm, status: a, b: c}}}":  `[label "b"]`,
		"{apiVersion: v1, kind: Secret, metadata: {name: web, labels: {owner: jo, status: a}}}":             `[label "owner" label "status"]`,
		"{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {owner: helm}}}":                         `[label "owner"]`,
		"{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.a.v1, annotations: {name: a}}}": `[annotation "name"]`,
		"{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {nothelm.sh/chart: a}}}":                 `[label "nothelm.sh/chart"]`,
	} {
		in := intent(t, policy("p", "target: {kinds: x}, remove: {labels: '*', annotations: '*'}"), object(t, text), nil)
		if got := fmt.Sprint(slices.SortedFunc(maps.Keys(in.Wants), Key.Compare)); got != want {
			t.Errorf("%s loses %s, want %s", text, got, want)
		}
	}
}

func TestTheReferenceHasTheTableOfTrackingKeys(t *testing.T) {
	page, err := os.ReadFile("../docs/policies.md")
	if err != nil {
		t.Fatal(err)
	}
	list := func(keys []string) string { return "`" + strings.Join(keys, "`, `") + "`" }
	table := "| Tool | Labels and annotations |\n|---|---|\n"
	for _, tracker := range names.Trackers {
		keys := list(tracker.Keys)
		if len(tracker.ReleaseLabels) > 0 {
			keys += "; on a release, the labels " + list(tracker.ReleaseLabels)
		}
		table += "| " + tracker.Tool + " | " + keys + " |\n"
	}
	if !strings.Contains(strings.ReplaceAll(string(page), "\r", ""), table+"\n") {
		t.Fatalf("docs/policies.md must have this table:\n%s", table)
	}
}
