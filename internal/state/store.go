package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/cmstore"
)

var (
	plainManager = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?$`)
	notInAName   = regexp.MustCompile(`[^a-z0-9]+`)
)

// DefaultNamespace is where an install goes unless another is named.
const DefaultNamespace = "metadrift"

// InstallName is the name of a field manager's Lease and Deployment. No two managers share one.
func InstallName(manager string) string {
	switch {
	case manager == drift.DefaultManager:
		return manager
	case plainManager.MatchString(manager):
		return "metadrift-" + manager
	}
	return fmt.Sprintf("metadrift-%.20s-%.4x", notInAName.ReplaceAllString(strings.ToLower(manager), "-"), sha256.Sum256([]byte(manager)))
}

// ManagerOf returns a field manager whose install has this name, or "". Where the name has a hash in the place of
// its field manager, that is a stand-in, which leads to the same state and Lease.
func ManagerOf(installName string) string {
	if manager := strings.TrimPrefix(installName, "metadrift-"); InstallName(manager) == installName {
		return manager
	}
	return ""
}

// NameSuffix is what the ConfigMap's name has after the install's.
const NameSuffix = "-state"

// Name is the name of a field manager's ConfigMap.
func Name(manager string) string { return InstallName(manager) + NameSuffix }

// Store reads and writes one state ConfigMap.
type Store struct {
	Namespace, Name string
	Manager         string
	verbs           []string // that its user needs
	client          corev1client.ConfigMapsGetter
	host            string
}

// NewStore returns the store of a field manager. If it is forbidden, its errors ask for these verbs.
func NewStore(config *rest.Config, namespace, manager string, verbs ...string) (*Store, error) {
	client, err := corev1client.NewForConfig(config)
	return &Store{Namespace: namespace, Name: Name(manager), Manager: manager, verbs: verbs, client: client, host: config.Host}, err
}

// Read returns the state. Unless its error is an AccessError, the pauses are set even with one.
func (s *Store) Read(ctx context.Context) (State, error) {
	m, err := s.client.ConfigMaps(s.Namespace).Get(ctx, s.Name, metav1.GetOptions{})
	if err != nil {
		return State{}, &AccessError{s.explain(err)}
	}
	return decode(m)
}

// AccessError is a ConfigMap that could not be fetched, as opposed to one that could not be understood.
type AccessError struct{ error }

func (e *AccessError) Unwrap() error { return e.error }

// Update changes the state, and creates it if it must. State that cannot be read is never overwritten.
func (s *Store) Update(ctx context.Context, change func(*State)) error {
	return s.change(ctx, func(state *State) error {
		change(state)
		return nil
	})
}

func (s *Store) change(ctx context.Context, change func(*State) error) error {
	return s.modify(ctx, func(m *corev1.ConfigMap) error {
		state, err := decode(m)
		if err != nil {
			return err
		}
		if err := change(&state); err != nil {
			return err
		}
		return state.encode(m)
	})
}

// SetPause starts or ends a pause, and returns the pauses that are then in force.
// It works whatever is wrong with the rest of the state, and leaves that as it is.
func (s *Store) SetPause(ctx context.Context, n Note, paused bool) (pauses Pauses, err error) {
	err = s.modify(ctx, func(m *corev1.ConfigMap) error {
		before, err := decodePauses(m)
		if err != nil {
			return err
		}
		begin(m)
		m.Data[unconfirmedKey] = rand.Text()
		pauses = before.At(time.Now()).with(n, paused)
		return pauses.encode(m)
	})
	return pauses, err
}

// RequestPoll asks the leader to poll the source. Source.Polled has the request, or a later one, once it has.
func (s *Store) RequestPoll(ctx context.Context) (request string, err error) {
	request = rand.Text()
	return request, s.modify(ctx, func(m *corev1.ConfigMap) error {
		begin(m)
		m.Data[pollKey] = request
		return nil
	})
}

// modify has a cmstore.Store of its own for each call, so it starts from what the server has, and waits for no call that hangs.
func (s *Store) modify(ctx context.Context, change func(*corev1.ConfigMap) error) error {
	set := cmstore.Set{
		Client: s.client, Names: []string{s.Name}, FieldManager: "metadrift-state",
		Namespace: func(context.Context) (string, error) { return s.Namespace, nil },
		Explain:   func(err error, _ string) error { return s.explain(err) },
	}
	store := cmstore.New(set, func(*corev1.ConfigMap) error { return nil }, clock.RealClock{}) // Each change decodes what it needs.
	return store.Change(ctx, func(t *cmstore.Turn) error {
		m := cmp.Or(store.Seen()[0].DeepCopy(), &corev1.ConfigMap{})
		if err := change(m); err != nil {
			return err
		}
		return t.Put(ctx, 0, *m)
	})
}

func (s *Store) explain(err error) error {
	var status apierrors.APIStatus
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; the state needs the ConfigMap %s/%s and the rule %s", err, s.Namespace, s.Name,
			cluster.Rule(schema.GroupResource{Resource: "configmaps"}, s.verbs...))
	case cluster.IsConnectionError(err):
		return cluster.ExplainConnection(s.host, err)
	case errors.As(err, &status):
		return fmt.Errorf("the state in namespace %s: %w", s.Namespace, err)
	}
	return err
}
