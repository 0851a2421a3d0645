// Package gate has every reason to hold a write, in one ordered table.
//
// A gate is a function that looks at one [Write], and at the [Facts], and returns a [Verdict]. The zero Verdict lets the write
// pass. [Facts.Ask] returns the first that does not. It is asked while an object is decided about, so that nothing is built on
// a held change, and again just before each request leaves, so a gate must not block or read from the cluster.
//
// To add a gate, write its function in a file of its own, and give it a line in the table in gate.go.
package gate
