package policies

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/metadrift/metadrift/internal/fieldpath"
)

// maxListed is more than any loop can visit within the cost limit. Only counting needs no loop.
const maxListed = 100_000

// listing is what an expression reads of one kind's objects through list().
type listing struct {
	fields []string // those that it uses, and those that it selects by
	used   []string
	tree   fieldpath.Tree // of used
}

var selectable = regexp.MustCompile(
	`^(metadata\.(name|namespace|uid|(labels|annotations)\.[A-Za-z0-9./_-]+)|[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*)$`)

var errSelector = errors.New("list takes its selector as a map of fields in single quotes, " +
	"such as {'spec.nodeName': object.metadata.name} or {'metadata.labels.app': 'web'}; " +
	"of the metadata it can select by name, namespace, uid, a label or an annotation")

// noteList records what one call of list() reads.
func (e *expression) noteList(call ast.NavigableExpr) error {
	args := call.AsCall().Args()
	kind, err := kindLiteral(call, args[0])
	if err != nil {
		return err
	}
	l := e.listed[kind]
	l.used = fieldpath.Union(l.used, fieldsOfItems(call))
	l.fields, l.tree = fieldpath.Union(l.fields, l.used), fieldpath.NewTree(l.used)
	if len(args) == 3 {
		if args[2].Kind() != ast.MapKind {
			return errSelector
		}
		for _, entry := range args[2].AsMap().Entries() {
			path, _ := stringLiteral(entry.AsMapEntry().Key())
			if match := selectable.FindStringSubmatch(path); match == nil || match[2] == "" && !fieldpath.InBody(path) {
				return errSelector
			}
			l.fields = fieldpath.Union(l.fields, []string{path})
		}
	}
	if isCoreKind(kind, "secret", "secrets") && slices.ContainsFunc(l.fields, fieldpath.InBody) {
		return errWholeSecret
	}
	e.listed[kind] = l
	return nil
}

// These take a list as their first argument, and give one with the same items, or one of its items.
var (
	givesItems   = []string{orderedFunction, "dyn", "reverse", "slice", "@sortByAssociatedKeys"}
	givesOneItem = []string{operators.Index, operators.OptIndex, "first", "last"}
)

// fieldsOfItems returns the fields that an expression can see of the objects in a list. In doubt that is "", all of them.
func fieldsOfItems(list ast.NavigableExpr) []string {
	parent, ok := list.Parent()
	switch {
	case !ok:
	case parent.Kind() == ast.CallKind:
		switch name, first := parent.AsCall().FunctionName(), parent.Children()[0].ID() == list.ID(); {
		case name == "size":
			return nil
		case name == operators.Add, first && slices.Contains(givesItems, name):
			return fieldsOfItems(parent)
		case first && slices.Contains(givesOneItem, name):
			return []string{pathFrom(parent)}
		}
	case parent.Kind() == ast.ComprehensionKind && parent.AsComprehension().IterRange().ID() == list.ID():
		return fieldsInLoop(parent)
	case parent.Kind() == ast.ComprehensionKind && parent.AsComprehension().AccuInit().ID() == list.ID(): // as cel.bind and sortBy expand
		var fields []string
		for _, use := range usesOf(parent.AsComprehension().AccuVar(), parent) {
			if holder, _ := use.Parent(); holder.ID() != parent.ID() || parent.AsComprehension().LoopStep().ID() != use.ID() {
				fields = append(fields, fieldsOfItems(use)...)
			}
		}
		return fields
	case parent.Kind() == ast.ComprehensionKind && parent.AsComprehension().Result().ID() == list.ID():
		return fieldsOfItems(parent)
	}
	return []string{""}
}

func fieldsInLoop(loop ast.NavigableExpr) (fields []string) {
	item := loop.AsComprehension().IterVar()
	if loop.AsComprehension().HasIterVar2() {
		item = loop.AsComprehension().IterVar2()
	}
	for _, use := range usesOf(item, loop) {
		if isKeptBy(loop, use) {
			fields = append(fields, fieldsOfItems(loop)...)
		} else {
			fields = append(fields, pathFrom(use))
		}
	}
	return fields
}

// isKeptBy reports whether a use of the loop's variable is the one in "result + [item]", as filter expands.
func isKeptBy(loop, use ast.NavigableExpr) bool {
	single, _ := use.Parent()
	sum, ok := single.Parent()
	if !ok || single.Kind() != ast.ListKind || sum.Kind() != ast.CallKind || sum.AsCall().FunctionName() != operators.Add {
		return false
	}
	choice, _ := sum.Parent()
	return choice.ID() == loop.AsComprehension().LoopStep().ID() && sum.AsCall().Args()[0].AsIdent() == loop.AsComprehension().AccuVar()
}

// usesOf leaves out the loop's range and its first value, where the name is still that of something outside.
func usesOf(name string, loop ast.NavigableExpr) (uses []ast.NavigableExpr) {
	c := loop.AsComprehension()
	for _, part := range loop.Children() {
		if part.ID() != c.IterRange().ID() && part.ID() != c.AccuInit().ID() {
			uses = append(uses, ast.MatchDescendants(part, func(e ast.NavigableExpr) bool { return e.Kind() == ast.IdentKind && e.AsIdent() == name })...)
		}
	}
	return uses
}

// pathFrom follows the fields that are selected from an object by name.
func pathFrom(value ast.NavigableExpr) (path string) {
	for {
		child, ok := fieldpath.Child(path, selectedField(value))
		if !ok {
			return path
		}
		path = child
		value, _ = value.Parent()
	}
}

// list gives an expression only the fields that it uses. So its cost does not depend on how much else a Lister has kept.
func (e *evaluator) list(x *expression, args []ref.Val) (ref.Val, error) {
	r := ListRef{Kind: celString(args[0]), Namespace: celString(args[1]), Match: map[string]string{}}
	l := x.listed[r.Kind]
	r.Fields = l.fields
	if selector, ok := args[len(args)-1].(traits.Mapper); ok {
		for it := selector.Iterator(); it.HasNext() == types.True; {
			path := it.Next()
			switch v := selector.Get(path).(type) {
			case types.String, types.Int, types.Bool:
				r.Match[celString(path)] = fmt.Sprint(v.Value())
			default:
				return nil, errors.New("each value in the selector of list must be a string, a whole number, true or false")
			}
		}
	}
	lister, ok := e.resolver.(Lister)
	if !ok {
		return nil, readError{fmt.Errorf("cannot list %s: the resolver is not a Lister", r.Kind)}
	}
	objects, err := lister.List(e.ctx, r)
	if err != nil {
		return nil, readError{err}
	}
	if len(l.used) == 0 {
		return types.NewDynamicList(types.DefaultTypeAdapter, make([]bool, len(objects))), nil // It is only counted.
	}
	if len(objects) > maxListed {
		return nil, fmt.Errorf("list gives %d objects of the kind %s, too many to loop over; give it a selector", len(objects), r.Kind)
	}
	items := make([]any, len(objects))
	for i, o := range objects {
		items[i] = l.tree.Keep(o.celValue(x.copying))
	}
	return types.NewDynamicList(types.DefaultTypeAdapter, items), nil
}
