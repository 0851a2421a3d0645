package kubeproto

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"

	"github.com/metadrift/metadrift/internal/fieldpath"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func filler(seed int64) *randfill.Filler {
	return randfill.NewWithSeed(seed).NilChance(0.2).NumElements(1, 2).Funcs(
		func(s *string, c randfill.Continue) { *s = []string{"", "a", "<é>\n"}[c.Intn(3)] },
		func(n *int32, c randfill.Continue) { *n = c.Int31n(3) - 1 },
		func(q *resource.Quantity, c randfill.Continue) {
			*q = resource.MustParse([]string{"0", "1500m", "2Gi", "1e3"}[c.Intn(4)])
		},
		func(v *intstr.IntOrString, c randfill.Continue) {
			*v = intstr.Parse([]string{"0", "80", "http"}[c.Intn(3)])
		},
		func(r *runtime.RawExtension, _ randfill.Continue) { r.Raw = []byte(`{"a":[1,2.5]}`) },
		func(m *metav1.ObjectMeta, c randfill.Continue) { m.Name = c.String(5) },
	)
}

// paths returns those of an object's fields, down to a depth.
func paths(object map[string]any, parent string, depth int) (all []string) {
	for name, value := range object {
		if path, ok := fieldpath.Child(parent, name); ok && fieldpath.InBody(path) {
			all = append(all, path)
			if within, _ := value.(map[string]any); depth > 1 {
				all = append(all, paths(within, path, depth-1)...)
			}
		}
	}
	return all
}

func TestEveryKindReadsAsItsJSONDoes(t *testing.T) {
	var read, refused int
	for kind, listType := range scheme.Scheme.AllKnownTypes() {
		example, err := scheme.Scheme.New(kind.GroupVersion().WithKind(strings.TrimSuffix(kind.Kind, "List")))
		list, _ := reflect.New(listType).Interface().(runtime.Object)
		// A server has the other versions only if they are turned on, and they repeat these types.
		if err != nil || !meta.IsListType(list) || strings.Contains(kind.Version, "alpha") || strings.Contains(kind.Version, "beta") {
			continue
		}
		filler(1).Fill(example)
		must(t, meta.SetList(list, []runtime.Object{example}))
		list.(metav1.ListInterface).SetContinue("next")
		var answer bytes.Buffer
		must(t, protobuf.NewSerializer(nil, nil).Encode(list, &answer))
		var whole map[string]any
		text, err := json.Marshal(example)
		must(t, errors.Join(err, utiljson.Unmarshal(text, &whole)))
		for _, path := range paths(whole, "", 3) {
			kept := fieldpath.NewTree([]string{path})
			decoder := NewDecoder(example, kept)
			if decoder == nil {
				refused++
				continue
			}
			items, listMeta, err := decoder.List(answer.Bytes())
			if errors.Is(err, ErrNeedsJSON) {
				refused++
				continue
			}
			must(t, err)
			read++
			want := []Item{{metav1.ObjectMeta{Name: example.(metav1.Object).GetName()}, kept.Keep(whole)}}
			if !reflect.DeepEqual(items, want) || listMeta.Continue != "next" {
				t.Fatalf("%s, %s, continued at %q: %s", kind, path, listMeta.Continue, cmp.Diff(want, items))
			}
		}
	}
	if read < 5*refused || read == 0 {
		t.Errorf("only %d paths were read, and %d were left to JSON", read, refused)
	}
}

// nest puts the content of a message in the field of each number, the first outermost.
func nest(content string, numbers ...protowire.Number) string {
	if len(numbers) == 0 {
		return content
	}
	return string(protowire.AppendString(protowire.AppendTag(nil, numbers[0], protowire.BytesType), nest(content, numbers[1:]...)))
}

func TestWhatAnotherVersionOfTheServerSends(t *testing.T) {
	const spec, status, unknown = 2, 3, 999
	const needsJSON = "JSON"
	pod, node := &corev1.Pod{}, &corev1.Node{}
	for name, c := range map[string]struct {
		example            runtime.Object
		path, object, want string
	}{
		"a new field that is wanted":     {pod, "spec.future", nest("x", spec, unknown), needsJSON},
		"a new field beside that":        {pod, "spec.nodeName", nest(nest("x", unknown)+nest("n", 10), spec), `{"spec":{"nodeName":"n"}}`},
		"a new field within that":        {node, "spec.taints", nest(nest("k", 1)+nest("x", unknown), spec, 5), needsJSON},
		"a new field in an inlined part": {pod, "spec.volumes", nest("x", spec, 1, 2, unknown), needsJSON},
		"a field that it lacks":          {pod, "status.containerStatuses", nest("web", status, 8, 1), `{"status":{"containerStatuses":[{"name":"web"}]}}`},
		"a zero that JSON omits":         {pod, "spec.nodeName", nest("", spec, 10), `{"spec":{}}`},
		"a zero that JSON keeps":         {node, "spec.taints", nest(nest("", 1)+nest("", 2), spec, 5), `{"spec":{"taints":[{"key":""}]}}`},
		"a list that may be null":        {&rbacv1.Role{}, "rules", "", needsJSON},
		"a field that once was null":     {&batchv1.Job{}, "spec.podFailurePolicy", nest("Ignore", spec, 11, 1, 1), needsJSON},
		"a time that once was null":      {&batchv1.Job{}, "spec.template.metadata", nest("", spec, 6, 1, 8), needsJSON},
		"a field of another type":        {pod, "spec.hostNetwork", nest("x", spec, 11), needsJSON},
		"text that is not UTF-8":         {pod, "spec.nodeName", nest("\xff", spec, 10), needsJSON},
		"the whole object":               {pod, "", "", needsJSON},
	} {
		got := needsJSON
		if decoder := NewDecoder(c.example, fieldpath.NewTree([]string{c.path})); decoder != nil {
			items, _, err := decoder.List([]byte(envelopePrefix + nest(c.object, contentNumber, itemsNumber)))
			if !errors.Is(err, ErrNeedsJSON) {
				must(t, err)
				text, err := json.Marshal(items[0].Body)
				must(t, err)
				got = string(text)
			}
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAnAnswerThatIsNoListInProtobufFails(t *testing.T) {
	decoder := NewDecoder(&corev1.Pod{}, fieldpath.Tree{"spec": nil})
	if _, _, err := decoder.List([]byte(`{"items":[]}`)); !errors.Is(err, ErrNeedsJSON) {
		t.Errorf("JSON: got %v", err)
	}
	whole := envelopePrefix + nest("name", contentNumber, itemsNumber, metadataNumber, 1)
	if _, _, err := decoder.List([]byte(whole[:len(whole)-1])); err == nil {
		t.Error("an answer that was cut short was read")
	}
}
