package decide_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/dump"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// newView is of a Namespace that has lost its label, and of a ConfigMap that copies it.
func newView(t *testing.T, decider decide.Decider) (*decide.View, func() decide.Decision) {
	objects := dump.New("the test")
	for _, text := range []string{"{apiVersion: v1, kind: Namespace, metadata: {name: shop}}", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}"} {
		data, err := yaml.YAMLToJSON([]byte(text))
		sandbox.Must(t, errors.Join(err, objects.Add(data)))
	}
	set, err := policies.Load(policies.Document{Data: []byte(sandbox.Policies("kinds: cm",
		"target: {kinds: ns}, labels: {team: a}", "copy: {from: namespaceObject.metadata, labels: team}"))})
	sandbox.Must(t, err)
	b, reads := revision.Bind(&revision.Revision{Set: set, Settings: revision.Defaults()}, objects.Catalog(), revision.Scope{}), cluster.NewReads(objects)
	v := decide.NewWorld(decide.Config{Decider: decider, Reads: reads, Selectors: reads}).View(b, time.Time{})
	return v, func() decide.Decision {
		target := b.Target(objects.Catalog().Resolve("cm").ID())
		return v.Decide(t.Context(), target, reads.Get(t.Context(), cluster.Query{Kind: target.Kind, Namespace: "shop", Name: "a"}, time.Time{}).Object)
	}
}

func TestARelatedObjectIsSeenAsItsRepairWillLeaveIt(t *testing.T) {
	shop := object.ID{Kind: "Namespace", Name: "shop"}
	paused := func() state.Pauses { return state.Pauses{Objects: []object.ID{shop}} }
	for name, c := range map[string]struct {
		waited map[object.ID]bool
		pauses func() state.Pauses
		want   string
	}{
		"before its turn":      {want: "map[team:a] [Namespace shop]"},
		"if it waits for this": {waited: map[object.ID]bool{shop: false}, want: "map[team:a] []"},
		"after its turn":       {waited: map[object.ID]bool{shop: true}, want: "map[] []"},
		"if a gate holds it":   {pauses: paused, want: "map[] []"},
	} {
		v, decision := newView(t, decide.Policies{})
		v.Waited, v.Gates.Pauses = c.waited, c.pauses
		d := decision()
		if got := fmt.Sprint(d.Change.After().Labels, d.WaitingFor); got != c.want || len(d.RestsOn) != 1 || d.RestsOn[0].ID != shop {
			t.Errorf("%s: got %s, resting on %v", name, got, d.RestsOn)
		}
	}
}

type buggy struct{ decide.Command }

func (buggy) Decide(context.Context, *revision.Target, *policies.Object, drift.Options) drift.Decision {
	panic("oops")
}

func TestAPanicFailsOnlyItsObject(t *testing.T) {
	_, decision := newView(t, buggy{})
	d := decision()
	if len(d.Failures) != 1 || !d.Change.Empty() || !strings.HasPrefix(d.Failures[0].Err.Error(), "ConfigMap shop/a hit a bug in metadrift, at view_test.go:") {
		t.Fatalf("got %+v", d.Failures)
	}
}
