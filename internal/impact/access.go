package impact

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/metadrift/metadrift/policies"
)

// admission has what the configurations of webhooks, admission policies and their bindings select by.
type admission struct {
	Webhooks []webhook `json:"webhooks"`
	Spec     struct {
		MatchConstraints *admissionv1.MatchResources `json:"matchConstraints"`
		MatchResources   *admissionv1.MatchResources `json:"matchResources"`
	} `json:"spec"`
}

// hooks gives a policy or a binding the form of a webhook.
func (a admission) hooks() []webhook {
	match, field := a.Spec.MatchConstraints, "matchConstraints"
	if match == nil {
		match, field = a.Spec.MatchResources, "matchResources"
	}
	if match == nil {
		return a.Webhooks
	}
	w := webhook{Name: field, NamespaceSelector: match.NamespaceSelector, ObjectSelector: match.ObjectSelector}
	for _, r := range match.ResourceRules {
		w.Rules = append(w.Rules, r.RuleWithOperations)
	}
	if len(w.Rules) == 0 { // A binding then covers whatever its policy does.
		w.Rules = []admissionv1.RuleWithOperations{{Rule: admissionv1.Rule{APIGroups: []string{"*"}, Resources: []string{"*"}}}}
	}
	return []webhook{w}
}

// webhook has the fields that both kinds share.
type webhook struct {
	Name              string                           `json:"name"`
	Rules             []admissionv1.RuleWithOperations `json:"rules"`
	NamespaceSelector *metav1.LabelSelector            `json:"namespaceSelector"`
	ObjectSelector    *metav1.LabelSelector            `json:"objectSelector"`
}

// sees reports whether a webhook is called for a resource of the core group, or for a subresource of it.
func (w webhook) sees(resource string) bool {
	return slices.ContainsFunc(w.Rules, func(r admissionv1.RuleWithOperations) bool {
		return (slices.Contains(r.APIGroups, "") || slices.Contains(r.APIGroups, "*")) && slices.ContainsFunc(r.Resources, func(pattern string) bool {
			name, _, _ := strings.Cut(pattern, "/")
			return name == "*" || name == resource
		})
	})
}

var admissionPods = typed(func(o *policies.Object, body admission) (matchers []matcher) {
	for _, w := range body.hooks() {
		if w.sees("pods") {
			matchers = append(matchers, newMatcher(o, w.Name+" objectSelector", compile(w.ObjectSelector), eitherWay).inNamespaces(w.NamespaceSelector))
		}
	}
	return matchers
})

var admissionNamespaces = typed(func(o *policies.Object, body admission) (matchers []matcher) {
	for _, w := range body.hooks() {
		matchers = append(matchers, newMatcher(o, w.Name+" namespaceSelector", compile(w.NamespaceSelector), eitherWay))
		if w.sees("namespaces") {
			matchers = append(matchers, newMatcher(o, w.Name+" objectSelector", compile(w.ObjectSelector), eitherWay))
		}
	}
	return matchers
})

// aggregation is for a ClusterRole that takes its rules from those that it selects.
var aggregation = typed(func(o *policies.Object, role rbacv1.ClusterRole) (matchers []matcher) {
	if role.AggregationRule == nil {
		return nil
	}
	m := matcher{Selector: Selector{Kind: o.Kind, Name: o.Name, Via: "aggregationRule"}, harms: eitherWay}
	var selectors []labels.Selector
	for _, s := range role.AggregationRule.ClusterRoleSelectors {
		selectors = append(selectors, compile(&s))
	}
	m.matches = func(name string, l map[string]string) bool {
		return name != m.Name && slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(l)) })
	}
	return []matcher{m}
})
