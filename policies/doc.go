// Package policies turns MetadataPolicy documents into answers to one question:
// which labels, annotations and taints should this object have?
//
// [Load] validates and compiles documents into an immutable [Set]. A policy names
// kinds as kubectl does, and only a cluster can say what those mean, so the caller
// groups the policies by kind and makes [Rules] of each group. [Rules.Intent] then
// matches one object, evaluates the expressions, and settles which policy wins
// each key.
//
// The package reads no files and holds no client: expressions reach related
// objects through a [Resolver]. It knows nothing of managedFields; what to do
// about a difference is decided in package drift.
package policies
