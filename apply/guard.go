package apply

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/fluxcd/pkg/ssa"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/policies"
)

// guard dry-runs a patch, and blocks it if it would change more than we asked for.
// The reason names fields and never values: a spec can hold a credential.
func (x *write) guard(p patch, removed []policies.Key) error {
	d := &dryRunner{write: x, kind: p.kind}
	if err := d.run(p.body); err != nil {
		return explain(err, x.request.Resource)
	}
	effects := sideEffects(d.before, d.after)
	if d.before.GetResourceVersion() != d.after.GetResourceVersion() && len(effects) > 0 {
		// Someone wrote between the read and the dry run. What keeps moving without us is not our doing.
		later, err := d.get()
		if err != nil {
			return explain(err, x.request.Resource)
		}
		moving := changedPaths("", d.before.Object, later.Object)
		effects = slices.DeleteFunc(effects, func(path string) bool { return slices.Contains(moving, path) })
	}
	effects = slices.DeleteFunc(effects, x.excuses.cover)
	for k := range x.change.Set {
		effects = slices.DeleteFunc(effects, func(path string) bool { return path == keyPath(k) })
	}
	for _, k := range removed {
		effects = slices.DeleteFunc(effects, func(path string) bool { return path == keyPath(k) })
	}
	if len(effects) == 0 {
		return nil
	}
	first := effects[0]
	if len(effects) > 5 {
		effects = append(effects[:4], hint.Count(len(effects)-4, "more field"))
	}
	return blocked("a dry run shows that this write would also change %s; if that is harmless, pass --allow-side-effect %s",
		hint.List(effects, "and"), first)
}

// dryRunner is the client that ssa's Diff gets. Diff swallows the error of its GET,
// returns objects only when it sees drift, and overlooks finalizers and
// ownerReferences, so this keeps the errors and both responses. It can only read and dry-run.
type dryRunner struct {
	client.Client // nil
	write         *write
	kind          types.PatchType

	before, after *unstructured.Unstructured
	err           error
}

func (d *dryRunner) run(b body) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&b)
	if err != nil {
		return err
	}
	desired := &unstructured.Unstructured{Object: content}
	if d.kind != types.ApplyPatchType {
		if d.before, err = d.get(); err != nil {
			return err
		}
		d.after, err = d.patch(desired)
		return err
	}
	manager := ssa.NewResourceManager(d, nil, ssa.Owner{Field: d.write.opts.Manager})
	_, _, _, err = manager.Diff(d.write.ctx, desired, ssa.DefaultDiffOptions())
	if d.err != nil {
		return d.err
	}
	return err
}

func (d *dryRunner) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	d.before, d.err = d.get()
	return d.hand(d.before, into)
}

func (d *dryRunner) Patch(_ context.Context, desired client.Object, _ client.Patch, _ ...client.PatchOption) error {
	if d.err == nil {
		d.after, d.err = d.patch(desired)
	}
	return d.hand(d.after, desired)
}

func (d *dryRunner) Delete(context.Context, client.Object, ...client.DeleteOption) error {
	return errors.New("metadrift never deletes an object")
}

func (d *dryRunner) hand(response *unstructured.Unstructured, into client.Object) error {
	if u, ok := into.(*unstructured.Unstructured); ok && d.err == nil {
		response.DeepCopyInto(u)
	}
	return d.err
}

func (d *dryRunner) isSecret() bool {
	r := d.write.request.Resource
	return r.Group == "" && r.Resource == "secrets"
}

func (d *dryRunner) get() (*unstructured.Unstructured, error) {
	x := d.write
	if d.isSecret() {
		return d.metadataOnly(x.asMetadata().Get(x.ctx, x.object.Name, metav1.GetOptions{}))
	}
	return x.asWhole().Get(x.ctx, x.object.Name, metav1.GetOptions{})
}

func (d *dryRunner) patch(desired client.Object) (*unstructured.Unstructured, error) {
	x := d.write
	data, err := json.Marshal(desired)
	if err != nil {
		return nil, err
	}
	options := x.options(d.kind, true)
	if d.isSecret() {
		return d.metadataOnly(x.asMetadata().Patch(x.ctx, x.object.Name, d.kind, data, options))
	}
	return x.asWhole().Patch(x.ctx, x.object.Name, d.kind, data, options)
}

func (d *dryRunner) metadataOnly(m *metav1.PartialObjectMetadata, err error) (*unstructured.Unstructured, error) {
	if err != nil {
		return nil, err
	}
	m.TypeMeta = d.write.object.TypeMeta
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(m)
	return &unstructured.Unstructured{Object: content}, err
}
