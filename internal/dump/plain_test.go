package dump

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
	"sigs.k8s.io/yaml/kyaml"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/policies"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomText(r *rand.Rand) string {
	return pick(r, "a", "", "yes", "010", "1.20", "a && b", "x: &y z", "<é>\\\"", "one\n- two\n", "hunter2", strings.Repeat("long words ", 12))
}

func randomValue(r *rand.Rand, depth int) any {
	switch r.IntN(2 + depth) {
	case 0:
		return pick[any](r, nil, true, 80, -1, 1.5, 1e21, math.MaxInt64, []any{}, map[string]any{})
	case 1:
		return randomText(r)
	case 2:
		return []any{randomValue(r, depth-1), randomValue(r, depth-1)}
	}
	return map[string]any{"nodeName": randomValue(r, depth-1), pick(r, "phase", "items", "k.k", "1"): randomValue(r, depth-1)}
}

func randomItems(r *rand.Rand, kinds ...string) (items []map[string]any) {
	for i := range 1 + r.IntN(6) {
		fields := map[string]any{"f:spec": map[string]any{".": map[string]any{}, `k:{"name":"<a>"}`: map[string]any{}}, "f:" + randomText(r): map[string]any{}}
		items = append(items, map[string]any{
			"apiVersion": "v1", "kind": pick(r, kinds...), "spec": randomValue(r, 3), pick(r, "status", "data"): randomValue(r, 3),
			"metadata": map[string]any{
				"name": fmt.Sprint("o", i), "namespace": "ns", "generation": r.IntN(3), "creationTimestamp": pick[any](r, nil, "2026-01-02T03:04:05Z"),
				"labels":          pick[any](r, nil, map[string]any{}, map[string]any{"k": randomText(r), "empty": nil}),
				"annotations":     map[string]any{pick(r, "a", policies.LastApplied.Name): randomText(r)},
				"ownerReferences": pick[any](r, nil, []any{map[string]any{"kind": "Job", "name": "j", "controller": true}}),
				"managedFields":   []any{map[string]any{"manager": "m", "time": "2026-01-02T03:04:05Z", "fieldsV1": pick[any](r, nil, fields)}},
			},
		})
	}
	return items
}

// randomDump lays out some objects in one of the ways that tools do.
func randomDump(t *testing.T, r *rand.Rand) (text string, items []map[string]any) {
	printer := func(marshal func(any) ([]byte, error)) func(any) string {
		return func(v any) string {
			data, err := marshal(v)
			if err != nil {
				t.Fatal(err)
			}
			return string(data)
		}
	}
	oneLine, indented := printer(json.Marshal), printer(func(v any) ([]byte, error) { return json.MarshalIndent(v, "", "    ") })
	format := pick(r, oneLine, indented, printer(yaml.Marshal), printer(yamlv3.Marshal), printer((&kyaml.Encoder{}).Marshal))
	items = randomItems(r, "Pod", "ConfigMap", "Secret")
	switch r.IntN(5) {
	case 0:
		return format(items), items
	case 1:
		format, between := pick(r, oneLine, indented), pick(r, "\n", "\n---\n")
		for _, item := range items {
			text += format(item) + between
		}
		return text, items
	case 2:
		items = randomItems(r, "Pod")
		text = pick(r, oneLine, indented)(items)
		text = strings.NewReplacer(`"apiVersion":"v1",`, "", `"kind":"Pod",`, "").Replace(text)
		return `{"kind":"PodList","apiVersion":"v1","metadata":{},"items":` + text + "}\n", items
	}
	return format(map[string]any{"apiVersion": "v1", "items": items, "kind": "List"}), items
}

// readBy returns what a query finds of each kind, by name.
func readBy(t *testing.T, batchBytes int, text string, q cluster.Query) (map[string]*policies.Object, error) {
	d := New("d")
	d.fromFiles, d.batchBytes = true, batchBytes
	if _, err := d.readStream("d", strings.NewReader(text), false); err != nil {
		return nil, err
	}
	found := map[string]*policies.Object{}
	for _, q.Kind = range d.Catalog().Kinds() {
		err := d.List(t.Context(), q, func(page []*policies.Object) {
			for _, o := range page {
				found[o.Kind+"/"+o.Name] = o
			}
		})
		if err != nil {
			return nil, nil //nolint:nilerr // Which kind fails first is left to chance.
		}
	}
	return found, nil
}

func TestEveryLayoutGivesWhatAPlainParseDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		text, items := randomDump(t, r)
		q := cluster.Query{Whole: r.IntN(4) > 0, Fields: pick(r, "", "spec.nodeName,status", "spec.phase.items"), Node: pick(r, "", "", "a")}
		want := map[string]*policies.Object{}
		for _, item := range items {
			u := &unstructured.Unstructured{}
			data, err := json.Marshal(item)
			if err != nil || kubejson.Unmarshal(data, &u.Object) != nil {
				t.Fatal(item)
			}
			o, err := cluster.FromUnstructured(u)
			if err != nil {
				t.Fatal(err)
			}
			if node, _ := cluster.FieldText(o, "spec.nodeName"); q.Node != "" && node != q.Node {
				continue
			}
			if !q.Whole {
				o.Body = nil
			} else if o.Body != nil {
				o.Body = q.Kept().Keep(o.Body)
			}
			want[o.Kind+"/"+o.Name] = o
		}
		got, err := readBy(t, pick(r, 1, 500, batchBytes), text, q)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("%+v of\n%s\n%v %s", q, text, err, diff)
		}
	}
}

func damage(r *rand.Rand, text string) string {
	at := r.IntN(len(text))
	switch r.IntN(4) {
	case 0:
		return text[:at]
	case 1:
		return text[:at] + pick(r, "", "\n", ":", ",", `"`, "}", "1.0", "e999", "\t") + text[at+1:]
	}
	change := pick(r, [2]string{"name", "nome"}, [2]string{"name", "generateName"}, [2]string{"kind", "Kind"}, [2]string{"o1", "o0"},
		[2]string{"generation", "uid"}, [2]string{"labels", "annotations"}, [2]string{"2026-01", "2026-13"}, [2]string{"80", "80.0"})
	return text[:at] + strings.Replace(text[at:], change[0], change[1], 1)
}

func TestADamagedDumpReadsTheSameInPartsAsWhole(t *testing.T) {
	r, refused := rand.New(rand.NewPCG(3, 4)), 0
	for range 1500 {
		text, _ := randomDump(t, r)
		text = damage(r, text)
		want, wantErr := readBy(t, batchBytes, text, cluster.Query{Whole: true})
		got, err := readBy(t, pick(r, 1, 500), text, cluster.Query{Whole: true})
		if diff := cmp.Diff(want, got); fmt.Sprint(err) != fmt.Sprint(wantErr) || diff != "" {
			t.Fatalf("%s\n got %v\nwant %v\n%s", text, err, wantErr, diff)
		}
		if err != nil {
			if refused++; strings.Contains(err.Error(), "hunter2") {
				t.Fatal(err)
			}
		}
	}
	if refused < 250 {
		t.Errorf("only %d were refused", refused)
	}
}
