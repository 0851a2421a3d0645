package apply

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/policies"
)

// guard dry-runs a patch, and blocks it if it would change more than we asked for.
// The reason names fields and never values: a spec can hold a credential.
func (x *write) guard(p patch, removed []policies.Key) error {
	before, err := x.getWhole()
	if err != nil {
		return explain(err, x.request.Resource)
	}
	after, err := x.dryRunWhole(p)
	if err != nil {
		return explain(err, x.request.Resource)
	}
	effects := sideEffects(before, after)
	if before.GetResourceVersion() != after.GetResourceVersion() && len(effects) > 0 {
		// Someone wrote between the read and the dry run. What keeps moving without us is not our doing.
		later, err := x.getWhole()
		if err != nil {
			return explain(err, x.request.Resource)
		}
		moving := changedPaths("", before.Object, later.Object)
		effects = slices.DeleteFunc(effects, func(path string) bool { return slices.Contains(moving, path) })
	}
	effects = slices.DeleteFunc(withoutOwnTaints(effects, p, after), x.excuses.Cover)
	for _, k := range slices.AppendSeq(slices.Clone(removed), maps.Keys(x.change.Set)) {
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

func (x *write) isSecret() bool {
	r := x.request.Resource
	return r.Group == "" && r.Resource == "secrets"
}

// getWhole reads the object, or of a Secret only the metadata.
func (x *write) getWhole() (*unstructured.Unstructured, error) {
	if x.isSecret() {
		return x.toUnstructured(x.asMetadata().Get(x.ctx, x.object.Name, metav1.GetOptions{}))
	}
	return x.asWhole().Get(x.ctx, x.object.Name, metav1.GetOptions{})
}

// dryRunWhole returns what getWhole would after the patch.
func (x *write) dryRunWhole(p patch) (*unstructured.Unstructured, error) {
	data, err := p.encode()
	if err != nil {
		return nil, err
	}
	options := x.options(p, true)
	if x.isSecret() {
		return x.toUnstructured(x.asMetadata().Patch(x.ctx, x.object.Name, p.kind, data, options))
	}
	return x.asWhole().Patch(x.ctx, x.object.Name, p.kind, data, options)
}

func (x *write) toUnstructured(m *metav1.PartialObjectMetadata, err error) (*unstructured.Unstructured, error) {
	if err != nil {
		return nil, err
	}
	m.TypeMeta = x.object.TypeMeta
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(m)
	return &unstructured.Unstructured{Object: content}, err
}
