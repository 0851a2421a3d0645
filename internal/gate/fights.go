package gate

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

const (
	freeRepairs  = 5
	firstBackoff = 2 * time.Second
	maxBackoff   = 10 * time.Minute
	// A repair that has lasted this long, beyond twice its backoff, is not slowed down the next time.
	calm = 30 * time.Second
	// A fight is reported for twice the time between its last two repairs, and at most this long.
	maxReported = 24 * time.Hour
	// maxWrittenOnce bounds the keys that are kept in case they have to be written again.
	maxWrittenOnce = 10_000
)

// Fights finds the repairs that something keeps undoing, at any pace, and slows down those that it undoes at once.
// It goes by our own writes, because whoever deletes a key leaves no trace in managedFields.
// Only writes of the same value count: one that changes at its source is no fight.
type Fights struct {
	manager string
	clock   clock.PassiveClock

	mu          sync.Mutex
	once, again map[fightKey]fight // by whether the key has been written more than once
	tidied      time.Time
}

type fightKey struct {
	uid types.UID
	key policies.Key
}

type fight struct {
	want    *string // nil for a removal
	repairs int
	streak  int // the repairs in a row that were soon undone
	last    time.Time
	gap     time.Duration    // before the last
	shown   *state.Contested // once it is a fight
}

func (f fight) backoff() time.Duration {
	if f.streak < freeRepairs {
		return 0
	}
	return min(firstBackoff<<min(f.streak-freeRepairs, 16), maxBackoff)
}

// lasted reports whether the last repair has stood for its backoff's calm, and for some more time.
func (f fight) lasted(now time.Time, more time.Duration) bool {
	return now.Sub(f.last) > calm+2*f.backoff()+more
}

// over leaves a key that is not yet contested a day, since its rival's pace is not known.
func (f fight) over(now time.Time) bool {
	if f.shown == nil {
		return f.repairs > 1 && f.lasted(now, max(2*f.gap, maxReported))
	}
	return f.lasted(now, 2*f.gap)
}

// NewFights takes our field manager.
func NewFights(manager string, c clock.PassiveClock) *Fights {
	return &Fights{manager: manager, clock: c, once: map[fightKey]fight{}, again: map[fightKey]fight{}}
}

// record notes a write, and returns the keys in it that are contested.
func (fs *Fights) record(uid types.UID, findings []drift.Finding) (contested []state.Contested) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	now := fs.clock.Now()
	if now.Sub(fs.tidied) > calm {
		fs.tidied = now
		maps.DeleteFunc(fs.again, func(_ fightKey, f fight) bool { return f.over(now) })
	}
	for _, finding := range findings {
		// A key that the server drops as we write it is a fight too. A startup taint that a provisioner puts back is none.
		if finding.Result != drift.Done && finding.Result != drift.Failed || finding.Action == drift.Yield || finding.Action == drift.Lift {
			continue
		}
		k := fightKey{uid, finding.ID()}
		before, known := fs.again[k]
		if !known {
			before, known = fs.once[k]
		}
		delete(fs.once, k)
		delete(fs.again, k)
		f := fight{want: finding.Value(), repairs: 1, streak: 1, last: now}
		if !known || before.over(now) || !ptr.Equal(before.want, f.want) {
			fs.keepOnce(k, f)
			continue
		}
		if f.repairs, f.gap = before.repairs+1, now.Sub(before.last); !before.lasted(now, 0) {
			f.streak = before.streak + 1
		}
		if f.repairs >= freeRepairs {
			group := schema.FromAPIVersionAndKind(finding.APIVersion, finding.Kind).Group
			f.shown = &state.Contested{
				ID:    object.ID{Group: group, Kind: finding.Kind, Namespace: finding.Namespace, Name: finding.Name},
				Field: string(finding.Field), Key: finding.Key, Policy: finding.Policy, Rivals: report.NotNull(fs.rivals(finding)),
			}
			contested = append(contested, *f.shown)
		}
		fs.again[k] = f
	}
	return contested
}

// keepOnce makes room by chance. Were the oldest to go, a rival that undoes more keys than fit would never be found.
func (fs *Fights) keepOnce(k fightKey, f fight) {
	for other := range fs.once {
		if len(fs.once) < maxWrittenOnce {
			break
		}
		delete(fs.once, other)
	}
	fs.once[k] = f
}

// Contested is a key whose repair something keeps undoing.
const Contested Reason = "contested"

// contested holds such a key until its backoff has passed.
func contested(facts *Facts, w Write) Verdict {
	fs := facts.Fights
	if fs == nil {
		return Verdict{}
	}
	fs.mu.Lock()
	f := fs.again[fightKey{w.Object.UID, w.Finding.ID()}]
	fs.mu.Unlock()
	left := f.backoff() - fs.clock.Since(f.last)
	if f.backoff() == 0 || left <= 0 || !ptr.Equal(f.want, w.Finding.Value()) {
		return Verdict{}
	}
	rival := "something that managedFields does not name (the audit log will)"
	if rivals := fs.rivals(w.Finding); len(rivals) > 0 {
		rival = report.Owners(rivals)
	}
	return Verdict{Contested, drift.Blocked, "contested: " + rival + " keeps undoing this repair, so it is tried less and less often; make one side give way", left}
}

func (fs *Fights) rivals(f drift.Finding) []string {
	return slices.DeleteFunc(slices.Clone(f.Managers), func(m string) bool { return m == fs.manager })
}

// Contested returns the first keys that are in a fight, also between two of the rival's writes.
func (fs *Fights) Contested() (keys []state.Contested) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	now := fs.clock.Now()
	for _, f := range fs.again {
		if f.shown != nil && !f.lasted(now, min(2*f.gap, maxReported)) {
			keys = append(keys, *f.shown)
		}
	}
	slices.SortFunc(keys, func(a, b state.Contested) int {
		return slices.Compare([]string{a.Kind, a.Namespace, a.Name, a.Field, a.Key}, []string{b.Kind, b.Namespace, b.Name, b.Field, b.Key})
	})
	return keys[:min(len(keys), state.Listed)]
}

// Forget ends all fights, since a new revision may have resolved them. One that it has not is contested again at its next repair.
func (fs *Fights) Forget() {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for k, f := range fs.again {
		f.streak, f.shown = 0, nil
		fs.again[k] = f
	}
}
