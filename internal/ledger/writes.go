package ledger

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/policies"
)

// Write is the last that the ledger has of one key.
type Write struct {
	Policy string
	left   uint64 // a hash of the value
}

// Left reports whether the write is a policy's own, and gave the key this value. nil stands for a removal.
func (w Write) Left(value *string) bool { return w.left == hashValue(value) }

var hashSeed = maphash.MakeSeed()

func hashValue(value *string) uint64 {
	if value == nil {
		return 1
	}
	return maphash.String(hashSeed, *value)
}

// LetGo marks a write that took an object away from its controller.
type LetGo struct {
	// Policy is a digest of the policy that allowed it.
	Policy string `json:"policy"`
	// Newest is when the last of the objects that were there had been created.
	Newest time.Time `json:"newest"`
}

// writeIndex has every key in the ledger, and so is made only when it is asked for, and dropped after each sweep.
type writeIndex struct {
	mu    sync.Mutex
	parts [parts]*partWrites
}

type partWrites struct {
	of            *corev1.ConfigMap
	writes        map[uint64][]indexedWrite // by a hash of the objectKey
	letGo         map[letGoKey][]indexedLetGo
	written, void map[uint64]bool
}

type indexedWrite struct {
	position
	policy    unique.Handle[string]
	left      uint64
	confirmed bool
}

type letGoKey struct{ policy, kind, namespace string }

type indexedLetGo struct {
	id     uint64
	newest time.Time
}

// Load makes LastWrite and LetGoUntil go by the ledger as it was at since, or later.
func (l *Ledger) Load(ctx context.Context, since time.Time) error {
	return l.readSince(ctx, since, false)
}

// LastWrite returns the last write to a key that is known to have landed. It sends no request. l may be nil.
func (l *Ledger) LastWrite(uid types.UID, k policies.Key) (w Write, known bool) {
	if l == nil {
		return w, false
	}
	all, key := l.writes.of(&l.store), maphash.Comparable(hashSeed, objectKey{uid, k})
	var last position
	for _, p := range all {
		for _, found := range p.writes[key] {
			landed := found.confirmed || slices.ContainsFunc(all, func(p *partWrites) bool { return p.written[found.id] })
			if landed && (!known || found.compare(last) > 0) {
				w, last, known = Write{found.policy.Value(), found.left}, found.position, true
			}
		}
	}
	return w, known
}

// LetGoUntil returns LetGo.Newest of a policy's first such write to a kind in a namespace, or zero. It sends no request.
func (l *Ledger) LetGoUntil(policy, kind, namespace string) (until time.Time) {
	all := l.writes.of(&l.store)
	for _, p := range all {
		for _, found := range p.letGo[letGoKey{policy, kind, namespace}] {
			if (until.IsZero() || found.newest.Before(until)) && !slices.ContainsFunc(all, func(p *partWrites) bool { return p.void[found.id] }) {
				until = found.newest
			}
		}
	}
	return until
}

// of indexes the parts that have changed.
func (x *writeIndex) of(s *store) []*partWrites {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := range parts {
		var m *corev1.ConfigMap
		s.mu.RLock()
		if p := s.parts[i]; p != nil {
			m = p.configMap
		}
		s.mu.RUnlock()
		if x.parts[i] == nil || x.parts[i].of != m {
			x.parts[i] = indexWrites(m)
		}
	}
	return slices.Clone(x.parts[:])
}

func indexWrites(m *corev1.ConfigMap) *partWrites {
	p := &partWrites{
		of: m, writes: map[uint64][]indexedWrite{}, letGo: map[letGoKey][]indexedLetGo{}, written: map[uint64]bool{}, void: map[uint64]bool{},
	}
	c, _ := unpack(m) // It has passed check, and what is not in the index only counts as unknown.
	for _, e := range c.Entries {
		w := indexedWrite{position: e.position(), policy: unique.Make(e.Policy), confirmed: e.Confirmed}
		if !e.Omitted && !e.IsUndo() {
			w.left = hashValue(e.New)
		}
		key := maphash.Comparable(hashSeed, e.objectKey())
		p.writes[key] = append(p.writes[key], w)
		if e.LetGo != nil {
			key := letGoKey{e.LetGo.Policy, e.Kind, e.Namespace}
			p.letGo[key] = append(p.letGo[key], indexedLetGo{e.ID, e.LetGo.Newest})
		}
	}
	for _, o := range c.Outcomes {
		for _, id := range o.Written {
			p.written[id] = true
		}
		for _, id := range o.Void {
			p.void[id] = true
		}
	}
	return p
}

func (x *writeIndex) drop() {
	x.mu.Lock()
	defer x.mu.Unlock()
	clear(x.parts[:])
}
