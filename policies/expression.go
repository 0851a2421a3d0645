package policies

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/metadrift/metadrift/internal/hint"
)

const namespaceKind = "Namespace"

var errWholeSecret = errors.New("this would read a Secret's data; select only metadata, kind or apiVersion of a Secret")

// resultType is what a place in a policy needs from its expression.
type resultType struct {
	kind types.Kind
	fix  string
}

var (
	givesString = resultType{types.StringKind, "a string; convert it with string(...)"}
	givesBool   = resultType{types.BoolKind, "true or false; compare it with something"}
	givesMap    = resultType{types.MapKind, "something with labels and annotations, such as namespaceObject.metadata"}
)

type exprKey struct {
	source      string
	gives       resultType
	hidesValues bool
}

// expression is compiled CEL, with what it reads.
type expression struct {
	source      string
	program     cel.Program
	wholeObject bool
	bodyFields  []string           // the paths that it reads of the target, beyond its metadata
	copying     bool               // it is a copy.from
	unjudged    error              // why it can have no value on any object
	hidesValues bool               // its policy has record: false
	related     map[string]bool    // kind -> read whole
	listed      map[string]listing // by kind
	warnings    []string
	words       map[string]bool // its string literals and selected fields
	variables   map[string]bool // the names it takes from vars
	ownKeys     map[Key]bool    // those that it reads of the target; one with no name stands for its whole map
}

// mentions errs towards yes: it is used only to hold a removal back.
func (e *expression) mentions(k Key) bool {
	name, _ := k.Taint() // Only a taint's has a colon.
	return e != nil && e.words[name] && e.words[string(k.Field)]
}

func compileExpression(source string, gives resultType) (*expression, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("the expression is empty; write one, such as object.metadata.name")
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, compileError(source, issues)
	}
	rewrite(parsed.NativeRep())
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, compileError(source, issues)
	}
	t := checked.OutputType()
	if t.TypeName() == types.OptionalType.TypeName() {
		t = t.Parameters()[0]
	}
	if t.Kind() != gives.kind && t.Kind() != types.DynKind {
		return nil, fmt.Errorf("the expression gives %s and must give %s", t, gives.fix)
	}
	e := &expression{source: source, related: map[string]bool{}, listed: map[string]listing{}, words: map[string]bool{}, variables: map[string]bool{}}
	e.ownKeys, e.copying = map[Key]bool{}, gives == givesMap
	nodes := ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.AllMatcher())
	for _, node := range nodes {
		if err := cmp.Or(e.note(node), checkLiterals(node)); err != nil {
			return nil, err
		}
		if warning := advise(node); warning != "" && !slices.Contains(e.warnings, warning) {
			e.warnings = append(e.warnings, warning)
		}
	}
	if slices.ContainsFunc(nodes, func(node ast.NavigableExpr) bool { return namesInMetadata(node, "managedFields") }) {
		e.unjudged = errors.New("metadata.managedFields is not kept, since metadrift's own writes change it; to go by a key's manager, use takeOverFrom")
	} else if slices.ContainsFunc(nodes, func(node ast.NavigableExpr) bool { return namesInMetadata(node, "resourceVersion") }) {
		e.unjudged = errors.New("metadata.resourceVersion is not kept, since metadrift's own writes change it; use generation or uid")
	}
	if e.unjudged != nil {
		e.warnings = append(e.warnings, e.unjudged.Error())
	}
	limits := []cel.ProgramOption{cel.CostLimit(maxExpressionCost), cel.CostTracking(costs())}
	if slices.ContainsFunc(nodes, multiplies) {
		// Sizing every value is slow, so only the expressions that need it pay for it.
		limits = append(limits, cel.MemoryLimit(maxExpressionMemory), cel.MemoryTracking(types.MemoryTrackerSizeCalculator(
			types.NewSizeCalculator(types.SizeCalculatorMaxDepth(100), types.SizeCalculatorMaxTraversal(maxExpressionMemory)))))
	}
	e.program, err = env.Program(checked, limits...)
	return e, err
}

