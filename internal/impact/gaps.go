package impact

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
)

// Cause is why something could not be checked.
type Cause int

// The causes.
const (
	// Failed is a read that may work the next time.
	Failed Cause = iota
	// Unavailable is a missing permission, or a controller's kind that the cluster does not serve.
	Unavailable
	// OutOfReach is what a dump lacks, or what a Role in one namespace can never grant.
	OutOfReach
)

// Gap is something that could not be checked.
type Gap struct {
	Kind string
	// Ref is what allowImpact has to cover to make the check needless.
	Ref string
	// Depth is the least that needs it.
	Depth Depth
	Cause Cause
	Err   error
	// Controller says that it is the object's own.
	Controller bool
	// Taints, if set, are those that could not be checked. Otherwise it is about labels.
	Taints []string
}

func (g Gap) Error() string { return g.Kind + ": " + g.Err.Error() }

// Describe words several gaps at once, with the missing rules in one list.
func Describe(gaps []Gap) string {
	var words, rules []string
	var forbidden forbiddenError
	for _, g := range gaps {
		if errors.As(g.Err, &forbidden) {
			rules = append(rules, forbidden.rule())
		} else {
			words = append(words, g.Error())
		}
	}
	if len(rules) > 0 {
		words = append(words, "the role lacks "+hint.List(slices.Compact(rules), "and")+"; add that, or "+forbidden.advice())
	}
	return strings.Join(slices.Compact(words), "; ")
}

type forbiddenError struct {
	query  cluster.Query
	remedy string
}

func (e forbiddenError) rule() string {
	if e.query.Name != "" {
		return cluster.Rule(e.query.Kind.Resource.GroupResource(), "get")
	}
	return cluster.Rule(e.query.Kind.Resource.GroupResource(), "list")
}

func (e forbiddenError) advice() string {
	return cmp.Or(e.remedy, "apply the output of metadrift manifests again")
}

func (e forbiddenError) Error() string {
	return fmt.Sprintf("%s is forbidden; add the rule %s, or %s", e.query.Kind.Resource.GroupResource(), e.rule(), e.advice())
}

func (x *check) gap(kind, ref string, depth Depth, err error) Gap {
	g := Gap{Kind: kind, Ref: ref, Depth: depth, Err: err}
	var forbidden forbiddenError
	switch {
	case x.scope.Catalog.FromDump():
		g.Cause = OutOfReach
	case errors.As(err, &forbidden) && x.scope.Namespace != "" && !forbidden.query.Kind.Namespaced:
		g.Cause = OutOfReach
		g.Err = fmt.Errorf("%s is cluster-scoped, and forbidden to an account that keeps to one namespace", forbidden.query.Kind.Resource.GroupResource())
	case errors.As(err, &forbidden), errors.Is(err, cluster.ErrNoSuchKind):
		g.Cause = Unavailable
	}
	return g
}
