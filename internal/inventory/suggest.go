package inventory

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

const (
	hasController = "object.metadata.?ownerReferences.orValue([]).exists(r, r.controller)"
	// notHelmRelease is for a spelling such as owner, without which Helm would lose the release.
	notHelmRelease = "!object.metadata.name.startsWith('" + names.HelmReleasePrefix + "') && object.metadata.labels[?'owner'].orValue('') != 'helm'"
)

// suggestion writes policies. Whatever mode they are given, none of them replaces a value or loses one.
type suggestion struct {
	scans     []*scan // those that read something
	documents []string
	taken     map[string]bool // names
}

// suggest returns the policies that close the gaps as far as the objects and their Namespaces have values.
func suggest(scans []*scan) string {
	s := &suggestion{taken: map[string]bool{}}
	all, incomplete := newGaps(scans[0].options), false
	for _, one := range scans {
		all.merge(one.gaps)
		incomplete = incomplete || len(one.errors) > 0
		if len(one.read) > 0 {
			s.scans = append(s.scans, one)
		}
	}
	for _, g := range all {
		before := len(s.documents)
		spellings := g.rankedSpellings()
		for i, name := range spellings {
			s.rename(g, name, spellings[:i])
		}
		if g.copied > 0 {
			s.copyFromNamespace(g, spellings)
		}
		if g.missing > g.renamed+g.copied || len(s.documents) == before {
			s.require(g)
		}
	}
	header := "# These policies only report. Read what metadrift diff says of them, then change audit to restore.\n"
	if incomplete {
		header += "# Some objects could not be read, and nothing is suggested for those.\n"
	}
	return header + strings.Join(s.documents, "---\n")
}

// rankedSpellings is the order in which they give the value, if an object has several.
func (g *gap) rankedSpellings() []string {
	objects := map[string]int{}
	for name, s := range g.spellings {
		objects[name] = s.objects
	}
	return commonest(objects, len(objects), strings.Compare)
}

var reservedPrefix = regexp.MustCompile(`^([^/]*\.)?(kubernetes|k8s)\.io/`)

func (s *suggestion) rename(g *gap, name string, preferred []string) {
	found, field := g.spellings[name], g.key.Field
	own := "object.metadata." + string(field)
	value := fmt.Sprintf("%s[%s]", own, celString(name))
	first := fmt.Sprintf("%s[?%s]", own, celString(g.key.Name))
	for _, other := range preferred {
		first += fmt.Sprintf(".or(%s[?%s])", own, celString(other))
	}
	// Where spellings disagree, the one that gives way is left for a person to look at.
	when := []string{celString(name) + " in " + own, fmt.Sprintf("%s.orValue(%s) == %[2]s", first, value)}
	if kinds := found.allKinds(); field == policies.Labels && names.TrackedBy(name, true) != "" && (kinds["Secret"] || kinds["ConfigMap"]) {
		when = append(when, notHelmRelease)
	}
	set := fmt.Sprintf("  %s:\n    %q: {expr: %q}\n", field, g.key.Name, value)
	comment := fmt.Sprintf("%q is on %s.", name, hint.Count(found.objects, "object"))
	suffix := name + "-to-" + g.key.Name
	if reservedPrefix.MatchString(name) {
		s.add("copy-"+suffix, comment+" It stays, since other tools know it by that name.", found.allKinds(), when, set)
		return
	}
	if len(found.kinds) > 0 {
		comment += " It stays wherever it disagrees with " + hint.List(quoted(append([]string{g.key.Name}, preferred...)), "or") + "."
		if len(found.tools) > 0 {
			comment += "\nChange it in what " + hint.List(slices.Sorted(maps.Keys(found.tools)), "and") + " applies too, or it will come back."
		}
		uncontrolled := when
		if len(found.controlledKinds) > 0 {
			uncontrolled = append(slices.Clip(when), "!"+hasController)
		}
		s.add("rename-"+suffix, comment, found.kinds, uncontrolled, set+fmt.Sprintf("  remove:\n    %s: [%q]\n", field, name))
	}
	if len(found.controlledKinds) > 0 {
		comment = fmt.Sprintf("%q stays on objects that have a controller, which may select on it or put it back.", name)
		s.add("copy-"+suffix, comment, found.controlledKinds, append(when, hasController), set)
	}
}

