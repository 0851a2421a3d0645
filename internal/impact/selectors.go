package impact

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/metadrift/metadrift/policies"
)

// harm says when it matters that a selector matches differently.
type harm int

const (
	never harm = iota
	byStopping
	byStoppingWithPods  // on the Node
	byStoppingWithClaim // that a Pod on the Node uses
	byLeavingNode       // on which it has a Pod, which it then deletes
	byAdopting          // one too many
	byChangingLevel     // of Pod Security
	eitherWay
)

// matcher is a selector, compiled.
type matcher struct {
	Selector
	matches func(name string, labels map[string]string) bool
	harms   harm
	// controller is set with byAdopting.
	controller *controller
	// These two, if set, keep it to some namespaces.
	namespace  string
	namespaces labels.Selector
	// claim is set with byStoppingWithClaim, as namespace/name.
	claim string
	// partOf, if set, is the workload that selects in its place.
	partOf string
}

type extractor func(*policies.Object) ([]matcher, error)

// typed makes an extractor of a function on the part of an object that it needs.
func typed[T any](extract func(o *policies.Object, body T) []matcher) extractor {
	return func(o *policies.Object) ([]matcher, error) {
		var body T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Body, &body); err != nil {
			return nil, fmt.Errorf("%s is malformed: %w", o.Name, err)
		}
		return extract(o, body), nil
	}
}

type withSpec[T any] struct {
	Spec T `json:"spec"`
}

// compile gives a nil selector, and one that the server would not have accepted, no match.
func compile(s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

func newMatcher(o *policies.Object, via string, s labels.Selector, harms harm) matcher {
	return matcher{
		Selector: Selector{o.Kind, o.Namespace, o.Name, via},
		matches:  func(_ string, l map[string]string) bool { return s.Matches(labels.Set(l)) },
		harms:    harms,
	}
}

func podsBeside(o *policies.Object, via string, s labels.Selector, harms harm) matcher {
	m := newMatcher(o, via, s, harms)
	m.namespace = o.Namespace
	return m
}

// podSelector is for the kinds whose spec.selector chooses Pods.
func podSelector(harms harm) extractor {
	return func(o *policies.Object) ([]matcher, error) {
		if s := selectorOf(o); s != nil {
			return []matcher{podsBeside(o, "selector", s, harms)}, nil
		}
		return nil, nil
	}
}

// adopter is for the controllers that take over whatever they select and nobody controls.
func adopter(o *policies.Object) ([]matcher, error) {
	c := newController(o)
	if c.selector == nil {
		return nil, nil
	}
	m := podsBeside(o, "selector", c.selector, byAdopting)
	m.controller = c
	if o.Kind == "StatefulSet" { // It takes only the Pods that are named after it.
		selects, prefix := m.matches, o.Name+"-"
		m.matches = func(name string, l map[string]string) bool {
			return strings.HasPrefix(name, prefix) && selects(name, l)
		}
	}
	return []matcher{m}, nil
}

type networkPolicy = withSpec[networkingv1.NetworkPolicySpec]

func peers(spec networkingv1.NetworkPolicySpec) map[string]networkingv1.NetworkPolicyPeer {
	all := map[string]networkingv1.NetworkPolicyPeer{}
	for i, rule := range spec.Ingress {
		for j, peer := range rule.From {
			all[fmt.Sprintf("ingress[%d].from[%d]", i, j)] = peer
		}
	}
	for i, rule := range spec.Egress {
		for j, peer := range rule.To {
			all[fmt.Sprintf("egress[%d].to[%d]", i, j)] = peer
		}
	}
	return all
}

// inNamespaces has a matcher look in the namespaces that a selector chooses. A nil selector chooses all.
func (m matcher) inNamespaces(s *metav1.LabelSelector) matcher {
	m.namespace = ""
	if s != nil && !compile(s).Empty() {
		m.namespaces = compile(s)
	}
	return m
}

var networkPolicyPods = typed(func(o *policies.Object, body networkPolicy) []matcher {
	matchers := []matcher{podsBeside(o, "podSelector", compile(&body.Spec.PodSelector), eitherWay)}
	all := peers(body.Spec)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		m := podsBeside(o, path+".podSelector", compile(all[path].PodSelector), eitherWay)
		if namespaces := all[path].NamespaceSelector; namespaces != nil {
			m = m.inNamespaces(namespaces)
		}
		matchers = append(matchers, m)
	}
	return matchers
})

