package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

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
	small, moving, movingPacked := len(packed) <= maxHeadBytes, c, packed
	if small {
		if err := s.readAgain(ctx, head); err != nil {
			return err
		}
		if moving, err = unpack(s.parts[head].configMap); err != nil {
			return err
		}
		moving.add(c)
		if movingPacked, err = moving.pack(); err != nil {
			return err
		}
	}
	err = s.archive(ctx, moving, movingPacked, expiry)
	switch {
	case errors.Is(err, ErrFull) && len(c.Entries) == 0 && len(s.parts[head].data())+len(packed) <= maxPartBytes:
		return s.extend(ctx, head, c, packed) // Outcomes are small, and the entries mean less without them.
	case err == nil && (small || s.parts[head].configMap == nil): // The ledger is found by its head, so that has to exist.
		_ = s.replace(ctx, head, chunk{}) // If this fails the head's entries are there twice, which readers allow for.
	}
	return err
}

// archive puts a chunk into the first part but the head that has room.
func (s *store) archive(ctx context.Context, c chunk, packed []byte, expiry time.Time) error {
	hasRoom := func(i int) bool { return len(s.parts[i].data())+len(packed) <= maxPartBytes }
	var byAge []int
	for i := head + 1; i < parts; i++ {
		if hasRoom(i) {
			return s.extend(ctx, i, c, packed)
		}
		byAge = append(byAge, i)
	}
	slices.SortFunc(byAge, func(a, b int) int { return s.parts[a].Oldest.Compare(s.parts[b].Oldest) })
	for _, i := range byAge {
		if p := s.parts[i]; p.Oldest.Before(expiry) || p.Destructive < p.Entries || s.indexed && s.hasVoid(p) {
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
		if !p.Oldest.IsZero() && p.Oldest.Before(expiry) {
			if err := s.compact(ctx, i, expiry, false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *store) hasVoid(p *part) bool {
	void := map[uint64]bool{}
	for _, other := range s.parts {
		maps.Copy(void, other.index.void)
	}
	return slices.ContainsFunc(p.index.ids, func(id uint64) bool { return void[id] })
}

func (s *store) isVoid(id uint64) bool {
	return s.indexed && slices.ContainsFunc(s.parts[:], func(p *part) bool { return p.index.void[id] })
}
