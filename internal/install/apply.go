package install

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/fluxcd/pkg/ssa"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/state"
)

const installManager = "metadrift-install"

// Apply installs, or upgrades, and says on out what becomes of each object. It then deletes those of the install's
// objects that are no longer needed. replaceSource lets it give an install another source.
func (i *Install) Apply(ctx context.Context, out io.Writer, replaceSource bool) error {
	objects, err := ssautils.ReadObjects(bytes.NewReader(i.YAML))
	if err != nil {
		return err
	}
	// The Namespace is created if it is missing, and otherwise left as it is.
	objects = slices.DeleteFunc(objects, func(o object) bool { return o.GetKind() == namespaceKind.Kind || isDaemons(o) })
	l, err := connect(ctx, i.Member.Access, i.Namespace, i.Tenant, state.DefaultNamespace)
	if err != nil {
		return err
	}
	existing, err := i.checkCollisions(ctx, l, objects, replaceSource)
	if err != nil {
		return err
	}
	if err := i.ensureNamespace(ctx, l, out); err != nil {
		return err
	}
	if err := i.takeOverLedger(ctx, out); err != nil {
		return err
	}
	if i.Mode == Daemon && i.client != nil {
		if err := i.beginState(ctx); err != nil {
			return err
		}
	}
	// Neither Force nor Cleanup is set: the one deletes an object that it cannot update, and the other takes over others' fields.
	manager := ssa.NewResourceManager(l, nil, ssa.Owner{Field: installManager, Group: "metadrift.dev"})
	for _, o := range objects {
		if err := l.takeOverFromKubectl(ctx, o, existing); err != nil {
			return err
		}
		entry, err := manager.Apply(ctx, o, ssa.ApplyOptions{})
		if apierrors.IsForbidden(err) {
			err = fmt.Errorf("%w; whoever installs must be able to create it, and hold every permission that its role grants", err)
		}
		if err != nil {
			return err
		}
		fmt.Fprintln(out, describe(o), entry.Action)
		if lost := losses(existing, o); len(lost) > 0 {
			fmt.Fprintln(out, "  it no longer has", report.Line(hint.List(lost, "or")))
		}
	}
	for _, o := range existing {
		if isDaemons(o) || slices.ContainsFunc(objects, func(wanted object) bool { return describe(wanted) == describe(o) }) {
			continue
		}
		if err := l.remove(ctx, o); err != nil {
			return err
		}
		fmt.Fprintln(out, describe(o), "deleted")
	}
	return nil
}

func (i *Install) ensureNamespace(ctx context.Context, l *live, out io.Writer) error {
	if found, err := l.get(ctx, namespaceKind, "", i.Namespace); found != nil || apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return err
	}
	if i.OmitNamespace || i.Namespace == i.Tenant {
		return fmt.Errorf("the namespace %s does not exist; check its name, or create it", i.Namespace)
	}
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(namespaceKind)
	o.SetName(i.Namespace)
	o.SetLabels(map[string]string{"pod-security.kubernetes.io/enforce": "restricted"})
	o.SetAnnotations(map[string]string{keepAnnotation: "disabled", createdAnnotation: "true"})
	if err := l.Create(ctx, o, client.FieldOwner(installManager)); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	fmt.Fprintln(out, describe(o), ssa.CreatedAction)
	return nil
}

// createdAnnotation marks a Namespace that uninstall may delete, as it may the default one.
const createdAnnotation = "metadrift.dev/created-by-install"

// takeOverFromKubectl makes the fields that kubectl apply gave a workload ours, so that those which are no longer wanted go.
func (l *live) takeOverFromKubectl(ctx context.Context, o object, existing []object) error {
	i := slices.IndexFunc(existing, func(found object) bool { return isWorkload(found) && describe(found) == describe(o) })
	if i < 0 {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error { // A controller may be updating its status.
		found, err := l.get(ctx, o.GroupVersionKind(), o.GetNamespace(), o.GetName())
		if found == nil {
			return err
		}
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(found, sets.New("kubectl-client-side-apply"), installManager)
		if patch == nil {
			return err
		}
		return l.Patch(ctx, found, client.RawPatch(types.JSONPatchType, patch))
	})
}

// checkKinds fails before anything is written if the cluster lacks a kind, as it does a ServiceMonitor without the Prometheus Operator.
func (l *live) checkKinds(objects []object) error {
	for _, o := range objects {
		kind := o.GroupVersionKind()
		if _, err := l.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
			return fmt.Errorf("the cluster has no kind %s; install its CRD first, or leave out the flag that asks for it", kind.GroupKind())
		}
	}
	return nil
}
