// Package reconcile wires the engine together: it is behind every command that compares policies with objects.
//
// There is one way to a write:
//
//	watch events ─┐
//	              ├─▶ queue ─▶ decide ─▶ gates ─▶ ledger ─▶ apply ─▶ Result
//	sweep: count ─┘
//
// A [Sweep] lists each kind, decides about every object, counts the changes against the caps, and queues the names of those
// to repair. [Reconciler.Changed] queues an object after an event. A worker then takes a name, and a repair decides again from the
// newest data, records what would be lost, and writes. It decides once more whenever something turns out to have changed.
//
// An [Engine] does one of these: Scan only looks, Sync is one sweep, and Start returns the [Reconciler] that a daemon keeps.
package reconcile
