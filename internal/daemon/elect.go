package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/state"
)

// lease reports why it cannot be used, which the elector would keep to itself.
type lease struct {
	*resourcelock.LeaseLock
	report func(error)
}

func (l lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	if err != nil && !apierrors.IsNotFound(err) {
		l.report(err)
	}
	return record, raw, err
}

func (l lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.LeaseLock.Create(ctx, record)
	l.report(err)
	return err
}

func (l lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.LeaseLock.Update(ctx, record)
	l.report(err)
	return err
}

func (d *daemon) newLease() (lease, error) {
	// A client and a connection of its own: renewals must not queue behind a sweep.
	config := rest.CopyConfig(d.Cluster)
	config.RateLimiter = nil
	config.WrapTransport = nil
	config.Timeout = d.LeaseDuration / 3
	if config.Proxy == nil {
		config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment) // client-go shares transports that leave this unset.
	}
	client, err := coordination.NewForConfig(config)
	host, _ := os.Hostname() // The random part is what makes the identity unique.
	var trouble condition
	return lease{
		&resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: d.StateNamespace, Name: state.InstallName(d.Manager)},
			Client:     client,
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()[:8]},
		},
		func(err error) {
			switch {
			case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), errors.Is(err, context.Canceled):
				return
			case apierrors.IsForbidden(err):
				leases := schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}
				err = fmt.Errorf("%w; add the rule %s", err, cluster.Rule(leases, "get", "create", "update"))
			}
			trouble.set(d.Log, err, "the lease cannot be used", "the lease can be used again")
		},
	}, err
}

// elect leads whenever this replica holds the lease, until ctx ends.
func (d *daemon) elect(ctx context.Context) error {
	lock, err := d.newLease()
	for err == nil && ctx.Err() == nil {
		err = d.term(ctx, lock)
	}
	return err
}

// term waits for the lease, and leads until it is lost or ctx ends.
func (d *daemon) term(ctx context.Context, lock lease) error {
	// The lease is still renewed while the last writes drain, so this does not end with ctx.
	campaign, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	won := make(chan context.Context, 1)
	var leading atomic.Bool
	var elector *leaderelection.LeaderElector
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: d.LeaseDuration, RenewDeadline: d.LeaseDuration * 2 / 3, RetryPeriod: d.LeaseDuration / 15,
		// ReleaseOnCancel is not used: after a failed renewal it tries to release before it tells us to stop.
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { leading.Store(true); won <- held },
			OnStoppedLeading: func() {},
			OnNewLeader: func(identity string) {
				if identity == lock.Identity() || identity == "" {
					return
				}
				d.served.Store(true)
				d.Log.Info("standing by", "leader", identity)
				if leading.Load() && !elector.IsLeader() {
					resign() // The elector would go on trying until its deadline.
				}
			},
		},
	})
	if err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(campaign)
	}()
	select {
	case <-ctx.Done():
	case held := <-won:
		d.Log.Info("leading", "identity", lock.Identity())
		err = d.lead(ctx, held)
		if held.Err() != nil {
			d.Log.Warn("the lease was lost; writing has stopped")
		}
	}
	resign()
	<-ended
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