// namesInMetadata reports whether a node is something whose metadata has this field taken from it, or tested for.
func namesInMetadata(node ast.NavigableExpr, field string) bool {
	if selectedField(node) != "metadata" {
		return false
	}
	metadata, _ := node.Parent()
	if test, ok := metadata.Parent(); ok && isCall(test, operators.In) {
		name, _ := stringLiteral(test.AsCall().Args()[0])
		return name == field
	}
	return selectedField(metadata) == field
}

// multiplies reports whether a node can turn many cheap references to one value into as many copies.
func multiplies(node ast.NavigableExpr) bool {
	return node.Kind() == ast.ComprehensionKind ||
		node.Kind() == ast.CallKind && slices.Contains([]string{"format", "join", "flatten"}, node.AsCall().FunctionName())
}

var (
	noOverload = regexp.MustCompile(`^found no matching overload for '([^']*)' applied to '(.*)'`)
	undeclared = regexp.MustCompile(`^undeclared reference to '([^']*)'`)
	ourNames   = []string{"object", "namespaceObject", "vars", "owner", "tryOwner", "lookup", "tryLookup", "list", "labelValue", "capiLabelValue"}
	// admissionNames are those of a ValidatingAdmissionPolicy that mean nothing without a request, each with what to do instead.
	admissionNames = map[string]string{
		"oldObject": "use object", "request": "use object; there is no request, and so no user", "authorizer": "there is no request to authorize",
		"params": "use vars, or lookup()", "variables": "name a value with cel.bind(name, value, ...)",
	}
)

// overloadFix knows the commonest ways to give a function the wrong arguments.
func overloadFix(function, arguments string) string {
	switch {
	case function == "list":
		return "write list(kind, namespace), with '' for all namespaces, and a selector after them if you want one"
	case strings.Contains(arguments, "optional"):
		return "one of these is an optional; give it a default with .orValue(...), or work on it with .optMap(x, ...)"
	case strings.Contains(arguments, "Quantity"):
		return "compare quantities with a.isGreaterThan(b) or a.isLessThan(b), and add them with a.add(b)"
	}
	return ""
}

func compileError(source string, issues *cel.Issues) error {
	first := issues.Errors()[0]
	message, fix := first.Message, "check the CEL there"
	if m := undeclared.FindStringSubmatch(message); m != nil {
		message = "unknown name " + quote(m[1])
		fix = hint.Choose(m[1], ourNames)
		if instead := admissionNames[m[1]]; instead != "" {
			fix = "only admission has it; " + instead
		} else if hint.Closest(m[1], ourNames) == "" {
			fix += ", put text in single quotes, and write labels['a-b'] for a key with punctuation"
		}
	}
	if m := noOverload.FindStringSubmatch(message); m != nil {
		fix = cmp.Or(overloadFix(m[1], m[2]), fix)
	}
	if len(source) > maxExpressionLength {
		return fmt.Errorf("the expression has more than %d characters; shorten it", maxExpressionLength)
	}
	return fmt.Errorf("%s at column %d of %s; %s", strings.ReplaceAll(message, "\n", `\n`),
		max(first.Location.Column(), 0)+1, quote(source), fix)
}

// rewrite makes loops over maps run in key order, and lets null stand beside a string, as in c ? 'a' : null.
func rewrite(tree *ast.AST) {
	factory := ast.NewExprFactory()
	id := ast.MaxID(tree)
	nextID := func() int64 { id++; return id }
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.LiteralKind && e.AsLiteral() == types.NullValue {
			e.SetKindCase(factory.NewCall(e.ID(), "dyn", factory.NewLiteral(nextID(), types.NullValue)))
		} else if e.Kind() == ast.ComprehensionKind {
			loop := e.AsComprehension()
			e.SetKindCase(factory.NewComprehensionTwoVar(e.ID(), factory.NewCall(nextID(), orderedFunction, loop.IterRange()),
				loop.IterVar(), loop.IterVar2(), loop.AccuVar(), loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result()))
		}
	}))
}

