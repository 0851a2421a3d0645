package impact

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/policies"
)

// controller is what is kept of one that was read.
type controller struct {
	uid      types.UID
	selector labels.Selector // nil if it has none that we understand
	// replicas is how many objects it keeps, or nil if it does not say.
	replicas *int64
}

func newController(o *policies.Object) *controller {
	c := &controller{uid: o.UID, selector: selectorOf(o)}
	field := "replicas"
	switch o.Kind {
	case "DaemonSet": // It has a Pod wherever it wants one.
		c.replicas = new(int64(0))
	case "Job":
		field, c.replicas = "parallelism", new(int64(1))
	case "ReplicaSet", "StatefulSet", "ReplicationController":
		c.replicas = new(int64(1))
	}
	if n, found, _ := unstructured.NestedNumberAsFloat64(o.Body, "spec", field); found {
		c.replicas = new(int64(n))
	}
	return c
}

// controllerOf leaves out a Secret, which is never read whole, and the Node of a mirror Pod. Neither has a selector.
func controllerOf(o *policies.Object) *metav1.OwnerReference {
	owner := metav1.GetControllerOfNoCopy(o)
	if owner != nil && owner.APIVersion == "v1" && (owner.Kind == "Secret" || owner.Kind == "Node") {
		return nil
	}
	return owner
}

// ControllerKind returns the kind that Check reads for an object's controller, as a catalog takes it, or "".
func ControllerKind(o *policies.Object) string {
	owner := controllerOf(o)
	if owner == nil {
		return ""
	}
	return owner.Kind + "." + schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
}

// ControllerOf names an object's controller, which it must have.
func (s Scope) ControllerOf(o *policies.Object) Selector {
	owner := controllerOf(o)
	named := Selector{Kind: owner.Kind, Namespace: o.Namespace, Name: owner.Name, Via: "selector"}
	if r := s.Catalog.Resolve(ControllerKind(o)); r.Err == nil && !r.Namespaced {
		named.Namespace = ""
	}
	return named
}

// endpointsController is for an EndpointSlice, which its controller finds by two labels. Its Service's selector is for Pods.
func endpointsController(o *policies.Object, owner *metav1.OwnerReference) *controller {
	if o.Kind != "EndpointSlice" || owner.APIVersion != "v1" {
		return nil
	}
	set := labels.Set{discoveryv1.LabelServiceName: owner.Name}
	if manager, present := o.Labels[discoveryv1.LabelManagedBy]; present {
		set[discoveryv1.LabelManagedBy] = manager
	}
	return &controller{selector: labels.SelectorFromValidatedSet(set)}
}

func (x *check) checkController() {
	o := x.change.Object
	owner := controllerOf(o)
	if owner == nil {
		return
	}
	named := x.scope.ControllerOf(o)
	var gap *Gap
	found := endpointsController(o, owner)
	if found == nil {
		found, gap = x.readController(named)
	}
	switch {
	case gap != nil:
		gap.Controller = true
		x.Gaps = append(x.Gaps, *gap)
		x.UnknownSelector = true
	case found == nil || owner.UID != "" && found.uid != "" && found.uid != owner.UID: // A policy test need not give uids.
	case found.selector == nil:
		x.UnknownSelector = true
	default:
		if leaving := leavingLabels(found.selector, x.change); len(leaving) > 0 {
			x.Effects = append(x.Effects, Effect{Selector: named, Severity: LeavesController, Keys: leaving})
		} else if joining := joiningLabels(found.selector, x.change); len(joining) > 0 {
			effect := Effect{Selector: named, Starts: true, Severity: RejoinsController, Keys: joining}
			if x.change.deepest(joining) <= Controllers && x.isFull(named, found) {
				effect.Severity = Deletes
			}
			x.Effects = append(x.Effects, effect)
		}
	}
}

// leavingLabels returns the labels whose change takes an object out of a selector, or keeps it out
// though the rest of the change would bring it back.
func leavingLabels(selector labels.Selector, c Change) (leaving []string) {
	requirements, _ := selector.Requirements()
	rest := c.After
	for _, r := range requirements {
		if r.Matches(labels.Set(c.Object.Labels)) && !r.Matches(labels.Set(c.After)) {
			leaving = append(leaving, r.Key())
			rest = withLabel(rest, c.Object.Labels, r.Key())
		}
	}
	if !selector.Matches(labels.Set(c.Object.Labels)) && !selector.Matches(labels.Set(rest)) {
		return nil // It is outside already.
	}
	slices.Sort(leaving)
	return slices.Compact(leaving)
}

// joiningLabels returns the labels whose change brings an object into a selector.
func joiningLabels(selector labels.Selector, c Change) (joining []string) {
	if !selector.Matches(labels.Set(c.After)) {
		return nil
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if !r.Matches(labels.Set(c.Object.Labels)) {
			joining = append(joining, r.Key())
		}
	}
	return slices.Compact(joining)
}

// selectorOf returns an object's spec.selector, else its status.selector, else nil.
func selectorOf(o *policies.Object) labels.Selector {
	for _, section := range []string{"spec", "status"} {
		field, _, _ := unstructured.NestedFieldNoCopy(o.Body, section, "selector")
		if selector, err := parseSelector(field); err == nil && selector != nil && !selector.Empty() {
			return selector
		}
	}
	return nil
}

// parseSelector takes kubectl's string, a LabelSelector, or a map of labels. For anything else it returns nil.
func parseSelector(field any) (labels.Selector, error) {
	if text, ok := field.(string); ok {
		return labels.Parse(text)
	}
	fields, _ := field.(map[string]any)
	set := labels.Set{}
	for name, value := range fields {
		if text, ok := value.(string); ok {
			set[name] = text
		}
	}
	if len(set) == len(fields) {
		return labels.SelectorFromValidatedSet(set), nil
	}
	var typed metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &typed); err != nil {
		return nil, err
	}
	return metav1.LabelSelectorAsSelector(&typed)
}
