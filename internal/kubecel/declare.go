package kubecel

import (
	"fmt"
	"reflect"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const idPrefix = "kubernetes_"

func overload(name string, member bool, args []*cel.Type, result *cel.Type, call func(args ...ref.Val) ref.Val) cel.EnvOption {
	declare := cel.Overload
	if member {
		declare = cel.MemberOverload
	}
	return cel.Function(name, declare(fmt.Sprint(idPrefix, name, args), args, result, cel.FunctionBinding(call)))
}

// native is a CEL type with the Go type of its values.
type native[T any] struct {
	cel  *cel.Type
	wrap func(T) ref.Val
}

// of unwraps an argument, whose type CEL has checked against the overload.
func (native[T]) of(v ref.Val) T {
	value, _ := v.Value().(T)
	return value
}

func (n native[T]) or(value T, err error) ref.Val {
	if err != nil {
		return types.WrapErr(err)
	}
	return n.wrap(value)
}

func builtIn[T any](t *cel.Type) native[T] {
	return native[T]{t, func(value T) ref.Val { return types.DefaultTypeAdapter.NativeToValue(value) }}
}

var (
	text    = builtIn[string](cel.StringType)
	texts   = builtIn[[]string](cel.ListType(cel.StringType))
	boolean = builtIn[bool](cel.BoolType)
	integer = builtIn[int64](cel.IntType)
)

func method[A, R any](name string, a native[A], r native[R], f func(A) R) cel.EnvOption {
	return overload(name, true, []*cel.Type{a.cel}, r.cel, func(args ...ref.Val) ref.Val { return r.wrap(f(a.of(args[0]))) })
}

func methodWith[A, B, R any](name string, a native[A], b native[B], r native[R], f func(A, B) R) cel.EnvOption {
	return overload(name, true, []*cel.Type{a.cel, b.cel}, r.cel, func(args ...ref.Val) ref.Val {
		return r.wrap(f(a.of(args[0]), b.of(args[1])))
	})
}

// parsers declares a function that parses its arguments, and another that says whether it can.
func parsers[T any](name, test string, args []*cel.Type, t native[T], parse func(args []ref.Val) (T, error)) []cel.EnvOption {
	return []cel.EnvOption{
		overload(name, false, args, t.cel, func(args ...ref.Val) ref.Val { return t.or(parse(args)) }),
		overload(test, false, args, cel.BoolType, func(args ...ref.Val) ref.Val {
			_, err := parse(args)
			return types.Bool(err == nil)
		}),
	}
}

func comparisons[T any](t native[T], compare func(a, b T) int) []cel.EnvOption {
	return []cel.EnvOption{
		methodWith("compareTo", t, t, integer, func(a, b T) int64 { return int64(compare(a, b)) }),
		methodWith("isLessThan", t, t, boolean, func(a, b T) bool { return compare(a, b) < 0 }),
		methodWith("isGreaterThan", t, t, boolean, func(a, b T) bool { return compare(a, b) > 0 }),
	}
}

// opaque is a value, such as a quantity, that only these functions look into.
type opaque[T any] struct {
	value T
	cel   *cel.Type
	equal func(a, b T) bool
}

func opaqueType[T any](name string, equal func(a, b T) bool) native[T] {
	t := cel.OpaqueType(name)
	return native[T]{t, func(value T) ref.Val { return opaque[T]{value, t, equal} }}
}

func (o opaque[T]) Type() ref.Type                            { return o.cel }
func (o opaque[T]) Value() any                                { return o.value }
func (o opaque[T]) AggregateSize(types.AggregateSizer) uint32 { return 1 }

func (o opaque[T]) Equal(other ref.Val) ref.Val {
	same, ok := other.(opaque[T])
	return types.Bool(ok && o.equal(o.value, same.value))
}

func (o opaque[T]) ConvertToType(t ref.Type) ref.Val {
	if t == types.TypeType {
		return o.cel
	}
	return types.NewErr("%s cannot be converted to %s", o.cel, t.TypeName())
}

func (o opaque[T]) ConvertToNative(t reflect.Type) (any, error) {
	return nil, fmt.Errorf("%s cannot be converted to %s", o.cel, t)
}
