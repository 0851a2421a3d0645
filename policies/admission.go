package policies

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/parser"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/metadrift/metadrift/internal/kubecel"
)

// This file says a policy's conditions again in admission's CEL. They go by the object as it was before
// the update, since the label that is being removed may be the one that the policy selects on.

var admissionVariables = []LockVariable{
	{"labels", "oldObject.metadata.?labels.orValue({})"},
	{"annotations", "oldObject.metadata.?annotations.orValue({})"},
	{"isNamespace", `request.kind.group == "" && request.kind.kind == "Namespace"`},
	{"namespaceName", `variables.isNamespace ? request.name : has(request.namespace) ? request.namespace : ""`},
	{"namespaceLabels", "variables.isNamespace ? dyn(variables.labels) : dyn(namespaceObject.metadata.labels)"},
}

// celText is the only way that a user's text gets into an expression. Each of Go's escapes is also one of CEL's.
func celText(s string) string { return strconv.QuoteToASCII(s) }

func celList(values []string) string {
	quoted := make([]string, len(values))
	for i, v := range values {
		quoted[i] = celText(v)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func (t *target) admissionConditions() (conditions []string) {
	const name, namespace, inNamespace = "request.name", "variables.namespaceName", `variables.namespaceName != "" && `
	add := func(given bool, condition func() string) {
		if given {
			conditions = append(conditions, condition())
		}
	}
	add(t.names != nil, func() string { return t.names.admission(name) })
	add(t.namespaces != nil, func() string { return inNamespace + t.namespaces.admission(namespace) })
	add(t.selector != nil, func() string { return t.selector.admission("variables.labels") })
	add(t.namespaceSelector != nil, func() string { return inNamespace + t.namespaceSelector.admission("variables.namespaceLabels") })
	add(t.excludeNames != nil, func() string { return "!" + t.excludeNames.admission(name) })
	add(t.excludeNamespaces != nil, func() string { return "!(" + inNamespace + t.excludeNamespaces.admission(namespace) + ")" })
	add(t.excludeSelector != nil, func() string { return "!(" + t.excludeSelector.admission("variables.labels") + ")" })
	return conditions
}

// admissionShare returns an error if the target has a percent, since admission has no hash function.
func (t *target) admissionShare() error {
	if t.share != nil {
		return errors.New("its percent")
	}
	return nil
}

// admission returns a test of subject, in parentheses.
func (gs globs) admission(subject string) string {
	var exact, patterns, tests []string
	for _, g := range gs {
		if g.literal() {
			exact = append(exact, string(g))
		} else {
			patterns = append(patterns, g.regexp())
		}
	}
	if len(exact) > 0 {
		tests = append(tests, subject+" in "+celList(exact))
	}
	if len(patterns) > 0 {
		tests = append(tests, subject+".matches("+celText("^("+strings.Join(patterns, "|")+")$")+")")
	}
	return "(" + strings.Join(tests, " || ") + ")"
}

var (
	globPart    = regexp.MustCompile(`\\.|\[\^?(\\.|[^\]\\])+\]|.`)
	classMember = regexp.MustCompile(`\\?(.)(?:-\\?(.))?`)
)

// regexp takes a glob that is well formed.
func (g glob) regexp() string {
	return globPart.ReplaceAllStringFunc(string(g), func(part string) string {
		switch {
		case part == "*":
			return ".*"
		case part == "?":
			return "."
		case part[0] != '[':
			return regexp.QuoteMeta(part[len(part)-1:])
		}
		members, negated := strings.CutPrefix(part[1:len(part)-1], "^")
		class := `\x{10FFFF}` // A range may be empty, and a class may not.
		for _, m := range classMember.FindAllStringSubmatch(members, -1) {
			if low, high := m[1][0], (m[2] + m[1])[0]; low <= high {
				class += fmt.Sprintf(`\x%02x-\x%02x`, low, high)
			}
		}
		if negated {
			return "[^" + class + "]"
		}
		return "[" + class + "]"
	})
}

func (s selector) admission(labels string) string {
	var tests []string
	for _, r := range s {
		values := r.ValuesUnsorted()
		slices.Sort(values)
		test, value := celText(r.Key())+" in "+labels, labels+"["+celText(r.Key())+"]"
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In, selection.NotEquals, selection.NotIn:
			test += " && " + value + " in " + celList(values)
		case selection.GreaterThan, selection.LessThan:
			sign := map[selection.Operator]string{selection.GreaterThan: ">", selection.LessThan: "<"}[r.Operator()]
			test += fmt.Sprintf(` && %[1]s.matches("^[0-9]{1,18}$") && int(%[1]s) %s int(%s)`, value, sign, celText(values[0]))
		case selection.Exists, selection.DoesNotExist:
		}
		if slices.Contains([]selection.Operator{selection.NotEquals, selection.NotIn, selection.DoesNotExist}, r.Operator()) {
			test = "!(" + test + ")"
		}
		tests = append(tests, test)
	}
	return strings.Join(tests, " && ")
}

// admissionEnvironment has what Kubernetes 1.30, the first with these policies, has in common with ours.
var admissionEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.OptionalTypes(cel.OptionalTypesVersion(1)), ext.Strings(ext.StringsVersion(2)), ext.Sets(), kubecel.Oldest(),
		cel.HomogeneousAggregateLiterals(), cel.CrossTypeNumericComparisons(true), cel.EnableMacroCallTracking(),
		cel.Variable("object", cel.DynType), cel.Variable("namespaceObject", cel.DynType), cel.Variable("vars", cel.DynType),
		cel.Variable("oldObject", cel.DynType), cel.Variable("variables", cel.DynType),
	)
})

