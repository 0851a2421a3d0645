package inventory

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/policies"
)

// maxSpellings bounds the policies for one key, each of which names all the spellings before it.
const maxSpellings = 20

// gaps has one gap for each required key. It is empty unless policies are to be suggested.
type gaps []*gap

// gap is the objects that lack a required key, by where a value could come from.
type gap struct {
	key, stem policies.Key
	required  []policies.Key

	missing int // objects that lack the key
	renamed int // those of them that have another spelling
	copied  int // those of the rest whose Namespace has it

	spellings map[string]*spelling
	// waiting counts, by namespace, the objects that only their Namespace could give a value. waitingKinds has their kinds.
	waiting      map[string]int
	waitingKinds map[string]bool
}

// spelling is the objects that have another spelling of a required key.
type spelling struct {
	objects int
	// kinds are those of the objects without a controller, and controlledKinds of those with one.
	kinds, controlledKinds map[string]bool
	// tools are the deployment tools that set it.
	tools map[string]bool
}

func newGaps(o Options) (all gaps) {
	if !o.Suggest {
		return nil
	}
	required := o.required()
	for _, k := range required {
		all = append(all, &gap{
			key: k, stem: stemOf(k), required: required,
			spellings: map[string]*spelling{}, waiting: map[string]int{}, waitingKinds: map[string]bool{},
		})
	}
	return all
}

func (all gaps) count(kind cluster.Kind, o *policies.Object) {
	for _, g := range all {
		g.count(kind.String(), o)
	}
}

func (g *gap) count(kind string, o *policies.Object) {
	lacks := !has(o, g.key)
	if lacks {
		g.missing++
	}
	if !g.mayWrite(o) {
		return
	}
	spelt := false
	for _, k := range g.spellingsOn(o) {
		if s := g.spelling(k.Name); s != nil {
			s.count(kind, o, k)
			spelt = true
		}
	}
	switch {
	case lacks && spelt:
		g.renamed++
	case lacks && o.Namespace != "":
		g.waiting[o.Namespace]++
		g.waitingKinds[kind] = true
	}
}

// mayWrite is false where no policy would write the key, and for a key by which a tool would take the object for its own.
func (g *gap) mayWrite(o *policies.Object) bool {
	ignore, _ := o.Value(policies.Ignore)
	return ignore != "true" && o.DeletionTimestamp == nil && g.key != policies.Ignore && !isSystem(o, g.key)
}

func (g *gap) spellingsOn(o *policies.Object) (keys []policies.Key) {
	for name := range o.Map(g.key.Field) {
		k := policies.Key{Field: g.key.Field, Name: name}
		if stemOf(k) == g.stem && !slices.Contains(g.required, k) && k != policies.Ignore && isValid(k) && !isSystem(o, k) {
			keys = append(keys, k)
		}
	}
	return keys
}

// spelling returns nil if there is no room for another.
func (g *gap) spelling(name string) *spelling {
	if g.spellings[name] == nil && len(g.spellings) < maxSpellings {
		g.spellings[name] = &spelling{kinds: map[string]bool{}, controlledKinds: map[string]bool{}, tools: map[string]bool{}}
	}
	return g.spellings[name]
}

func (s *spelling) count(kind string, o *policies.Object, k policies.Key) {
	s.objects++
	if metav1.GetControllerOfNoCopy(o) != nil {
		s.controlledKinds[kind] = true
		return
	}
	s.kinds[kind] = true
	owners, _ := ownersOf(o) // keyCounts warns of it.
	for _, by := range owners {
		if by.keys[k] && names.DeploymentTool(by.manager) != "" {
			s.tools[names.DeploymentTool(by.manager)] = true
		}
	}
}

func (s *spelling) allKinds() map[string]bool {
	kinds := maps.Clone(s.kinds)
	maps.Copy(kinds, s.controlledKinds)
	return kinds
}

func (all gaps) merge(others gaps) {
	for i, g := range all {
		other := others[i]
		g.missing, g.renamed, g.copied = g.missing+other.missing, g.renamed+other.renamed, g.copied+other.copied
		for name, more := range other.spellings {
			if s := g.spelling(name); s != nil {
				s.objects += more.objects
				maps.Copy(s.kinds, more.kinds)
				maps.Copy(s.controlledKinds, more.controlledKinds)
				maps.Copy(s.tools, more.tools)
			}
		}
		for namespace, objects := range other.waiting {
			g.waiting[namespace] += objects
		}
		maps.Copy(g.waitingKinds, other.waitingKinds)
	}
}

// askNamespaces moves to copied the waiting objects whose Namespace has the key, or will have it once it is renamed.
func (s *scan) askNamespaces(ctx context.Context) error {
	if !slices.ContainsFunc(s.gaps, func(g *gap) bool { return len(g.waiting) > 0 }) {
		return nil
	}
	r := s.catalog.Resolve("Namespace.")
	if r.Err != nil {
		return r.Err
	}
	renaming := slices.Contains(s.read, r.Kind)
	visit := func(page []*policies.Object) {
		for _, namespace := range page {
			for _, g := range s.gaps {
				spelt := slices.ContainsFunc(g.spellingsOn(namespace), func(k policies.Key) bool { return g.spellings[k.Name] != nil })
				if has(namespace, g.key) || renaming && spelt && g.mayWrite(namespace) {
					g.copied += g.waiting[namespace.Name]
					delete(g.waiting, namespace.Name) // So a list that starts again adds nothing twice.
				}
			}
		}
	}
	if s.namespace == "" {
		return cluster.Relisting(func() error { return s.reader.List(ctx, cluster.Query{Kind: r.Kind}, visit) })
	}
	namespace, err := s.reader.Get(ctx, cluster.Query{Kind: r.Kind}, s.namespace)
	if namespace != nil {
		visit([]*policies.Object{namespace})
	}
	return err
}
