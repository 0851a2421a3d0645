package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/state"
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

	ledgerManager = "metadrift-ledger"
)

// Names returns the names of a field manager's ConfigMaps.
func Names(manager string) []string {
	names := make([]string, parts)
	for i := range names {
		names[i] = fmt.Sprintf("%s-ledger-%02d", state.InstallName(manager), i)
	}
	return names
}

// Verbs are those that writing to the ledger needs. RBAC can keep create to some names only if it comes by an apply, hence patch.
var Verbs = []string{"get", "create", "update", "patch"}

// ErrFull is a ledger with no room for another overwrite.
var ErrFull = errors.New("the ledger is full of entries that are within their retention; " +
	"to make room, lower ledgerRetention in the settings, or delete some of its ConfigMaps and lose their entries")

// store is the ConfigMaps. One goroutine at a time may call the methods that take a context.
type store struct {
	client corev1client.ConfigMapsGetter
	place  Place
	names  []string

	mu     sync.RWMutex // held to change what follows, and by other goroutines to read it
	parts  [parts]*part
	readAt time.Time // zero unless the parts can be relied on
}

func (s *store) configMaps() corev1client.ConfigMapInterface {
	return s.client.ConfigMaps(s.place.Namespace)
}

func (s *store) explain(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; apply the output of metadrift manifests again, or grant %s on the ConfigMaps %s to %s in namespace %s",
			err, hint.List(Verbs, "and"), s.names[0], s.names[parts-1], s.place.Namespace)
	}
	return err
}

