// Package kubecel gives our expressions the functions of Kubernetes' own CEL libraries, such as quantity().
//
// Those libraries are built on cel-go under its earlier module path, whose types are not ours. So each function is declared
// again, and its arguments and result are converted. k8s.io/apiserver v0.38, which needs Go 1.27, makes this package unnecessary.
// Until then our expressions cannot move to the earlier path: it has no memory limit and no functions that are bound for
// one evaluation, and its cost tracking takes time in the square of a loop's length.
package kubecel

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	theircel "github.com/google/cel-go/cel"
	theirdecls "github.com/google/cel-go/common/decls"
	theirfunctions "github.com/google/cel-go/common/functions"
	theirref "github.com/google/cel-go/common/types/ref"
	"k8s.io/apiserver/pkg/cel/library"
)

// All has the libraries of the newest Kubernetes, but for the authorizer's, which needs a request.
func All() cel.EnvOption {
	return declare(library.URLs(), library.Regex(), library.Lists(library.ListsVersion(1)), library.Quantity(), library.IP(), library.CIDR(),
		library.Format(), library.SemverLib(library.SemverVersion(1)))
}

// Oldest has those of Kubernetes 1.30.
func Oldest() cel.EnvOption {
	return declare(library.URLs(), library.Regex(), library.Lists(library.ListsVersion(0)), library.Quantity(), library.IP(), library.CIDR())
}

const idPrefix = "kubernetes_"

func declare(libraries ...theircel.EnvOption) cel.EnvOption {
	return func(env *cel.Env) (*cel.Env, error) {
		theirs, err := theircel.NewCustomEnv(libraries...)
		if err != nil {
			return nil, err
		}
		functions := theirs.Functions()
		for _, name := range slices.Sorted(maps.Keys(functions)) {
			overloads, err := overloadsOf(functions[name])
			if err == nil {
				env, err = cel.Function(name, overloads...)(env)
			}
			if err != nil {
				return nil, fmt.Errorf("declaring Kubernetes' %s: %w", name, err)
			}
		}
		return env, nil
	}
}

func overloadsOf(function *theirdecls.FunctionDecl) (overloads []cel.FunctionOpt, err error) {
	bindings, err := function.Bindings()
	for _, o := range function.OverloadDecls() {
		at := slices.IndexFunc(bindings, func(b *theirfunctions.Overload) bool { return b.Operator == o.ID() })
		if at < 0 {
			return nil, fmt.Errorf("%s has no implementation", o.ID())
		}
		overload := cel.Overload
		if o.IsMemberFunction() {
			overload = cel.MemberOverload
		}
		overloads = append(overloads, overload(idPrefix+o.ID(), ourTypes(o.ArgTypes()), ourType(o.ResultType()),
			cel.FunctionBinding(func(args ...ref.Val) ref.Val { return call(function.Name(), bindings[at], args) })))
	}
	return overloads, err
}

// hugeQuantity would take minutes and gigabytes to compare or to round.
var hugeQuantity = regexp.MustCompile(`^[+-]?[0-9.]*[eE][+-]?0*[1-9][0-9]{2}|^.{100}`)

func call(name string, binding *theirfunctions.Overload, args []ref.Val) ref.Val {
	if name == "quantity" || name == "isQuantity" {
		if text, _ := args[0].(types.String); hugeQuantity.MatchString(string(text)) {
			if name == "isQuantity" {
				return types.False
			}
			return types.NewErr("a quantity must have fewer than 100 characters, and an exponent below 100")
		}
	}
	converted := make([]theirref.Val, len(args))
	for i, arg := range args {
		converted[i] = theirValue(arg)
	}
	switch {
	case len(args) == 1 && binding.Unary != nil:
		return ourValue(binding.Unary(converted[0]))
	case len(args) == 2 && binding.Binary != nil:
		return ourValue(binding.Binary(converted[0], converted[1]))
	}
	return ourValue(binding.Function(converted...))
}

// Costs charges each of these functions by the size of its arguments.
type Costs struct{ functions map[string]bool }

// NewCosts is for the functions that an environment has from this package, and for some more overloads.
func NewCosts(env *cel.Env, more ...string) Costs {
	c := Costs{map[string]bool{}}
	for _, overload := range more {
		c.functions[overload] = true
	}
	for name, function := range env.Functions() {
		for _, o := range function.OverloadDecls() {
			if strings.HasPrefix(o.ID(), idPrefix) {
				c.functions[name], c.functions[o.ID()] = true, true
			}
		}
	}
	return c
}

// CallCost implements interpreter.ActualCostEstimator. The overload is "" where it was chosen at run time.
func (c Costs) CallCost(function, overload string, args []ref.Val, _ ref.Val) *uint64 {
	if !c.functions[overload] && (overload != "" || !c.functions[function]) {
		return nil
	}
	cost := uint64(1)
	for _, arg := range args {
		switch v := arg.(type) {
		case types.String:
			cost += uint64(len(v) / 10)
		case traits.Lister:
			size, _ := v.Size().(types.Int)
			cost += uint64(max(size, 0))
		}
	}
	return &cost
}
