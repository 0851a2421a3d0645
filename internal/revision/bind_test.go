package revision_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

func bind(t *testing.T, specs ...string) *revision.Binding {
	set, err := policies.Load(policies.Document{File: "p.yaml", Data: []byte(sandbox.Policies("kinds: cm", specs...))})
	sandbox.Must(t, err)
	verbs := []string{"list"}
	catalog := cluster.NewCatalog([]*metav1.APIResourceList{{GroupVersion: "v1", APIResources: []metav1.APIResource{
		{Name: "configmaps", Kind: "ConfigMap", Namespaced: true, ShortNames: []string{"cm"}, Verbs: verbs}, {Name: "nodes", Kind: "Node", Verbs: verbs},
	}}}, nil)
	return revision.Bind(&revision.Revision{Set: set, Settings: revision.Defaults()}, catalog, revision.Scope{})
}

func TestAKindThatIsMissingFailsOnlyItsOwnPolicy(t *testing.T) {
	b := bind(t, "labels: {a: v}", "target: {kinds: Widget}, labels: {b: v}", "target: {kinds: [configmaps, Node]}, labels: {c: v}")
	if len(b.Errors) != 1 || b.Errors[0].Policy != "p1" || len(b.Targets) != 2 || len(b.Targets[0].Rules.Policies()) != 2 {
		t.Fatalf("got %v, and the errors %v", b.Targets, b.Errors)
	}
}

func TestABindingIsNeverChanged(t *testing.T) {
	b := bind(t, "target: {kinds: [cm, Node]}, labels: {a: v}")
	nodes := b.Targets[1].Kind.ID()
	other := b.Only(func(t *revision.Target) bool { return t.Kind.ID() == nodes }).WithUncounted(b.Targets).
		WithSettings(func(s *revision.Settings) { s.Prune = true }).Reporting(nil, []string{"a warning"})
	describe := func(b *revision.Binding) string {
		return fmt.Sprint(b.Targets[0].Kind, b.IsUncounted(nodes), b.Revision.Settings.Prune, b.Warnings)
	}
	if got, first := describe(other), describe(b); got != "Node true true [a warning]" || first != "ConfigMap false false []" {
		t.Fatalf("got %s, from %s", got, first)
	}
}

func TestQueriesAreMergedByKind(t *testing.T) {
	queries := revision.Queries(bind(t, "labels: {a: v}"), nil, bind(t, "labels: {a: {expr: object.data.a}}"))
	if len(queries) != 1 || !queries[0].Whole {
		t.Fatalf("got %+v", queries)
	}
}

func TestNamespacesNeverMatchAClusterScopedKindInSilence(t *testing.T) {
	b := bind(t, "target: {kinds: [cm, Node], namespaces: a}, labels: {a: v}", "target: {kinds: Node, namespaceSelector: a}, labels: {b: v}",
		"target: {kinds: Node, exclude: {namespaces: a}}, labels: {c: v}")
	if got := fmt.Sprint(b.Errors); len(b.Errors) != 2 || strings.Count(got, "Node is cluster-scoped") != 2 || len(b.Targets) != 2 {
		t.Fatalf("got %v, and the errors %v", b.Targets, got)
	}
}
