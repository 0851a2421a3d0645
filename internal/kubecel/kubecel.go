// Package kubecel gives our expressions the functions that Kubernetes adds to CEL, such as quantity().
//
// Kubernetes' own library is built on cel-go under its earlier module path, which has no memory limit and no functions that are
// bound for one evaluation. Linking it would link cel-go twice. So the functions are declared here, on the parsers that Kubernetes
// uses, and a test compares every one with Kubernetes' own. k8s.io/apiserver v0.38, which needs Go 1.27, can replace this package.
package kubecel

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// All has the libraries of the newest Kubernetes, but for the authorizer's, which needs a request.
func All() cel.EnvOption {
	return cel.Lib(library(slices.Concat(urls(), regexes(), lists(), quantities(), addresses(), includes(), formats(), versions())))
}

// Oldest has those of Kubernetes 1.30.
func Oldest() cel.EnvOption {
	return cel.Lib(library(slices.Concat(urls(), regexes(), lists(), quantities(), addresses())))
}

type library []cel.EnvOption

func (l library) CompileOptions() []cel.EnvOption     { return l }
func (l library) ProgramOptions() []cel.ProgramOption { return nil }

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
