package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	parts = 32
	// head is the part that takes small chunks. etcd keeps a whole copy of an object for each update,
	// so one overwrite must not cost an update of a large one.
	head         = 0
	maxHeadBytes = 32 << 10
	maxPartBytes = 768 << 10
	// maxChunkSize, in Entry.size, lets any chunk fit into an empty part together with the head's.
	maxChunkSize = 600 << 10
)

// ErrFull is a ledger with no room for another overwrite.
var ErrFull = errors.New("the ledger is full of entries that are within their retention; " +
	"to make room, lower ledgerRetention in the settings, or delete some of its ConfigMaps and lose their entries")

// store is the ConfigMaps. One goroutine at a time may call the methods that take a context.
type store struct {
	configMaps

	mu      sync.RWMutex // held to change what follows, and by other goroutines to read it
	parts   [parts]*part
	readAt  time.Time // zero unless the parts can be relied on
	indexed bool      // every part has its index

	retention retention
}

// fetchAll reads the head first. Entries move only from there to the others, so none can slip between two reads.
func (s *store) fetchAll(ctx context.Context) (all [parts]*corev1.ConfigMap, err error) {
	if all[head], err = s.fetch(ctx, head); err != nil {
		return all, err
	}
	var fetching errgroup.Group
	fetching.SetLimit(8)
	for i := head + 1; i < parts; i++ {
		fetching.Go(func() (err error) {
			all[i], err = s.fetch(ctx, i)
			return err
		})
	}
	return all, fetching.Wait()
}

// read checks only the parts that have changed. Once it has made an index, it always does.
func (s *store) read(ctx context.Context, now time.Time, index bool) error {
	index = index || s.indexed
	all, err := s.fetchAll(ctx)
	fresh := s.parts
	var unpacking errgroup.Group
	unpacking.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < parts && err == nil; i++ {
		if known := fresh[i]; index == s.indexed && known != nil && known.configMap != nil && all[i] != nil && sameVersion(known.configMap, all[i]) {
			continue
		}
		unpacking.Go(func() (err error) {
			fresh[i], err = readPart(all[i], index)
			return err
		})
	}
	err = cmp.Or(err, unpacking.Wait())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readAt = time.Time{}
	if err == nil {
		s.parts, s.readAt, s.indexed = fresh, now, index
	}
	return err
}

// sameVersion also compares the data, since a restore of etcd lets a resourceVersion come round again.
func sameVersion(a, b *corev1.ConfigMap) bool {
	return a.ResourceVersion == b.ResourceVersion && bytes.Equal(a.BinaryData[dataKey], b.BinaryData[dataKey])
}

func (s *store) readAgain(ctx context.Context, i int) error {
	m, err := s.fetch(ctx, i)
	var p *part
	if err == nil {
		p, err = readPart(m, s.indexed)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.readAt = time.Time{}
		return err
	}
	s.parts[i] = p
	return nil
}

// change runs a function that writes, again and again while other processes get in between.
func (s *store) change(ctx context.Context, now func() time.Time, write func() error) (err error) {
	fresh := s.readAt.IsZero()
	if fresh {
		err = s.read(ctx, now(), false)
	}
	for started := time.Now(); err == nil; {
		var raced racedError
		switch err = write(); {
		case errors.Is(err, ErrFull) && (!fresh || !s.indexed): // Someone may have made room, and an index shows what is void.
			fresh, err = true, s.read(ctx, now(), true)
		case errors.As(err, &raced) && time.Since(started) < requestTimeout:
			time.Sleep(wait.Jitter(2*time.Millisecond, 10))
			err = s.readAgain(ctx, raced.part)
		default:
			return err
		}
	}
	return err
}

// putPart stores a part's data, if nobody has changed the part since we saw it.
func (s *store) putPart(ctx context.Context, i int, data []byte, sum *summary) (*corev1.ConfigMap, error) {
	if i == head {
		sum.Retention.Duration = s.keepsFor()
	}
	content, err := withData(data, *sum)
	if err != nil {
		return nil, err
	}
	return s.put(ctx, i, s.parts[i].configMap, content)
}

func (s *store) extend(ctx context.Context, i int, c chunk, packed []byte) error {
	p := s.parts[i]
	sum := p.with(c)
	m, err := s.putPart(ctx, i, slices.Concat(p.data(), packed), &sum)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p.configMap, p.summary = m, sum
	if s.indexed {
		p.index.add(c)
	}
	return nil
}

func (s *store) replace(ctx context.Context, i int, c chunk) error {
	packed, err := c.pack()
	if err != nil {
		return err
	}
	m, sum := s.parts[i].configMap, summary{Retention: s.parts[i].Retention}.with(c)
	if m == nil || !bytes.Equal(packed, s.parts[i].data()) {
		if m, err = s.putPart(ctx, i, packed, &sum); err != nil {
			return err
		}
	}
	replaced := &part{configMap: m, summary: sum}
	if s.indexed {
		replaced.index = newIndex(c)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parts[i] = replaced
	return nil
}

// origin returns the last entry that tells what a key has displaced, or the zero one.
func (s *store) origin(k objectKey) (last origin) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, p := range s.parts {
		for _, o := range p.index.origins[k] {
			if (last.id == 0 || o.compare(last.position) > 0) && !s.isVoid(o.id) {
				last = o
			}
		}
	}
	return last
}

// Usage is how full a ledger is.
type Usage struct {
	Entries int `json:"entries"`
	// Used is the share of its room, from 0 to 1, that overwrites and removals take. Additions give way to them.
	Used float64 `json:"used"`
}

func (s *store) usage() (u Usage) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.readAt.IsZero() {
		return u
	}
	for _, p := range s.parts {
		u.Entries += p.Entries
		u.Used += p.used()
	}
	u.Used = min(u.Used, 1)
	return u
}
