package drift

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// DefaultManager is the field manager's name unless another is given.
const DefaultManager = "metadrift"

const (
	// maxRounds bounds how long a chain of policies on one object may be.
	maxRounds = 64
	// maxEvaluations stops policies that keep making up new keys, which no one key can be blamed for.
	maxEvaluations = 1024
)

var errRunaway = errors.New("the policies keep adding new keys to one object, without end; " +
	"check copy.from for an expression that reads the keys which it gives")

// Options tune Evaluate. The zero value is valid.
type Options struct {
	// Manager is our field manager; by default DefaultManager.
	Manager string
	// Prune removes or releases orphans.
	Prune bool
	// Displaced, if set, returns the value that an orphan had before it became ours, or nil. Pruning puts that back.
	Displaced func(policies.Key) *string
	// Unrecorded, if set, reports whether an orphan was written by a policy with record: false. Its value is then hidden.
	Unrecorded func(policies.Key) bool
	// Remembered, if set, returns the values that were last seen on the object, and those that it inherits by
	// an identity. If it must not inherit, they are only its own, and the error says why. Without it, preserve does nothing.
	Remembered func(identity string) (map[policies.Key]string, error)
	// Had, if set, reports whether a remembered key has been on this very object. Without it, no removal is accepted.
	Had func(policies.Key) bool
	// Resolver finds the related objects that policies read.
	Resolver policies.Resolver
	// Hold, if set, can veto a planned action by returning Blocked, Skipped or Failed with
	// a reason, or "" to let it pass. Nothing is then built on that action.
	Hold func(Finding) (Result, string)
}

// Decision is the outcome for one object.
type Decision struct {
	Findings []Finding // ordered by key
	Change   Change    // the findings whose result is Planned
	Matched  []string  // the policies that match the object
	Failures []policies.Failure
	// Intent is what the policies want of the object. It is nil if the object is being deleted.
	Intent *policies.Intent
	// Remember is for the object as the change leaves it. It is nil unless the rules preserve keys, and Options.Remembered is set.
	Remember *Remember
}

// Evaluate decides about one object. Once its change is made, evaluating again
// gives an empty one: where policies select on each other's keys it follows the
// chain to its end, and it reports keys that never converge as Ambiguous.
func Evaluate(ctx context.Context, rules *policies.Rules, o *policies.Object, opts Options) Decision {
	if o.DeletionTimestamp != nil {
		return Decision{Change: Change{Object: o}}
	}
	opts.Manager = cmp.Or(opts.Manager, DefaultManager)
	e := &evaluation{ctx: ctx, rules: rules, live: o, opts: opts}
	return e.withLifts(e.decide())
}

func (e *evaluation) decide() Decision {
	ours, err := ownership.Ours(e.live, e.opts.Manager)
	for err == nil {
		decision, settled := e.converge(ours)
		if err = e.err; err == nil && settled {
			return decision
		}
	}
	return Decision{Change: Change{Object: e.live}, Failures: []policies.Failure{{Err: err}}}
}

type evaluation struct {
	ctx   context.Context
	rules *policies.Rules
	live  *policies.Object
	opts  Options

	evaluations int
	frozen      []policies.Key // keys that never converge, and so are not written
	renamed     []policies.Key // keys that get the only copy of a value, and so are written without becoming ours
	others      map[policies.Key][]string
	recalled    map[recallKey]recalled
	remember    *Remember        // as of the last judgement
	intent      *policies.Intent // likewise
	err         error            // that ends the evaluation
}

// converge plays syncs until one changes nothing, and merges them into one change.
// If a later sync would write a key again, it notes that key as frozen or renamed, and has to be called again.
func (e *evaluation) converge(ours ownership.Owned) (d Decision, settled bool) {
	planned := map[policies.Key]bool{}
	for o := e.live; ; {
		intent, findings, looping := e.oneSync(o, ours)
		renamed := len(e.renamed)
		for _, f := range findings {
			switch {
			case !planned[f.ID()]:
			case f.Status == Renamed && !slices.Contains(e.renamed, f.ID()):
				e.renamed = append(e.renamed, f.ID())
			case f.Result == Planned:
				looping = append(looping, f.ID())
			}
		}
		if e.frozen = append(e.frozen, looping...); len(looping) > 0 || len(e.renamed) > renamed {
			return d, false
		}
		if d.Intent == nil {
			d.Intent, d.Matched = intent, intent.Matched
		}
		d.Failures = append(d.Failures, intent.Failures...)
		last := !e.feedsBack(findings)
		for _, f := range findings {
			if f.Result == Planned || last && !planned[f.ID()] {
				d.Findings = append(d.Findings, f)
				planned[f.ID()] = true
			}
		}
		if last {
			d.Findings = e.withGoneTaints(e.withYields(d.Findings, ours, intent))
			slices.SortFunc(d.Findings, Finding.Compare)
			d.Change = NewChange(e.live, d.Findings)
			hideUnchanged(&d.Change, d.Intent)
			d.Remember = e.remember.without(d.Change.Remove)
			return d, true
		}
		change := NewChange(o, findings)
		o = change.After()
		ours = ownedAfter(ours, change)
	}
}

// feedsBack reports whether the planned keys could change the outcome for any key, so that another look is needed.
func (e *evaluation) feedsBack(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Result == Planned && e.rules.MayRead(f.ID()) })
}

func ownedAfter(ours ownership.Owned, c Change) ownership.Owned {
	after := make(ownership.Owned, len(ours)+len(c.Set))
	maps.Copy(after, ours)
	for k := range c.Set {
		after[k] = ownership.Ordinary
	}
	for _, k := range slices.AppendSeq(slices.Concat(c.Release, c.Remove), maps.Keys(c.PutBack)) {
		delete(after, k)
	}
	return after
}

// oneSync works out one sync. Policies see what the others are about to set, so
// that none acts on a label's being lost while another is putting it back. They do
// not see removals, which are written last, so that a rename keeps its value.
func (e *evaluation) oneSync(o *policies.Object, ours ownership.Owned) (*policies.Intent, []Finding, []policies.Key) {
	var pending map[policies.Key]policies.Pending
	for round := 1; ; round++ {
		intent := e.rules.Intent(e.ctx, o, pending, e.opts.Resolver)
		e.evaluations++
		if e.evaluations > maxEvaluations {
			e.err = errRunaway
			return intent, nil, nil
		}
		e.intent = intent
		findings := e.judge(o, ours, intent)
		if round == 1 && !e.feedsBack(findings) {
			return intent, findings, nil
		}
		next := map[policies.Key]policies.Pending{}
		for _, f := range findings {
			if f.Result == Planned && (f.Action == Set || f.Action == PutBack && f.Status != Orphaned) {
				next[f.ID()] = policies.Pending{Value: *f.Value(), Policy: f.Policy}
			}
		}
		if maps.Equal(next, pending) {
			return intent, findings, nil
		}
		if round == maxRounds {
			var looping []policies.Key
			for _, k := range slices.AppendSeq(slices.Collect(maps.Keys(next)), maps.Keys(pending)) {
				if next[k] != pending[k] {
					looping = append(looping, k)
				}
			}
			return intent, nil, looping
		}
		pending = next
	}
}

func (e *evaluation) otherManagers(k policies.Key) []string {
	if e.others == nil && e.err == nil {
		e.others, e.err = ownership.Others(e.live, e.opts.Manager)
	}
	return e.others[k]
}
