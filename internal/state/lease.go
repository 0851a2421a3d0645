package state

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// Presence is what the Lease and the state say of a daemon.
type Presence struct {
	// Leads says that a replica holds the Lease.
	Leads bool
	// NoLeaderSince is when the Lease was last held, if it has lapsed.
	NoLeaderSince time.Time
	// MayRun is false only if no daemon is known, or its Lease has lapsed.
	MayRun bool
}

// Presence goes by the state alone if the Lease is not in use, or cannot be read.
func (s *Store) Presence(ctx context.Context, config *rest.Config, current State, now time.Time) Presence {
	byState := Presence{MayRun: current.Revision != nil || current.LastSweep != nil || current.Source != Source{}}
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return byState
	}
	lease, err := client.Leases(s.Namespace).Get(ctx, InstallName(s.Manager), metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil {
		return byState
	}
	expires := lease.Spec.RenewTime.Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second)
	lapsed := expires.Add(15 * time.Second) // for a handover, and for clocks that differ
	switch {
	case now.Before(lapsed):
		return Presence{Leads: now.Before(expires) && ptr.Deref(lease.Spec.HolderIdentity, "") != "", MayRun: true}
	case current.LastSweep != nil && current.LastSweep.Time.After(lapsed): // a daemon without an election
		return byState
	}
	return Presence{NoLeaderSince: lease.Spec.RenewTime.Time}
}
