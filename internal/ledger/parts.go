package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/metadrift/metadrift/internal/cmstore"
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

// writer changes the ConfigMaps of entries, which are called parts, for one turn.
type writer struct {
	store    *cmstore.Store
	turn     *cmstore.Turn
	keepsFor time.Duration
	expiry   time.Time // zero if nothing expires
	// void has each part's entries whose writes were never made. Finding them means decoding all, so it is empty unless room is short.
	void [parts]sets.Set[uint64]
}

func (l *Ledger) writer(t *cmstore.Turn) *writer {
	w := &writer{store: l.store, turn: t, keepsFor: l.keepsFor()}
	if w.keepsFor > 0 {
		w.expiry = l.clock.Now().Add(-w.keepsFor)
	}
	return w
}

func (w *writer) part(i int) *corev1.ConfigMap { return w.store.Seen()[i] }

func (w *writer) fits(i int, packed []byte, limit int) bool {
	return len(dataOf(w.part(i)))+len(packed) <= limit
}

// add stores a chunk. To make room it drops what has expired, and then additions.
func (w *writer) add(ctx context.Context, c chunk) error {
	packed, err := c.pack()
	if err != nil {
		return err
	}
	if w.fits(head, packed, maxHeadBytes) {
		return w.extend(ctx, head, c, packed)
	}
	// A large chunk goes by itself. A small one takes the head's along, as it is now.
	small, moving, movingPacked := len(packed) <= maxHeadBytes, c, packed
	if small {
		if err := w.turn.ReadAgain(ctx, head); err != nil {
			return err
		}
		moving = chunk{}
		if err := unpack(w.part(head), 0, moving.add); err != nil {
			return err
		}
		moving.add(c)
		if movingPacked, err = moving.pack(); err != nil {
			return err
		}
	}
	err = w.archive(ctx, moving, movingPacked)
	switch {
	case errors.Is(err, ErrFull) && len(c.Entries) == 0 && w.fits(head, packed, maxPartBytes):
		return w.extend(ctx, head, c, packed) // Outcomes are small, and the entries mean less without them.
	case err == nil && (small || w.part(head) == nil): // The ledger is found by its head, so that has to exist.
		_ = w.put(ctx, head, nil, summary{}) // If this fails the head's entries are there twice, which readers allow for.
	}
	return err
}

// archive puts a chunk into the first part but the head that has room.
func (w *writer) archive(ctx context.Context, c chunk, packed []byte) error {
	var byAge []int
	var summaries [parts]summary
	for i := head + 1; i < parts; i++ {
		if w.fits(i, packed, maxPartBytes) {
			return w.extend(ctx, i, c, packed)
		}
		byAge, summaries[i] = append(byAge, i), summaryOf(w.part(i))
	}
	slices.SortFunc(byAge, func(a, b int) int { return summaries[a].Oldest.Compare(summaries[b].Oldest) })
	for _, i := range byAge {
		if s := summaries[i]; s.Oldest.Before(w.expiry) || s.Destructive < s.Entries || len(w.void[i]) > 0 {
			if err := w.compact(ctx, i, func(e Entry) bool { return !e.Destructive() || w.void[i].Has(e.ID) }); err != nil {
				return err
			}
		}
		if w.fits(i, packed, maxPartBytes) {
			return w.extend(ctx, i, c, packed)
		}
	}
	return ErrFull
}

// tidy stores the retention, and compacts the parts that have anything that has expired.
func (w *writer) tidy(ctx context.Context) (err error) {
	// A ledger that has no entry yet is not begun for its retention.
	if m := w.part(head); m != nil && summaryOf(m).Retention.Duration != w.keepsFor {
		err = w.extend(ctx, head, chunk{}, nil)
	}
	for i := 0; i < parts && err == nil; i++ {
		if oldest := summaryOf(w.part(i)).Oldest; !oldest.IsZero() && oldest.Before(w.expiry) {
			err = w.compact(ctx, i, func(Entry) bool { return false })
		}
	}
	return err
}

// compact drops from a part what has expired, and the entries that can be spared.
func (w *writer) compact(ctx context.Context, i int, spare func(Entry) bool) error {
	var c chunk
	if err := unpack(w.part(i), 0, c.add); err != nil {
		return err
	}
	c.Entries = slices.DeleteFunc(c.Entries, func(e Entry) bool { return e.Time.Before(w.expiry) || spare(e) })
	c.Outcomes = slices.DeleteFunc(c.Outcomes, func(o outcome) bool { return o.Time.Before(w.expiry) })
	packed, err := c.pack()
	if err != nil {
		return err
	}
	return w.put(ctx, i, packed, summary{}.with(c))
}

func (w *writer) extend(ctx context.Context, i int, c chunk, packed []byte) error {
	return w.put(ctx, i, slices.Concat(dataOf(w.part(i)), packed), summaryOf(w.part(i)).with(c))
}

func (w *writer) put(ctx context.Context, i int, data []byte, s summary) error {
	if i == head {
		s.Retention.Duration = w.keepsFor
	}
	content, err := withData(data, s)
	if err != nil {
		return err
	}
	return w.turn.Put(ctx, i, content)
}
