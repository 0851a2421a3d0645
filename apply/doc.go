// Package apply writes a [drift.Change] to an API server without harming anything else.
//
// Server-side apply alone cannot be trusted with that. It creates an object that
// was deleted, and it deletes a whole map, other writers' keys included, when an
// applier stops naming the map and no key in it has an owner. So [Writer.Write]
// pins every request to the object's uid and resourceVersion, applies every key
// that we own, removes keys only with a merge patch that names them, and checks
// each response. With [Request.Guard] it first dry-runs the change, and blocks it
// if admission would alter anything else.
//
// A claim in managedFields makes another tool's unforced apply fail. So on an object
// that another tool applies to, a second request turns ours into yielding claims.
//
// A Node's taints are an atomic list, which an apply would own and replace whole. They
// are written with a JSON patch that holds only while the list is as it was read.
//
// A write is tried once. After [ErrStale] the caller reads the object and decides
// again. No dry run can show a CRD default that is filled in on read, or what a
// controller will do about a label.
package apply
