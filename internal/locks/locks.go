// Package locks makes the admission policies that stop a locked key being removed, and compares them with a cluster's.
//
// It never writes them: whoever may write an admission policy can stop every write in the cluster.
package locks

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// Label is on each object, with the name of the install that it is for.
const Label = "metadrift.dev/lock-of"

const (
	policyKind  = "ValidatingAdmissionPolicy"
	bindingKind = "ValidatingAdmissionPolicyBinding"
)

// Kinds are those that Check lists.
var Kinds = []cluster.Kind{
	{Resource: admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies"), Name: policyKind},
	{Resource: admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicybindings"), Name: bindingKind},
}

// Options say whose locks to make.
type Options struct {
	Revision *revision.Revision
	Catalog  *cluster.Catalog
	Scope    revision.Scope
	// Namespace is where the install runs. Its ServiceAccount may remove any key, and so may the users in Allow.
	Namespace string
	Allow     []string
}

// Set is one revision's locks.
type Set struct {
	// Install is the value of Label.
	Install string
	// Notes say where a lock differs from its policy.
	Notes []string

	namespace, account string
	// exactUsers says that the users were given, so that Check compares them.
	exactUsers bool
	locks      []lock
}

type lock struct {
	policy    string
	admission admissionv1.ValidatingAdmissionPolicy
	binding   admissionv1.ValidatingAdmissionPolicyBinding
}

// Any reports whether a revision has a lock.
func Any(revision *revision.Revision) bool {
	return slices.ContainsFunc(revision.Set.Policies(), func(p *policies.Policy) bool { return p.Lock(nil) != nil })
}

// Make returns the locks that it could make, even with an error.
func Make(o Options) (*Set, error) {
	s := &Set{Install: state.InstallName(o.Revision.Settings.Manager), namespace: o.Namespace, exactUsers: len(o.Allow) > 0}
	s.account = "system:serviceaccount:" + o.Namespace + ":" + s.Install
	vars := o.Revision.Settings.With(policies.Settings{Vars: o.Scope.Vars}).Vars
	var errs []error
	for _, p := range o.Revision.Set.Policies() {
		l := p.Lock(vars)
		if l == nil {
			continue
		}
		where := fmt.Sprintf("%s: policy %q", p.Position(), p.Name())
		rules, err := resourceRules(p, l, o.Catalog)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", where, err))
		}
		if len(rules) > 0 {
			s.locks = append(s.locks, s.newLock(p.Name(), l, rules, o))
		}
		for _, note := range l.Notes {
			s.Notes = append(s.Notes, where+": "+note)
		}
	}
	return s, errors.Join(errs...)
}

func resourceRules(p *policies.Policy, l *policies.Lock, catalog *cluster.Catalog) (rules []admissionv1.NamedRuleWithOperations, err error) {
	var kinds []cluster.Kind
	for _, name := range p.Kinds() {
		found, _, kindErr := catalog.ExpandOrGuess(name)
		if kindErr != nil && (!p.Optional() || !errors.Is(kindErr, cluster.ErrNoSuchKind)) {
			err = fmt.Errorf("%w, or write it as Kind.group", kindErr)
		}
		kinds = append(kinds, found...)
	}
	for _, kind := range kinds {
		if kind.Resource.Group == admissionv1.GroupName && strings.Contains(kind.Resource.Resource, "admissionpolic") {
			err = fmt.Errorf("no lock can cover %s, since the server exempts admission policies from admission; give it a policy without a lock", kind)
			continue
		}
		// A write to a subresource, such as nodes/status, can change labels too.
		resources := []string{kind.Resource.Resource, kind.Resource.Resource + "/*"}
		if kind.Resource.Resource == "*" {
			resources = resources[1:] // The server takes nothing beside */*.
		}
		version := "*"
		if l.ReadsWhole && kind.Resource.Version != "" {
			version = kind.Resource.Version // The server converts the other versions to it.
		}
		rules = append(rules, admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule: admissionv1.Rule{
				APIGroups: []string{kind.Resource.Group}, APIVersions: []string{version}, Scope: new(admissionv1.AllScopes),
				Resources: resources,
			},
		}})
	}
	return rules, err
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

