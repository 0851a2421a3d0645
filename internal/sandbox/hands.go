package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/cluster"
)

// T is the part of testing.T that the helpers need. The demo has its own.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Hands do to a cluster what other people and controllers would. Any failure is fatal to t.
// Objects are named "Kind/name" or "Kind/namespace/name".
type Hands struct {
	*Cluster
	t T
}

// Hands returns helpers that report to t.
func (c *Cluster) Hands(t T) Hands { return Hands{c, t} }

// Must fails t if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Eventually waits for a condition, and fails t with what if it never holds.
func Eventually(t T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Kind finds a kind, and waits for one whose CRD is new.
func (h Hands) Kind(name string) cluster.Kind {
	h.t.Helper()
	Eventually(h.t, "the cluster serves "+name, func() bool {
		if catalog := h.catalog.Load(); catalog != nil && catalog.Resolve(name).Err == nil {
			return true
		}
		h.catalog.Store(h.Catalog())
		return false
	})
	return h.catalog.Load().Resolve(name).Kind
}

// Catalog runs discovery.
func (h Hands) Catalog() *cluster.Catalog {
	h.t.Helper()
	client, err := cluster.New(h.Config)
	Must(h.t, err)
	catalog, err := client.Discover(context.Background())
	Must(h.t, err)
	return catalog
}

// Resource returns the client and the name for an object.
func (h Hands) Resource(ref string) (dynamic.ResourceInterface, string) {
	h.t.Helper()
	parts := strings.Split(ref, "/")
	resource := h.Dynamic.Resource(h.Kind(parts[0]).Resource)
	if len(parts) == 3 {
		return resource.Namespace(parts[1]), parts[2]
	}
	return resource, parts[1]
}

func refOf(apiVersion, kind, namespace, name string) string {
	group, version, grouped := strings.Cut(apiVersion, "/")
	if !grouped {
		group, version = "", group
	}
	return strings.ReplaceAll(kind+"."+version+"."+group+"/"+namespace+"/"+name, "//", "/")
}

// Create creates the objects in a YAML stream under the manager "creator", and deletes
// them when t ends. An ownerReference without a uid gets its owner's.
func (h Hands) Create(manifests string) (refs []string) {
	h.t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		u := &unstructured.Unstructured{}
		err := decoder.Decode(u)
		if errors.Is(err, io.EOF) {
			return refs
		}
		Must(h.t, err)
		if u.Object == nil {
			continue
		}
		owners := u.GetOwnerReferences()
		for i, o := range owners {
			if o.UID == "" {
				owners[i].UID = h.Get(refOf(o.APIVersion, o.Kind, u.GetNamespace(), o.Name)).GetUID()
			}
		}
		u.SetOwnerReferences(owners)
		ref := refOf(u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName())
		resource, name := h.Resource(ref)
		if _, err := resource.Create(context.Background(), u, metav1.CreateOptions{FieldManager: "creator"}); err != nil {
			h.t.Fatalf("creating %s: %v", ref, err)
		}
		// The test may have deleted it itself.
		h.t.Cleanup(func() { _ = resource.Delete(context.Background(), name, now) })
		refs = append(refs, ref)
	}
}

// With no controllers running, anything but a background delete would wait for good.
var now = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}

// Namespace creates a namespace with a name of its own.
func (h Hands) Namespace() string {
	h.t.Helper()
	name := fmt.Sprintf("test-%x", rand.Uint64())
	h.Create(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + name + `}}`)
	return name
}

// Get returns an object.
func (h Hands) Get(ref string) *unstructured.Unstructured {
	h.t.Helper()
	resource, name := h.Resource(ref)
	u, err := resource.Get(context.Background(), name, metav1.GetOptions{})
	Must(h.t, err)
	return u
}

// Delete deletes an object.
func (h Hands) Delete(ref string) {
	h.t.Helper()
	resource, name := h.Resource(ref)
	Must(h.t, resource.Delete(context.Background(), name, now))
}

// Patch merges YAML into an object's metadata, as kubectl label does.
func (h Hands) Patch(ref, manager, metadata string) {
	h.t.Helper()
	h.PatchObject(ref, manager, "{metadata: "+metadata+"}")
}

// PatchObject merges YAML into an object.
func (h Hands) PatchObject(ref, manager, patch string) {
	h.t.Helper()
	data, err := sigsyaml.YAMLToJSON([]byte(patch))
	Must(h.t, err)
	resource, name := h.Resource(ref)
	_, err = resource.Patch(context.Background(), name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: manager})
	Must(h.t, err)
}

// Apply forces a server-side apply of fields of metadata, given as "labels: {a: b}", or of none.
func (h Hands) Apply(ref, manager, fields string) {
	h.t.Helper()
	resource, name := h.Resource(ref)
	kind := h.Kind(strings.Split(ref, "/")[0])
	body := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %q, %s}", kind.APIVersion(), kind.Name, name, fields)
	_, err := resource.Patch(context.Background(), name, types.ApplyPatchType, []byte(body),
		metav1.PatchOptions{FieldManager: manager, Force: new(true)})
	Must(h.t, err)
}

// Disown leaves an object's keys with no owner while it still has managedFields, as an upgrade can.
func (h Hands) Disown(ref string) {
	h.t.Helper()
	h.Patch(ref, "upgrade", fmt.Sprintf(`{managedFields: [{manager: upgrade, operation: Update, apiVersion: %s, fieldsType: FieldsV1,
		fieldsV1: {"f:metadata": {"f:generateName": {}}}}]}`, h.Get(ref).GetAPIVersion()))
}
