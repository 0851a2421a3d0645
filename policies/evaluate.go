package policies

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var errNoOpinion = errors.New("no opinion")

// readError is a related object that could not be read, as opposed to one that does not exist.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// absentError is a related object that does not exist.
type absentError struct{ error }

func within(field string, err error) error { return fmt.Errorf("%s: %w", field, err) }

// evaluator runs expressions for one call of Rules.Intent.
type evaluator struct {
	ctx      context.Context
	resolver Resolver
	vars     map[string]string
}

func (e *evaluator) get(r Ref) (*Object, error) {
	if e.resolver == nil {
		return nil, readError{fmt.Errorf("cannot read %s: there is no resolver", describe(r))}
	}
	o, err := e.resolver.Get(e.ctx, r)
	switch {
	case err != nil:
		return nil, readError{err}
	case o == nil:
		return nil, absentError{fmt.Errorf("%s does not exist", describe(r))}
	}
	return o, nil
}

func describe(r Ref) string {
	return strings.TrimSuffix(r.Kind, ".") + " " + quote(strings.TrimPrefix(r.Namespace+"/"+r.Name, "/"))
}

func (e *evaluator) namespaceOf(o *Object, whole bool) (*Object, error) {
	switch {
	case o.isNamespace() && (!whole || o.Body != nil):
		return o, nil
	case o.namespace() == "":
		return nil, fmt.Errorf("a %s has no namespace", o.Kind)
	}
	return e.get(Ref{Kind: namespaceKind, Name: o.namespace(), Whole: whole})
}

func (e *evaluator) owner(o *Object, hops []string, whole, optional bool) (*Object, error) {
	for i, kind := range hops {
		reference, err := ownerReference(o, kind)
		if err != nil {
			return nil, err
		}
		group := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).Group
		r := Ref{Kind: reference.Kind + "." + group, Namespace: o.Namespace, Name: reference.Name, Whole: whole && i == len(hops)-1, Optional: optional}
		if o, err = e.get(r); err != nil {
			return nil, within("owner", err)
		}
		if o.UID != reference.UID {
			return nil, absentError{fmt.Errorf("owner: %s was replaced: its uid is not the one in ownerReferences", describe(r))}
		}
	}
	return o, nil
}

// ownerReference picks the owner of a kind: the only one, or else the controller.
func ownerReference(o *Object, kind string) (metav1.OwnerReference, error) {
	name, group, qualified := strings.Cut(kind, ".")
	var found []metav1.OwnerReference
	for _, r := range o.OwnerReferences {
		if r.Kind != name || qualified && schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).Group != group {
			continue
		}
		if r.Controller != nil && *r.Controller {
			return r, nil
		}
		found = append(found, r)
	}
	switch len(found) {
	case 0:
		return metav1.OwnerReference{}, errNoOpinion
	case 1:
		return found[0], nil
	}
	return metav1.OwnerReference{}, fmt.Errorf("%s %s has %d owners of kind %s and none is its controller",
		o.Kind, quote(o.Name), len(found), kind)
}

// eval returns an expression's value, errNoOpinion, or why the value is unknown.
func (e *evaluator) eval(x *expression, o *Object) (ref.Val, error) {
	if x.unjudged != nil {
		return nil, x.unjudged
	}
	// || and && swallow errors and keep only the first of two, so failures are noted here as well.
	var unreadable, missing error
	value := func(related *Object, err error) ref.Val {
		switch {
		case err == nil:
			return types.DefaultTypeAdapter.NativeToValue(related.celValue(x.copying))
		case errors.As(err, &readError{}):
			unreadable = err
		case !errors.Is(err, errNoOpinion):
			missing = err
		}
		return types.WrapErr(wrapped{err})
	}
	optional := func(related *Object, err error) ref.Val {
		switch {
		case err == nil:
			return types.OptionalOf(value(related, nil))
		case errors.Is(err, errNoOpinion), errors.As(err, &absentError{}):
			return types.OptionalNone
		}
		return value(nil, err)
	}
	owner := func(args []ref.Val, optional bool) (*Object, error) {
		hops := make([]string, len(args))
		for i, arg := range args {
			hops[i] = celString(arg)
		}
		return e.owner(o, hops, x.related[hops[len(hops)-1]], optional)
	}
	lookup := func(args []ref.Val, optional bool) (*Object, error) {
		kind, name := celString(args[0]), celString(args[2])
		if name == "" && optional {
			return nil, errNoOpinion
		}
		return e.get(Ref{Kind: kind, Namespace: celString(args[1]), Name: name, Whole: x.related[kind], Optional: optional})
	}
	activation, err := cel.FunctionVars(map[string]any{
		"vars":            e.vars,
		"object":          func() ref.Val { return value(o, nil) },
		"namespaceObject": func() ref.Val { return value(e.namespaceOf(o, x.related[namespaceKind])) },
	}, map[string]cel.LateBoundFunction{
		"owner":     func(_ string, args ...ref.Val) ref.Val { return value(owner(args, false)) },
		"tryOwner":  func(_ string, args ...ref.Val) ref.Val { return optional(owner(args, true)) },
		"lookup":    func(_ string, args ...ref.Val) ref.Val { return value(lookup(args, false)) },
		"tryLookup": func(_ string, args ...ref.Val) ref.Val { return optional(lookup(args, true)) },
		"list": func(_ string, args ...ref.Val) ref.Val {
			items, err := e.list(x, args)
			if err != nil {
				return value(nil, err)
			}
			return items
		},
	})
	if err != nil {
		return nil, err
	}
	out, _, err := x.program.Eval(activation)
	for optional, ok := out.(*types.Optional); ok && optional.HasValue(); optional, ok = out.(*types.Optional) {
		out = optional.GetValue()
	}
	if held, isError := out.(*types.Err); isError { // An optional can hold one.
		err = held
	}
	var ours wrapped
	switch {
	case unreadable != nil:
		return nil, unreadable
	case err != nil && missing != nil:
		return nil, missing
	case errors.As(err, &ours):
		return nil, ours.cause
	case err != nil:
		return nil, e.explain(x, err)
	}
	if _, isNone := out.(*types.Optional); isNone || out == types.NullValue {
		return nil, errNoOpinion
	}
	return out, nil
}

