package ledger

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/policies"
)

// Origin is what the ledger knows of how a key came to be ours.
type Origin struct {
	// Displaced is the value that it had before, or nil if none is recorded.
	Displaced *string
	// Omitted says that its values were left out of the ledger.
	Omitted bool
}

// origin returns nil for an addition, and for a change from one value of ours to another. They leave what was displaced as it was.
func (e Entry) origin() *Origin {
	switch {
	case e.PutBack || e.Omitted:
		return &Origin{Omitted: e.Omitted}
	case !e.Destructive() || e.WasOurs:
		return nil
	case e.New == nil:
		return &Origin{}
	}
	return &Origin{Displaced: e.Old}
}

// Origin goes by the ledger as it was at since, or later.
func (l *Ledger) Origin(ctx context.Context, since time.Time, uid types.UID, k policies.Key) (o Origin, err error) {
	if err := l.Load(ctx, since); err != nil {
		return o, err
	}
	err = l.index.use(l.store, originsOnly, func(x indexes) {
		if e, found := x.last(objectKey{uid, k}, func(e indexed) bool { return e.origin != nil && !x.isVoid(e.id) }); found {
			o = *e.origin
		}
	})
	return o, err
}

// Write is the last that the ledger has of one key.
type Write struct {
	Policy string
	left   uint64 // a hash of the value
}

// Left reports whether the write is a policy's own, and gave the key this value. nil stands for a removal.
func (w Write) Left(value *string) bool { return w.left == hashValue(value) }

// LastWrite returns the last write to a key that is known to have landed. It sends no request. l may be nil.
func (l *Ledger) LastWrite(uid types.UID, k policies.Key) (w Write, known bool) {
	if l == nil {
		return w, false
	}
	_ = l.index.use(l.store, everyEntry, func(x indexes) { // What cannot be decoded only counts as unknown.
		if e, found := x.last(objectKey{uid, k}, func(e indexed) bool { return e.confirmed || x.isWritten(e.id) }); found {
			w, known = Write{e.policy.Value(), e.left}, true
		}
	})
	return w, known
}

// LetGoUntil returns LetGo.Newest of a policy's first such write to a kind in a namespace, or zero. It sends no request.
func (l *Ledger) LetGoUntil(policy, kind, namespace string) (until time.Time) {
	_ = l.index.use(l.store, everyEntry, func(x indexes) { // What cannot be decoded only counts as unknown.
		for _, p := range x {
			for _, e := range p.letGo[letGoKey{policy, kind, namespace}] {
				if (until.IsZero() || e.newest.Before(until)) && !x.isVoid(e.id) {
					until = e.newest
				}
			}
		}
	})
	return until
}
