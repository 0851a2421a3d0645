package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/report"
)

const (
	nameLabel     = "app.kubernetes.io/name"
	instanceLabel = "app.kubernetes.io/instance"
	helmRelease   = "meta.helm.sh/release-name"
)

type object = *unstructured.Unstructured

func kindOf(apiVersion, kind string) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(apiVersion, kind)
}

const rbac = "rbac.authorization.k8s.io/v1"

var (
	accountKind, configMapKind = kindOf("v1", "ServiceAccount"), kindOf("v1", "ConfigMap")
	namespaceKind, podKind     = kindOf("v1", "Namespace"), kindOf("v1", "Pod")
	deploymentKind, leaseKind  = kindOf("apps/v1", "Deployment"), kindOf("coordination.k8s.io/v1", "Lease")

	// installedKinds are all that any release's manifests have, in the order to delete them in.
	installedKinds = []schema.GroupVersionKind{
		deploymentKind, kindOf("batch/v1", "CronJob"), kindOf("monitoring.coreos.com/v1", "ServiceMonitor"), kindOf("v1", "Service"),
		kindOf("policy/v1", "PodDisruptionBudget"), leaseKind, configMapKind,
		kindOf(rbac, "Role"), kindOf(rbac, "ClusterRole"), kindOf(rbac, "RoleBinding"), kindOf(rbac, "ClusterRoleBinding"), accountKind,
	}
)

func describe(o object) string {
	return o.GetKind() + " " + report.ObjectName(o.GetNamespace(), o.GetName())
}

func isWorkload(o object) bool { return o.GetKind() == "Deployment" || o.GetKind() == "CronJob" }

// live reads installs in a cluster.
type live struct {
	client.Client
	// likely are the namespaces to look in, for someone who may not look in all.
	likely []string
	// partial is set once such a look has been forbidden.
	partial bool
}

func connect(ctx context.Context, access cluster.Access, likely ...string) (*live, error) {
	if _, _, err := access.Connect(ctx); err != nil { // It words a cluster that is down.
		return nil, err
	}
	config, err := access.Config()
	if err != nil {
		return nil, err
	}
	log.SetLogger(logr.Discard()) // Without one, controller-runtime prints a stack trace.
	c, err := client.New(config, client.Options{})
	likely = slices.DeleteFunc(likely, func(namespace string) bool { return namespace == "" })
	slices.Sort(likely)
	return &live{Client: c, likely: slices.Compact(likely)}, err
}

// get returns nil if the object does not exist.
func (l *live) get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (object, error) {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(kind)
	if err := l.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, o); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return o, nil
}

func (l *live) listIn(ctx context.Context, kind schema.GroupVersionKind, namespace string, option client.ListOption) ([]object, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	err := l.List(ctx, list, option, client.InNamespace(namespace))
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	var found []object
	for i := range list.Items {
		found = append(found, &list.Items[i])
	}
	return found, err
}

// list looks everywhere, or else wherever it may.
func (l *live) list(ctx context.Context, kind schema.GroupVersionKind, option client.ListOption) ([]object, error) {
	found, err := l.listIn(ctx, kind, "", option)
	if !apierrors.IsForbidden(err) {
		return found, err
	}
	l.partial = true
	for _, namespace := range l.likely {
		here, err := l.listIn(ctx, kind, namespace, option)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		found = append(found, here...)
	}
	return found, nil
}

func labelsOf(name string) client.MatchingLabels {
	return client.MatchingLabels{nameLabel: "metadrift", instanceLabel: name}
}

// namedAfter reports whether an object has a name that an install of this name gives to its kind.
func namedAfter(o object, install string) bool {
	suffix, found := strings.CutPrefix(o.GetName(), install)
	suffixes := []string{""}
	switch o.GetKind() {
	case configMapKind.Kind:
		suffixes = []string{"-state", "-policies"}
	case "Role", "RoleBinding":
		suffixes = []string{"", "-state", "-ledger"}
	}
	return found && slices.Contains(suffixes, suffix)
}

// belongsTo goes by the instance label only if that fits the name, since Argo CD puts its Application's name there.
func belongsTo(o object, install string) bool {
	instance := o.GetLabels()[instanceLabel]
	return o.GetLabels()[nameLabel] == "metadrift" && namedAfter(o, install) && (instance == install || !namedAfter(o, instance))
}

// labelled returns the objects of the installs of this name, in the order of installedKinds.
func (l *live) labelled(ctx context.Context, name string) (all []object, err error) {
	for _, kind := range installedKinds {
		found, err := l.list(ctx, kind, client.MatchingLabels{nameLabel: "metadrift"})
		if err != nil {
			return nil, fmt.Errorf("looking for the install's objects: %w", err)
		}
		all = append(all, slices.DeleteFunc(found, func(o object) bool { return !belongsTo(o, name) })...)
	}
	return all, nil
}

// homeOf returns the namespace of the install that an object is part of, or "" if that cannot be told.
// Two installs can have one name, as two tenants' do if neither chose a field manager.
func homeOf(o object, all []object) string {
	if kind := o.GetKind(); kind == "Role" || kind == "ClusterRole" {
		if i := slices.IndexFunc(all, func(other object) bool {
			return other.GetKind() == kind+"Binding" && other.GetNamespace() == o.GetNamespace() && other.GetName() == o.GetName()
		}); i >= 0 {
			o = all[i]
		}
	}
	subjects, _, _ := unstructured.NestedSlice(o.Object, "subjects")
	for _, s := range subjects {
		subject, _ := s.(map[string]any)
		if account, _ := subject["name"].(string); namedAfter(o, account) {
			namespace, _ := subject["namespace"].(string)
			return namespace
		}
	}
	return o.GetNamespace()
}

// homes returns the namespaces that these objects' installs run in. A ConfigMap or a Lease alone is no install.
func homes(all []object) (namespaces []string) {
	for _, o := range all {
		if !isWorkload(o) && !strings.HasSuffix(o.GetKind(), "RoleBinding") {
			continue
		}
		if home := homeOf(o, all); home != "" && !slices.Contains(namespaces, home) {
			namespaces = append(namespaces, home)
		}
	}
	slices.Sort(namespaces)
	return namespaces
}

// partOf returns those of the install that runs in a namespace.
func partOf(all []object, namespace string) []object {
	return slices.DeleteFunc(slices.Clone(all), func(o object) bool { return cmp.Or(homeOf(o, all), namespace) != namespace })
}

// remove deletes exactly the object that was found, and lets its dependents follow in the background.
func (l *live) remove(ctx context.Context, o object) error {
	err := l.Delete(ctx, o, client.Preconditions{UID: new(o.GetUID())}, client.PropagationPolicy("Background"))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", describe(o), err)
	}
	return nil
}
