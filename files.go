// Package metadrift embeds the files that metadrift init copies. The Go API is in
// the packages source, policies, drift and apply.
package metadrift

import "embed"

// Files holds the policy library, the JSON Schema and the CI examples, at their paths in the repository.
//
//go:embed policies/library policies/policy.schema.json examples/ci
var Files embed.FS