// admissionWhen returns target.when, or "" if there is none. Its error names what admission cannot evaluate.
func (p *Policy) admissionWhen() (string, error) {
	x := p.target.when
	if x == nil {
		return "", nil
	}
	env, err := admissionEnvironment()
	if err != nil {
		return "", err
	}
	parsed, issues := env.Parse(x.source)
	if issues.Err() == nil {
		_, issues = env.Compile(x.source)
	}
	if issues.Err() != nil {
		if m := undeclared.FindStringSubmatch(issues.Errors()[0].Message); m != nil {
			return "", fmt.Errorf("its when, which uses %s", m[1])
		}
		return "", fmt.Errorf("its when: %s", strings.ReplaceAll(issues.Errors()[0].Message, "\n", " "))
	}
	if _, reads := x.related[namespaceKind]; reads && p.targetsCore("namespace", "namespaces", "ns") {
		return "", fmt.Errorf("its when, which uses namespaceObject on a Namespace")
	}
	tree := parsed.NativeRep()
	id := ast.MaxID(tree)
	rewrite := ast.NewExprVisitor(func(e ast.Expr) { forAdmission(e, func() int64 { id++; return id }) })
	ast.PostOrderVisit(tree.Expr(), rewrite)
	for _, call := range tree.SourceInfo().MacroCalls() {
		ast.PostOrderVisit(call, rewrite)
	}
	// Printed from its tree, it has no comment, and nothing that could reach beyond its parentheses.
	when, err := parser.Unparse(tree.Expr(), tree.SourceInfo(), parser.WrapOnColumn(maxExpressionLength))
	if err != nil {
		return "", err
	}
	checked, issues := env.Compile(when)
	switch {
	case issues.Err() != nil:
		return "", fmt.Errorf("its when: %s", strings.ReplaceAll(issues.Errors()[0].Message, "\n", " "))
	case checked.OutputType().TypeName() == types.OptionalType.TypeName():
		return "(" + when + ").orValue(false)", nil
	}
	return when, nil
}

// namesInAdmission leaves each as untyped as it is here. The server's own types would refuse what ours accept.
var namesInAdmission = map[string]string{"object": "oldObject", "vars": "dyn(variables.vars)", "namespaceObject": "dyn(namespaceObject)"}

// forAdmission renames our variables, and makes labels and annotations maps even where the object has none.
func forAdmission(e ast.Expr, nextID func() int64) {
	factory := ast.NewExprFactory()
	switch e.Kind() {
	case ast.IdentKind:
		if name, ours := namesInAdmission[strings.TrimPrefix(e.AsIdent(), ".")]; ours {
			e.SetKindCase(factory.NewIdent(e.ID(), name))
		}
	case ast.SelectKind:
		field, of := e.AsSelect().FieldName(), e.AsSelect().Operand()
		isMap := field == string(Labels) || field == string(Annotations)
		if isMap && !e.AsSelect().IsTestOnly() && of.Kind() == ast.SelectKind && of.AsSelect().FieldName() == "metadata" {
			optional := factory.NewCall(nextID(), operators.OptSelect, of, factory.NewLiteral(nextID(), types.String(field)))
			e.SetKindCase(factory.NewMemberCall(e.ID(), "orValue", optional, factory.NewMap(nextID(), nil)))
		}
	default:
	}
}
