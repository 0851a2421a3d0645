// Package inventory counts the labels and annotations that a cluster's objects have, and how many objects have the
// required ones. It needs no policy, reads only metadata, and writes nothing.
//
// [Take] lists each kind a page at a time, and keeps counts but no object. A kind's counts join the rest only once all
// of it has been read, so a list that starts again counts nothing twice, and one that fails counts nothing.
//
// Memory is bounded: past a limit, the rarest keys and values are dropped, and what that touches is marked approximate.
// The number of objects, and of those that are covered, is always exact.
package inventory