// A kubelet that finds its Node there already may remove these, and does not start if it cannot.
const kubeletsOwn = `"system:nodes" in request.userInfo.?groups.orValue([]) && request.kind.kind == "Node" &&
  key in ["annotation volumes.kubernetes.io/controller-managed-attach-detach", "annotation alpha.kubernetes.io/provided-node-ip"]`

func (s *Set) newLock(policy string, l *policies.Lock, rules []admissionv1.NamedRuleWithOperations, o Options) lock {
	readable := notInAName.ReplaceAllString(strings.ToLower(policy), "-")
	meta := metav1.ObjectMeta{
		Name:   fmt.Sprintf("%s-lock-%.40s-%.3x", s.Install, readable, sha256.Sum256([]byte(policy))),
		Labels: map[string]string{"app.kubernetes.io/name": "metadrift", Label: s.Install},
	}
	var users []string
	for _, user := range slices.Concat([]string{s.account}, slices.Sorted(slices.Values(o.Allow))) {
		users = append(users, strconv.QuoteToASCII(user))
	}
	passes := "size(variables.locked) == 0 || !variables.applies"
	if o.Scope.Namespace != "" {
		passes += " || variables.isNamespace || variables.namespaceName != " + strconv.QuoteToASCII(o.Scope.Namespace)
	}
	spec := admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(admissionv1.Ignore),
		MatchConstraints: &admissionv1.MatchResources{
			ResourceRules: rules, MatchPolicy: new(admissionv1.Equivalent),
			NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
		},
		MatchConditions: []admissionv1.MatchCondition{
			{Name: "not-being-deleted", Expression: "!has(oldObject.metadata.deletionTimestamp)"},
			{Name: usersCondition, Expression: "!(request.userInfo.username in [" + strings.Join(users, ", ") + "])"},
		},
		Validations: []admissionv1.Validation{{
			Expression: passes, Reason: new(metav1.StatusReasonForbidden),
			Message: fmt.Sprintf("this removes a key that the metadrift policy %s locks", policy),
			// The server drops a message that is too long.
			MessageExpression: `"user " + request.userInfo.username + " removes " +
  (size(variables.locked) > 10 ? variables.locked[0] + " and " + string(size(variables.locked) - 1) + " more keys" : variables.locked.join(", ")) +
  ` + strconv.QuoteToASCII(fmt.Sprintf(", which the metadrift policy %s locks", policy)),
		}},
	}
	for _, v := range l.Variables {
		spec.Variables = append(spec.Variables, admissionv1.Variable{Name: v.Name, Expression: v.Expression})
	}
	spec.Variables = append(spec.Variables, admissionv1.Variable{Name: "locked", Expression: "variables.removed.filter(key, !(" + kubeletsOwn + "))"})
	action := admissionv1.Warn
	if l.Deny {
		action = admissionv1.Deny
	}
	version := admissionv1.SchemeGroupVersion.String()
	return lock{
		policy:    policy,
		admission: admissionv1.ValidatingAdmissionPolicy{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: policyKind}, ObjectMeta: meta, Spec: spec},
		binding: admissionv1.ValidatingAdmissionPolicyBinding{
			TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: bindingKind}, ObjectMeta: meta,
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{action, admissionv1.Audit},
			},
		},
	}
}

// YAML returns the objects to apply.
func (s *Set) YAML() ([]byte, error) {
	var documents []string
	for _, l := range s.locks {
		admission, err := yaml.Marshal(l.admission)
		if err != nil {
			return nil, err
		}
		binding, err := yaml.Marshal(l.binding)
		if err != nil {
			return nil, err
		}
		documents = append(documents, strings.TrimSuffix(string(admission), "status: {}\n"), string(binding))
	}
	return []byte(strings.Join(documents, "---\n")), nil
}
