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
	// A fight is over when a repair has lasted this long, beyond twice its backoff.
	calm = 30 * time.Second
)

// Fights slows down a repair that something keeps undoing. It goes by rate, because whoever deletes a key
// leaves no trace in managedFields. Only writes of the same value count: one that changes at its source is no fight.
type Fights struct {
	manager string
	clock   clock.PassiveClock

	mu     sync.Mutex
	keys   map[fightKey]fight
	tidied time.Time
}

type fightKey struct {
	uid types.UID
	key policies.Key
}

type fight struct {
	want    *string // nil for a removal
	repairs int
	last    time.Time
	shown   *state.Contested // once it is slowed down
}

func (f fight) backoff() time.Duration {
	if f.repairs < freeRepairs {
		return 0
	}
	return min(firstBackoff<<min(f.repairs-freeRepairs, 16), maxBackoff)
}

func (f fight) over(now time.Time) bool { return now.Sub(f.last) > calm+2*f.backoff() }

// NewFights takes our field manager.
func NewFights(manager string, c clock.PassiveClock) *Fights {
	return &Fights{manager: manager, clock: c, keys: map[fightKey]fight{}}
}

// record notes a write.
func (fs *Fights) record(uid types.UID, findings []drift.Finding) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	now := fs.clock.Now()
	if now.Sub(fs.tidied) > calm {
		fs.tidied = now
		maps.DeleteFunc(fs.keys, func(_ fightKey, f fight) bool { return f.over(now) })
	}
	for _, finding := range findings {
		// A key that the server drops as we write it is a fight too.
		if finding.Result != drift.Done && finding.Result != drift.Failed || finding.Action == drift.Yield {
			continue
		}
		k := fightKey{uid, finding.ID()}
		f := fs.keys[k]
		if f.over(now) || !ptr.Equal(f.want, finding.Value()) {
			f = fight{}
		}
		f = fight{want: finding.Value(), repairs: f.repairs + 1, last: now}
		if f.backoff() > 0 {
			group := schema.FromAPIVersionAndKind(finding.APIVersion, finding.Kind).Group
			f.shown = &state.Contested{
				ID:    object.ID{Group: group, Kind: finding.Kind, Namespace: finding.Namespace, Name: finding.Name},
				Field: string(finding.Field), Key: finding.Key, Policy: finding.Policy, Rivals: report.NotNull(fs.rivals(finding)),
			}
		}
		fs.keys[k] = f
	}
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
	f := fs.keys[fightKey{w.Object.UID, w.Finding.ID()}]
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

// Contested returns the first keys whose repair is slowed down, also between two of the rival's writes.
func (fs *Fights) Contested() (keys []state.Contested) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	now := fs.clock.Now()
	for _, f := range fs.keys {
		if f.shown != nil && !f.over(now) {
			keys = append(keys, *f.shown)
		}
	}
	slices.SortFunc(keys, func(a, b state.Contested) int {
		return slices.Compare([]string{a.Kind, a.Namespace, a.Name, a.Field, a.Key}, []string{b.Kind, b.Namespace, b.Name, b.Field, b.Key})
	})
	return keys[:min(len(keys), state.Listed)]
}

// Forget ends all fights, since a new revision may have resolved them.
func (fs *Fights) Forget() {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.keys = map[fightKey]fight{}
}
