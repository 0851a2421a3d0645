package install

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/home"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/locks"
	"github.com/metadrift/metadrift/internal/state"
)

// podsWait is how long the daemon may take to finish its writes, which need its role.
const podsWait = 40 * time.Second

// Uninstall says which install to delete, and what with it.
type Uninstall struct {
	Access   cluster.Access
	Manager  string
	ReadOnly bool
	// Namespace is where it runs. If it is "", that is looked for.
	Namespace                     string
	DeleteLedger, DeleteNamespace bool
}

// Removal is what an uninstall would delete.
type Removal struct {
	// Notes say what stays.
	Notes []string

	live            *live
	name, namespace string
	objects         []object
}

// Plan finds the install. It deletes nothing.
func (u Uninstall) Plan(ctx context.Context) (*Removal, error) {
	l, err := connect(ctx, u.Access, u.Namespace, u.Access.Namespace(), state.DefaultNamespace)
	if err != nil {
		return nil, err
	}
	r := &Removal{live: l, name: state.InstallName(u.Manager), namespace: u.Namespace}
	if u.ReadOnly {
		r.name += readOnlySuffix
	}
	labelled, err := l.labelled(ctx, r.name)
	if err != nil {
		return nil, err
	}
	if r.namespace, err = u.namespace(ctx, homes(labelled)); err != nil {
		return nil, err
	}
	if found := homes(labelled); len(found) == 0 || slices.Contains(found, r.namespace) {
		r.objects = partOf(labelled, r.namespace)
	}
	ledgers, err := u.findLedger(ctx, l, r.namespace)
	if err != nil {
		return nil, err
	}
	if u.DeleteLedger {
		r.objects = append(r.objects, ledgers...)
	} else if len(ledgers) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("The ledger stays, in namespace %s; --delete-ledger deletes it.", r.namespace))
	}
	if u.DeleteNamespace && r.namespace != "" {
		if err := r.addNamespace(ctx); err != nil {
			return nil, err
		}
	}
	if len(r.objects) == 0 {
		return nil, fmt.Errorf("no install has the field manager %q; check --field-manager, of which a tenant has its own, "+
			"and --read-only and --state-namespace", u.Manager)
	}
	r.noteLocks(ctx)
	if o, tool := findDeployed(r.objects); o != nil {
		r.Notes = append(r.Notes, fmt.Sprintf("%s has deployed it, and creates it again unless it is removed there too.", tool))
	}
	return r, refuseHelms(r.objects, "uninstall")
}

// namespace goes by the installs that have the name only if the field manager has no home that can be trusted, as a tenant has not.
// What it finds is shown before it is deleted.
func (u Uninstall) namespace(ctx context.Context, installs []string) (string, error) {
	config, err := u.Access.Config()
	if err != nil {
		return "", err
	}
	found, err := home.Find(ctx, config, home.Search{Manager: u.Manager, Named: u.Namespace, Nearby: []string{u.Access.Namespace()}})
	switch {
	case err != nil:
		return "", err
	case found.Found == home.ByName, slices.Contains(installs, found.Namespace), len(installs) == 0 && found.Found != home.Nothing:
		return found.Namespace, nil
	case len(installs) > 1:
		return "", fmt.Errorf("several installs have the field manager %q; pass --state-namespace %s", u.Manager, hint.List(installs, "or"))
	}
	return cmp.Or(installs...), nil
}

func (u Uninstall) findLedger(ctx context.Context, l *live, namespace string) ([]object, error) {
	if u.ReadOnly || namespace == "" {
		return nil, nil
	}
	found, err := l.listIn(ctx, configMapKind, namespace, client.MatchingLabels{nameLabel: "metadrift"})
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	names := ledger.Names(u.Manager)
	return slices.DeleteFunc(found, func(o object) bool { return !slices.Contains(names, o.GetName()) }), err
}

// addNamespace refuses one that we did not make, or that has anything of metadrift's which is to stay.
func (r *Removal) addNamespace(ctx context.Context) error {
	namespace, err := r.live.get(ctx, namespaceKind, "", r.namespace)
	if namespace == nil {
		return err
	}
	const keep = "leave out --delete-namespace"
	if r.namespace != state.DefaultNamespace && namespace.GetAnnotations()[createdAnnotation] == "" {
		return fmt.Errorf("metadrift did not create the namespace %s, and does not know what else is in it; %s", r.namespace, keep)
	}
	accounts, err := r.live.listIn(ctx, accountKind, r.namespace, client.MatchingLabels{nameLabel: "metadrift"})
	if err != nil {
		return err
	}
	configMaps, err := r.live.listIn(ctx, configMapKind, r.namespace, client.MatchingLabels{})
	if err != nil {
		return err
	}
	for _, o := range slices.Concat(accounts, configMaps) {
		goes := slices.ContainsFunc(r.objects, func(other object) bool { return other.GetUID() == o.GetUID() })
		switch {
		case goes || !strings.HasPrefix(o.GetName(), "metadrift"):
		case strings.HasPrefix(o.GetName(), r.name+"-ledger-") && o.GetKind() == configMapKind.Kind:
			return fmt.Errorf("the ledger would go with the namespace %s; pass --delete-ledger too, or %s", r.namespace, keep)
		default:
			return fmt.Errorf("another install uses the namespace %s, where it has %s; %s", r.namespace, describe(o), keep)
		}
	}
	r.objects = append(r.objects, namespace)
	return nil
}

func (r *Removal) noteLocks(ctx context.Context) {
	kind := locks.Kinds[0].Resource.GroupVersion().WithKind(locks.Kinds[0].Name)
	if found, _ := r.live.listIn(ctx, kind, "", client.MatchingLabels{locks.Label: r.name}); len(found) > 0 { // Not everyone may look.
		r.Notes = append(r.Notes, fmt.Sprintf("Its locks stay. To delete them, run: "+
			"kubectl delete validatingadmissionpolicy,validatingadmissionpolicybinding -l %s=%s", locks.Label, r.name))
	}
}

// Objects names what would be deleted.
func (r *Removal) Objects() (names []string) {
	for _, o := range r.objects {
		names = append(names, describe(o))
	}
	return names
}

// Delete deletes the workload first, and its role only when its Pods have stopped. It can be run again.
func (r *Removal) Delete(ctx context.Context, progress io.Writer) error {
	for _, o := range r.objects {
		if err := r.live.remove(ctx, o); err != nil {
			return err
		}
		if isWorkload(o) {
			r.awaitPods(ctx, progress)
		}
	}
	return nil
}

func (r *Removal) awaitPods(ctx context.Context, progress io.Writer) {
	said := false
	_ = wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, podsWait, true, func(ctx context.Context) (bool, error) {
		pods, err := r.live.listIn(ctx, podKind, r.namespace, labelsOf(r.name))
		if len(pods) > 0 && !said {
			said = true
			fmt.Fprintln(progress, "waiting: its Pods are finishing their writes")
		}
		return len(pods) == 0, err // Either way the rest is deleted.
	})
}
