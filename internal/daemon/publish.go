package daemon

import (
	"cmp"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

const (
	observeEvery = 250 * time.Millisecond
	// saveWait is how long repairs wait for the state to be saved. A hanging webhook for ConfigMaps must not stop them.
	saveWait = 2 * time.Second
	// checkState is how often the state is compared with what it should be, in case someone deleted or restored it.
	checkState = 15 * time.Second
)

// wantedState is the part of the state that the leader keeps. What is nil is not known yet, and stays as the last leader left it.
type wantedState struct {
	revision  *state.Saved
	lastSweep *state.Sweep
	held      *[]state.Held
	locks     *[]string
	observed  state.Observed // begins as the last leader's
	failures  state.Failures // likewise
	written   []string       // kinds that may carry keys of ours
	clean     []string       // kinds that no longer do
}

func (w wantedState) applyTo(s *state.State) {
	s.Revision, s.LastSweep, s.Observed = cmp.Or(w.revision, s.Revision), cmp.Or(w.lastSweep, s.LastSweep), w.observed
	s.Failures = w.failures
	s.Held, s.Locks = *cmp.Or(w.held, &s.Held), *cmp.Or(w.locks, &s.Locks)
	kinds := slices.Concat(without(s.Kinds, w.clean), w.written)
	slices.Sort(kinds)
	if kinds = slices.Compact(kinds); !slices.Equal(kinds, s.Kinds) {
		s.Kinds = kinds
	}
}

func without(list, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(unwanted, s) })
}

// published is what the other loops share with keepState.
type published struct {
	mu sync.Mutex
	wantedState
	findingsAt time.Time // zero until the first sweep
	waitingAt  time.Time
	settledAt  time.Time // when the last save began that worked, or was refused
}

// want changes the state that is wanted, and returns it.
func (t *term) want(change func(*published)) wantedState {
	t.published.mu.Lock()
	defer t.published.mu.Unlock()
	change(&t.published)
	return t.published.wantedState
}

func (t *term) wanted() wantedState { return t.want(func(*published) {}) }

// intendedState returns the state as it is once all is saved.
func (t *term) intendedState() state.State {
	intended := t.state.current().State
	t.wanted().applyTo(&intended)
	return intended
}

// save changes the state that is wanted, and waits until that is saved, is refused, or has taken saveWait.
func (t *term) save(ctx context.Context, change func(*published)) {
	if before := t.wanted(); reflect.DeepEqual(before, t.want(change)) {
		return
	}
	asked := time.Now()
	t.state.changed.send()
	await(ctx, saveWait, func() (settled bool) {
		t.want(func(p *published) { settled = p.settledAt.After(asked) })
		return settled
	})
}

// saveRevision saves the revision of a binding that is about to come into force, and the kinds that it writes to.
func (t *term) saveRevision(ctx context.Context, b *revision.Binding, isNew, counted bool) {
	r, packed := b.Revision, t.wanted().revision
	if isNew {
		rendered, err := r.Set.YAML()
		if err == nil {
			packed, err = state.NewSaved(r.ID, r.Source, rendered)
		}
		if err != nil {
			t.log.Error("the revision cannot be saved", "error", err)
			packed = &state.Saved{ID: r.ID, Source: r.Source, TooLarge: true} // Its id still keeps the next leader from going back.
		}
	}
	var written []string
	for _, target := range b.Targets {
		if slices.ContainsFunc(target.Rules.Policies(), (*policies.Policy).Writes) {
			written = append(written, target.Kind.String())
		}
	}
	t.save(ctx, func(p *published) {
		p.revision = new(*packed)
		p.revision.Counted, p.clean, p.written = counted, without(p.clean, written), slices.Concat(without(p.written, written), written)
	})
}

// saveSweep saves a summary, and forgets the kinds that have no key of ours left.
func (t *term) saveSweep(ctx context.Context, clean []string, summary *state.Sweep) {
	t.save(ctx, func(p *published) {
		t.observe(p, true)
		p.lastSweep, p.clean, p.written = summary, clean, without(p.written, clean)
	})
}

// keepState keeps the ConfigMap as the leader wants it, and answers the commands that write to it.
// A failure is reported and tried again, and repairs go on.
func (t *term) keepState(ctx context.Context) {
	defer t.metrics.stateUnsaved.Store(false)
	tick := time.NewTicker(observeEvery)
	defer tick.Stop()
	retries := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Cap: checkState, Steps: math.MaxInt}
	backoff, saved := retries, new(t.wanted()) // nil after a failure
	var retryAt, checkedAt time.Time
	var saveTrouble, pauseTrouble, approvalTrouble condition
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.state.changed:
			retryAt = time.Time{}
			t.confirmPauses(ctx, &pauseTrouble)
			t.answerApproval(ctx, &approvalTrouble)
		case <-tick.C:
		}
		now := time.Now()
		wanted := t.want(func(p *published) { t.observe(p, false) })
		due := !reflect.DeepEqual(&wanted, saved)
		if now.Sub(checkedAt) >= checkState {
			checkedAt, due = now, due || !reflect.DeepEqual(t.state.current().State, t.intendedState())
		}
		if now.Before(retryAt) {
			continue
		}
		var err error
		if due {
			err = t.storeState(ctx, wanted, &saveTrouble)
		}
		if err == nil {
			backoff, saved = retries, &wanted
		} else {
			retryAt, saved = time.Now().Add(backoff.Step()), nil
		}
		if !cluster.Transient(err) {
			t.want(func(p *published) { p.settledAt = now })
		}
	}
}

// saveStop says that the daemon has gone, which without an election no Lease does.
func (t *term) saveStop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, saveWait)
	defer cancel()
	if t.state.current().UID == "" {
		return
	}
	err := t.writeState(ctx, func(ctx context.Context) error {
		return t.store.Update(ctx, func(s *state.State) { s.Stopped = time.Now().UTC().Truncate(time.Second) })
	})
	if err != nil {
		t.log.Warn("the state cannot be saved, so status will not show that the daemon has stopped", "error", err)
	}
}

func (t *term) storeState(ctx context.Context, wanted wantedState, trouble *condition) error {
	err := t.writeState(ctx, func(ctx context.Context) error { return t.store.Update(ctx, wanted.applyTo) })
	if ctx.Err() != nil || t.mandate.expired() {
		return err
	}
	problem := err
	if err == nil && !t.config.DryRun && wanted.revision != nil && wanted.revision.TooLarge {
		problem = state.ErrTooLarge
	}
	trouble.set(t.log, problem, "the state cannot be saved", "the state is saved again")
	t.metrics.stateUnsaved.Store(problem != nil)
	return err
}

var errLeaseExpired = errors.New("the lease has expired")

// writeState keeps a dry run from writing, and a leader that was frozen from saving its old revision over the new leader's.
func (t *term) writeState(ctx context.Context, write func(context.Context) error) error {
	if t.config.DryRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	return write(cluster.WithPermit(ctx, func() error {
		if t.mandate.expired() {
			return errLeaseExpired
		}
		return nil
	}))
}
