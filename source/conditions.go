package source

import (
	"slices"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/parser"
	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// junction is the CEL operator with which a condition gains a term and holds more objects back.
type junction struct {
	operator string
	// neutral is the term that holds nothing back, and total the one that holds everything back.
	neutral, total string
}

var (
	allOf = junction{operators.LogicalAnd, "true", "false"}
	anyOf = junction{operators.LogicalOr, "false", "true"}
)

// lostTerms compares conditions by their terms, since what two expressions mean cannot be compared.
func (j junction) lostTerms(before, after *yaml.Node) []string {
	old, _ := j.terms(yamldoc.Scalar(before))
	kept, ok := j.terms(yamldoc.Scalar(after))
	if !ok || slices.Contains(kept, j.total) {
		return nil
	}
	return without(old, append(kept, j.neutral))
}

// terms returns each in one spelling, whatever its spaces, quotes and brackets. It reports whether the condition parses.
func (j junction) terms(condition string) (terms []string, ok bool) {
	if condition == "" {
		return nil, true
	}
	// Without macros, all() and the like stay calls, which can be printed again.
	p, err := parser.NewParser(parser.EnableOptionalSyntax(true), parser.EnableIdentEscapeSyntax(true))
	if err != nil {
		return []string{condition}, true
	}
	parsed, problems := p.Parse(common.NewTextSource(condition))
	if len(problems.GetErrors()) > 0 {
		return nil, false
	}
	for rest := []ast.Expr{parsed.Expr()}; len(rest) > 0; {
		e := rest[0]
		rest = rest[1:]
		if e.Kind() == ast.CallKind && e.AsCall().FunctionName() == j.operator {
			rest = slices.Concat(e.AsCall().Args(), rest)
			continue
		}
		term, err := parser.Unparse(e, parsed.SourceInfo(), parser.WrapOnOperators())
		if err != nil {
			return []string{condition}, true
		}
		terms = append(terms, term)
	}
	return terms, true
}
