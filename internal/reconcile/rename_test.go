package reconcile_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/metadrift/metadrift/internal/revision"
)

const (
	teamFromOld = `target: {kinds: cm, selector: old-team}, labels: {team: {expr: "object.metadata.labels['old-team']"}}`
	renameTeam  = teamFromOld + ", remove: {labels: old-team}"
	keepByName  = "preserve: {labels: '*', identity: name}"
)

// recreate is what happens to a Node that registers again.
func (w *world) recreate() {
	w.t.Helper()
	w.Delete(w.ref(0))
	w.configMaps(1, "")
}

func TestARenamedValueOutlastsItsPolicy(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*world){
		"in one sync":                       func(*world) {},
		"when the old key is removed later": func(w *world) { w.converge(teamFromOld) },
		"when the new key is claimed as ours": func(w *world) {
			w.Apply(w.ref(0), w.Manager, "labels: {team: a}")
			w.Patch(w.ref(0), w.Manager, "{labels: {old-team: null}}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newLedgerWorld(t)
			w.Prune, w.Guard = true, revision.GuardAlways
			w.configMaps(1, "labels: {old-team: a, other: v}")
			prepare(w)
			before := w.labels(0)
			w.DryRun = true
			equal(t, w.sync(renameTeam).Incomplete(), false)
			equal(t, w.labels(0), before)
			w.DryRun = false
			w.converge(renameTeam)
			equal(t, fmt.Sprint(w.labels(0), " ", w.managersOf("team")), "map[other:v team:a] [us-restored]")
			equal(t, results(w.converge()), "")
			equal(t, w.labels(0), "map[other:v team:a]")
		})
	}
}

func TestUndoTakesARenameBack(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.Prune = true
	w.configMaps(1, "labels: {old-team: a}")
	w.merge("rename", renameTeam)
	contains(t, w.undo("rename", renameTeam).Findings, "revert first")
	equal(t, w.labels(0), "map[team:a]")
	w.merge("revert")
	w.undo("rename")
	equal(t, w.labels(0), "map[old-team:a]")
	w.undo("undo:rename")
	equal(t, results(w.converge()), "")
	equal(t, w.labels(0), "map[team:a]")
}

func TestTheOldKeyStaysIfAdmissionDropsTheNewOne(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.Guard = revision.GuardOff
	w.configMaps(1, "labels: {old-team: a}")
	defer w.Webhook("ConfigMap", func(u *unstructured.Unstructured) error {
		if u.GetNamespace() == w.ns {
			unstructured.RemoveNestedField(u.Object, "metadata", "labels", "team")
		}
		return nil
	})()
	equal(t, results(w.sync(renameTeam)), "c0 old-team remove blocked; c0 team put-back failed")
	equal(t, w.labels(0), "map[old-team:a]")
}

func TestAHandSetValueComesBackBesideOtherPolicies(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ spec, want string }{
		"a rename":           {renameTeam, "map[team:hand]"},
		"a suspended policy": {"labels: {old-team: git}, mode: enforce, suspend: true", "map[old-team:hand]"},
		"an audit":           {"labels: {old-team: git}, mode: audit", "map[old-team:hand]"},
		"a default":          {"labels: {old-team: git}, mode: fill", "map[old-team:hand]"},
	} {
		for _, policyComesFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " before the loss: ", policyComesFirst), func(t *testing.T) {
				w := newLedgerWorld(t)
				w.Prune = true
				w.configMaps(1, "labels: {old-team: hand}")
				w.converge(keepByName)
				if policyComesFirst {
					w.converge(keepByName, c.spec)
				}
				for range 2 {
					w.recreate()
					w.converge(keepByName, c.spec)
					equal(t, w.labels(0), c.want)
				}
				w.converge()
				equal(t, w.labels(0), c.want)
			})
		}
	}
}

func TestAHandSetValueReplacesADefaultThatWasSetFirst(t *testing.T) {
	t.Parallel()
	for name, preserve := range map[string]string{
		"the identity comes late":  `preserve: {labels: rack, identity: {expr: "object.metadata.labels.?serial"}}`,
		"the policy matches again": "target: {kinds: cm, selector: serial}, preserve: {labels: rack}",
	} {
		t.Run(name, func(t *testing.T) {
			w := newLedgerWorld(t)
			specs := []string{preserve, "labels: {rack: none}, mode: fill"}
			w.configMaps(1, "labels: {rack: r7, serial: s1}")
			w.converge(specs...)
			if name == "the identity comes late" {
				w.recreate()
			}
			w.Patch(w.ref(0), "rival", "{labels: null}")
			w.converge(specs...)
			equal(t, w.labels(0), "map[rack:none]")
			w.Patch(w.ref(0), "cloud", "{labels: {serial: s1}}")
			w.converge(specs...)
			equal(t, fmt.Sprint(w.labels(0), " ", w.managersOf("rack")), "map[rack:r7 serial:s1] [us-restored]")
		})
	}
}

func TestForgetRemovesARenamedValueForGood(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.configMaps(1, "labels: {old-team: a}")
	w.converge(keepByName)
	w.converge(keepByName, renameTeam)
	equal(t, results(w.forget("c0")), "c0 team remove done")
	w.recreate()
	equal(t, results(w.converge(keepByName, renameTeam)), "")
}

func TestUndoLeavesAPreservedNewKeyForForget(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.configMaps(1, "labels: {old-team: a}")
	w.merge("rename", keepByName, renameTeam)
	contains(t, w.undo("rename", keepByName).Findings, "use metadrift forget")
	equal(t, w.labels(0), "map[old-team:a team:a]")
	w.forget("c0", "team")
	w.converge(keepByName)
	equal(t, w.labels(0), "map[old-team:a]")
}
