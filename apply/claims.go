package apply

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// clearOmittedMaps takes out of our managedFields entry each map that the apply
// will not name. The server would otherwise read the omission as our giving the
// map up, and delete it with every key that has no owner.
func (x *write) clearOmittedMaps(claims ownership.Claims, b body) (cleared bool, err error) {
	omitted := fieldpath.NewSet()
	for _, field := range []policies.Field{policies.Labels, policies.Annotations} {
		if claims.Maps[field] && len(*b.field(field)) == 0 {
			omitted.Insert(fieldpath.MakePathOrDie("metadata", string(field)))
		}
	}
	if omitted.Empty() {
		return false, nil
	}
	// A caller may keep only part of managedFields, and what we send replaces all of it.
	live, err := x.asMetadata().Get(x.ctx, x.object.Name, metav1.GetOptions{})
	if err != nil {
		return false, explain(err, x.request.Resource)
	}
	at := slices.IndexFunc(live.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return ownership.IsOurs(e, x.opts.Manager) })
	if live.ResourceVersion != x.object.ResourceVersion || at < 0 {
		return false, ErrStale
	}
	p := patch{kind: types.MergePatchType, body: x.withPreconditions()}
	p.body.Metadata.ResourceVersion = live.ResourceVersion
	if p.body.Metadata.ManagedFields, err = withoutPaths(live.ManagedFields, at, omitted); err != nil {
		return false, err
	}
	if len(live.ManagedFields) > 1 || x.request.Guard {
		if err := x.vet(p, nil); err != nil {
			return false, err
		}
	}
	_, err = x.send(p, x.opts.DryRun)
	return true, err
}

func withoutPaths(entries []metav1.ManagedFieldsEntry, at int, paths *fieldpath.Set) ([]metav1.ManagedFieldsEntry, error) {
	set := fieldpath.NewSet()
	if err := set.FromJSON(entries[at].FieldsV1.GetRawReader()); err != nil {
		return nil, err
	}
	rest := set.RecursiveDifference(paths)
	switch {
	case !rest.Empty():
		fields, err := rest.ToJSON()
		entries = slices.Clone(entries)
		entries[at].FieldsV1 = metav1.NewFieldsV1(string(fields))
		return entries, err
	case len(entries) == 1:
		return []metav1.ManagedFieldsEntry{{}}, nil // The server ignores an empty list, and takes this for one.
	}
	return slices.Delete(slices.Clone(entries), at, at+1), nil
}
