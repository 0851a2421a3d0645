package inspect

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

var server *sandbox.Cluster

func TestMain(m *testing.M) {
	sandbox.SeedRapid(400)
	os.Exit(sandbox.Main(m, &server))
}

func examiner(t *testing.T, namespace string, kinds ...string) func() []Risk {
	client, err := cluster.New(server.Config)
	sandbox.Must(t, err)
	which := objects{client, server.Actor(t).Catalog(), kinds, namespace, nil}
	return func() []Risk {
		d := (&doctor{objects: which}).examine(t.Context())
		if len(d.Errors) > 0 {
			t.Error(d.Errors)
		}
		return d.Findings
	}
}

func crd(group string, versions ...string) string {
	for i, v := range versions {
		versions[i] = fmt.Sprintf("{name: %s, storage: %v, schema: {openAPIV3Schema: {type: object}}}", v, i == 0)
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [%s]}}`, group, strings.Join(versions, ","))
}

func TestAWipeIsFlaggedExactlyWhenTheServerDoesIt(t *testing.T) {
	ns := server.Actor(t).Namespace()
	server.Actor(t).Create(crd("wipe.example.com", "v1, served: true"))
	server.Actor(t).Kind("Widget.wipe.example.com")
	examine := examiner(t, ns, "cm", "Widget.wipe.example.com")
	wipes := 0
	rapid.Check(t, func(t *rapid.T) {
		h := server.Actor(t)
		kind := rapid.SampledFrom([][2]string{{"v1", "ConfigMap"}, {"wipe.example.com/v1", "Widget"}}).Draw(t, "kind")
		field := rapid.SampledFrom([]string{"labels", "annotations"}).Draw(t, "field")
		ref := h.Create(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: o, namespace: %s, %s: {a: v, b: v}}}", kind[0], kind[1], ns, field))[0]
		var entries []string
		unowned := []string{"a", "b"}
		for _, manager := range []string{"applier", "other"} {
			// Nothing in the map, the map itself, its keys, or a key that is no longer there.
			claim := rapid.SampledFrom([]string{"none", ``, `".": {}`, `"f:a": {}`, `".": {}, "f:a": {}`, `"f:a": {}, "f:b": {}`, `"f:gone": {}`}).Draw(t, manager)
			fields := fmt.Sprintf(`"f:%s": {%s}`, field, claim)
			if claim == "none" {
				fields = `"f:generateName": {}`
			}
			unowned = slices.DeleteFunc(unowned, func(k string) bool { return strings.Contains(claim, `"f:`+k+`"`) })
			entries = append(entries, fmt.Sprintf(`{manager: %s, operation: %s, apiVersion: %s, fieldsType: FieldsV1, fieldsV1: {"f:metadata": {%s}}}`,
				manager, rapid.SampledFrom([]string{"Apply", "Update"}).Draw(t, "operation"), kind[0], fields))
		}
		h.Patch(ref, "test", "{managedFields: ["+strings.Join(entries, ",")+"]}")
		var flagged []string
		for _, r := range examine() {
			if r.Manager == "applier" {
				flagged = r.Keys
			}
		}
		h.Apply(ref, "applier", "")
		after := h.Get(ref)
		lost := slices.DeleteFunc(unowned, func(k string) bool { return after.GetLabels()[k]+after.GetAnnotations()[k] != "" })
		wipes += min(len(lost), 1)
		if !slices.Equal(flagged, lost) {
			t.Fatalf("flagged %v, and the server wiped %v", flagged, lost)
		}
	})
	if wipes < 20 {
		t.Fatalf("only %d of the states led to a wipe", wipes)
	}
}

func TestRemovedVersionsAndLargeAnnotations(t *testing.T) {
	h := server.Actor(t)
	ns := h.Namespace()
	h.Create(crd("versions.example.com", "v3, served: true", "v2, served: false"))
	for name, version := range map[string]string{"served": "v3", "unserved": "v2", "removed": "v1"} {
		ref := h.Create("{apiVersion: versions.example.com/v3, kind: Widget, metadata: {name: " + name + ", namespace: " + ns + ", labels: {a: v}}}")[0]
		if version == "v1" { // The server takes the entry only while the version exists.
			h.PatchObject("crd/widgets.versions.example.com", "test", crd("versions.example.com", "v3, served: true", "v2, served: false", "v1, served: true"))
			h.Kind("Widget.v1.versions.example.com")
		}
		sandbox.Eventually(t, "the entry names "+version, func() bool {
			h.Patch(ref, "test", `{managedFields: [{manager: old, operation: Update, apiVersion: versions.example.com/`+version+`, fieldsType: FieldsV1, fieldsV1: {"f:metadata": {"f:labels": {"f:a": {}}}}}]}`)
			return len(h.Get(ref).GetManagedFields()) == 1
		})
	}
	h.PatchObject("crd/widgets.versions.example.com", "test", crd("versions.example.com", "v3, served: true", "v2, served: false"))
	sandbox.Eventually(t, "v1 is gone", func() bool { return !h.Catalog().Serves("versions.example.com/v1", "Widget") })
	for name, size := range map[string]int{"large": 230_000, "small": 200_000} {
		h.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: " + ns + ", annotations: {a: v, big: " + strings.Repeat("x", size) + "}}}")
	}
	var got []string
	for _, r := range examiner(t, ns, "Widget.versions.example.com", "cm")() {
		got = append(got, fmt.Sprint(r.Name, " ", r.Check, r.Keys, strings.Contains(r.Fix, `"value":"versions.example.com/v3"`)))
	}
	if want := []string{"removed removed-version[] true", "large size[big] false"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
