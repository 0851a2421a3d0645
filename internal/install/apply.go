package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"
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
	objects, err := readObjects(i.YAML)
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
	for _, o := range objects {
		if err := l.takeOverFromKubectl(ctx, o, existing); err != nil {
			return err
		}
		outcome, err := l.apply(ctx, o)
		if apierrors.IsForbidden(err) {
			err = fmt.Errorf("%w; whoever installs must be able to create it, and hold every permission that its role grants", err)
		}
		if err != nil {
			return err
		}
		fmt.Fprintln(out, describe(o), outcome)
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

func readObjects(manifests []byte) (objects []object, err error) {
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests)); ; {
		var o object
		switch err := decoder.Decode(&o); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case o != nil: // A document may be only a comment.
			objects = append(objects, o)
		}
	}
}

// apply returns what became of the object, in kubectl's words.
func (l *live) apply(ctx context.Context, o object) (outcome string, err error) {
	before, err := l.get(ctx, o.GroupVersionKind(), o.GetNamespace(), o.GetName())
	after := o.DeepCopy()
	if err == nil {
		err = l.Apply(ctx, client.ApplyConfigurationFromUnstructured(after), client.FieldOwner(installManager), client.ForceOwnership)
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("applying %s: %w", describe(o), err)
	case before == nil:
		return "created", nil
	case equality.Semantic.DeepEqual(declared(before), declared(after)):
		return "unchanged", nil
	}
	return "configured", nil
}

// declared returns the part of an object that a manifest can set, since a controller may change the rest at any time.
func declared(o object) map[string]any {
	fields := maps.Clone(o.Object)
	fields["metadata"] = []map[string]string{o.GetLabels(), o.GetAnnotations()}
	delete(fields, "status")
	return fields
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
	fmt.Fprintln(out, describe(o), "created")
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
