// Package drift compares one object with its policies and decides what to do.
//
// [Evaluate] returns a [Finding] for each key that is not right, and the one
// [Change] that repairs them all. Drift is decided by value; managedFields
// decides only what may be done about it, and who is named.
//
// The package holds no client and no clock, so the same call serves a live
// cluster, a dump and a test. It sees one object at a time: chains that cross
// objects, retries and caps belong to the caller.
package drift
