package cmstore

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

var server *sandbox.Cluster

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m, &server)) }

// setup is the ConfigMaps a and b of a new namespace, behind a proxy.
type setup struct {
	t     *testing.T
	set   Set
	proxy *sandbox.Proxy
	now   *clocktesting.FakeClock
}

func newSetup(t *testing.T) *setup {
	actor := server.Actor(t)
	namespace, proxy := actor.Namespace(), actor.Proxy(server.Config)
	proxy.Config.QPS = -1
	client, err := corev1client.NewForConfig(proxy.Config)
	sandbox.Must(t, err)
	return &setup{t, Set{
		Client: client, Names: []string{"a", "b"}, FieldManager: "test",
		Namespace: func(context.Context) (string, error) { return namespace, nil },
		Explain:   func(err error, _ string) error { return err },
	}, proxy, clocktesting.NewFakeClock(time.Now())}
}

var errDamaged = errors.New("damaged")

func (s *setup) open() *Store {
	return New(s.set, func(m *corev1.ConfigMap) error {
		if strings.Contains(text(m), "!") {
			return errDamaged
		}
		return nil
	}, s.now)
}

func text(m *corev1.ConfigMap) string {
	if m == nil {
		return ""
	}
	return m.Data["text"]
}

func add(ctx context.Context, store *Store, i int, more string) error {
	return store.Change(ctx, func(t *Turn) error {
		return t.Put(ctx, i, corev1.ConfigMap{Data: map[string]string{"text": text(store.Seen()[i]) + more}})
	})
}

func (s *setup) has(i int, want string) {
	s.t.Helper()
	if m, err := s.set.Get(s.t.Context(), i); err != nil || text(m) != want {
		s.t.Fatalf("%s has %q, %v; want %q", s.set.Names[i], text(m), err, want)
	}
}

func (s *setup) sent(want int) {
	s.t.Helper()
	if got := s.proxy.Requests(); len(got) != want {
		s.t.Fatalf("sent %q, want %d requests", got, want)
	}
	s.proxy.Reset()
}

func (s *setup) refuse(method string) {
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return r.Method == method && sandbox.Refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
	})
}

func TestNoWriteIsLostAmongProcesses(t *testing.T) {
	for _, mayPatch := range []bool{true, false} {
		s := newSetup(t)
		s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			return !mayPatch && r.Method == http.MethodPatch && sandbox.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
		})
		var writing sync.WaitGroup
		for range 3 {
			store := s.open()
			sandbox.Must(t, store.Read(t.Context(), s.now.Now())) // So each thinks that it is the one to create it.
			for range 5 {
				writing.Go(func() {
					if err := add(t.Context(), store, 0, "x"); err != nil {
						t.Error(err)
					}
				})
			}
		}
		writing.Wait()
		s.has(0, strings.Repeat("x", 15))
	}
}

func TestWhatIsKnownCostsNoRequest(t *testing.T) {
	s := newSetup(t)
	store, ctx := s.open(), t.Context()
	sandbox.Must(t, errors.Join(store.Read(ctx, s.now.Now()), store.Read(ctx, s.now.Now())))
	s.sent(2)
	sandbox.Must(t, errors.Join(add(ctx, store, 0, "x"), add(ctx, store, 0, "")))
	s.sent(2) // One of them creates it.
	s.now.Step(time.Second)
	sandbox.Must(t, store.Read(ctx, s.now.Now()))
	s.sent(2)
}

func TestAConfigMapThatWasDeletedIsMadeAgain(t *testing.T) {
	s := newSetup(t)
	store, ctx := s.open(), t.Context()
	sandbox.Must(t, add(ctx, store, 0, "x"))
	sandbox.Must(t, s.set.Client.ConfigMaps(store.Seen()[0].Namespace).Delete(ctx, "a", metav1.DeleteOptions{}))
	sandbox.Must(t, add(ctx, store, 0, "y"))
	s.has(0, "y")
}

func TestDamageStopsEveryWriteAndLeavesWhatWasSeen(t *testing.T) {
	s := newSetup(t)
	store, vandal, ctx := s.open(), s.open(), t.Context()
	sandbox.Must(t, errors.Join(add(ctx, store, 0, "x"), add(ctx, vandal, 0, "y"), add(ctx, vandal, 1, "!")))
	s.now.Step(time.Second)
	for _, err := range []error{store.Read(ctx, s.now.Now()), add(ctx, store, 0, "z"), store.Err()} {
		if !errors.Is(err, errDamaged) {
			t.Fatalf("got %v", err)
		}
	}
	s.has(0, "xy")
	if got := text(store.Seen()[0]); got != "x" {
		t.Fatalf("it took in %q from a read that failed", got)
	}
}

func TestItRestsAfterAFailure(t *testing.T) {
	s := newSetup(t)
	store, ctx := s.open(), t.Context()
	s.refuse(http.MethodGet)
	if first, again := store.Read(ctx, s.now.Now()), store.Read(ctx, s.now.Now()); first == nil || again == nil {
		t.Fatal("a read worked")
	}
	s.sent(1)
	s.refuse(http.MethodPut)
	s.now.Step(leastRest)
	sandbox.Must(t, errors.Join(store.Read(ctx, s.now.Now()), store.Err()))

	t.Log("a write that fails holds up no read, and no read hides it")
	failed := add(ctx, store, 0, "x")
	s.now.Step(time.Second)
	sandbox.Must(t, store.Read(ctx, s.now.Now()))
	if failed == nil || !errors.Is(store.Resting(), failed) {
		t.Fatalf("got %v, then %v", failed, store.Resting())
	}
	s.proxy.Intercept(nil)
	sandbox.Must(t, errors.Join(add(ctx, store, 0, "x"), store.Err(), store.Resting()))
}

func TestAChangeThatIsGivenUpFailsButIsNotTheStoresFailure(t *testing.T) {
	store := newSetup(t).open()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := store.Change(ctx, func(t *Turn) error {
		cancel()
		return t.Put(ctx, 0, Versioned(1))
	})
	if !errors.Is(err, context.Canceled) || store.Err() != nil {
		t.Fatalf("got %v, then %v", err, store.Err())
	}
}

func TestASetMovesOnlyToWhereThereIsNone(t *testing.T) {
	from, to, ctx := newSetup(t), newSetup(t), t.Context()
	sandbox.Must(t, errors.Join(add(ctx, from.open(), 0, "x"), add(ctx, from.open(), 1, "!"), from.set.MoveTo(ctx, to.set)))
	to.has(1, "!")
	from.has(1, "")
	sandbox.Must(t, add(ctx, from.open(), 0, "y"))
	if err := from.set.MoveTo(ctx, to.set); !errors.Is(err, ErrOccupied) {
		t.Fatalf("got %v", err)
	}
	from.has(0, "y")
	to.has(0, "x")
}