// wrapped carries an error of ours through CEL, whose own errors.Is compares only text.
type wrapped struct{ cause error }

func (w wrapped) Error() string { return w.cause.Error() }

func (e *evaluator) explain(x *expression, err error) error {
	key, isKey := strings.CutPrefix(err.Error(), "no such key: ") // CEL has no type for it. Only the advice depends on this.
	var cancelled interpreter.EvalCancelledError
	var limit limitError
	switch {
	case isKey && x.variables[key]:
		return fmt.Errorf("vars has no %s; pass --var %s=VALUE", quote(key), key)
	case isKey && (!x.hidesValues || x.words[key]):
		return fmt.Errorf("no such key: %s; if it may be absent, select it as an optional, with [?%[1]s]", quote(key))
	case errors.As(err, &limit):
		return fmt.Errorf("the expression %s %w", quote(x.source), limit)
	case errors.As(err, &cancelled) && cancelled.Cause != interpreter.ContextCancelled:
		what, fix := "memory", "loop over less"
		if cancelled.Cause == interpreter.CostLimitExceeded {
			what = "cost"
		}
		if len(x.listed) > 0 {
			fix = "give list() a namespace, or a selector such as {'spec.nodeName': object.metadata.name}"
		}
		return fmt.Errorf("the expression %s exceeds its %s limit; %s", quote(x.source), what, fix)
	}
	if x.hidesValues {
		return fmt.Errorf("the expression failed; %w", errHiddenValue)
	}
	message := strings.TrimSuffix(strings.TrimPrefix(quote(strings.ReplaceAll(err.Error(), `"`, "'")), `"`), `"`)
	if strings.HasPrefix(message, "insert failed") {
		message += "; take the repeats out of the list first, with distinct()"
	}
	return errors.New(message)
}

func wrongType(v ref.Val, want resultType) error {
	return fmt.Errorf("the expression gave %s and must give %s", v.Type().TypeName(), want.fix)
}

func (e *evaluator) boolean(x *expression, o *Object) (bool, error) {
	v, err := e.eval(x, o)
	if err != nil {
		return false, err
	}
	b, ok := v.(types.Bool)
	if !ok {
		return false, wrongType(v, givesBool)
	}
	return bool(b), nil
}

func (p *Policy) checkedString(k Key, v ref.Val) (string, error) {
	s, ok := v.(types.String)
	if !ok {
		return "", wrongType(v, givesString)
	}
	err := p.checkValue(k, string(s))
	if err != nil && k.Field != Annotations {
		err = fmt.Errorf("%w (labelValue() makes a valid value of any text)", err)
	}
	return string(s), err
}

// copySource returns the keys of what copy.from gives.
func (e *evaluator) copySource(x *expression, o *Object) (map[Key]ref.Val, error) {
	v, err := e.eval(x, o)
	if err != nil {
		return nil, err
	}
	source, ok := v.(traits.Mapper)
	if !ok {
		return nil, wrongType(v, givesMap)
	}
	has := func(name string) bool { return source.Contains(types.String(name)) == types.True }
	// An empty template's metadata has neither map. Anything else without them is
	// a mistake, and with copy.prune it would orphan every copied key.
	empty := source.Size() == types.IntZero || source.Size() == types.IntOne && has("creationTimestamp")
	if !empty && !has("labels") && !has("annotations") {
		return nil, errors.New("it has neither labels nor annotations; end it with .metadata, or wrap a map of keys as {'labels': ...}")
	}
	keys := map[Key]ref.Val{}
	for _, field := range []Field{Labels, Annotations} {
		found, ok := source.Find(types.String(field))
		if !ok || found == types.NullValue {
			continue
		}
		m, ok := found.(traits.Mapper)
		if !ok {
			return nil, fmt.Errorf("its %s are not a map", field)
		}
		for it := m.Iterator(); it.HasNext() == types.True; {
			name := it.Next()
			keys[Key{field, celString(name)}] = m.Get(name)
		}
	}
	return keys, nil
}
