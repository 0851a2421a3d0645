// Package decide turns one object into one change. It reads, and never writes to an object.
//
// A [Decider] says what should become of an object's keys. [Policies] is the usual one; [Undo] and [Forget] are the others.
// Whichever it is, a [View] gives it the same surroundings:
//
//   - Related objects and lists are shown as they will be after their own repair. That is how one sync completes a chain of
//     policies, and why a Namespace's lost label does not make orphans of the keys that depend on it.
//   - The ledger says what an orphan has displaced, and what is preserved.
//   - The gates are asked about each key, so that nothing is built on a change that is held.
//   - The impact check judges the change as a whole. It blocks the labels that are to blame, and the object is decided about
//     again without them.
//
// The result is a [Decision]. What outlasts one is in the [World]: the reads, and what the watches have shown, by which a repair is
// told from a change.
package decide
