package sandbox

import (
	"context"
	"fmt"
	"math/rand/v2"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
)

// As returns the credentials of a ServiceAccount.
func (a Actor) As(namespace, account string) *rest.Config {
	a.t.Helper()
	accounts := a.Client.CoreV1().ServiceAccounts(namespace)
	token, err := accounts.CreateToken(context.Background(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	Must(a.t, err)
	config := rest.CopyConfig(a.Config)
	config.BearerToken = token.Status.Token
	return config
}

// Account returns the credentials of a new account with these RBAC rules, a YAML list:
// in one namespace, or everywhere if that is "".
func (a Actor) Account(namespace, rules string) *rest.Config {
	a.t.Helper()
	name := fmt.Sprintf("account-%x", rand.Uint64())
	role := "Role"
	home := namespace
	if namespace == "" {
		role, home = "ClusterRole", "default"
	}
	a.Create(fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s, namespace: %[4]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[2]s, metadata: {name: %[1]s, namespace: %[3]q}, rules: %[5]s}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[2]sBinding, metadata: {name: %[1]s, namespace: %[3]q},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[2]s, name: %[1]s},
 subjects: [{kind: ServiceAccount, name: %[1]s, namespace: %[4]s}]}`,
		name, role, namespace, home, rules))
	var parsed []rbacv1.PolicyRule
	Must(a.t, yaml.Unmarshal([]byte(rules), &parsed))
	for _, r := range parsed[:min(len(parsed), 1)] {
		access := authorizationv1.ResourceAttributes{Namespace: namespace, Verb: r.Verbs[0],
			Group: r.APIGroups[0], Resource: r.Resources[0]}
		a.AwaitAccess(home, name, access, true)
	}
	return a.As(home, name)
}

// AwaitAccess waits until the authorizer, which lags behind RBAC objects, allows or denies a ServiceAccount something.
func (a Actor) AwaitAccess(namespace, account string, access authorizationv1.ResourceAttributes, allowed bool) {
	a.t.Helper()
	Eventually(a.t, "RBAC takes effect", func() bool {
		review, err := a.Client.AuthorizationV1().SubjectAccessReviews().Create(context.Background(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + namespace + ":" + account, ResourceAttributes: &access,
			},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed == allowed
	})
}
