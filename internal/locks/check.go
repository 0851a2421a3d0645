package locks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/client-go/rest"
)

const usersCondition = "not-allowed-to"

// Check returns a line for each lock that is missing from the cluster, is stale there, or is left over.
// Unless Options.Allow names some, it accepts whichever users the administrator has allowed besides our own.
func (s *Set) Check(ctx context.Context, config *rest.Config) (problems []string, err error) {
	admissions, bindings, err := s.list(ctx, config)
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w; run metadrift install again, or grant list on validatingadmissionpolicies and their bindings", err)
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("locks need Kubernetes 1.30 or later: %w", err)
	case err != nil:
		return nil, err
	}
	for _, l := range s.locks {
		admission, hasPolicy := admissions[l.admission.Name]
		binding, hasBinding := bindings[l.binding.Name]
		switch {
		case !hasPolicy || !hasBinding:
			problems = append(problems, fmt.Sprintf("the lock of policy %s is missing; apply the output of metadrift locks", l.policy))
		case !slices.ContainsFunc(admission.MatchConditions, s.allowsInstall):
			problems = append(problems, fmt.Sprintf("the lock of policy %s is stale, since it is not for the install in namespace %s; "+
				"apply the output of metadrift locks --state-namespace %[2]s", l.policy, s.namespace))
		case !s.sameSpec(l.admission.Spec, admission) || !equality.Semantic.DeepEqual(l.binding.Spec, binding):
			problems = append(problems, fmt.Sprintf("the lock of policy %s is stale; apply the output of metadrift locks again", l.policy))
		}
		delete(admissions, l.admission.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(admissions)) {
		problems = append(problems, "a lock is stale, since no policy asks for it any more; run: "+
			"kubectl delete validatingadmissionpolicy,validatingadmissionpolicybinding "+name)
	}
	return problems, nil
}

func (s *Set) allowsInstall(c admissionv1.MatchCondition) bool {
	return c.Name == usersCondition && strings.Contains(c.Expression, strconv.QuoteToASCII(s.account))
}

func (s *Set) sameSpec(want, live admissionv1.ValidatingAdmissionPolicySpec) bool {
	live.MatchConditions = slices.Clone(live.MatchConditions)
	for i, c := range live.MatchConditions {
		if s.allowsInstall(c) && i < len(want.MatchConditions) && !s.exactUsers {
			live.MatchConditions[i] = want.MatchConditions[i]
		}
	}
	return equality.Semantic.DeepEqual(want, live)
}

func (s *Set) list(ctx context.Context, config *rest.Config) (
	map[string]admissionv1.ValidatingAdmissionPolicySpec, map[string]admissionv1.ValidatingAdmissionPolicyBindingSpec, error,
) {
	client, err := admissionclient.NewForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	ours := metav1.ListOptions{LabelSelector: Label + "=" + s.Install}
	admissionList, err := client.ValidatingAdmissionPolicies().List(ctx, ours)
	if err != nil {
		return nil, nil, err
	}
	bindingList, err := client.ValidatingAdmissionPolicyBindings().List(ctx, ours)
	if err != nil {
		return nil, nil, err
	}
	admissions, bindings := map[string]admissionv1.ValidatingAdmissionPolicySpec{}, map[string]admissionv1.ValidatingAdmissionPolicyBindingSpec{}
	for _, item := range admissionList.Items {
		admissions[item.Name] = item.Spec
	}
	for _, item := range bindingList.Items {
		bindings[item.Name] = item.Spec
	}
	return admissions, bindings, nil
}
