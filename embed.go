package metadrift

import (
	"embed"

	"github.com/metadrift/metadrift/internal/shipped"
)

//go:embed policies/library policies/policy.schema.json examples/ci
var files embed.FS

func init() { shipped.Files = files }
