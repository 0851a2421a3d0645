package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
)

// The final dot names the core group, so that a dump's custom kind of the same name is not taken for one of these.
var defaultKinds = []string{
	"Namespace.", "Node.", "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "CronJob.batch", "Job.batch",
	"Service.", "PersistentVolumeClaim.",
}

// chooseKinds returns each kind to read once, and notes those that cannot be found.
func (s *scan) chooseKinds() []cluster.Kind {
	var kinds []cluster.Kind
	add := func(name string, r cluster.Resolution, named bool) {
		switch {
		case r.Err != nil:
			s.fail(name, r.Err)
		case s.namespace != "" && !r.Namespaced:
			if named {
				s.fail(r.String(), fmt.Errorf("%s is in no namespace, so -n leaves it out; drop one of the two", r.Kind))
			}
		case !slices.ContainsFunc(kinds, func(k cluster.Kind) bool { return k.ID() == r.ID() }):
			kinds = append(kinds, r.Kind)
		}
	}
	switch {
	case s.options.AllKinds:
		for _, r := range s.catalog.Patchable() {
			if !isEvent(r.Kind) {
				add("other kinds", r, false)
			}
		}
	case len(s.options.Kinds) > 0:
		for _, name := range s.options.Kinds {
			name = strings.TrimSpace(name)
			for _, r := range s.catalog.Expand(name) {
				add(name, r, r.Among == "")
			}
		}
	default:
		var absent []string
		for _, name := range defaultKinds {
			r := s.catalog.Resolve(name)
			if name = strings.TrimSuffix(name, "."); s.catalog.FromDump() && errors.Is(r.Err, cluster.ErrNoSuchKind) {
				absent = append(absent, name)
			} else {
				add(name, r, false)
			}
		}
		if len(absent) > 0 && len(kinds) > 0 {
			s.warnings = append(s.warnings, "the dump has no "+hint.List(absent, "or")+", so none is counted")
		}
	}
	if len(kinds)+len(s.errors) == 0 {
		s.fail("", errors.New("there is nothing of these kinds to count; name other kinds, pass --all-kinds, or leave out -n"))
	}
	return kinds
}

// isEvent is for --all-kinds. Nobody labels Events, they can outnumber all else, and two groups serve the same ones.
func isEvent(k cluster.Kind) bool {
	return k.Name == "Event" && (k.Resource.Group == "" || k.Resource.Group == "events.k8s.io")
}

// kindName leaves out the group unless another of the kinds has the same name.
func kindName(kind cluster.Kind, among []cluster.Kind) string {
	if slices.ContainsFunc(among, func(k cluster.Kind) bool { return k.Name == kind.Name && k.ID() != kind.ID() }) {
		return kind.String()
	}
	return kind.Name
}
