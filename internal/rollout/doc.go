// Package rollout says which revision is in force, and why a newer one waits. [Next] is pure: it has no clock and no client.
//
// The leader gathers the [Facts] before each sweep. If the [Step] asks for a count, it makes one, and asks again with the result.
// Otherwise it puts Step.Use in force, and sweeps by that unless a newer revision is held.
//
// Three things keep the newest revision out, in this order: a pause of revisions, a closed window, and the cap on changes.
// The windows are those of the revision in force, so a commit cannot lift its own freeze. After a restart that is the saved one,
// whatever source the daemon has been given. An approval lets a revision past a window; its changes then count against no cap.
package rollout