func (s *store) fetch(ctx context.Context, i int) (*corev1.ConfigMap, error) {
	m, err := s.configMaps().Get(ctx, s.names[i], metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return m, s.explain(err)
}

// fetchAll reads the head first. Entries move only from there to the others, so none can slip between two reads.
func (s *store) fetchAll(ctx context.Context) (all [parts]*corev1.ConfigMap, err error) {
	if s.place, err = s.place.locate(ctx, s.client, s.names[head]); err != nil {
		return all, err
	}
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

// read unpacks only the parts that have changed.
func (s *store) read(ctx context.Context, now time.Time) error {
	all, err := s.fetchAll(ctx)
	fresh := s.parts
	for i := 0; i < parts && err == nil; i++ {
		if known := fresh[i]; known != nil && known.configMap != nil && all[i] != nil && sameVersion(known.configMap, all[i]) {
			continue
		}
		var content chunk
		content, err = unpack(all[i])
		fresh[i] = newPart(all[i], content)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readAt = time.Time{}
	if err == nil {
		s.parts, s.readAt = fresh, now
	}
	return err
}

// sameVersion also compares the data, since a restore of etcd lets a resourceVersion come round again.
func sameVersion(a, b *corev1.ConfigMap) bool {
	return a.ResourceVersion == b.ResourceVersion && bytes.Equal(a.BinaryData[dataKey], b.BinaryData[dataKey])
}

// racedError is a part that another process has changed since we read it.
type racedError struct{ part int }

func (racedError) Error() string { return "other processes keep writing to the ledger" }

func (s *store) readPart(ctx context.Context, i int) error {
	m, err := s.fetch(ctx, i)
	var content chunk
	if err == nil {
		content, err = unpack(m)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.readAt = time.Time{}
		return err
	}
	s.parts[i] = newPart(m, content)
	return nil
}

// change runs a function that writes, again and again while other processes get in between, until ctx ends.
func (s *store) change(ctx context.Context, now func() time.Time, write func() error) (err error) {
	fresh := s.readAt.IsZero()
	if fresh {
		err = s.read(ctx, now())
	}
	for err == nil {
		var raced racedError
		switch err = write(); {
		case errors.Is(err, ErrFull) && !fresh: // Someone may have made room.
			fresh, err = true, s.read(ctx, now())
		case errors.As(err, &raced):
			time.Sleep(wait.Jitter(2*time.Millisecond, 10))
			err = s.readPart(ctx, raced.part)
		default:
			return err
		}
	}
	return err
}

// put stores a part's data, if nobody has changed the part since we saw it.
func (s *store) put(ctx context.Context, i int, data []byte) (*corev1.ConfigMap, error) {
	m := s.parts[i].configMap
	if m == nil {
		var err error
		empty := corev1ac.ConfigMap(s.names[i], s.place.Namespace).WithLabels(map[string]string{"app.kubernetes.io/name": "metadrift"})
		if m, err = s.configMaps().Apply(ctx, empty, metav1.ApplyOptions{FieldManager: ledgerManager}); err != nil {
			return nil, s.explain(err)
		}
		if len(m.Data)+len(m.BinaryData) > 0 {
			return nil, racedError{i}
		}
	}
	m, err := s.configMaps().Update(ctx, withData(m, data), metav1.UpdateOptions{FieldManager: ledgerManager})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil, racedError{i}
	}
	return m, s.explain(err)
}

func (s *store) extend(ctx context.Context, i int, c chunk, packed []byte) error {
	m, err := s.put(ctx, i, slices.Concat(s.parts[i].data(), packed))
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parts[i].configMap = m
	s.parts[i].index(c)
	return nil
}

func (s *store) replace(ctx context.Context, i int, c chunk) error {
	packed, err := c.pack()
	if err != nil {
		return err
	}
	m := s.parts[i].configMap
	if m == nil || !bytes.Equal(packed, s.parts[i].data()) {
		if m, err = s.put(ctx, i, packed); err != nil {
			return err
		}
	}
	replaced := newPart(m, c)
	replaced.compacted = true
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parts[i] = replaced
	return nil
}

// add stores a chunk. To make room it drops what is older than expiry, and then additions.
func (s *store) add(ctx context.Context, c chunk, expiry time.Time) error {
	packed, err := c.pack()
	if err != nil {
		return err
	}
	if len(s.parts[head].data())+len(packed) <= maxHeadBytes {
		return s.extend(ctx, head, c, packed)
	}
	// A large chunk goes by itself. A small one takes the head's along, as it is now.
	small, moving := len(packed) <= maxHeadBytes, c
	if small {
		if err := s.readPart(ctx, head); err != nil {
			return err
		}
		if moving, err = unpack(s.parts[head].configMap); err != nil {
			return err
		}
		moving.add(c)
	}
	err = s.archive(ctx, moving, expiry)
	switch {
	case errors.Is(err, ErrFull) && len(c.Entries) == 0 && len(s.parts[head].data())+len(packed) <= maxPartBytes:
		return s.extend(ctx, head, c, packed) // Outcomes are small, and the entries mean less without them.
	case err == nil && (small || s.parts[head].configMap == nil): // The ledger is found by its head, so that has to exist.
		_ = s.replace(ctx, head, chunk{}) // If this fails the head's entries are there twice, which readers allow for.
	}
	return err
}

// archive puts a chunk into the first part but the head that has room.
func (s *store) archive(ctx context.Context, c chunk, expiry time.Time) error {
	packed, err := c.pack()
	if err != nil {
		return err
	}
	hasRoom := func(i int) bool { return len(s.parts[i].data())+len(packed) <= maxPartBytes }
	var byAge []int
	for i := head + 1; i < parts; i++ {
		if hasRoom(i) {
			return s.extend(ctx, i, c, packed)
		}
		byAge = append(byAge, i)
	}
	slices.SortFunc(byAge, func(a, b int) int { return s.parts[a].oldest.Compare(s.parts[b].oldest) })
	for _, i := range byAge {
		if p := s.parts[i]; !p.compacted || p.oldest.Before(expiry) || p.destructive < p.entries {
			if err := s.compact(ctx, i, expiry, true); err != nil {
				return err
			}
		}
		if hasRoom(i) {
			return s.extend(ctx, i, c, packed)
		}
	}
	return ErrFull
}

// compact drops from a part what has expired, and the entries whose writes were never made.
func (s *store) compact(ctx context.Context, i int, expiry time.Time, dropAdditions bool) error {
	c, err := unpack(s.parts[i].configMap)
	if err != nil {
		return err
	}
	c.Entries = slices.DeleteFunc(c.Entries, func(e Entry) bool {
		return e.Time.Before(expiry) || dropAdditions && !e.Destructive() || s.isVoid(e.ID)
	})
	c.Outcomes = slices.DeleteFunc(c.Outcomes, func(o outcome) bool { return o.Time.Before(expiry) })
	return s.replace(ctx, i, c)
}

// expire compacts the parts that have anything older than expiry.
func (s *store) expire(ctx context.Context, expiry time.Time) error {
	for i, p := range s.parts {
		if !p.oldest.IsZero() && p.oldest.Before(expiry) {
			if err := s.compact(ctx, i, expiry, false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *store) isVoid(id uint64) bool {
	return slices.ContainsFunc(s.parts[:], func(p *part) bool { return p.void[id] })
}

// origin returns the last entry that tells what a key has displaced, or the zero one.
func (s *store) origin(k objectKey) (last origin) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, p := range s.parts {
		for _, o := range p.origins[k] {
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

func (s *store) usage() (u Usage, known bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.readAt.IsZero() {
		return u, false
	}
	for _, p := range s.parts {
		u.Entries += p.entries
		u.Used += p.used()
	}
	u.Used = min(u.Used, 1)
	return u, true
}
