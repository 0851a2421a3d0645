package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/metadrift/metadrift/internal/locks"
)

func (t *term) ledgerIsOn() bool {
	b := t.reconciler.Binding()
	return b != nil && b.Revision.Settings.Ledger
}

// keepLedger does the ledger's work that no write waits for, and checks the locks after each sweep.
// It ends with a last flush, so ctx should last until the last write has ended.
func (t *term) keepLedger(ctx context.Context) {
	var entriesTrouble, valuesTrouble condition
	reportEntries := func(err error) {
		entriesTrouble.set(t.log, err, "the ledger cannot be used, so overwrites and removals are blocked", "the ledger can be used again")
	}
	reportValues := func(err error) {
		valuesTrouble.set(t.log, err, "the preserved values cannot be read or stored, so a restart would lose the newest",
			"the preserved values are stored again")
	}
	var flushing sync.WaitGroup
	defer flushing.Wait()
	defer t.metrics.staleLocks.Set(0)
	flushing.Go(func() { reportEntries(t.ledger.KeepFlushing(ctx)) })
	flushing.Go(func() { reportValues(t.ledger.Preserved().KeepFlushing(ctx)) })
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	var lockProblems []string
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			if t.ledgerIsOn() {
				reportEntries(t.ledger.Err())
				reportValues(t.ledger.Preserved().Err())
			}
		case <-t.swept:
			t.ledger.VoidUnused(time.Now())
			lockProblems = t.checkLocks(ctx, lockProblems)
			if t.ledgerIsOn() && !t.config.DryRun {
				_ = t.ledger.Tidy(ctx) // The next tick reports it.
				t.reconciler.ExpirePreserved(ctx, t.reconciler.Binding())
			}
		}
	}
}

// checkLocks reports those that are missing or stale, and logs the problems that are new. It never writes a lock.
func (t *term) checkLocks(ctx context.Context, logged []string) (problems []string) {
	b := t.reconciler.Binding()
	if b == nil || b.Scope.Namespace != "" { // A tenant's Role cannot list them.
		return nil
	}
	wanted := locks.Any(b.Revision)
	if hadLocks := t.wanted().locks != nil || len(t.state.current().Locks) > 0; !wanted && !hadLocks {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	set, err := locks.Make(locks.Options{Revision: b.Revision, Catalog: b.Catalog, Scope: b.Scope, Namespace: t.store.Namespace})
	if err == nil {
		problems, err = set.Check(bounded, t.config.Cluster)
	}
	if ctx.Err() != nil {
		return logged
	}
	if err != nil && wanted {
		problems = []string{"the locks cannot be checked: " + err.Error()}
	}
	for _, problem := range without(problems, logged) {
		t.log.Warn("a lock is not as the policies say", "problem", problem)
	}
	t.metrics.staleLocks.Set(float64(len(problems)))
	t.want(func(p *published) { p.locks = new(problems[:min(len(problems), errorsInStatus)]) })
	return problems
}
