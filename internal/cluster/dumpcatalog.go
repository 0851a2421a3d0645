package cluster

import (
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GuessResource names a kind's resource as controller-gen does, for when there is no cluster to ask.
func GuessResource(kind string) string { return flect.Pluralize(strings.ToLower(kind)) }

// DumpCatalog has only the kinds of the dump with this name: one that is missing was not read, and must not pass for empty.
// Categories are known for a custom kind only if they are given, from its CRD.
func DumpCatalog(name string, kinds []Kind, categories map[schema.GroupKind][]string) *Catalog {
	c, builtin := &Catalog{dump: name}, BuiltinCatalog().entries
	for _, kind := range kinds {
		e := entry{kind, []string{strings.ToLower(kind.Name), kind.Resource.Resource}, categories[kind.ID()], offlineVerbs}
		if i := slices.IndexFunc(builtin, func(b entry) bool { return b.ID() == kind.ID() }); i >= 0 {
			e.aliases, e.categories = builtin[i].aliases, builtin[i].categories
		}
		c.entries = append(c.entries, e)
	}
	return c
}
