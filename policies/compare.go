package policies

import (
	"crypto/sha256"
	"fmt"

	"k8s.io/apimachinery/pkg/conversion"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// sameText compares documents without the lines that their values stand on.
var sameText = conversion.EqualitiesOrDie(
	func(a, b text) bool { return a.Value == b.Value },
	func(a, b value) bool {
		return a.Literal.Value == b.Literal.Value && a.Expr.Expr.Value == b.Expr.Expr.Value
	},
)

// Equal reports whether two policies say the same. Layout, comments and the file make no difference.
func (p *Policy) Equal(other *Policy) bool { return sameText.DeepEqual(p.document, other.document) }

// Digest is the same for policies that are Equal, in any process.
func (p *Policy) Digest() string {
	text, _ := yamldoc.Encode(p.document) // It was decoded from YAML.
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// Exclusions lists the entries of target.exclude, each as "field: value". A selector has the
// same spelling whichever of its two forms it was written in.
func (p *Policy) Exclusions() []string {
	var entries []string
	exclude := p.document.Spec.Target.Exclude
	for _, name := range exclude.Names {
		entries = append(entries, "names: "+name.Value)
	}
	for _, name := range exclude.Namespaces {
		entries = append(entries, "namespaces: "+name.Value)
	}
	if p.target.excludeSelector != nil {
		entries = append(entries, "selector: "+p.condition("exclude.selector"))
	}
	return entries
}
