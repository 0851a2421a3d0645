package inspect

import (
	"context"
	"fmt"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// nearLimit is four fifths of what an object's annotations may take.
const nearLimit = apivalidation.TotalAnnotationSizeLimitB * 4 / 5

// neverOmitAMap are the managers that, like our own, cannot wipe one. Since 1.12, Cluster API applies the labels and annotations
// of infrastructure machines and bootstrap configs under these names, always with both maps, even if they are empty.
var neverOmitAMap = []string{"capi-machineset-metadata", "capi-kubeadmcontrolplane-metadata"}

// Examine finds the objects of these kinds whose metadata is at risk, in every cluster.
func Examine(ctx context.Context, members []*fleet.Member, kinds []string) *Diagnosis {
	all := &Diagnosis{}
	for i, part := range fleet.Each(members, func(m *fleet.Member) *Diagnosis { return examine(ctx, m, kinds) }) {
		all.add(members[i].Name, part)
	}
	all.Policy = keepingPolicy(all.Findings)
	return all
}

func examine(ctx context.Context, m *fleet.Member, kinds []string) *Diagnosis {
	client, catalog, err := m.Access.Connect(ctx)
	if err != nil {
		return &Diagnosis{Errors: revision.Failed(err).Errors}
	}
	binding, warnings, err := bind(ctx, m, catalog)
	if err != nil {
		return &Diagnosis{Errors: revision.Failed(err).Errors}
	}
	manager, err := m.Manager()
	if err != nil {
		return &Diagnosis{Errors: revision.Failed(err).Errors}
	}
	d := &doctor{objects: objects{client, catalog, kinds, m.Scope.Namespace, binding}, manager: manager}
	d.engine = reconcile.New(reconcile.Reading(client))
	diagnosis := d.examine(ctx)
	diagnosis.Warnings = warnings
	return diagnosis
}

// doctor examines one cluster.
type doctor struct {
	objects
	engine  *reconcile.Engine
	manager string

	versions memo.Table[cluster.Kind, func(apiVersion string) bool]
}

func (d *doctor) examine(ctx context.Context) *Diagnosis {
	out := &Diagnosis{}
	errs := d.each(ctx, func(kind cluster.Kind, o *policies.Object) error {
		risks, err := d.wipes(kind, o)
		risks = slices.Concat(risks, d.removedVersions(ctx, kind, o), oversized(o))
		if o.IsNode() && err == nil {
			var uncovered []Risk
			uncovered, err = d.uncovered(ctx, o)
			risks = append(risks, uncovered...)
		}
		for _, r := range risks {
			r.APIVersion = o.APIVersion
			r.Kind = o.Kind
			r.Namespace = o.Namespace
			r.Name = o.Name
			r.Keys = report.NotNull(r.Keys)
			out.Findings = append(out.Findings, r)
		}
		out.Summary.Objects++
		if len(risks) > 0 {
			out.Summary.AtRisk++
		}
		return err
	})
	for _, err := range errs {
		out.Errors = append(out.Errors, report.Error{Message: err.Error()})
	}
	return out
}

// wipes finds each map that an applier would delete by omitting it. Any other
// entry's naming the map stops that, even with no key in it or one that is gone.
func (d *doctor) wipes(kind cluster.Kind, o *policies.Object) (risks []Risk, err error) {
	claims := make([]ownership.Claims, len(o.ManagedFields))
	claimants := map[policies.Field][]int{}
	for i, entry := range o.ManagedFields {
		if claims[i], err = ownership.Read(entry); err != nil {
			return nil, err
		}
		for field := range claims[i].Maps {
			claimants[field] = append(claimants[field], i)
		}
	}
	for field, entries := range claimants {
		entry := o.ManagedFields[entries[0]]
		applies := ownership.IsApply(entry) && !ownership.IsYielding(entry)
		if len(entries) > 1 || !applies || entry.Manager == d.manager || slices.Contains(neverOmitAMap, entry.Manager) {
			continue
		}
		var unowned []string
		for _, k := range keysOf(o) {
			putBack := kind.Name == "Namespace" && k.Name == "kubernetes.io/metadata.name"
			if k.Field == field && !claims[entries[0]].Keys[k] && !putBack {
				unowned = append(unowned, k.Name)
			}
		}
		if len(unowned) > 0 {
			risks = append(risks, Risk{Check: "wipe", Manager: entry.Manager, Field: field, Keys: unowned,
				Message: fmt.Sprintf("%s claims the %s, and its next apply without them deletes these, which nobody owns",
					entry.Manager, field),
				Fix: fmt.Sprintf("give one of these keys an owner: run metadrift capture %s --keys GLOBS --adopt, then sync the result", kind)})
		}
	}
	return risks, nil
}

func (d *doctor) removedVersions(ctx context.Context, kind cluster.Kind, o *policies.Object) (risks []Risk) {
	for i, entry := range o.ManagedFields {
		if d.catalog.Serves(entry.APIVersion, kind.Name) {
			continue
		}
		isDefined := d.versions.Get(kind, func() func(string) bool { return d.defined(ctx, kind) })
		if isDefined(entry.APIVersion) {
			continue
		}
		risks = append(risks, Risk{Check: "removed-version", Manager: entry.Manager,
			Message: fmt.Sprintf("the managedFields entry of %s names %s, which is gone; "+
				"every apply fails, and any other write may erase all ownership", entry.Manager, entry.APIVersion),
			Fix: fmt.Sprintf(`kubectl patch it with --type=json -p `+
				`'[{"op":"replace","path":"/metadata/managedFields/%d/apiVersion","value":"%s"}]', with all such entries in one patch`,
				i, kind.APIVersion())})
	}
	return risks
}

// defined tells a version that is only not served, which is harmless, from one that was removed from its CRD.
func (d *doctor) defined(ctx context.Context, kind cluster.Kind) func(apiVersion string) bool {
	crds := d.catalog.Resolve("CustomResourceDefinition.apiextensions.k8s.io")
	crd, err := d.client.Get(ctx, cluster.Query{Kind: crds.Kind, Whole: true}, kind.Resource.GroupResource().String())
	if crd == nil {
		// The server can convert from any version that a built-in kind ever had.
		builtin := err == nil || cluster.BuiltinCatalog().Resolve(kind.String()).Err == nil
		return func(string) bool { return builtin }
	}
	versions, _, _ := unstructured.NestedSlice(crd.Body, "spec", "versions") // The server has validated it.
	return func(apiVersion string) bool {
		return slices.ContainsFunc(versions, func(v any) bool {
			version, _ := v.(map[string]any)
			return fmt.Sprint(kind.Resource.Group, "/", version["name"]) == apiVersion
		})
	}
}

func oversized(o *policies.Object) []Risk {
	total, largest := 0, ""
	for k, v := range o.Annotations {
		total += len(k) + len(v)
		if largest == "" || len(v) > len(o.Annotations[largest]) || len(v) == len(o.Annotations[largest]) && k < largest {
			largest = k
		}
	}
	if total < nearLimit {
		return nil
	}
	fix := "shorten or delete it"
	if largest == policies.LastApplied.Name {
		fix = "switch to kubectl apply --server-side, and delete that annotation"
	}
	return []Risk{{Check: "size", Field: policies.Annotations, Keys: []string{largest}, Fix: fix,
		Message: fmt.Sprintf("the annotations take %d%% of their limit, past which every write that adds to them fails; the largest is",
			100*total/apivalidation.TotalAnnotationSizeLimitB)}}
}
