package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/home"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/internal/status"
)

const (
	// mostInstalls bounds the work that someone who plants look-alikes can cause.
	mostInstalls = 200
	statesAtOnce = 8
)

// trace is a kind of object that shows an install, and what its name has after the install's.
type trace struct {
	resource schema.GroupVersionResource
	suffix   string
}

// A daemon that was started by hand has only its state, and a CronJob has none until it is paused.
var traces = []trace{
	{schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, state.NameSuffix},
	{schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}, ""},
	{schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "cronjobs"}, ""},
}

// Others lists the installs that the user can see, but for the daemon's own. It searches all namespaces, where anyone
// can plant a look-alike, so its result must never decide which state a command obeys or writes.
func (d Daemon) Others(ctx context.Context) status.Others {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	config, err := d.stateConfig()
	if err != nil {
		return status.Others{Unlisted: "other installs cannot be listed: " + err.Error()}
	}
	own, _ := d.Home(ctx, d.Manager) // If it is not known, every install is another.
	found, err := findInstalls(ctx, config, d.StateNamespace, own.Namespace, d.Scope.Namespace, d.Access.ContextNamespace())
	others := status.Others{Installs: slices.DeleteFunc(found, func(i status.Install) bool {
		return own.Found >= home.ByState && i.Manager == state.ManagerOf(state.InstallName(d.Manager)) && i.Namespace == own.Namespace
	})}
	switch {
	case apierrors.IsForbidden(err):
		others.Unlisted = "you may not list installs in all namespaces, so there may be others"
	case err != nil:
		others.Unlisted = "other installs cannot be listed: " + err.Error()
	case len(others.Installs) > mostInstalls:
		others.Unlisted = hint.Count(len(others.Installs)-mostInstalls, "more install") + " left out"
	}
	others.Installs = others.Installs[:min(len(others.Installs), mostInstalls)]
	var reading errgroup.Group
	reading.SetLimit(statesAtOnce)
	for i := range others.Installs {
		reading.Go(func() error {
			d.readInstall(ctx, config, &others.Installs[i])
			return nil
		})
	}
	_ = reading.Wait() // Each install has its own error.
	return others
}

// findInstalls looks in the nearby namespaces if it may not look in all. With an error it returns what it did find.
func findInstalls(ctx context.Context, config *rest.Config, nearby ...string) (all []status.Install, err error) {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	slices.Sort(nearby)
	nearby = slices.DeleteFunc(slices.Compact(nearby), func(namespace string) bool { return namespace == "" })
	type result struct {
		installs []status.Install
		err      error
	}
	for _, r := range Each(traces, func(t trace) (r result) {
		if r.installs, r.err = t.find(ctx, client, metav1.NamespaceAll); apierrors.IsForbidden(r.err) {
			for _, namespace := range nearby {
				found, _ := t.find(ctx, client, namespace) // The first error already says that there may be more.
				r.installs = append(r.installs, found...)
			}
		}
		return r
	}) {
		all, err = append(all, r.installs...), cmp.Or(err, r.err)
	}
	order := func(a, b status.Install) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Manager, b.Manager))
	}
	slices.SortFunc(all, order)
	return slices.CompactFunc(all, func(a, b status.Install) bool { return order(a, b) == 0 }), err
}

func (t trace) find(ctx context.Context, client metadata.Interface, namespace string) (found []status.Install, err error) {
	list, err := client.Resource(t.resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=metadrift"})
	if err != nil {
		return nil, err
	}
	for _, o := range list.Items {
		if name, fits := strings.CutSuffix(o.Name, t.suffix); fits && state.ManagerOf(name) != "" {
			found = append(found, status.Install{Manager: state.ManagerOf(name), Namespace: o.Namespace})
		}
	}
	return found, nil
}

func (m *Member) readInstall(ctx context.Context, config *rest.Config, i *status.Install) {
	s := status.Status{Context: m.Name, Namespace: i.Namespace, Name: state.Name(i.Manager)}
	store, err := state.NewStore(config, i.Namespace, i.Manager, "get")
	if err == nil {
		s.State, err = store.Read(ctx)
	}
	if err == nil {
		s.NoLeaderSince = m.Presence(ctx, store, s.State).NoLeaderSince
	}
	s = s.Judged(time.Now())
	switch i.Pauses = s.Pauses; {
	case err == nil:
		i.Status = &s
	case apierrors.IsForbidden(err):
		i.Error = "you may not read its state"
	case !apierrors.IsNotFound(err):
		i.Error = err.Error()
	}
}

// NoStateError means that no daemon has saved anything where a field manager's would.
type NoStateError struct {
	// Installed says that there is an install, whose daemon has yet to start.
	Installed bool
	error
}

func (e *NoStateError) Unwrap() error { return e.error }

// Answered reports whether a cluster is worth asking for its Others after a command has ended with err, which may be nil.
func Answered(err error) bool {
	return err == nil || errors.As(err, new(*NoStateError)) || apierrors.IsForbidden(err)
}

// notFound tells a cluster with no daemon from one whose daemon the user may not see, which home.Find does not.
func (d Daemon) notFound(ctx context.Context, config *rest.Config) error {
	const elsewhere = "pass the daemon's --state-namespace and --field-manager"
	missing := fmt.Sprintf("the ConfigMap %s was not found in %s", state.Name(d.Manager), d.Search(d.Manager).Places())
	usual, err := state.NewStore(config, state.DefaultNamespace, d.Manager, "get")
	if err == nil {
		_, err = usual.Read(ctx)
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%s, or may not be read; %s (%w)", missing, elsewhere, err)
	}
	return &NoStateError{error: fmt.Errorf("no daemon has started with the field manager %s: %s; metadrift install starts one, or %s",
		d.Manager, missing, elsewhere)}
}

// notStarted explains the error of a state that is not where the install or the user says.
func (d Daemon) notStarted(ctx context.Context, store *state.Store, err error) error {
	if found, _ := d.Home(ctx, d.Manager); found.Found == home.ByInstall { // The store was made from it.
		return &NoStateError{true, fmt.Errorf("metadrift is installed in namespace %s, but no daemon has started there yet (%w); "+
			"status --wait 2m waits for one, and kubectl get pods -n %[1]s shows what keeps it; a CronJob has no status", store.Namespace, err)}
	}
	return &NoStateError{error: fmt.Errorf("no daemon has started with the field manager %s in namespace %s (%w); "+
		"status --wait 2m waits for one that is starting; otherwise check --state-namespace and --field-manager", d.Manager, store.Namespace, err)}
}
