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

// Actor does to a cluster what other people and controllers would. Any failure is fatal to t.
// Objects are named "Kind/name" or "Kind/namespace/name".
type Actor struct {
	*Cluster
	t T
}

// Actor returns one that reports to t.
func (c *Cluster) Actor(t T) Actor { return Actor{c, t} }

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
func (a Actor) Kind(name string) cluster.Kind {
	a.t.Helper()
	Eventually(a.t, "the cluster serves "+name, func() bool {
		if catalog := a.catalog.Load(); catalog != nil && catalog.Resolve(name).Err == nil {
			return true
		}
		a.catalog.Store(a.Catalog())
		return false
	})
	return a.catalog.Load().Resolve(name).Kind
}

// Catalog runs discovery.
func (a Actor) Catalog() *cluster.Catalog {
	a.t.Helper()
	client, err := cluster.New(a.Config)
	Must(a.t, err)
	catalog, err := client.Discover(context.Background())
	Must(a.t, err)
	return catalog
}

// Resource returns the client and the name for an object.
func (a Actor) Resource(ref string) (dynamic.ResourceInterface, string) {
	a.t.Helper()
	parts := strings.Split(ref, "/")
	resource := a.Dynamic.Resource(a.Kind(parts[0]).Resource)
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
func (a Actor) Create(manifests string) (refs []string) {
	a.t.Helper()
	return a.CreateAs("creator", manifests)
}

// CreateAs is Create under another field manager.
func (a Actor) CreateAs(manager, manifests string) (refs []string) {
	a.t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		u := &unstructured.Unstructured{}
		err := decoder.Decode(u)
		if errors.Is(err, io.EOF) {
			return refs
		}
		Must(a.t, err)
		if u.Object == nil {
			continue
		}
		owners := u.GetOwnerReferences()
		for i, o := range owners {
			if o.UID == "" {
				owners[i].UID = a.Get(refOf(o.APIVersion, o.Kind, u.GetNamespace(), o.Name)).GetUID()
			}
		}
		u.SetOwnerReferences(owners)
		ref := refOf(u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName())
		resource, name := a.Resource(ref)
		if _, err := resource.Create(context.Background(), u, metav1.CreateOptions{FieldManager: manager}); err != nil {
			a.t.Fatalf("creating %s: %v", ref, err)
		}
		// The test may have deleted it itself.
		a.t.Cleanup(func() { _ = resource.Delete(context.Background(), name, now) })
		refs = append(refs, ref)
	}
}

// With no controllers running, anything but a background delete would wait for good.
var now = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}

// Namespace creates a namespace with a name of its own.
func (a Actor) Namespace() string {
	a.t.Helper()
	name := fmt.Sprintf("test-%x", rand.Uint64())
	a.Create(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + name + `}}`)
	return name
}

// Get returns an object.
func (a Actor) Get(ref string) *unstructured.Unstructured {
	a.t.Helper()
	resource, name := a.Resource(ref)
	u, err := resource.Get(context.Background(), name, metav1.GetOptions{})
	Must(a.t, err)
	return u
}

// Delete deletes an object.
func (a Actor) Delete(ref string) {
	a.t.Helper()
	resource, name := a.Resource(ref)
	Must(a.t, resource.Delete(context.Background(), name, now))
}

// Patch merges YAML into an object's metadata, as kubectl label does.
func (a Actor) Patch(ref, manager, metadata string) {
	a.t.Helper()
	a.PatchObject(ref, manager, "{metadata: "+metadata+"}")
}

// PatchObject merges YAML into an object.
func (a Actor) PatchObject(ref, manager, patch string) {
	a.t.Helper()
	data, err := sigsyaml.YAMLToJSON([]byte(patch))
	Must(a.t, err)
	resource, name := a.Resource(ref)
	_, err = resource.Patch(context.Background(), name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: manager})
	Must(a.t, err)
}

// Apply forces a server-side apply of fields of metadata, given as "labels: {a: b}", or of none.
func (a Actor) Apply(ref, manager, fields string) {
	a.t.Helper()
	Must(a.t, a.apply(ref, manager, fields, true))
}

// TryApply is Apply without force, as Helm 4 sends it.
func (a Actor) TryApply(ref, manager, fields string) error {
	return a.apply(ref, manager, fields, false)
}

func (a Actor) apply(ref, manager, fields string, force bool) error {
	resource, name := a.Resource(ref)
	kind := a.Kind(strings.Split(ref, "/")[0])
	body := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %q, %s}", kind.APIVersion(), kind.Name, name, fields)
	_, err := resource.Patch(context.Background(), name, types.ApplyPatchType, []byte(body),
		metav1.PatchOptions{FieldManager: manager, Force: &force})
	return err
}

// Disown leaves an object's keys with no owner while it still has managedFields, as an upgrade can.
func (a Actor) Disown(ref string) {
	a.t.Helper()
	a.Patch(ref, "upgrade", fmt.Sprintf(`{managedFields: [{manager: upgrade, operation: Update, apiVersion: %s, fieldsType: FieldsV1,
		fieldsV1: {"f:metadata": {"f:generateName": {}}}}]}`, a.Get(ref).GetAPIVersion()))
}
