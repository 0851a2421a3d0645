package ledger

import (
	"context"
	"strings"
)

// MayBeOf returns a test for the entries that History.Find could take a name to mean.
func MayBeOf(name string) func(Entry) bool {
	wanted := shortName(name)
	return func(e Entry) bool {
		return strings.HasPrefix(shortName(e.Revision), wanted) || strings.HasPrefix(e.Commit, wanted)
	}
}

// Sequel returns what Reverse needs to take some entries back: those, and the later ones of the same keys.
func (l *Ledger) Sequel(ctx context.Context, entries []Entry) (History, error) {
	type start struct {
		position
		confirmed bool
	}
	starts := map[keyHash]start{}
	for _, e := range entries {
		key := e.objectKey().hash()
		if earliest, known := starts[key]; !known || e.position().compare(earliest.position) < 0 {
			starts[key] = start{e.position(), e.Confirmed}
		}
	}
	return l.HistoryOf(ctx, func(e Entry) bool {
		first, wanted := starts[e.objectKey().hash()]
		return wanted && (!first.confirmed || e.position().compare(first.position) >= 0) // If it never landed, an earlier write stands.
	})
}
