package policies

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/names"
)

// fragileNodeSelectors warns of policies that would stop matching a Node just when it needs them.
func fragileNodeSelectors(all []*Policy) []Problem {
	var onNodes []*Policy
	restored := map[string]bool{}
	for _, p := range all {
		if p.Writes() && p.targetsCore(nodeNames...) {
			onNodes = append(onNodes, p)
			for k := range p.set {
				if k.Field == Labels && !p.target.selector.has(k.Name) {
					restored[k.Name] = true
				}
			}
		}
	}
	var warnings []Problem
	for _, p := range onNodes {
		var fragile []string
		sturdy := p.target.names != nil
		for _, r := range p.target.selector {
			switch {
			case r.Matches(labels.Set{}) || p.mayRemove(Key{Labels, r.Key()}):
			case names.SetAtRegistration(r.Key()) || restored[r.Key()]:
				sturdy = true
			default:
				fragile = append(fragile, quote(r.Key()))
			}
		}
		if !sturdy && len(fragile) > 0 {
			warnings = append(warnings, Problem{p.selectorPosition, p.name, fmt.Sprintf(
				"it selects Nodes only by %s, which a kubelet does not set at registration, "+
					"so it will not match a Node that comes back bare; "+
					"select by names or by a label such as node.kubernetes.io/instance-type, "+
					"unless your kubelets get this one from --node-labels",
				hint.List(fragile, "and"))})
		}
	}
	return warnings
}
