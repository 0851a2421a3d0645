package daemon

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/reconcile"
)

// ledgerKeeper does the ledger's work that no write waits for.
type ledgerKeeper struct {
	ledger  *ledger.Ledger
	inForce func() *reconcile.Binding
	clock   clock.WithTicker
	log     *slog.Logger
	dryRun  bool
	swept   signal
	trouble condition
}

func (k *ledgerKeeper) isOn() bool {
	b := k.inForce()
	return b != nil && b.Revision.Settings.Ledger
}

// run ends with a last flush, so ctx should last until the last write has ended.
func (k *ledgerKeeper) run(ctx context.Context) {
	var flushing sync.WaitGroup
	defer flushing.Wait()
	flushing.Go(func() { k.report(k.ledger.KeepFlushing(ctx)) })
	tick := k.clock.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C():
			if k.isOn() {
				k.report(k.ledger.Err())
			}
		case <-k.swept:
			k.ledger.VoidUnused(k.clock.Now())
			if k.isOn() && !k.dryRun {
				_ = k.ledger.Tidy(ctx) // The next tick reports it.
			}
		}
	}
}

func (k *ledgerKeeper) report(err error) {
	k.trouble.set(k.log, err, "the ledger cannot be used, so overwrites and removals are blocked", "the ledger can be used again")
}

// ledgerStatus is for the metrics.
type ledgerStatus struct {
	failing bool
	used    float64
}

func (k *ledgerKeeper) status() ledgerStatus {
	if !k.isOn() {
		return ledgerStatus{}
	}
	return ledgerStatus{failing: k.ledger.Err() != nil, used: k.ledger.Usage().Used}
}
