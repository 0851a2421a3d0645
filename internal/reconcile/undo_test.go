package reconcile_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
)

func newLedgerWorld(t *testing.T) *world {
	w := newWorld(t)
	w.Ledger, w.scope = true, revision.Scope{Namespace: w.ns, AlsoScan: []string{"cm"}}
	return w
}

// merge syncs under a revision of this name.
func (w *world) merge(revision string, specs ...string) *report.Report {
	w.t.Helper()
	w.commit = revision
	return w.sync(specs...)
}

func (w *world) history() ledger.History {
	w.t.Helper()
	h, err := w.ledger().History(w.ctx)
	sandbox.Must(w.t, err)
	return h
}

// undo takes the policies in force.
func (w *world) undo(commit string, specs ...string) *report.Report {
	w.t.Helper()
	h := w.history()
	config, b := w.configure(specs)
	undo := decide.NewUndo(h, commit, func(e ledger.Entry) bool { return e.Revision == commit }, nil)
	return reconcile.Undo(w.ctx, config, undo, undo.Bind(b.Revision, w.catalog, revision.Scope{Namespace: w.ns}))
}

func (w *world) managersOf(key string) (managers []string) {
	for _, e := range w.Get(w.ref(0)).GetManagedFields() {
		if strings.Contains(e.FieldsV1.GetRawString(), `"f:`+key+`"`) {
			managers = append(managers, strings.Replace(e.Manager, w.ns, "us", 1))
		}
	}
	return managers
}

const badMerge = "mode: enforce, labels: {team: wrong, added: v}, remove: {labels: old}"

func TestUndoLeavesAloneWhatIsNotItsToTakeBack(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.configMaps(4, "labels: {team: a, old: v}")
	w.merge("bad", badMerge)
	r := w.undo("bad", badMerge)
	contains(t, r.Findings, "policy p0 is in force, and would write it again; pause it, or revert first")
	equal(t, len(w.proxy.Writes()), 0)

	w.Patch(w.ref(1), "rival", "{labels: {team: theirs}}")
	w.Delete(w.ref(2))
	w.Delete(w.ref(3))
	w.Create(w.expand("{apiVersion: v1, kind: ConfigMap, metadata: {name: c3, namespace: $NS, labels: {team: wrong}}}"))
	w.DryRun = true
	equal(t, w.undo("bad").Summary.Drifted, 2)
	equal(t, w.labels(0), "map[added:v team:wrong]")
	w.DryRun = false
	r = w.undo("bad")
	equal(t, w.labels(0)+w.labels(1)+w.labels(3), "map[old:v team:a]map[old:v team:theirs]map[team:wrong]")
	for _, reason := range []string{"it has been changed since", "the object is gone", "it has a new uid"} {
		contains(t, r.Findings, reason)
	}
	equal(t, fmt.Sprint(w.managersOf("team"), w.managersOf("old")), "[us-restored] [us-restored]")

	t.Log("it can be run again, what it put back is never pruned, and it can itself be undone")
	w.undo("bad")
	equal(t, len(w.proxy.Writes()), 0)
	w.Prune = true
	equal(t, results(w.converge()), "")
	w.Prune = false
	w.undo("undo:bad")
	equal(t, w.labels(0), "map[added:v team:wrong]")
}

func TestPruningPutsADisplacedValueBack(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.Prune, w.Guard = true, revision.GuardAlways
	w.configMaps(1, "labels: {team: a, same: v, old: v}")
	w.merge("1", badMerge, "mode: enforce, labels: {same: other}")
	w.merge("2", "labels: {team: second, added: w, same: v}")

	w.MaxRemovals = 0
	equal(t, results(w.merge("3")), "c0 added remove blocked; c0 same put-back blocked; c0 team put-back blocked")
	w.MaxRemovals = caps.None
	equal(t, results(w.converge()), "c0 added remove done; c0 same put-back done; c0 team put-back done")
	equal(t, w.labels(0), "map[same:v team:a]") // A finished clean-up looks the same as a revert, so old stays gone.
	equal(t, fmt.Sprint(w.managersOf("team"), w.managersOf("same")), "[us-restored] [us-restored]")

	t.Log("a value is put back only once")
	w.Patch(w.ref(0), "admin", "{labels: {team: null}}")
	w.merge("4", "labels: {team: b}")
	w.merge("5")
	equal(t, w.labels(0), "map[same:v]")
}

