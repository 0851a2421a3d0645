package kubecel

import (
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

func lists() (all []cel.EnvOption) {
	declare := func(name string, item, result *cel.Type, f func([]ref.Val) ref.Val) {
		all = append(all, overload(name, true, []*cel.Type{cel.ListType(item)}, result, func(args ...ref.Val) ref.Val { return f(itemsOf(args[0])) }))
	}
	// An empty list of unknown type takes the first overload, so its sum is the integer 0.
	for _, zero := range []ref.Val{types.Int(0), types.Uint(0), types.Double(0), types.Duration{}} {
		t, _ := zero.Type().(*cel.Type)
		declare("sum", t, t, func(items []ref.Val) ref.Val { return sum(zero, items) })
	}
	for _, t := range []*cel.Type{cel.IntType, cel.UintType, cel.DoubleType, cel.BoolType, cel.DurationType, cel.TimestampType, cel.StringType, cel.BytesType} {
		declare("isSorted", t, cel.BoolType, isSorted)
		declare("min", t, t, func(items []ref.Val) ref.Val { return extreme("min", types.IntOne, items) })
		declare("max", t, t, func(items []ref.Val) ref.Val { return extreme("max", types.IntNegOne, items) })
	}
	item := cel.TypeParamType("A")
	listAndItem := []*cel.Type{cel.ListType(item), item}
	return append(all,
		overload("indexOf", true, listAndItem, cel.IntType, func(args ...ref.Val) ref.Val {
			return types.Int(slices.IndexFunc(itemsOf(args[0]), equals(args[1])))
		}),
		overload("lastIndexOf", true, listAndItem, cel.IntType, func(args ...ref.Val) ref.Val {
			for i, v := range slices.Backward(itemsOf(args[0])) {
				if equals(args[1])(v) {
					return types.Int(i)
				}
			}
			return types.IntNegOne
		}))
}

func includes() []cel.EnvOption {
	return []cel.EnvOption{overload("includes", true, []*cel.Type{cel.DynType, cel.DynType}, cel.BoolType, func(args ...ref.Val) ref.Val {
		return types.Bool(slices.ContainsFunc(itemsOf(args[0]), equals(args[1])))
	})}
}

// itemsOf takes anything but a list as a list of one.
func itemsOf(v ref.Val) (items []ref.Val) {
	list, ok := v.(traits.Lister)
	if !ok {
		return []ref.Val{v}
	}
	for it := list.Iterator(); it.HasNext() == types.True; {
		items = append(items, it.Next())
	}
	return items
}

func equals(want ref.Val) func(ref.Val) bool {
	return func(v ref.Val) bool { return v.Equal(want) == types.True }
}

func sum(total ref.Val, items []ref.Val) ref.Val {
	for _, item := range items {
		adder, ok := total.(traits.Adder)
		if !ok {
			return types.MaybeNoSuchOverloadErr(total)
		}
		total = adder.Add(item)
	}
	return total
}

func isSorted(items []ref.Val) ref.Val {
	for i, item := range items {
		c, ok := item.(traits.Comparer)
		switch {
		case !ok:
			return types.MaybeNoSuchOverloadErr(item)
		case i+1 < len(items) && c.Compare(items[i+1]) == types.IntOne:
			return types.False
		}
	}
	return types.True
}

// extreme keeps the first item, until comparing it with a later one gives beaten.
func extreme(name string, beaten ref.Val, items []ref.Val) ref.Val {
	if len(items) == 0 {
		return types.NewErr("%s called on empty list", name)
	}
	best := items[0]
	for _, item := range items {
		c, ok := item.(traits.Comparer)
		if !ok {
			return types.MaybeNoSuchOverloadErr(item)
		}
		if order, ok := c.Compare(best).(types.Int); ok && -order == beaten {
			best = item
		}
	}
	return best
}