var literalKind = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*(\.[a-z0-9.-]*)?$`)

// note records what one node of the expression reads.
func (e *expression) note(node ast.NavigableExpr) error {
	if word, ok := stringLiteral(node); ok {
		e.words[word] = true
	}
	switch kind := node.Kind(); {
	case kind == ast.SelectKind:
		e.words[node.AsSelect().FieldName()] = true
	case kind == ast.IdentKind && strings.TrimPrefix(node.AsIdent(), ".") == "object":
		if usedWhole(node) {
			e.wholeObject, e.bodyFields = true, append(e.bodyFields, pathFrom(node))
		}
		e.noteOwnKeys(node)
	case kind == ast.IdentKind && strings.TrimPrefix(node.AsIdent(), ".") == "namespaceObject":
		e.related[namespaceKind] = e.related[namespaceKind] || usedWhole(node)
	case kind == ast.IdentKind && node.AsIdent() == "vars":
		e.variables[selectedField(node)] = true
	case kind == ast.CallKind && slices.Contains([]string{"owner", "tryOwner"}, node.AsCall().FunctionName()):
		return e.noteKinds(node, node.AsCall().Args())
	case kind == ast.CallKind && slices.Contains([]string{"lookup", "tryLookup"}, node.AsCall().FunctionName()):
		return e.noteKinds(node, node.AsCall().Args()[:1])
	case isCall(node, "list"):
		return e.noteList(node)
	}
	return nil
}

func (e *expression) noteOwnKeys(object ast.NavigableExpr) {
	metadata, _ := object.Parent()
	if first := selectedField(object); first == "" || first == "metadata" && selectedField(metadata) == "" {
		e.ownKeys[Key{Field: Labels}], e.ownKeys[Key{Field: Annotations}] = true, true
		return
	}
	field := Field(selectedField(metadata))
	if selectedField(object) != "metadata" || field != Labels && field != Annotations {
		return
	}
	keys, _ := metadata.Parent()
	name := selectedField(keys)
	if test, ok := keys.Parent(); ok && isCall(test, operators.In) {
		name, _ = stringLiteral(test.AsCall().Args()[0])
	}
	e.ownKeys[Key{field, name}] = true
}

func (e *expression) noteKinds(call ast.NavigableExpr, args []ast.Expr) error {
	for i, arg := range args {
		kind, err := kindLiteral(call, arg)
		if err != nil {
			return err
		}
		whole := i == len(args)-1 && usedWhole(call)
		if whole && isCoreKind(kind, "secret", "secrets") {
			return errWholeSecret
		}
		e.related[kind] = e.related[kind] || whole
	}
	return nil
}

func kindLiteral(call, arg ast.Expr) (string, error) {
	kind, ok := stringLiteral(arg)
	if !ok || !literalKind.MatchString(kind) {
		return "", fmt.Errorf("%s takes kinds as string literals, and no short or plural names; "+
			"write 'Kind' or 'Kind.group', such as 'Service' or 'MachineSet.cluster.x-k8s.io'",
			call.AsCall().FunctionName())
	}
	return kind, nil
}

func stringLiteral(e ast.Expr) (string, bool) {
	if e.Kind() != ast.LiteralKind {
		return "", false
	}
	s, ok := e.AsLiteral().(types.String)
	return string(s), ok
}

// usedWhole reports whether an object is used for anything but selecting its metadata, kind or apiVersion.
func usedWhole(object ast.NavigableExpr) bool {
	field := selectedField(object)
	return field != "metadata" && field != "kind" && field != "apiVersion"
}

var selections = []string{operators.Index, operators.OptIndex, operators.OptSelect}

// selectedField returns the field that is taken from a value by name, or "".
func selectedField(value ast.NavigableExpr) string {
	parent, ok := value.Parent()
	switch {
	case !ok:
	case parent.Kind() == ast.SelectKind:
		return parent.AsSelect().FieldName()
	case parent.Kind() == ast.CallKind && slices.Contains(selections, parent.AsCall().FunctionName()):
		field, _ := stringLiteral(parent.AsCall().Args()[1])
		return field
	}
	return ""
}
