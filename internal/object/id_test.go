package object_test

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/object"
)

var pod = schema.GroupKind{Kind: "Pod"}

func TestIDsAreOrderedAndNamed(t *testing.T) {
	ids := []object.ID{
		object.NewID(pod, "shop", "a"), object.NewID(pod, "bank", "b"), object.NewID(schema.GroupKind{Kind: "Node"}, "", "n"),
		object.ListID(pod, map[string]string{"spec.nodeName": "n", "metadata.name": "a"}), object.ListID(pod, nil),
	}
	var got []string
	for _, id := range slices.SortedFunc(slices.Values(ids), object.ID.Compare) {
		got = append(got, id.String())
	}
	want := []string{"Node n", "the Pod list", `the Pod list metadata.name="a",spec.nodeName="n"`, "Pod bank/b", "Pod shop/a"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAValueCannotPassForTwoConditions(t *testing.T) {
	if object.ListID(pod, map[string]string{"a": `1",b="2`}) == object.ListID(pod, map[string]string{"a": "1", "b": "2"}) {
		t.Error("two selections have one ID")
	}
}
