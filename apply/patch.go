package apply

import (
	"cmp"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

type patch struct {
	kind    types.PatchType
	body    body
	manager string // if it is not our own
	// operations take the place of the body in a JSON patch.
	operations []operation
	// taints is set if it replaces a Node's, and is the Node as it should leave it.
	taints *policies.Object
}

func (p patch) encode() ([]byte, error) {
	if p.kind == types.JSONPatchType {
		return json.Marshal(p.operations)
	}
	return json.Marshal(p.body)
}

// body can say nothing about an object but which one it is, its labels, its annotations and its managedFields.
type body struct {
	metav1.TypeMeta
	Metadata struct {
		Name            string    `json:"name,omitempty"`
		Namespace       string    `json:"namespace,omitempty"`
		UID             types.UID `json:"uid"`
		ResourceVersion string    `json:"resourceVersion,omitempty"`
		// An applied empty map would claim the map itself, so omitempty matters here.
		Labels        map[string]*string          `json:"labels,omitempty"`
		Annotations   map[string]*string          `json:"annotations,omitempty"`
		ManagedFields []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
	} `json:"metadata"`
}

func (b *body) field(f policies.Field) *map[string]*string {
	if f == policies.Labels {
		return &b.Metadata.Labels
	}
	return &b.Metadata.Annotations
}

// put sets a key; in a merge patch, a nil value removes it.
func (b *body) put(k policies.Key, value *string) {
	m := b.field(k.Field)
	if *m == nil {
		*m = map[string]*string{}
	}
	(*m)[k.Name] = value
}

// withPreconditions returns a body that fits only the object that we decided on. Without the uid, an apply re-creates a deleted object.
func (x *write) withPreconditions() body {
	var b body
	b.Metadata.UID = x.object.UID
	if !x.request.Busy {
		b.Metadata.ResourceVersion = x.object.ResourceVersion
	}
	return b
}

// applyBody holds every key that we own and that is still present, even one
// about to be removed: leaving it out could take its whole map with it.
func (x *write) applyBody(claims ownership.Claims) body {
	b := x.withPreconditions()
	b.TypeMeta = x.object.TypeMeta
	b.Metadata.Name = x.object.Name
	b.Metadata.Namespace = x.object.Namespace
	for k := range claims.Keys {
		if value, present := x.request.Change.Object.Value(k); present && !slices.Contains(x.change.Release, k) {
			b.put(k, &value)
		}
	}
	for k, value := range x.change.Set {
		b.put(k, &value)
	}
	return b
}

func (x *write) mergePatch(set map[policies.Key]string, remove []policies.Key) patch {
	b := x.withPreconditions()
	for k, value := range set {
		b.put(k, &value)
	}
	for _, k := range remove {
		b.put(k, nil)
	}
	return patch{kind: types.MergePatchType, body: b}
}

func (x *write) options(p patch, dryRun bool) metav1.PatchOptions {
	// A body cannot hold an unknown or repeated field, and looking for one has the server parse it a second time.
	options := metav1.PatchOptions{FieldManager: cmp.Or(p.manager, x.opts.Manager), FieldValidation: metav1.FieldValidationIgnore}
	if p.kind == types.ApplyPatchType {
		// With the resourceVersion, force overrides only what the decision saw and chose to override.
		options.Force = new(!x.request.Busy)
	}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return options
}

// send makes one request, and returns the object's metadata as the server answered.
func (x *write) send(p patch, dryRun bool) (*policies.Object, error) {
	data, err := p.encode()
	if err != nil {
		return nil, err
	}
	answer, err := x.asMetadata().Patch(x.ctx, x.object.Name, p.kind, data, x.options(p, dryRun))
	if err != nil {
		return nil, explain(err, x.request.Resource)
	}
	after := &policies.Object{TypeMeta: x.object.TypeMeta, ObjectMeta: answer.ObjectMeta}
	if !dryRun {
		x.object, x.out.Latest = after, &after.ObjectMeta
	}
	return after, nil
}
