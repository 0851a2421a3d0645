// Package revision is the policies and settings of one state of the source, and what they mean in one cluster.
//
// A [Loader] reads the source, and compiles it into a [Revision]. Its settings are the flags, else the source's, else the
// [Defaults]. A revision that is invalid is refused whole.
//
// [Bind] looks up the policies' kinds in a cluster's catalog. The [Binding] has a [Target] for each kind, which says what to
// read and which rules apply. A kind that cannot be used fails only its own policies.
//
// Both are immutable, so a worker can hold on to one without a lock. Which one is in force is for package rollout to say,
// and only reconcile.Reconciler holds it.
package revision