// copyFromNamespace leaves out the objects that have a value of their own, under any spelling.
func (s *suggestion) copyFromNamespace(g *gap, spellings []string) {
	var when []string
	for _, name := range append([]string{g.key.Name}, spellings...) {
		when = append(when, fmt.Sprintf("!(%s in object.metadata.%s)", celString(name), g.key.Field))
	}
	s.add("copy-"+g.key.Name+"-from-namespace", fmt.Sprintf("The Namespace has %q for %s without it.", g.key.Name, hint.Count(g.copied, "object")),
		g.waitingKinds, when, fmt.Sprintf("  copy:\n    from: namespaceObject.metadata\n    %s: [%q]\n", g.key.Field, g.key.Name))
}

// require reports the objects that nothing has a value for.
func (s *suggestion) require(g *gap) {
	comment := fmt.Sprintf("Every object has %q. This reports any that comes without it.", g.key.Name)
	if left := g.missing - g.renamed - g.copied; left > 0 {
		comment = fmt.Sprintf("Nothing gives %q a value on %s, so someone has to choose one.", g.key.Name, hint.Count(left, "object"))
	}
	if len(g.waiting) > 0 {
		namespaces := commonest(g.waiting, len(g.waiting), strings.Compare)
		comment += "\nSet it on these Namespaces, and ask for suggestions again: " + report.Line(report.Some(namespaces, 5)) + "."
	}
	kinds := map[string]bool{}
	for _, one := range s.scans {
		for _, kind := range one.read {
			kinds[kind.String()] = true
		}
	}
	s.add("require-"+g.key.Name, comment, kinds, nil, fmt.Sprintf("  require:\n    %s: [%q]\n", g.key.Field, g.key.Name))
}

// add writes one policy. Text from a cluster goes in by %q, since each of Go's escapes is also one of YAML's.
func (s *suggestion) add(name, comment string, kinds map[string]bool, when []string, body string) {
	var b bytes.Buffer
	for line := range strings.SplitSeq(comment, "\n") {
		fmt.Fprintln(&b, "#", line)
	}
	fmt.Fprintf(&b, "apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\nspec:\n  target:\n", policies.APIVersion, policies.Kind, s.uniqueName(name))
	sorted := slices.Sorted(maps.Keys(kinds))
	fmt.Fprintf(&b, "    kinds: [%s]\n", strings.Join(quoted(sorted), ", "))
	if slices.ContainsFunc(sorted, s.missingSomewhere) {
		b.WriteString("    optional: true\n")
	}
	if namespace := s.scans[0].namespace; namespace != "" {
		fmt.Fprintf(&b, "    namespaces: [%q]\n", namespace)
	}
	if len(when) > 0 {
		fmt.Fprintf(&b, "    when: >-\n      %s\n", strings.Join(when, " &&\n      "))
	}
	s.documents = append(s.documents, b.String()+body+"  mode: audit\n")
}

// missingSomewhere reports whether one of a fleet's clusters lacks a kind.
func (s *suggestion) missingSomewhere(kind string) bool {
	return slices.ContainsFunc(s.scans, func(one *scan) bool {
		return !slices.ContainsFunc(one.catalog.Kinds(), func(k cluster.Kind) bool { return k.String() == kind })
	})
}

var notInAName = regexp.MustCompile(`[^A-Za-z0-9]+`)

func (s *suggestion) uniqueName(words string) string {
	base, _ := hint.Start(notInAName.ReplaceAllString(words, "-"), 200)
	base = strings.TrimSuffix(base, "-")
	name := base
	for i := 2; s.taken[name]; i++ {
		name = fmt.Sprintf("%s-%d", base, i)
	}
	s.taken[name] = true
	return name
}

// celString takes a valid key, which has nothing that needs an escape.
func celString(key string) string { return "'" + key + "'" }

func quoted(texts []string) []string {
	out := make([]string, len(texts))
	for i, text := range texts {
		out[i] = strconv.Quote(text)
	}
	return out
}
