package policies

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

const (
	maxPolicies = 5000
	maxProblems = 200
)

// Document is YAML or JSON that may hold any number of policies.
type Document struct {
	File string
	Data []byte
	// Locate, if set, traces a line of generated Data back to the file that it came from.
	Locate func(line int) (file string, sourceLine int)
}

// Set is a validated and compiled set of policies. It is immutable and safe for concurrent use.
type Set struct {
	policies []*Policy
	warnings []Problem

	settings         *settingsDocument // nil if there is none
	settingsPosition Position
}

// Policies returns the policies, ordered by name.
func (s *Set) Policies() []*Policy { return slices.Clone(s.policies) }

// Policy returns the policy with a name, or nil.
func (s *Set) Policy(name string) *Policy {
	if i, found := slices.BinarySearchFunc(s.policies, name, func(p *Policy, name string) int { return cmp.Compare(p.name, name) }); found {
		return s.policies[i]
	}
	return nil
}

// Warnings lists what is valid but probably not meant.
func (s *Set) Warnings() []Problem { return slices.Clone(s.warnings) }

// YAML returns the settings and the policies in one canonical form, which loads as the same set.
// Each is a document of its own, and no line but the separator between them is "---".
func (s *Set) YAML() ([]byte, error) {
	var documents []any
	if s.settings != nil {
		documents = append(documents, s.settings)
	}
	for _, p := range s.policies {
		documents = append(documents, p.document)
	}
	return yamldoc.Encode(documents...)
}

// Load compiles the policies and the settings among the documents and passes over other tools'
// documents. If any is invalid it returns no set, and all the [Problems].
func Load(documents ...Document) (*Set, error) {
	c := &checker{expressions: map[exprKey]*expression{}}
	var parser yamldoc.Parser
	set := &Set{}
	byName := map[string]*Policy{}
	count := 0
	for _, d := range documents {
		c.document, c.policy = d, ""
		nodes, err := parser.Parse(d.Data)
		if fault := (*yamldoc.Error)(nil); errors.As(err, &fault) {
			c.errorf(fault.Line, "%s", fault.Message)
		}
		for _, n := range yamldoc.Items(nodes) {
			c.policy = ""
			c.kind = c.kindOf(n)
			if c.kind == SettingsKind {
				c.addSettings(set, n)
			}
			if c.kind != Kind {
				continue
			}
			count++
			if count > maxPolicies {
				c.errorf(n.Line, "the source holds more than %d policies; let objects with the same values share one", maxPolicies)
				return nil, c.problems
			}
			p := c.compile(n)
			if p == nil {
				continue
			}
			if first := byName[p.name]; first != nil {
				c.errorf(p.document.Metadata.Name.Line, "the name is already used at %s; rename one of the two", first.position)
			}
			byName[p.name] = p
			set.policies = append(set.policies, p)
		}
	}
	if len(c.problems) > 0 {
		slices.SortStableFunc(c.problems, func(a, b Problem) int {
			return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
		})
		return nil, slices.Compact(c.problems)
	}
	slices.SortFunc(set.policies, func(a, b *Policy) int { return cmp.Compare(a.name, b.name) })
	set.warnings = slices.Concat(c.warnings, fragileNodeSelectors(set.policies))
	return set, nil
}

// checker collects the problems of one Load.
type checker struct {
	problems    Problems
	warnings    []Problem
	expressions map[exprKey]*expression

	document Document
	kind     string
	policy   string
	// misshapen says that part of this policy could not be decoded, so that
	// complaints about what it lacks would only repeat that.
	misshapen bool
}

func (c *checker) position(line int) Position {
	if c.document.Locate != nil {
		file, line := c.document.Locate(line)
		return Position{file, line}
	}
	return Position{c.document.File, line}
}

func (c *checker) errorf(line int, format string, args ...any) {
	switch {
	case len(c.problems) < maxProblems:
		c.problems = append(c.problems, Problem{c.position(line), c.policy, fmt.Sprintf(format, args...)})
	case len(c.problems) == maxProblems:
		c.problems = append(c.problems, Problem{c.position(line), "", "too many problems; fix these to see the rest"})
	}
}

func (c *checker) warnf(line int, format string, args ...any) {
	if len(c.warnings) < maxProblems {
		c.warnings = append(c.warnings, Problem{c.position(line), c.policy, fmt.Sprintf(format, args...)})
	}
}

// kindOf returns Kind, SettingsKind, or "" for another tool's document. Anything in between is an
// error: passing over a misspelt policy would orphan its keys.
func (c *checker) kindOf(n *yaml.Node) string {
	apiVersion := yamldoc.Scalar(n, "apiVersion")
	kind := yamldoc.Scalar(n, "kind")
	group, _, _ := strings.Cut(apiVersion, "/")
	meant := hint.Closest(kind, []string{Kind, SettingsKind})
	ourGroup := hint.Closest(group, []string{"metadrift.dev", "metadrift"}) != ""
	for k, v := range yamldoc.Pairs(n) {
		if k.Value == "kind" && v.Value != kind && (v.Value == Kind || v.Value == SettingsKind || ourGroup) || k.Value == "items" && kind == "List" {
			// Documents run together, the first of which need not be ours.
			c.report(yamldoc.Duplicates(n, 1))
			return ""
		}
	}
	switch {
	case apiVersion == APIVersion && (kind == Kind || kind == SettingsKind):
		return kind
	case apiVersion == APIVersion && kind == Kind+"Test": // Tests are kept beside their policies.
	case meant == "" && !ourGroup && (kind != "" || yamldoc.Get(n, "spec", "target", "kinds") == nil):
	case kind != Kind && kind != SettingsKind:
		if strings.Contains(strings.ToLower(kind), "setting") {
			meant = SettingsKind
		}
		c.errorf(lineOf(n, "kind"), "kind is %s; did you mean \"kind: %s\"?", quote(kind), cmp.Or(meant, Kind))
	default:
		if kind == Kind {
			c.policy = yamldoc.Scalar(n, "metadata", "name")
		}
		c.errorf(lineOf(n, "apiVersion"), "apiVersion is %s; did you mean \"apiVersion: %s\"?", quote(apiVersion), APIVersion)
	}
	return ""
}

func (c *checker) report(faults []*yamldoc.Error) {
	for _, f := range faults {
		c.errorf(f.Line, "%s", f.Message)
	}
}

// lineOf returns the line of the deepest part of path that exists.
func lineOf(n *yaml.Node, path ...string) int {
	for ; len(path) > 0; path = path[:len(path)-1] {
		for k := range yamldoc.Pairs(yamldoc.Get(n, path[:len(path)-1]...)) {
			if k.Value == path[len(path)-1] {
				return k.Line
			}
		}
	}
	return n.Line
}
