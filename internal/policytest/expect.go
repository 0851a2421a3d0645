package policytest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// only returns the parts of e that other checks.
func (e expectation) only(other expectation) expectation {
	if other.Labels == nil {
		e.Labels = nil
	}
	if other.Annotations == nil {
		e.Annotations = nil
	}
	if other.Taints == nil {
		e.Taints = nil
	}
	if other.Findings == nil {
		e.Findings = nil
	}
	if other.Blocked == nil {
		e.Blocked = nil
	}
	if other.Impacts == nil {
		e.Impacts = nil
	}
	return e
}

func (e expectation) checksNothing() bool {
	return e.Labels == nil && e.Annotations == nil && e.Taints == nil && e.Findings == nil && e.Blocked == nil && e.Impacts == nil
}

// line is one thing that an expectation says, as it is compared and as it is shown.
type line struct{ text, shown string }

func (e expectation) lines(hides func(policies.Key) bool) (out []line) {
	for field, m := range map[policies.Field]*map[string]string{policies.Labels: e.Labels, policies.Annotations: e.Annotations, policies.Taints: e.Taints} {
		if m != nil {
			for k, v := range *m {
				text := fmt.Sprintf("%s=%q", report.Key(field, k), v)
				l := line{text, text}
				if hides(policies.Key{Field: field, Name: k}) {
					l.shown = report.Key(field, k) + "=" + drift.Hidden
				}
				out = append(out, l)
			}
		}
	}
	for prefix, list := range map[string]*[]string{"finding: ": e.Findings, "blocked: ": e.Blocked, "impact: ": e.Impacts} {
		for _, text := range ptr.Deref(list, nil) {
			out = append(out, line{prefix + text, prefix + text})
		}
	}
	return out
}

// compare returns a diff from what was expected to what happened.
func (t *test) compare(actual map[string]expectation) (diff []string) {
	if len(t.Spec.Expect) == 0 {
		return []string{"it expects nothing; metadrift test --update writes what happens now"}
	}
	for _, want := range t.Spec.Expect {
		got, ok := actual[want.Object]
		if !ok || want.checksNothing() {
			diff = append(diff, fmt.Sprintf("%q: name one of %q, and give its labels, annotations, taints, findings, blocked or impacts",
				want.Object, slices.Sorted(maps.Keys(actual))))
			continue
		}
		wanted, happened := want.lines(got.hides), got.only(want).lines(got.hides)
		var changes []string
		for sign, pair := range map[string][2][]line{"- ": {wanted, happened}, "+ ": {happened, wanted}} {
			for _, l := range pair[0] {
				if !slices.Contains(pair[1], l) {
					changes = append(changes, "  "+sign+l.shown)
				}
			}
		}
		slices.SortFunc(changes, func(a, b string) int { return cmp.Or(cmp.Compare(a[4:], b[4:]), cmp.Compare(b, a)) })
		if len(changes) > 0 {
			diff = slices.Concat(diff, []string{want.Object + " (- expected, + got)"}, changes, *got.unknown)
		}
	}
	return diff
}

// updated keeps to what the test checks. A test that checks nothing yet gets every object.
func (t *test) updated(actual map[string]expectation) (expect []expectation) {
	for _, name := range slices.Sorted(maps.Keys(actual)) {
		e := actual[name]
		i := slices.IndexFunc(t.Spec.Expect, func(old expectation) bool { return old.Object == name })
		if i < 0 && slices.ContainsFunc(t.Spec.Expect, func(old expectation) bool { return actual[old.Object].Object != "" }) {
			continue
		}
		if i >= 0 && !t.Spec.Expect[i].checksNothing() {
			e = e.only(t.Spec.Expect[i])
		} else {
			e = e.withoutEmptyExtras()
		}
		expect = append(expect, e)
	}
	return expect
}

// withoutEmptyExtras leaves out what few tests are about, unless there is any of it.
func (e expectation) withoutEmptyExtras() expectation {
	if len(*e.Blocked)+len(*e.Impacts) == 0 {
		e.Blocked, e.Impacts = nil, nil
	}
	if len(*e.Taints) == 0 {
		e.Taints = nil
	}
	return e
}
