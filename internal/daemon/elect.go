package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationac "k8s.io/client-go/applyconfigurations/coordination/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/state"
)

// lease reports why it cannot be used, which the elector would keep to itself, and when it was renewed.
type lease struct {
	*resourcelock.LeaseLock
	report func(error)
	clock  *leaseClock
}

func (l lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	if apierrors.IsNotFound(err) && l.applyEmpty(ctx) == nil { // Failing that, the elector tries a plain create, and that is reported.
		record, raw, err = l.LeaseLock.Get(ctx)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		l.report(err)
	}
	return record, raw, err
}

// applyEmpty creates the Lease in the one way that RBAC can keep to its name.
func (l lease) applyEmpty(ctx context.Context) error {
	empty := coordinationac.Lease(l.LeaseMeta.Name, l.LeaseMeta.Namespace).WithLabels(map[string]string{"app.kubernetes.io/name": "metadrift"})
	_, err := l.Client.Leases(l.LeaseMeta.Namespace).Apply(ctx, empty, metav1.ApplyOptions{FieldManager: "metadrift-state"})
	return err
}

func (l lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.LeaseLock.Create)
}

func (l lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.LeaseLock.Update)
}

func (l lease) write(
	ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	sent := l.clock.clock.Now()
	err := send(ctx, record)
	if err == nil && record.HolderIdentity == l.Identity() {
		l.clock.renew(sent)
	}
	l.report(err)
	return err
}

func newLease(c Config, namespace string) (lease, error) {
	config := ownConnection(c.Cluster)
	config.Timeout = c.LeaseDuration / 3
	client, err := coordination.NewForConfig(config)
	host, _ := os.Hostname() // The random part is what makes the identity unique.
	var trouble condition
	return lease{
		LeaseLock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: state.InstallName(c.Manager)},
			Client:     client,
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()[:8]},
		},
		report: func(err error) {
			switch {
			case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), errors.Is(err, context.Canceled):
				return
			case apierrors.IsForbidden(err):
				leases := schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}
				err = fmt.Errorf("%w; add the rule %s", err, cluster.Rule(leases, "get", "create", "update", "patch"))
			}
			trouble.set(c.Log, err, "the lease cannot be used", "the lease can be used again")
		},
	}, err
}

// elect leads whenever this replica holds the lease, until ctx ends.
func (d *daemon) elect(ctx context.Context) error {
	lock, err := newLease(d.config, d.store.Namespace)
	for err == nil && ctx.Err() == nil {
		lock.clock = &leaseClock{clock: clock.RealClock{}, deadline: d.config.LeaseDuration * 2 / 3}
		err = d.campaign(ctx, lock)
	}
	return err
}

// campaign waits for the lease, and leads until it is lost or ctx ends.
func (d *daemon) campaign(ctx context.Context, lock lease) error {
	log, retryPeriod := d.config.Log, d.config.LeaseDuration/15
	// The lease is still renewed while the last writes drain, so this does not end with ctx.
	campaign, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	won := make(chan context.Context, 1)
	var leading atomic.Bool
	var elector *leaderelection.LeaderElector
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: d.config.LeaseDuration, RenewDeadline: lock.clock.deadline, RetryPeriod: retryPeriod,
		// ReleaseOnCancel is not used: after a failed renewal it tries to release before it tells us to stop.
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) {
				leading.Store(true)
				won <- held
			},
			OnStoppedLeading: func() {},
			OnNewLeader: func(identity string) {
				if identity == lock.Identity() || identity == "" {
					return
				}
				d.served.Store(true)
				log.Info("standing by", "leader", identity)
				if leading.Load() && !elector.IsLeader() {
					resign() // The elector would go on trying until its deadline.
				}
			},
		},
	})
	if err != nil {
		return err
	}
	var background sync.WaitGroup
	background.Go(func() { elector.Run(campaign) })
	select {
	case <-ctx.Done():
	case held := <-won:
		background.Go(func() {
			wait.UntilWithContext(campaign, func(context.Context) {
				if lock.clock.expired() {
					resign()
				}
			}, retryPeriod)
		})
		log.Info("leading", "identity", lock.Identity())
		err = d.lead(ctx, mandate{held: held, expired: lock.clock.expired, started: time.Now()})
		if held.Err() != nil {
			log.Warn("the lease was lost; writing has stopped")
		}
	}
	resign()
	background.Wait()
	release(lock)
	return err
}

// release hands the lease over at once. If that fails it expires by itself.
func release(lock lease) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if record, _, err := lock.Get(ctx); err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		_ = lock.Update(ctx, *record)
	}
}
