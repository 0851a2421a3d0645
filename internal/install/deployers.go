package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/state"
)

// gitOpsTool returns the one that deploys an object, or "".
func gitOpsTool(o object) string {
	byArgo := slices.ContainsFunc(o.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(e.Manager, "argocd-") })
	instance := o.GetLabels()[instanceLabel]
	switch {
	case o.GetLabels()["kustomize.toolkit.fluxcd.io/name"] != "", o.GetLabels()["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux"
	case byArgo, o.GetAnnotations()["argocd.argoproj.io/tracking-id"] != "", instance != "" && !namedAfter(o, instance):
		return "Argo CD"
	}
	return ""
}

// isDaemons reports whether an object is a state or a Lease, which the daemon makes and no deployment tool is to own.
func isDaemons(o object) bool {
	return o.GetKind() == leaseKind.Kind || o.GetKind() == configMapKind.Kind && strings.HasSuffix(o.GetName(), "-state")
}

// findDeployed returns the first of an install's objects that Flux or Argo CD deploys, with that tool.
func findDeployed(objects []object) (_ object, tool string) {
	for _, o := range objects {
		if tool := gitOpsTool(o); tool != "" && !isDaemons(o) {
			return o, tool
		}
	}
	return nil, ""
}

func refuseHelms(objects []object, command string) error {
	for _, o := range objects {
		if release := o.GetAnnotations()[helmRelease]; release != "" && !isDaemons(o) {
			return fmt.Errorf("%s belongs to the Helm release %q; use helm %s", describe(o), release, command)
		}
	}
	return nil
}

// beginState lets pause and status find the daemon before it has started.
func (i *Install) beginState(ctx context.Context) error {
	store, err := state.NewStore(i.client.Config(), i.Namespace, i.revision.Settings.Manager, "get", "create", "update")
	if err != nil {
		return err
	}
	if _, err := store.Read(ctx); !apierrors.IsNotFound(err) {
		return nil
	}
	return store.Update(ctx, func(*state.State) {})
}

// stateIsDeployed reports whether the state came from manifests, and is not yet marked to be kept.
// Their tool would delete it, with the pauses, on seeing manifests that lack it.
func (in *installer) stateIsDeployed(ctx context.Context) bool {
	if in.Mode != Daemon || in.client == nil {
		return false
	}
	live, _ := in.client.Get(ctx, cluster.Query{Kind: in.catalog.Resolve("ConfigMap").Kind, Namespace: in.Namespace}, in.StateName)
	return live != nil && live.Labels[instanceLabel] != "" && live.Annotations[keepAnnotation] == ""
}
