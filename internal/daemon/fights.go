package daemon

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

const (
	freeRepairs  = 5
	firstBackoff = 2 * time.Second
	maxBackoff   = 10 * time.Minute
	// A fight is over when a repair has lasted this long, beyond twice its backoff.
	calm = 30 * time.Second

	contested = "contested"
)

// fights slows down the repairs of a key that something keeps undoing. It goes by
// rate, because whoever deletes a key leaves no trace in managedFields.
type fights struct {
	manager string
	now     func() time.Time

	mu     sync.Mutex
	keys   map[fightKey]fight
	tidied time.Time
}

type fightKey struct {
	uid types.UID
	key policies.Key
}

type fight struct {
	repairs int
	last    time.Time
}

func (f fight) backoff() time.Duration {
	if f.repairs < freeRepairs {
		return 0
	}
	return min(firstBackoff<<min(f.repairs-freeRepairs, 16), maxBackoff)
}

func (f fight) over(now time.Time) bool { return now.Sub(f.last) > calm+2*f.backoff() }

func newFights(manager string, now func() time.Time) *fights {
	return &fights{manager: manager, now: now, keys: map[fightKey]fight{}}
}

// record notes a write.
func (fs *fights) record(uid types.UID, findings []drift.Finding) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	now := fs.now()
	if now.Sub(fs.tidied) > calm {
		fs.tidied = now
		maps.DeleteFunc(fs.keys, func(_ fightKey, f fight) bool { return f.over(now) })
	}
	for _, finding := range findings {
		// A key that the server drops as we write it is a fight too.
		if finding.Result != drift.Done && finding.Result != drift.Failed {
			continue
		}
		k := fightKey{uid, finding.ID()}
		f := fs.keys[k]
		if f.over(now) {
			f = fight{}
		}
		fs.keys[k] = fight{f.repairs + 1, now}
	}
}

// remaining returns how long until the first of an object's held keys may be repaired again, or 0.
func (fs *fights) remaining(uid types.UID, findings ...drift.Finding) (wait time.Duration) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, finding := range findings {
		f := fs.keys[fightKey{uid, finding.ID()}]
		if left := f.last.Add(f.backoff()).Sub(fs.now()); left > 0 && (wait == 0 || left < wait) {
			wait = left
		}
	}
	return wait
}

func (fs *fights) hold(_ reconcile.ObjectID, o *policies.Object, f drift.Finding) (drift.Result, string) {
	if fs.remaining(o.UID, f) == 0 {
		return "", ""
	}
	rival := "something that managedFields does not name (the audit log will)"
	if others := slices.DeleteFunc(slices.Clone(f.Managers), func(m string) bool { return m == fs.manager }); len(others) > 0 {
		rival = report.Owners(others)
	}
	return drift.Blocked, contested + ": " + rival + " keeps undoing this repair, so it is tried less and less often; " +
		"make one side give way"
}

func isContested(f drift.Finding) bool {
	return f.Result == drift.Blocked && strings.HasPrefix(f.Reason, contested)
}

// forget ends all fights, since a new revision may have settled them.
func (fs *fights) forget() {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	clear(fs.keys)
}
