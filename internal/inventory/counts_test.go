package inventory

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/policies"
)

func labelled(labels map[string]string) *policies.Object {
	return &policies.Object{ObjectMeta: metav1.ObjectMeta{Labels: labels}}
}

func find(t *testing.T, keys []Key, name string) Key {
	t.Helper()
	i := slices.IndexFunc(keys, func(k Key) bool { return k.Key == name })
	if i < 0 {
		t.Fatalf("%s is not among the keys", name)
	}
	return keys[i]
}

func TestCountsStayBoundedAndKeepWhatIsCommon(t *testing.T) {
	const objects = 40_000
	o := Options{Require: []string{"rare"}}
	c := newKeyCounts(o)
	for i := range objects {
		labels := map[string]string{"app": fmt.Sprint(i), fmt.Sprint("own", i): "v", "tier": fmt.Sprint("t", i%50)}
		if i >= objects-1000 {
			labels["late"], labels["app"] = "v", "late"
		}
		if i == 0 {
			labels["rare"] = "v"
		}
		c.count(labelled(labels))
		if len(c.keys) > 2*keptKeys || c.values > 2*keptValues {
			t.Fatalf("it holds %d keys and %d values", len(c.keys), c.values)
		}
	}
	if held := c.valuesWithin(objects); held != c.values {
		t.Errorf("it holds %d values, and reckons with %d", held, c.values)
	}
	all := newKeyCounts(o)
	all.merge(c)
	keys := all.list()
	if app := find(t, keys, "app"); app.Objects != objects || app.Values[0].Value != "late" || !app.Approximate {
		t.Errorf("%+v", app)
	}
	if tier := find(t, keys, "tier"); tier.DistinctValues != 50 || tier.Values[0].Objects != objects/50 || tier.Approximate {
		t.Errorf("a key with few values should stay exact: %+v", tier)
	}
	if late, rare := find(t, keys, "late"), find(t, keys, "rare"); late.Objects < 990 || rare.Objects != 1 {
		t.Errorf("%+v\n%+v", late, rare)
	}
	if len(all.warnings()) != 1 {
		t.Errorf("it should say that keys were dropped: %q", all.warnings())
	}
}

func TestLongValuesThatStartAlikeAreToldApart(t *testing.T) {
	c, long := newKeyCounts(Options{}), strings.Repeat("é", 1000)
	for _, end := range []string{"a", "a", "b"} {
		c.count(labelled(map[string]string{"k": long + end}))
	}
	if k := c.list()[0]; k.DistinctValues != 2 || k.Values[0].Objects != 2 || len(k.Values[0].Value) > maxValueBytes+3 {
		t.Errorf("%+v", k)
	}
}

func TestGroupsPastTheLimitStillCount(t *testing.T) {
	groups := groupCounts{}
	for i := range maxGroups + 10 {
		groups.count(fmt.Sprint(i), i%2 == 0)
	}
	if len(groups) != maxGroups+1 || groups[otherGroups] != (groupCount{10, 5}) {
		t.Errorf("%d groups, and the others are %+v", len(groups), groups[otherGroups])
	}
}

func TestManagersAreFoundWhateverElseTheyOwn(t *testing.T) {
	o := labelled(map[string]string{"a": "v", "spec": "v"})
	for _, entry := range [][2]string{
		{"first", `{"f:metadata":{"f:labels":{"f:a":{}}},"f:spec":{"f:replicas":{}}}`},
		{"first", `{"f:metadata":{"f:labels":{"f:a":{}}}}`},
		{"second", `{"f:metadata":{"f:labels":{"f:a":{},"f:spec":{}}},"f:spec":{"f:replicas":{}}}`},
		{"third", `{"f:data":{},"f:spec":{},"f:metadata":{"f:labels":{"f:spec":{}}}}`},
		{"template", `{"f:spec":{"f:template":{"f:metadata":{"f:labels":{"f:a":{}}}}}}`},
	} {
		o.ManagedFields = append(o.ManagedFields, metav1.ManagedFieldsEntry{Manager: entry[0], FieldsV1: metav1.NewFieldsV1(entry[1])})
	}
	c := newKeyCounts(Options{})
	c.count(o)
	if got := fmt.Sprint(c.keys[parseKey("a")].managers, c.keys[parseKey("spec")].managers); got != "map[first:1 second:1] map[second:1 third:1]" {
		t.Error(got)
	}
}

func TestSpellings(t *testing.T) {
	sets := [][]string{
		{"team", "Team", "TEAM", "team-name", "teamName", "team_name", "example.com/team"}, {"team-id"}, {"teams"},
		{"cost-center", "costCenter", "cost_centre"}, {"env", "environment"}, {"tier1"}, {"tier2"},
		{"name", "app.kubernetes.io/name"}, {"app", "app-name"}, {"host"}, {"hostname"},
	}
	seen := map[policies.Key]string{}
	for _, set := range sets {
		stem := stemOf(parseKey(set[0]))
		if other, taken := seen[stem]; taken {
			t.Errorf("%s is taken for %s", set[0], other)
		}
		seen[stem] = set[0]
		for _, name := range set {
			if stemOf(parseKey(name)) != stem {
				t.Errorf("%s is not taken for %s", name, set[0])
			}
		}
	}
}
