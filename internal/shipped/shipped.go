// Package shipped holds the files of the repository that metadrift init copies.
package shipped

import "embed"

// Files has the policy library, the JSON Schema and the CI examples, at their paths in the repository.
// Importing the module's root package fills it in: only that package can embed them, and it exports nothing.
var Files embed.FS
