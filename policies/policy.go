package policies

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/metadrift/metadrift/internal/fieldpath"
)

// Mode says how far a policy may go.
type Mode string

// The modes, from the weakest to the strongest.
const (
	Audit   Mode = "audit"   // only report
	Fill    Mode = "fill"    // set a missing key, and accept any value
	Restore Mode = "restore" // also update a key that only we own
	Enforce Mode = "enforce" // also overwrite other writers' values
)

var modes = []Mode{Audit, Fill, Restore, Enforce}

// Policy is one compiled MetadataPolicy.
type Policy struct {
	name     string
	position Position
	document *document

	target           target
	selectorPosition Position
	// retains is the target without the conditions that the policy's own writes
	// make false. While it matches, the policy's keys are not orphans.
	retains target

	set          map[Key]setting
	remove       map[Key]Position
	removeGlobs  []removeGlob
	require      map[Key]Position
	copy         *copier
	preserve     *preservation
	mode         Mode
	takeOverFrom globs
	handOverTo   globs
	suspendWhen  *expression
	expressions  []*expression
}

// setting is a literal value, or an expression if expr is not nil.
type setting struct {
	literal  string
	expr     *expression
	position Position
}

type copier struct {
	from     *expression
	keys     keyGlobs
	exclude  globs
	position Position
}

// Name returns the policy's name, which is unique in its set.
func (p *Policy) Name() string { return p.name }

// Position returns where the policy is defined.
func (p *Policy) Position() Position { return p.position }

// Mode returns how far the policy may go.
func (p *Policy) Mode() Mode { return p.mode }

// Kinds returns the targeted kinds as they were written.
func (p *Policy) Kinds() []string { return p.document.Spec.Target.Kinds.strings() }

// Optional reports whether a cluster may lack the policy's kinds.
func (p *Policy) Optional() bool { return p.document.Spec.Target.Optional }

// SelectsNamespaces reports whether the policy matches only in some namespaces, and so never a cluster-scoped object but a Namespace.
func (p *Policy) SelectsNamespaces() bool {
	return p.target.namespaces != nil || p.target.namespaceSelector != nil
}

// Writes reports whether the policy may change objects: it is not audit-only or suspended.
func (p *Policy) Writes() bool { return p.mode != Audit && !p.document.Spec.Suspend }

// NamesLabels reports whether the policy sets, copies, preserves or removes any label.
func (p *Policy) NamesLabels() bool {
	s := &p.document.Spec
	return len(s.Labels)+len(s.Copy.Labels)+len(s.Preserve.Labels)+len(s.Remove.Labels) > 0
}

// AllowImpact returns the globs of what may stop matching an object because of the policy.
func (p *Policy) AllowImpact() []string { return p.document.Spec.AllowImpact.strings() }

// Records reports whether the ledger may hold the values of the policy's keys.
func (p *Policy) Records() bool { return p.document.Spec.Record == nil || *p.document.Spec.Record }

// owns reports whether the keys that the policy writes become ours.
func (p *Policy) owns() bool { return p.document.Spec.Own == nil || *p.document.Spec.Own }

// Related returns the other kinds that the policy reads, each with whether it is read whole.
// What it reads of a kind only through list() is in Listed.
func (p *Policy) Related() map[string]bool {
	related := map[string]bool{}
	if p.target.namespaceSelector != nil {
		related[namespaceKind] = false
	}
	for _, e := range p.expressions {
		for kind, whole := range e.related {
			related[kind] = related[kind] || whole
		}
		for kind := range e.listed {
			if _, known := related[kind]; !known {
				related[kind] = false
			}
		}
	}
	return related
}

// Listed returns the kinds that the policy lists, each with what it reads of their objects, as in ListRef.Fields.
func (p *Policy) Listed() map[string][]string {
	listed := map[string][]string{}
	for _, e := range p.expressions {
		for kind, l := range e.listed {
			listed[kind] = fieldpath.Union(listed[kind], l.fields)
		}
	}
	return listed
}

// selectsOn reports whether the key helps decide which objects the policy matches.
func (p *Policy) selectsOn(k Key, o *Object) bool {
	t := &p.target
	return t.when.mentions(k) || k.Field == Labels &&
		(t.selector.has(k.Name) || t.excludeSelector.has(k.Name) || o.isNamespace() && t.namespaceSelector.has(k.Name))
}

// reads reports whether what the policy wants of one of an object's keys can depend on the key k.
func (p *Policy) reads(k, wanted Key, o *Object) bool {
	value := p.set[wanted].expr
	if p.copy != nil && !p.decides(wanted) {
		value = p.copy.from
	}
	_, renames := p.removesByGlob(k, o) // It may well compute the new keys from the old ones, without naming any.
	return p.selectsOn(k, o) || slices.ContainsFunc([]*expression{value, p.target.when, p.suspendWhen}, func(e *expression) bool {
		return e.mentions(k) || e != nil && (e.ownKeys[Key{Field: k.Field}] || renames && e.words[string(k.Field)])
	})
}

func (p *Policy) copies(k Key, o *Object) bool {
	return p.copy != nil && p.copy.keys.match(k, o) && !p.copy.exclude.match(k.Name)
}

// keyGlobs choose keys.
type keyGlobs map[Field]globs

// match takes the object that has the key, or is to get it. With nil it answers for an ordinary object.
func (g keyGlobs) match(k Key, o *Object) bool {
	switch {
	case holdsObject(k), k == TaintOwners, !g[k.Field].match(k.Name):
		return false
	case k == Ignore || k == namespaceName || o.TrackedBy(k) != "" || o.IsSystemTaint(k):
		// These speak of the object that carries them, so a wildcard does not take them.
		return slices.Contains(g[k.Field], glob(k.Name))
	}
	return true
}

var nodeNames = []string{"node", "nodes", "no"}

var namespaceName = Key{Labels, "kubernetes.io/metadata.name"}

// isCoreKind reports whether a kind, as kubectl takes it, is one of these lowercase names in the core group.
func isCoreKind(kind string, names ...string) bool {
	name, qualifier, _ := strings.Cut(strings.ToLower(kind), ".")
	return slices.Contains(names, name) && (qualifier == "" || qualifier == "v1" || qualifier == "v1.")
}

func (p *Policy) targetsCore(names ...string) bool {
	return slices.ContainsFunc(p.Kinds(), func(kind string) bool { return isCoreKind(kind, names...) })
}

// condition returns the text of one field of the target.
func (p *Policy) condition(field string) string {
	s := p.document.Spec.Target
	if field == "percent" {
		return fmt.Sprint(*s.Percent)
	}
	lists := map[string]list{
		"names": s.Names, "namespaces": s.Namespaces, "when": {s.When},
		"exclude.names": s.Exclude.Names, "exclude.namespaces": s.Exclude.Namespaces,
	}
	if l, ok := lists[field]; ok {
		return strings.Join(l.strings(), ", ")
	}
	selectors := map[string]selector{
		"selector": p.target.selector, "namespaceSelector": p.target.namespaceSelector, "exclude.selector": p.target.excludeSelector,
	}
	return labels.NewSelector().Add(selectors[field]...).String()
}
