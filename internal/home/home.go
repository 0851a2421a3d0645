// Package home finds the namespace that holds a field manager's state and ledger.
//
// It trusts what the user has named, and what only an administrator can create. It never searches all namespaces,
// since anyone may give a ConfigMap one of our names in a namespace of their own.
package home

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/state"
)

// Search is what a command knows before it asks the cluster. Only Manager is needed.
type Search struct {
	Manager string
	// Named is --state-namespace.
	Named string
	// Limit is the one namespace that the command keeps to.
	Limit string
	// Nearby are looked in last: the namespace of an object that the command names, and the context's.
	Nearby []string
}

// Found says what a home was found by.
type Found int

// From the weakest evidence to the strongest.
const (
	Nothing Found = iota // it is where a new one would go
	ByLedger
	ByState
	ByInstall
	ByName
)

// Home is a namespace, and how it was found.
type Home struct {
	Namespace string
	Found     Found
}

// guarded are the namespaces in which only an administrator can create or read a ConfigMap.
var guarded = []string{state.DefaultNamespace, metav1.NamespaceSystem}

// Find returns the home, or where a new one goes. What it may not read counts as absent.
func Find(ctx context.Context, config *rest.Config, s Search) (Home, error) {
	if s.Named != "" {
		return Home{s.Named, ByName}, nil
	}
	installed, err := installedIn(ctx, config, s.Manager)
	if installed != "" || err != nil {
		return Home{installed, ByInstall}, err
	}
	found, err := Existing(ctx, config, s)
	switch {
	case err != nil:
		return Home{}, err
	case len(found) > 0:
		return found[0], nil
	case s.Limit != "":
		return Home{Namespace: s.Limit}, nil
	}
	return newHome(ctx, config)
}

// installedIn returns the namespace of the account that the install's ClusterRoleBinding names, or "".
func installedIn(ctx context.Context, config *rest.Config, manager string) (string, error) {
	client, err := rbacv1client.NewForConfig(config)
	if err != nil {
		return "", err
	}
	name := state.InstallName(manager)
	binding, err := client.ClusterRoleBindings().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", unlessAbsent(config, err)
	}
	for _, subject := range binding.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind && subject.Name == name {
			return subject.Namespace, nil
		}
	}
	return "", nil
}

// Existing returns those of the trusted namespaces that hold a state or a ledger, the one to use first.
func Existing(ctx context.Context, config *rest.Config, s Search) ([]Home, error) {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	candidates := s.candidates()
	exists := make([]bool, len(candidates))
	var looking errgroup.Group
	for i, c := range candidates {
		names := ledger.Landmarks(s.Manager)
		if c.Found == ByState {
			names = []string{state.Name(s.Manager)}
		}
		configMaps := client.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(c.Namespace)
		looking.Go(func() (err error) {
			for _, name := range names {
				_, err = configMaps.Get(ctx, name, metav1.GetOptions{})
				if exists[i] = err == nil; !apierrors.IsNotFound(err) {
					break
				}
			}
			return unlessAbsent(config, err)
		})
	}
	err = looking.Wait()
	var found []Home
	for i, c := range candidates {
		if exists[i] {
			found = append(found, c)
		}
	}
	return found, err
}

// candidates puts a daemon in a guarded namespace first, since it writes in the limit's namespace too.
func (s Search) candidates() (all []Home) {
	add := func(found Found, namespaces ...string) {
		for _, namespace := range namespaces {
			if c := (Home{namespace, found}); namespace != "" && !slices.Contains(all, c) {
				all = append(all, c)
			}
		}
	}
	add(ByState, guarded...)
	add(ByState, s.Limit)
	add(ByLedger, s.Limit)
	add(ByLedger, guarded...)
	for _, namespace := range s.Nearby {
		add(ByState, namespace)
		add(ByLedger, namespace)
	}
	return all
}

// Places words where Find looks.
func (s Search) Places() string {
	var namespaces []string
	for _, c := range s.candidates() {
		if !slices.Contains(namespaces, c.Namespace) {
			namespaces = append(namespaces, c.Namespace)
		}
	}
	return hint.List(namespaces, "or")
}

// newHome is for a ledger with values from many namespaces, which ordinary users must not read.
func newHome(ctx context.Context, config *rest.Config) (Home, error) {
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return Home{}, err
	}
	namespace, err := client.Namespaces().Get(ctx, state.DefaultNamespace, metav1.GetOptions{})
	usable := err == nil && namespace.DeletionTimestamp == nil
	if apierrors.IsForbidden(err) { // An account may have been given its ConfigMaps, and nothing of kube-system.
		_, err = client.ConfigMaps(metav1.NamespaceSystem).Get(ctx, state.DefaultNamespace, metav1.GetOptions{})
		usable = apierrors.IsForbidden(err)
	}
	if usable {
		return Home{Namespace: state.DefaultNamespace}, nil
	}
	return Home{Namespace: metav1.NamespaceSystem}, unlessAbsent(config, err)
}

func unlessAbsent(config *rest.Config, err error) error {
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	if cluster.IsConnectionError(err) {
		return cluster.ExplainConnection(config.Host, err)
	}
	return fmt.Errorf("looking for the state and the ledger: %w", err)
}
