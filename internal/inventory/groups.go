package inventory

import (
	"cmp"

	"github.com/metadrift/metadrift/policies"
)

// maxGroups is twice the number of namespaces that Kubernetes is tested with.
const maxGroups = 20_000

// No namespace, kind or label's value has a parenthesis.
const (
	clusterScoped = "(cluster-scoped)"
	noLabel       = "(none)"
	emptyLabel    = "(empty)"
	otherGroups   = "(others)"
)

// groupOf puts a Namespace with the objects in it, as a policy's namespaces do.
func (o Options) groupOf(object *policies.Object, kind string) string {
	label, byLabel := o.byLabel()
	switch {
	case byLabel && !has(object, label):
		return noLabel
	case byLabel:
		return cmp.Or(object.Labels[label.Name], emptyLabel)
	case o.By == byKind:
		return kind
	case isNamespace(object):
		return object.Name
	}
	return cmp.Or(object.Namespace, clusterScoped)
}

func isNamespace(o *policies.Object) bool { return o.Kind == "Namespace" && o.APIVersion == "v1" }

type groupCount struct{ objects, covered int }

type groupCounts map[string]groupCount

func (g groupCounts) count(name string, covered bool) {
	one := groupCount{objects: 1}
	if covered {
		one.covered = 1
	}
	g.add(name, one)
}

func (g groupCounts) add(name string, more groupCount) {
	if _, known := g[name]; !known && len(g) >= maxGroups && name != noLabel {
		name = otherGroups
	}
	sum := g[name]
	g[name] = groupCount{sum.objects + more.objects, sum.covered + more.covered}
}

func (g groupCounts) merge(other groupCounts) {
	for name, count := range other {
		g.add(name, count)
	}
}
