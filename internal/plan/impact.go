package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// Impact is something that starts or stops matching objects because of the change.
type Impact struct {
	Context   string `json:"context,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Via       string `json:"via"`    // its selector
	Effect    string `json:"effect"` // starts or stops
	// ObjectKind is Pod, Node or Namespace.
	ObjectKind string   `json:"objectKind"`
	Objects    []string `json:"objects"`
}

// ImpactKinds returns the kinds that are read to find the impacts on a kind.
func ImpactKinds(changed schema.GroupKind) []string {
	if changed.Group != "" {
		return nil
	}
	return slices.Sorted(maps.Keys(selectors[changed.Kind]))
}

func (p *Plan) findImpacts(ctx context.Context, reader reconcile.Reader, in input, changed transitions) {
	relabelled := map[schema.GroupKind][]transition{}
	for id, t := range changed {
		if !maps.Equal(t.before.Labels, t.after.Labels) {
			relabelled[id.Kind] = append(relabelled[id.Kind], t)
		}
	}
	inNamespace := p.namespaceLabels(ctx, reader, in.Catalog, changed)
	for kind, objects := range relabelled {
		for _, name := range ImpactKinds(kind) {
			err := eachWhole(ctx, reader, in, name, func(o *policies.Object) error {
				matchers, err := selectors[kind.Kind][name](o, inNamespace)
				for _, m := range matchers {
					p.addImpacts(Impact{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, ObjectKind: kind.Kind}, m, objects)
				}
				return err
			})
			if err != nil {
				p.Unchecked = append(p.Unchecked, fmt.Sprintf("%s: %v", name, err))
			}
		}
	}
	p.podSecurity(relabelled[schema.GroupKind{Kind: "Namespace"}])
	order := func(i Impact) []string { return []string{i.Kind, i.Namespace, i.Name, i.Via, i.Effect, i.ObjectKind} }
	slices.SortFunc(p.Impacts, func(a, b Impact) int { return slices.Compare(order(a), order(b)) })
}

// eachWhole visits every object of a kind, and returns the first error.
func eachWhole(ctx context.Context, reader reconcile.Reader, in input, kind string, visit func(*policies.Object) error) error {
	r := in.Catalog.Resolve(kind)
	if r.Err != nil {
		return r.Err
	}
	var failed error
	err := reader.List(ctx, cluster.Query{Kind: r.Kind, Namespace: in.scope.Namespace, Whole: true}, func(page []*policies.Object) {
		for _, o := range page {
			failed = cmp.Or(failed, visit(o))
		}
	})
	return cmp.Or(err, failed)
}

// namespaceLabels gives a Namespace's labels as they will be.
func (p *Plan) namespaceLabels(ctx context.Context, reader reconcile.Reader, catalog *cluster.Catalog, changed transitions) labelsOf {
	return func(name string) map[string]string {
		r := catalog.Resolve("Namespace")
		if t, ok := changed[reconcile.ObjectID{Kind: r.ID(), Name: name}]; ok {
			return t.after.Labels
		}
		var o *policies.Object
		if r.Err == nil {
			o, r.Err = reader.Get(ctx, cluster.Query{Kind: r.Kind}, name)
		}
		if o == nil {
			p.Unchecked = append(p.Unchecked, fmt.Sprintf("NetworkPolicy peers in namespace %s: %v", name, cmp.Or(r.Err, errNoNamespace)))
			return nil
		}
		return o.Labels
	}
}

var errNoNamespace = errors.New("the Namespace was not found")

func (p *Plan) addImpacts(impact Impact, m matcher, relabelled []transition) {
	objects := map[string][]string{}
	for _, t := range relabelled {
		if before, after := m.matches(t.before), m.matches(t.after); before != after {
			effect := "stops"
			if after {
				effect = "starts"
			}
			objects[effect] = append(objects[effect], report.ObjectName(t.after.Namespace, t.after.Name))
		}
	}
	for effect, names := range objects {
		impact.Via = m.via
		impact.Effect = effect
		impact.Objects = slices.Sorted(slices.Values(names))
		p.Impacts = append(p.Impacts, impact)
	}
}

func (p *Plan) podSecurity(namespaces []transition) {
	for _, mode := range []string{"enforce", "audit", "warn", "enforce-version", "audit-version", "warn-version"} {
		label := "pod-security.kubernetes.io/" + mode
		levels := map[string]bool{}
		for _, t := range namespaces {
			levels[t.before.Labels[label]], levels[t.after.Labels[label]] = true, true
		}
		delete(levels, "")
		for level := range levels {
			p.addImpacts(Impact{Kind: "PodSecurity", Name: mode + "=" + level, ObjectKind: "Namespace"},
				matcher{label, func(o *policies.Object) bool { return o.Labels[label] == level }}, namespaces)
		}
	}
}
