package plan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/metadrift/metadrift/policies"
)

// matcher is one way in which an object selects others.
type matcher struct {
	via     string
	matches func(*policies.Object) bool
}

type (
	labelsOf  func(namespace string) map[string]string
	extractor func(*policies.Object, labelsOf) ([]matcher, error)
)

// selectors has, for each core kind that is selected by label, the kinds that select it.
var selectors = map[string]map[string]extractor{
	"Pod": {
		"Service":                         mapSelector,
		"ReplicationController":           mapSelector,
		"NetworkPolicy.networking.k8s.io": networkPolicyPods,
		"PodDisruptionBudget.policy":      labelSelector,
		"Deployment.apps":                 labelSelector,
		"ReplicaSet.apps":                 labelSelector,
		"StatefulSet.apps":                labelSelector,
		"DaemonSet.apps":                  labelSelector,
		"Job.batch":                       labelSelector,
	},
	"Node": {
		"Deployment.apps": placement, "ReplicaSet.apps": placement, "StatefulSet.apps": placement, "DaemonSet.apps": placement,
		"Job.batch": placement, "CronJob.batch": placement, "ReplicationController": placement,
	},
	"Namespace": {
		"NetworkPolicy.networking.k8s.io":                             networkPolicyNamespaces,
		"MutatingWebhookConfiguration.admissionregistration.k8s.io":   webhooks,
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io": webhooks,
	},
}

// typed makes an extractor of a function on the part of an object that it needs.
func typed[T any](extract func(o *policies.Object, body T, namespace labelsOf) []matcher) extractor {
	return func(o *policies.Object, namespace labelsOf) ([]matcher, error) {
		var body T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Body, &body); err != nil {
			return nil, fmt.Errorf("%s is malformed: %w", o.Name, err)
		}
		return extract(o, body, namespace), nil
	}
}

type withSpec[T any] struct {
	Spec T `json:"spec"`
}

type withSelector[T any] struct {
	Selector T `json:"selector"`
}

// compile gives a nil selector, and one that the server would not have accepted, no match.
func compile(s *metav1.LabelSelector) func(map[string]string) bool {
	selector, err := metav1.LabelSelectorAsSelector(s)
	return func(l map[string]string) bool { return err == nil && selector.Matches(labels.Set(l)) }
}

func podsBeside(o *policies.Object, via string, s *metav1.LabelSelector) matcher {
	matches := compile(s)
	return matcher{via, func(pod *policies.Object) bool { return pod.Namespace == o.Namespace && matches(pod.Labels) }}
}

var mapSelector = typed(func(o *policies.Object, body withSpec[withSelector[map[string]string]], _ labelsOf) []matcher {
	return []matcher{podsBeside(o, "selector", &metav1.LabelSelector{MatchLabels: body.Spec.Selector})}
})

var labelSelector = typed(func(o *policies.Object, body withSpec[withSelector[*metav1.LabelSelector]], _ labelsOf) []matcher {
	return []matcher{podsBeside(o, "selector", body.Spec.Selector)}
})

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

var networkPolicyPods = typed(func(o *policies.Object, body networkPolicy, namespace labelsOf) []matcher {
	matchers := []matcher{podsBeside(o, "podSelector", &body.Spec.PodSelector)}
	for path, peer := range peers(body.Spec) {
		m := podsBeside(o, path+".podSelector", peer.PodSelector)
		if pods, namespaces := compile(peer.PodSelector), compile(peer.NamespaceSelector); peer.NamespaceSelector != nil {
			m.matches = func(pod *policies.Object) bool { return pods(pod.Labels) && namespaces(namespace(pod.Namespace)) }
		}
		matchers = append(matchers, m)
	}
	return matchers
})

func byLabels(via string, s *metav1.LabelSelector) matcher {
	matches := compile(s)
	return matcher{via, func(o *policies.Object) bool { return matches(o.Labels) }}
}

var networkPolicyNamespaces = typed(func(_ *policies.Object, body networkPolicy, _ labelsOf) (matchers []matcher) {
	for path, peer := range peers(body.Spec) {
		matchers = append(matchers, byLabels(path+".namespaceSelector", peer.NamespaceSelector))
	}
	return matchers
})

type webhookConfiguration struct {
	Webhooks []struct {
		Name              string                `json:"name"`
		NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	} `json:"webhooks"`
}

var webhooks = typed(func(_ *policies.Object, body webhookConfiguration, _ labelsOf) (matchers []matcher) {
	for _, w := range body.Webhooks {
		matchers = append(matchers, byLabels(w.Name+" namespaceSelector", w.NamespaceSelector))
	}
	return matchers
})

type workload struct {
	Template    withSpec[corev1.PodSpec] `json:"template"`
	JobTemplate *withSpec[workload]      `json:"jobTemplate"`
}

var placement = typed(func(o *policies.Object, body withSpec[workload], _ labelsOf) []matcher {
	if slices.ContainsFunc(o.OwnerReferences, func(r metav1.OwnerReference) bool { return r.Kind == "Deployment" || r.Kind == "CronJob" }) {
		return nil // Its owner says the same.
	}
	spec, via := body.Spec.Template.Spec, "nodeSelector"
	if body.Spec.JobTemplate != nil {
		spec = body.Spec.JobTemplate.Spec.Template.Spec
	}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		via = "nodeAffinity"
		if len(spec.NodeSelector) > 0 {
			via = "nodeSelector and nodeAffinity"
		}
	}
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: spec})
	return []matcher{{via, func(node *policies.Object) bool {
		fits, err := required.Match(&corev1.Node{ObjectMeta: node.ObjectMeta})
		return fits && err == nil
	}}}
})
