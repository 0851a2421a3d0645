// Package caps counts changes, holds those that reach too many objects, and lets approved ones through. It knows nothing of policies.
//
// A [Tally] compares one sweep with its [Limits]. That is all that a sync needs.
//
// The daemon also has a [Holder]. Each count gives it a hash of every change: of the object's uid, the key and the new value.
// What is past a cap becomes a [Held] set of those hashes, and an approval takes that set out of later counts, until each change is
// written or no longer wanted. Nothing here is saved: a new leader's first sweep finds the same set under the same id.
//
// When an edit of a related object reaches more objects than the cap, what it would overwrite or remove waits for a count of
// its own. A sweep finds the same edits by grouping its changes by the related objects that they rest on.
package caps