func TestWhatStaysOutOfTheLedger(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.Prune = true
	const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	w.configMaps(1, "annotations: {leak: hunter2, "+lastApplied+": hunter2}")
	w.merge("1", "record: false, remove: {annotations: leak}, annotations: {token: hunter2}", "remove: {annotations: "+lastApplied+"}")
	w.merge("2")
	entries := w.history().Entries
	equal(t, len(entries), 4)
	for _, e := range entries {
		if text := ptr.Deref(e.Old, "") + ptr.Deref(e.New, ""); text != "(hidden)" {
			t.Errorf("%s has %q", e.Key, text)
		}
	}
	contains(t, w.undo("1").Findings, "its values were left out of the ledger")
	equal(t, len(w.Get(w.ref(0)).GetAnnotations()), 0)

	t.Log("no policy writes to the ledger's ConfigMaps, or reads their data")
	head := ledger.Names(w.Manager)[0]
	w.converge(`labels: {team: a, size: {expr: "string(size(lookup('ConfigMap', '$NS', '` + head + `').?binaryData.orValue({})))"}}`)
	equal(t, w.labels(0), "map[size:0 team:a]")
	equal(t, len(w.Get("ConfigMap/"+w.ns+"/"+head).GetLabels()), 1)
}

func TestADestructiveWriteWaitsForItsRecord(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"GET", "PATCH", "PUT"} {
		t.Run(verb, func(t *testing.T) {
			w := newLedgerWorld(t)
			w.configMaps(3, "labels: {team: a, old: v}")
			w.proxy.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
				return r.Method == verb && strings.Contains(r.URL.Path, "-ledger-") && sandbox.Refuse(out, 500, metav1.StatusReasonInternalError)
			})
			r := w.merge("bad", badMerge)
			equal(t, w.labels(2), "map[added:v old:v team:a]")
			contains(t, r.Findings[1], "Result:blocked Reason:the old value would be lost, since the ledger cannot be used")
			contains(t, r.Warnings, "may not all be in the ledger")
		})
	}
}

func TestPruningWaitsForALedgerThatCannotBeRead(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.Prune = true
	w.configMaps(1, "labels: {team: a}")
	w.merge("bad", badMerge)
	w.PatchObject("ConfigMap/"+w.ns+"/"+ledger.Names(w.Manager)[0], "newer", "{data: {version: '2'}}")
	r := w.merge("revert", "labels: {new: v}")
	equal(t, w.labels(0), "map[added:v new:v team:wrong]")
	contains(t, r.Findings[0].Reason, "is from a newer release")
}

func TestAFullLedgerBlocksOverwritesButNotTheWayBack(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.configMaps(1, "labels: {team: a, old: v}")
	w.merge("bad", badMerge)
	configMaps := w.Client.CoreV1().ConfigMaps(w.ns)
	head, err := configMaps.Get(w.ctx, ledger.Names(w.Manager)[0], metav1.GetOptions{})
	sandbox.Must(t, err)
	// Blanks that are not compressed stand in for a million entries.
	var padded bytes.Buffer
	packer, err := gzip.NewWriterLevel(&padded, gzip.NoCompression)
	sandbox.Must(t, err)
	_, err = fmt.Fprintf(packer, `{"entries": [{"id": 1, "time": %q, "old": "v"}]}%800000s`, time.Now().Format(time.RFC3339), "")
	sandbox.Must(t, errors.Join(err, packer.Close()))
	data := map[string]string{"version": "1", "summary": `{"entries": 1, "destructive": 1, "oldest": "` + time.Now().Format(time.RFC3339) + `"}`}
	for _, name := range ledger.Names(w.Manager)[1:] {
		m := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data, BinaryData: map[string][]byte{"entries.json.gz": padded.Bytes()}}
		_, err = configMaps.Create(w.ctx, m, metav1.CreateOptions{})
		sandbox.Must(t, err)
	}
	head.BinaryData["entries.json.gz"] = append(head.BinaryData["entries.json.gz"], padded.Bytes()...)
	_, err = configMaps.Update(w.ctx, head, metav1.UpdateOptions{})
	sandbox.Must(t, err)

	r := w.merge("next", "labels: {team: other, added: v, new: v}")
	equal(t, results(r), "c0 new set done; c0 team set blocked")
	contains(t, r.Findings[1].Reason, "to make room, lower ledgerRetention")
	w.undo("bad")
	equal(t, w.labels(0), "map[new:v old:v team:a]")
}

func TestManyOverwritesShareALedgerWrite(t *testing.T) {
	t.Parallel()
	w := newLedgerWorld(t)
	w.configMaps(300, "labels: {team: a}")
	var first atomic.Int32
	w.proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && !strings.Contains(r.URL.Path, "-ledger-") && first.Add(1) == 1 {
			if n := len(w.history().Entries); n < 300-reconcile.DefaultConcurrency {
				t.Errorf("%d were recorded before the first was written", n)
			}
		}
		return false
	})
	equal(t, w.merge("bad", "mode: enforce, labels: {team: b}").Summary.Written, 300)
}

