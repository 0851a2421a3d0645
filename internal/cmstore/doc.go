// Package cmstore keeps data in ConfigMaps that several processes share. It is under the daemon's state,
// the ledger's entries and the preserved values, and knows nothing of what they hold.
//
// A [Set] names some ConfigMaps and says how to reach them. A [Store] has them as this process last saw them.
//
// # Reading
//
// [Store.Read] takes a time, and sends no request if the last read began then or later. So many workers that need
// the same data share one read. The store's [Load] is shown each ConfigMap that someone else has changed, and can
// refuse it. A read takes in all of the ConfigMaps or none. [Store.Seen] never waits for the network.
//
// # Writing
//
// One goroutine at a time has the store's [Turn]. [Turn.Put] is a compare-and-swap: it fails if another process has
// written that ConfigMap since we saw it. [Turn.Change] then reads it again, and calls its function once more.
// So that function works out what to write from what the store has seen, each time:
//
//	err := store.Change(ctx, func(t *cmstore.Turn) error {
//		return t.Put(ctx, 0, withMyEdit(store.Seen()[0]))
//	})
//
// Nothing is written while a ConfigMap of the set cannot be read or is refused, so damaged data is left as it is.
//
// # Failures
//
// After a failure the store rests, so that a server that hangs does not hold up one worker after another.
// Read then repeats the last read's error without a request. A writer that can wait asks [Store.Resting] first.
//
// # Limits
//
// There is no transaction across ConfigMaps, and no watch. The names are fixed, so that RBAC can list them.
package cmstore
