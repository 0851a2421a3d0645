// Package status is the model of how a cluster's daemon is doing: whether the newest revision has landed, and if not, why.
//
// It has no client and no clock. Package fleet fills in a [Status] from the daemon's state, its Lease, the ledger and the
// source. [Status.Judged] then works out the Problems as of a given time, and the result can be shown in any form:
// as JSON, by [Status.WriteText], or as one row of [WriteFleet].
//
// [LandingOf] is the part of that which needs only the state. It is what the daemon tells a forge about a commit.
//
// A Status holds other people's text, such as error messages and the reasons for pauses. The text forms make it
// safe for a terminal. Any other form has to escape it itself.
package status
