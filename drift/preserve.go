package drift

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/policies"
)

// maxRemembered is the length of the longest value that preserve keeps.
const maxRemembered = 16 << 10

// Remember is what is to be remembered of an object from now on.
type Remember struct {
	// ByIdentity has the values of each policies.Preserver.Identity. A key that is lost has the value that it had.
	ByIdentity map[string]*Values
	// Stays reports whether a key that is in none of those should stay remembered all the same.
	Stays func(policies.Key) bool
	// FromGit, if set, reports whether the value that such a key has is a policy's, which must not replace the remembered one.
	FromGit func(policies.Key) bool
}

// Values are what is remembered under one identity.
type Values struct {
	Keys map[policies.Key]string
	// For is how long they are kept once the object is gone.
	For time.Duration
}

// judgePreserved finds the keys that have been lost, and notes what to remember.
func (e *evaluation) judgePreserved(o *policies.Object, state func(policies.Key) key, intent *policies.Intent) (findings []Finding) {
	if e.opts.Remembered == nil || !e.rules.Preserves() {
		return nil
	}
	add := func(p policies.Preserver, id policies.Key, w policies.Want, status Status, action Action) {
		if !intent.Overrules(id) && !slices.ContainsFunc(findings, func(f Finding) bool { return f.ID() == id }) {
			w.Policy, w.Mode, w.Suspended = p.Policy, p.Mode, p.Suspended
			findings = append(findings, e.finding(id, state(id), w, status, action))
		}
	}
	unknown := func(p policies.Preserver, reason string, keys ...policies.Key) {
		for _, id := range keys {
			add(p, id, policies.Want{Goal: policies.Unknown, Reason: reason}, Unknown, None)
		}
	}
	fromGit := func(id policies.Key) bool { return e.fromGit(id, state(id), intent) }
	e.remember = &Remember{ByIdentity: map[string]*Values{}, FromGit: fromGit, Stays: func(id policies.Key) bool {
		if intent.Unrecorded(id) {
			return false
		}
		if intent.Overrules(id) {
			return intent.Wants[id].Undecided()
		}
		return intent.MayPreserve(id)
	}}
	var undecided []policies.Preserver
	var removed []policies.Key
	for _, p := range intent.Preservers {
		recalled := e.recall(p)
		removed = append(removed, recalled.removed...)
		if p.Err = cmp.Or(p.Err, recalled.err); p.Err != nil {
			p.Identity = ""
			undecided = append(undecided, p)
		}
		values := e.remember.of(p.Identity, p.For)
		if p.Identity != "" && p.Earlier != "" {
			e.remember.of(p.Earlier, p.For) // What it had has moved.
		}
		for id, value := range recalled.values {
			k := state(id)
			if k.present && !fromGit(id) || !p.Covers(id, nil) || intent.Overrules(id) {
				continue
			}
			status, stays := e.classifyRemembered(id, k, value, intent.Wants[id])
			if stays {
				values.Keys[id] = value
			}
			if status != "" {
				add(p, id, policies.Want{Goal: policies.Present, Value: value}, status, PutBack)
			}
		}
		for id, value := range o.All() {
			switch {
			case !p.Covers(id, nil), intent.Overrules(id), fromGit(id), intent.Unrecorded(id), !p.Covers(id, state(id).others()):
			case len(value) > maxRemembered:
				unknown(p, fmt.Sprintf("its value has more than %d KiB, so it is not remembered; list it under preserve.exclude", maxRemembered>>10), id)
			default:
				values.Keys[id] = value
			}
		}
	}
	for _, p := range slices.Concat(undecided, intent.Undecided) {
		unknown(p, p.Err.Error(), p.Patterns()...)
	}
	e.remember = e.remember.without(removed)
	return findings
}

// classifyRemembered is for a remembered key that is absent, or has a value from Git. An empty status means that it is not put back.
func (e *evaluation) classifyRemembered(id policies.Key, k key, remembered string, w policies.Want) (status Status, staysRemembered bool) {
	_, wasThere := e.live.Value(id)
	switch {
	case !k.present && wasThere: // This very change removes it.
		return "", false
	case !k.present && w.Adopt && w.Value == remembered && w.Mode != policies.Audit && !w.Suspended: // It would be adopted next.
		return "", false
	case !k.present:
		return Missing, true
	case k.value == remembered, w.Goal == policies.Absent:
		return "", !k.ours()
	}
	// A default got in first, as it does before an identity is known, or while the ledger cannot be read.
	return Outdated, true
}

// fromGit reports whether a key's value is one that a policy gave it, and that goes or changes with that policy.
func (e *evaluation) fromGit(id policies.Key, k key, intent *policies.Intent) bool {
	if k.present && k.ours() {
		return len(k.others()) == 0 && !k.renamed
	}
	if w := intent.Wants[id]; !k.present || !w.Unowned || w.Goal != policies.Present || w.Value != k.value {
		return false
	}
	_, wasThere := e.live.Value(id)
	return !wasThere || slices.Equal(k.others(), []string{names.Restored(e.opts.Manager)})
}

// without forgets some keys. r may be nil.
func (r *Remember) without(keys []policies.Key) *Remember {
	if r == nil || len(keys) == 0 {
		return r
	}
	for _, values := range r.ByIdentity {
		maps.DeleteFunc(values.Keys, func(k policies.Key, _ string) bool { return slices.Contains(keys, k) })
	}
	stays := r.Stays
	r.Stays = func(k policies.Key) bool { return !slices.Contains(keys, k) && stays(k) }
	return r
}

func (r *Remember) of(identity string, keepFor time.Duration) *Values {
	values := r.ByIdentity[identity]
	if values == nil {
		values = &Values{Keys: map[policies.Key]string{}}
		r.ByIdentity[identity] = values
	}
	values.For = max(values.For, keepFor)
	return values
}

// Has reports whether a key is among those to remember. r may be nil.
func (r *Remember) Has(k policies.Key) bool {
	if r == nil {
		return false
	}
	for _, values := range r.ByIdentity {
		if _, found := values.Keys[k]; found {
			return true
		}
	}
	return false
}
