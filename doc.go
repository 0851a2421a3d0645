// Package metadrift keeps Kubernetes labels and annotations as Git says they should be.
//
// The program is cmd/metadrift. The Go API is four packages, and data flows through them in this order:
//
//   - [github.com/metadrift/metadrift/source] reads documents from a folder or a Git ref.
//   - [github.com/metadrift/metadrift/policies] compiles them, and says which keys an object should have.
//   - [github.com/metadrift/metadrift/drift] compares that with the object, and decides on one change.
//   - [github.com/metadrift/metadrift/apply] writes the change to an API server.
//
// They work on one object at a time. Listing, watching, retries and caps are left to the caller.
package metadrift
