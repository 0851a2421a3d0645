package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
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

// Name is the name of a field manager's ConfigMap.
func Name(manager string) string { return InstallName(manager) + "-state" }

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
		state, err := decode(m)
		if text, ok := m.Data[pausesKey]; ok && json.Unmarshal([]byte(text), &Pauses{}) != nil {
			return err
		}
		state.Pauses = state.Pauses.At(time.Now()).with(n, paused)
		pauses = state.Pauses
		if err != nil && m.Data != nil {
			err = pauses.encode(m)
		} else {
			err = cmp.Or(err, state.encode(m))
		}
		m.Data[unconfirmedKey] = rand.Text()
		return err
	})
	return pauses, err
}

// RequestPoll asks the leader to poll the source. Source.Polled has the request, or a later one, once it has.
func (s *Store) RequestPoll(ctx context.Context) (request string, err error) {
	request = rand.Text()
	return request, s.modify(ctx, func(m *corev1.ConfigMap) error {
		if len(m.Data) == 0 {
			m.Data = map[string]string{versionKey: strconv.Itoa(formatVersion)}
		}
		m.Data[pollKey] = request
		return nil
	})
}

func (s *Store) modify(ctx context.Context, change func(*corev1.ConfigMap) error) error {
	client := s.client.ConfigMaps(s.Namespace)
	backoff := retry.DefaultRetry
	backoff.Steps = 10
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return s.explain(retry.OnError(backoff, raced, func() error {
		m, err := client.Get(ctx, s.Name, metav1.GetOptions{})
		missing := apierrors.IsNotFound(err)
		if missing {
			m = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name}}
		} else if err != nil {
			return err
		}
		before := m.DeepCopy()
		err = change(m)
		switch {
		case err != nil:
		case missing:
			_, err = client.Create(ctx, m, metav1.CreateOptions{FieldManager: stateManager})
		case !reflect.DeepEqual(before, m):
			_, err = client.Update(ctx, m, metav1.UpdateOptions{FieldManager: stateManager})
		}
		return err
	}))
}

const stateManager = "metadrift-state"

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
