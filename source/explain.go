package source

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// resourceID is a resource's kind and name.
type resourceID struct{ kind, name string }

// buildFailure is what a kustomize error says.
type buildFailure struct {
	duplicate *resourceID // two resources have this id
	unmatched *resourceID // a patch is for this id, which no resource has
	stagedIn  []int       // the staged files and folders that it names, outermost first
	cause     cause
	// message may hold whole documents. It is searched, and never shown.
	message string
}

var (
	stagedPath  = regexp.MustCompile(`staged-(\d+)-`)
	duplicateID = regexp.MustCompile(`already registered id: (\w+)\.[^/]*/(.*)\.[^.]*$`)
	unmatchedID = regexp.MustCompile(`no (?:resource matches strategic merge patch "|matches for Id )(\w+)\.[^/]*/([^"; ]*)\.[^.]`)
)

// parseFailure reads a message: kustomize's errors are formatted text, with no types.
// If its wording changes, the build still fails, and only the place and the cause in our error are less exact.
func (b *build) parseFailure(err error) buildFailure {
	message := err.Error()
	find := func(pattern *regexp.Regexp) *resourceID {
		match := pattern.FindStringSubmatch(message)
		if match == nil {
			return nil
		}
		return &resourceID{match[1], match[2]}
	}
	failure := buildFailure{duplicate: find(duplicateID), unmatched: find(unmatchedID), cause: causeOf(message), message: message}
	for _, match := range stagedPath.FindAllStringSubmatch(message, -1) {
		if i, ok := index(match[1], len(b.names)); ok {
			failure.stagedIn = append(failure.stagedIn, i)
		}
	}
	return failure
}

// explain puts a kustomize error at the file that caused it.
func (b *build) explain(err error, top *folder) {
	failure := b.parseFailure(err)
	same := slices.DeleteFunc(slices.Clone(b.resources), func(o origin) bool { return !o.is(failure.duplicate) })
	if len(same) > 1 {
		name := "this kind and name"
		if yamldoc.Ours(same[1].node) {
			name = fmt.Sprintf("the name %q", failure.duplicate.name)
		}
		b.problem(same[1].file, same[1].node.Line, "%s is already used at %s:%d; "+
			"rename one of the two, or make this one a patch", name, b.display(same[0].file), same[0].node.Line)
		return
	}
	for _, p := range b.patches {
		if p.is(failure.unmatched) {
			b.problem(p.file, p.node.Line, "the patch matches nothing; check its apiVersion, kind and metadata.name against the base")
			return
		}
	}
	file, line := b.locate(failure, top)
	b.problem(file, line, "kustomize: %s", failure.cause.words)
}

// locate finds the innermost kustomization that a failure names, and in that the part which is most likely at fault.
func (b *build) locate(failure buildFailure, top *folder) (file string, line int) {
	in, named := top, ""
	for _, i := range failure.stagedIn {
		if f := b.folders[b.names[i]]; f != nil {
			in, named = f, ""
		} else {
			named = b.names[i]
		}
	}
	file, line = in.file, in.root.Line
	longest := 2 // Shorter texts are in any message.
	blameIfEchoed := func(inFile string, n *yaml.Node) {
		if n != nil && len(n.Value) > longest && strings.Contains(failure.message, n.Value) {
			file, line, longest = inFile, n.Line, len(n.Value)
		}
	}
	for key, value := range yamldoc.Pairs(in.root) {
		if slices.Contains(failure.cause.fields, key.Value) {
			if longest == 2 {
				line = key.Line
			}
			visit(value, nil, func(_ []string, _, n *yaml.Node) { blameIfEchoed(in.file, n) })
		}
	}
	if named != "" && named != in.file {
		return named, 1
	}
	if slices.Equal(failure.cause.fields, patchFields) {
		for _, p := range b.patches {
			for _, operation := range p.operations() {
				if p.dir == in.dir {
					blameIfEchoed(p.file, yamldoc.Get(operation, "path"))
				}
			}
		}
	}
	return file, line
}

func (o origin) is(id *resourceID) bool {
	return id != nil && *id == resourceID{yamldoc.Scalar(o.node, "kind"), yamldoc.Scalar(o.node, "metadata", "name")}
}
