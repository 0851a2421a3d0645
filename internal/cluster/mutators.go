package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/policies"
)

// Mutators are the rules of the cluster's mutating webhooks and admission policies.
type Mutators struct {
	rules []admissionv1.RuleWithOperations
	// Unknown, if set, is why they could not be read. Every resource then counts as covered.
	Unknown error
}

// MutatorQueries returns what Mutators are read from.
func MutatorQueries(catalog *Catalog) ([]Query, error) {
	webhooks := catalog.Resolve("MutatingWebhookConfiguration." + admissionv1.GroupName)
	admissionPolicies := catalog.Resolve("MutatingAdmissionPolicy." + admissionv1.GroupName)
	queries := []Query{{Kind: webhooks.Kind, Whole: true}}
	if errors.Is(admissionPolicies.Err, ErrNoSuchKind) {
		return queries, webhooks.Err
	}
	return append(queries, Query{Kind: admissionPolicies.Kind, Whole: true}), errors.Join(webhooks.Err, admissionPolicies.Err)
}

// Mutators returns the rules as they were at since, or later. A timeout of 0 waits as long as any read does.
func (r *Reads) Mutators(ctx context.Context, catalog *Catalog, since time.Time, timeout time.Duration) (m Mutators) {
	queries, err := MutatorQueries(catalog)
	if err != nil {
		return Mutators{Unknown: err}
	}
	for _, q := range queries {
		got := Digest[[]admissionv1.RuleWithOperations]{"mutators", q, addRules, timeout}.Get(ctx, r, since)
		m.rules, m.Unknown = append(m.rules, got.Value...), errors.Join(m.Unknown, got.Err)
	}
	return m
}

func addRules(rules *[]admissionv1.RuleWithOperations, o *policies.Object) error {
	// The fields of both kinds, which are the same in every version.
	var config struct {
		Webhooks []struct {
			Rules []admissionv1.RuleWithOperations `json:"rules"`
		} `json:"webhooks"`
		Spec struct {
			MatchConstraints struct {
				ResourceRules []admissionv1.RuleWithOperations `json:"resourceRules"`
			} `json:"matchConstraints"`
		} `json:"spec"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Body, &config); err != nil {
		return err
	}
	*rules = append(*rules, config.Spec.MatchConstraints.ResourceRules...)
	for _, webhook := range config.Webhooks {
		*rules = append(*rules, webhook.Rules...)
	}
	return nil
}

// Cover reports whether an update of the resource may be mutated. Selectors and
// versions are ignored: a label that we write can be what makes a selector match.
func (m Mutators) Cover(resource schema.GroupResource) bool {
	return m.Unknown != nil || slices.ContainsFunc(m.rules, func(r admissionv1.RuleWithOperations) bool {
		return (slices.Contains(r.Operations, admissionv1.Update) || slices.Contains(r.Operations, admissionv1.OperationAll)) &&
			(slices.Contains(r.APIGroups, resource.Group) || slices.Contains(r.APIGroups, "*")) &&
			slices.ContainsFunc(r.Resources, func(pattern string) bool {
				name := strings.TrimSuffix(pattern, "/*")
				return name == "*" || name == resource.Resource
			})
	})
}