var networkPolicyNamespaces = typed(func(o *policies.Object, body networkPolicy) (matchers []matcher) {
	all := peers(body.Spec)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		matchers = append(matchers, newMatcher(o, path+".namespaceSelector", compile(all[path].NamespaceSelector), eitherWay))
	}
	return matchers
})

type workload struct {
	Template    withSpec[podPlacement] `json:"template"`
	JobTemplate *withSpec[workload]    `json:"jobTemplate"`
}

type podPlacement struct {
	NodeSelector map[string]string   `json:"nodeSelector"`
	Affinity     *corev1.Affinity    `json:"affinity"`
	Tolerations  []corev1.Toleration `json:"tolerations"`
}

func (p podPlacement) affinity() nodeaffinity.RequiredNodeAffinity {
	return nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: corev1.PodSpec{NodeSelector: p.NodeSelector, Affinity: p.Affinity}})
}

var placement = typed(func(o *policies.Object, body withSpec[workload]) []matcher {
	m := matcher{Selector: Selector{o.Kind, o.Namespace, o.Name, "nodeSelector"}, harms: byStoppingWithPods}
	if o.Kind == "DaemonSet" {
		m.harms = byLeavingNode
	}
	for _, owner := range o.OwnerReferences {
		if madeBy[owner.Kind] == o.Kind {
			m.partOf = Selector{Kind: owner.Kind, Namespace: o.Namespace, Name: owner.Name}.Ref()
			m.matches = func(string, map[string]string) bool { return true }
			return []matcher{m}
		}
	}
	spec := body.Spec.Template.Spec
	if body.Spec.JobTemplate != nil {
		spec = body.Spec.JobTemplate.Spec.Template.Spec
	}
	switch hasAffinity := spec.Affinity != nil && spec.Affinity.NodeAffinity != nil; {
	case hasAffinity && len(spec.NodeSelector) > 0:
		m.Via = "nodeSelector and nodeAffinity"
	case hasAffinity:
		m.Via = "nodeAffinity"
	case len(spec.NodeSelector) == 0:
		return nil
	}
	required := spec.affinity()
	m.matches = func(name string, labels map[string]string) bool {
		fits, err := required.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
		return fits && err == nil
	}
	return []matcher{m}
})

var volumePlacement = typed(func(o *policies.Object, body withSpec[corev1.PersistentVolumeSpec]) []matcher {
	spec := body.Spec
	if spec.NodeAffinity == nil || spec.NodeAffinity.Required == nil {
		return nil
	}
	m := matcher{Selector: Selector{Kind: o.Kind, Name: o.Name, Via: "nodeAffinity"}}
	switch {
	case spec.ClaimRef == nil:
	case spec.Local != nil || spec.HostPath != nil: // No other Node has its data.
		m.harms = byStopping
	default:
		m.harms, m.claim = byStoppingWithClaim, spec.ClaimRef.Namespace+"/"+spec.ClaimRef.Name
	}
	required := nodeaffinity.NewLazyErrorNodeSelector(spec.NodeAffinity.Required)
	m.matches = func(name string, labels map[string]string) bool {
		fits, _ := required.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}) // A bad term matches nothing.
		return fits
	}
	return []matcher{m}
})

// podSecurity has a matcher for each level and version that a Namespace has, or is about to have.
func podSecurity(c Change) (matchers []matcher) {
	for _, mode := range []string{"enforce", "audit", "warn", "enforce-version", "audit-version", "warn-version"} {
		label := "pod-security.kubernetes.io/" + mode
		for _, level := range []string{c.Object.Labels[label], c.After[label]} {
			m := matcher{Selector: Selector{Kind: "PodSecurity", Name: mode + "=" + level, Via: label}}
			m.matches = func(_ string, labels map[string]string) bool { return level != "" && labels[label] == level }
			if strings.HasPrefix(mode, "enforce") {
				m.harms = byChangingLevel
			}
			matchers = append(matchers, m)
		}
	}
	return matchers
}
