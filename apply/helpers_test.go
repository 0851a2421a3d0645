package apply_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

var server *sandbox.Cluster

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m, &server)) }

const us = drift.DefaultManager

// subject is one object under test.
type subject struct {
	sandbox.Actor
	t      *testing.T
	ref    string
	config *rest.Config
	opts   apply.Options
	guard  bool
	busy   bool
}

func create(t *testing.T, manifest string) *subject {
	t.Helper()
	h := server.Actor(t)
	refs := h.Create(strings.ReplaceAll(manifest, "$NS", h.Namespace()))
	return &subject{Actor: h, t: t, ref: refs[len(refs)-1], config: server.Config}
}

func configMap(t *testing.T, metadata string) *subject {
	t.Helper()
	return create(t, "{apiVersion: v1, kind: ConfigMap, data: {a: b}, metadata: {name: c, namespace: $NS, "+metadata+"}}")
}

// change reads the object and makes a change of it: "label=value", "@annotation=value", "-remove" and "~release".
func (s *subject) change(steps ...string) drift.Change {
	s.t.Helper()
	o, err := cluster.FromUnstructured(s.Get(s.ref))
	sandbox.Must(s.t, err)
	c := drift.Change{Object: o, Set: map[policies.Key]string{}}
	for _, step := range steps {
		name, value, _ := strings.Cut(step, "=")
		switch k := key(strings.TrimLeft(name, "-~")); step[0] {
		case '-':
			c.Remove = append(c.Remove, k)
		case '~':
			c.Release = append(c.Release, k)
		default:
			c.Set[k] = value
		}
	}
	return c
}

func key(name string) policies.Key {
	if name, ok := strings.CutPrefix(name, "@"); ok {
		return policies.Key{Field: policies.Annotations, Name: name}
	}
	return policies.Key{Field: policies.Labels, Name: name}
}

func (s *subject) write(c drift.Change) map[policies.Key]error {
	s.t.Helper()
	w, err := apply.New(s.config, s.opts)
	sandbox.Must(s.t, err)
	return w.Write(s.t.Context(), apply.Request{Resource: s.Kind(strings.Split(s.ref, "/")[0]).Resource, Change: c, Guard: s.guard, Busy: s.busy}).Errors
}

func (s *subject) try(steps ...string) map[policies.Key]error {
	s.t.Helper()
	return s.write(s.change(steps...))
}

func (s *subject) do(steps ...string) {
	s.t.Helper()
	if errs := s.try(steps...); len(errs) > 0 {
		s.t.Fatalf("%v: %v", steps, errs)
	}
}

// has checks all the object's labels and annotations.
func (s *subject) has(want ...string) {
	s.t.Helper()
	u, got := s.Get(s.ref), map[policies.Key]string{}
	for k, v := range u.GetLabels() {
		got[key(k)] = v
	}
	for k, v := range u.GetAnnotations() {
		got[key("@"+k)] = v
	}
	if !maps.Equal(got, s.change(want...).Set) {
		s.t.Fatalf("the object has %.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (s *subject) ours() ownership.Claims {
	s.t.Helper()
	claims, err := ownership.Applied(s.change().Object, us)
	sandbox.Must(s.t, err)
	return claims
}

// withUnownedKeys has a label and an annotation that nobody owns.
func withUnownedKeys(t *testing.T) *subject {
	t.Helper()
	s := configMap(t, "labels: {foreign: v}, annotations: {foreign: v}")
	s.Disown(s.ref)
	return s
}

func dropAnnotation(name string) func(*unstructured.Unstructured) error {
	return func(u *unstructured.Unstructured) error {
		unstructured.RemoveNestedField(u.Object, "metadata", "annotations", name)
		return nil
	}
}

func wantError(t *testing.T, err error, blocked bool, text string) {
	t.Helper()
	if err == nil || errors.As(err, new(*apply.BlockedError)) != blocked || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v (%[1]T), want blocked %v and %q", err, blocked, text)
	}
}

func managers(entries []metav1.ManagedFieldsEntry) (names []string) {
	for _, e := range entries {
		names = append(names, e.Manager)
	}
	return names
}

const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: d, namespace: $NS, labels: {foreign: v}}, spec: {replicas: 1, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}`

// widgets is a CRD in a group, with these versions.
func widgets(group string, versions ...string) (manifest, spec string) {
	var list []string
	for i, v := range versions {
		name, schema, _ := strings.Cut(v, " ")
		list = append(list, fmt.Sprintf("{name: %s, served: true, storage: %v, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true, %s}}}", name, i == 0, schema))
	}
	spec = fmt.Sprintf("spec: {group: %s, scope: Cluster, names: {kind: Widget, plural: widgets}, versions: [%s]}", group, strings.Join(list, ", "))
	return fmt.Sprintf("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s}, %s}", group, spec), "{" + spec + "}"
}