// TestRevertsAndUndosBringEverythingBack has no expectation of its own but the first values.
func TestRevertsAndUndosBringEverythingBack(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		w := newLedgerWorld(t)
		w.t, w.Prune = rt, rapid.Bool().Draw(rt, "prune")
		keys, values := []string{"labels:a", "labels:b", "annotations:c"}, []string{"p", "q", "r"}
		const objects = 2
		w.configMaps(objects, "")
		patch := func(i int, manager, key, value string) {
			field, name, _ := strings.Cut(key, ":")
			w.Patch(w.ref(i), manager, fmt.Sprintf("{%s: {%s: %s}}", field, name, value))
		}
		state := func() map[string]string {
			all := map[string]string{}
			for i := range objects {
				u := w.Get(w.ref(i))
				for field, m := range map[string]map[string]string{"labels": u.GetLabels(), "annotations": u.GetAnnotations()} {
					for name, value := range m {
						all[fmt.Sprint(i, field, ":", name)] = value
					}
				}
			}
			return all
		}
		for i := range objects {
			for _, key := range keys {
				patch(i, "creator", key, rapid.SampledFrom(append(values, "null")).Draw(rt, "first value"))
			}
		}
		want := state()
		rival := func() {
			if rapid.IntRange(0, 7).Draw(rt, "rival") == 0 {
				i, key := rapid.IntRange(0, objects-1).Draw(rt, "object"), rapid.SampledFrom(keys).Draw(rt, "key")
				patch(i, "rival", key, "theirs")
				want[fmt.Sprint(i, key)] = "anything"
			}
		}
		// Each step may meet one fault, and is then run again.
		additionsLost := false
		step := func(run func() *report.Report) {
			if at := rapid.Int32Range(-6, 6).Draw(rt, "fault at"); at > 0 {
				w.failWrite(at, rapid.Bool().Draw(rt, "it lands"), rapid.Bool().Draw(rt, "the process dies"))
				if r := run(); len(r.Warnings) > 0 && !w.Prune {
					additionsLost = true // It said so, and only pruning would remove them.
				}
				w.proxy.Intercept(nil)
			}
			if r := run(); r.Incomplete() {
				rt.Fatalf("%s: %v", results(r), r.Errors)
			}
			rival()
		}

		revisions := [][]string{nil}
		for n := range rapid.IntRange(1, 3).Draw(rt, "revisions") {
			var specs []string
			for _, key := range keys {
				field, name, _ := strings.Cut(key, ":")
				switch mode := rapid.SampledFrom([]string{"enforce", "remove", "restore", "fill", "none"}).Draw(rt, "mode"); mode {
				case "none":
				case "remove":
					specs = append(specs, fmt.Sprintf("remove: {%s: %s}", field, name))
				default:
					specs = append(specs, fmt.Sprintf("mode: %s, %s: {%s: %s}", mode, field, name, rapid.SampledFrom(values).Draw(rt, "value")))
				}
			}
			revisions = append(revisions, specs)
			step(func() *report.Report { return w.merge(fmt.Sprint("commit-", n+1), specs...) })
		}
		for n := len(revisions) - 1; n > 0; n-- {
			step(func() *report.Report { return w.merge(fmt.Sprint("revert-", n), revisions[n-1]...) })
			step(func() *report.Report { return w.undo(fmt.Sprint("commit-", n), revisions[n-1]...) })
		}
		got := state()
		for key, value := range want {
			if value == "anything" {
				delete(want, key)
				delete(got, key)
			}
		}
		maps.DeleteFunc(got, func(key, _ string) bool { return additionsLost && want[key] == "" })
		if !maps.Equal(got, want) {
			rt.Fatalf("after %q:\ngot  %v\nwant %v", revisions, got, want)
		}
	})
}

// failWrite answers the nth write from now on with an error, whether it is to the ledger or to an object.
// A process that dies sends nothing after that.
func (w *world) failWrite(n int32, lands, dies bool) {
	var writes atomic.Int32
	w.proxy.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			return false
		}
		at := writes.Add(1)
		if at == n && lands {
			w.proxy.Forward(httptest.NewRecorder(), r)
		}
		return (at == n || at > n && dies) && sandbox.Refuse(out, http.StatusGatewayTimeout, metav1.StatusReasonTimeout)
	})
}
