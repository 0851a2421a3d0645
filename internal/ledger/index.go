package ledger

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"
	"unique"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/metadrift/metadrift/internal/cmstore"
)

// index finds entries by their key. Nothing is decoded until someone asks, and from then on only what has been added.
type index struct {
	mu    sync.Mutex
	scope scope
	parts [parts]partIndex
}

// scope is which entries an index holds.
type scope int

const (
	// originsOnly are those that tell what a key has displaced. A daemon that prunes keeps them for good.
	originsOnly scope = iota
	// everyEntry is kept only until the end of the sweep.
	everyEntry
)

type partIndex struct {
	of  *corev1.ConfigMap
	err error // why not all of it could be decoded

	byKey         map[keyHash][]indexed
	letGo         map[letGoKey][]indexedLetGo
	destructive   []uint64
	written, void sets.Set[uint64] // the outcomes that are in this part
}

// indexed is what is kept of an Entry.
type indexed struct {
	position
	origin    *Origin
	policy    unique.Handle[string]
	left      uint64 // a hash of the value, if the write is a policy's own
	confirmed bool
}

type letGoKey struct{ policy, kind, namespace string }

type indexedLetGo struct {
	id     uint64
	newest time.Time
}

// keyHash stands for an objectKey in less memory. It is so long because a clash would put back another key's value.
type keyHash [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func (k objectKey) hash() keyHash {
	return keyHash{maphash.Comparable(seeds[0], k), maphash.Comparable(seeds[1], k)}
}

func hashValue(value *string) uint64 {
	if value == nil {
		return 1
	}
	return maphash.String(seeds[0], *value)
}

// use calls look with an index of at least this scope, of what the store has seen. It does so even if it returns an error.
func (x *index) use(store *cmstore.Store, wanted scope, look func(indexes)) (err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if wanted > x.scope {
		x.scope, x.parts = wanted, [parts]partIndex{}
	}
	var decoding errgroup.Group
	decoding.SetLimit(runtime.GOMAXPROCS(0))
	for i, m := range store.Seen() {
		if p := &x.parts[i]; p.of != m {
			decoding.Go(func() error { return p.update(m, x.scope) })
		}
	}
	_ = decoding.Wait() // Each part keeps its error, also for later calls.
	look(x.parts[:])
	for i := range x.parts {
		err = cmp.Or(err, x.parts[i].err)
	}
	return err
}

// shrink gives back the memory of an index of every entry.
func (x *index) shrink() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.scope == everyEntry {
		x.scope, x.parts = originsOnly, [parts]partIndex{}
	}
}

func (p *partIndex) update(m *corev1.ConfigMap, s scope) error {
	if p.of == nil || p.err != nil || !bytes.HasPrefix(dataOf(m), dataOf(p.of)) {
		*p = partIndex{
			byKey: map[keyHash][]indexed{}, letGo: map[letGoKey][]indexedLetGo{},
			written: sets.New[uint64](), void: sets.New[uint64](),
		}
	}
	p.of, p.err = m, unpack(m, len(dataOf(p.of)), func(c chunk) { p.add(c, s) })
	return p.err
}

func (p *partIndex) add(c chunk, s scope) {
	for _, e := range c.Entries {
		if e.Destructive() {
			p.destructive = append(p.destructive, e.ID)
		}
		kept := indexed{position: e.position(), origin: e.origin(), policy: unique.Make(e.Policy), confirmed: e.Confirmed}
		if !e.Omitted && !e.IsUndo() {
			kept.left = hashValue(e.New)
		}
		if key := e.objectKey().hash(); s == everyEntry || kept.origin != nil {
			p.byKey[key] = append(p.byKey[key], kept)
		}
		if s == everyEntry && e.LetGo != nil {
			key := letGoKey{e.LetGo.Policy, e.Kind, e.Namespace}
			p.letGo[key] = append(p.letGo[key], indexedLetGo{e.ID, e.LetGo.Newest})
		}
	}
	for _, o := range c.Outcomes {
		p.void.Insert(o.Void...)
		if s == everyEntry {
			p.written.Insert(o.Written...)
		}
	}
}

// indexes are those of all the parts. An entry and its outcome may be in different ones.
type indexes []partIndex

func (x indexes) isVoid(id uint64) bool {
	return slices.ContainsFunc(x, func(p partIndex) bool { return p.void.Has(id) })
}

func (x indexes) isWritten(id uint64) bool {
	return slices.ContainsFunc(x, func(p partIndex) bool { return p.written.Has(id) })
}

// voidEntries returns the ids of those that each part still holds.
func (x indexes) voidEntries() (byPart [parts]sets.Set[uint64]) {
	void := sets.New[uint64]()
	for _, p := range x {
		maps.Copy(void, p.void)
	}
	for i, p := range x {
		byPart[i] = void.Intersection(sets.New(p.destructive...))
	}
	return byPart
}

// last returns the last of a key's entries that passes a test.
func (x indexes) last(k objectKey, test func(indexed) bool) (last indexed, found bool) {
	key := k.hash()
	for _, p := range x {
		for _, e := range p.byKey[key] {
			if (!found || e.compare(last.position) > 0) && test(e) {
				last, found = e, true
			}
		}
	}
	return last, found
}
