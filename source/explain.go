package source

import (
	"regexp"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// resourceID is a resource's kind and name.
type resourceID struct{ kind, name string }

// buildFailure is what a kustomize error says.
type buildFailure struct {
	duplicate *resourceID // two resources have this id
	unmatched *resourceID // a patch is for this id, which no resource has
	stagedIn  []int       // the staged files and folders that it names, outermost first
	cause     string      // its message, without the way down through the bases
}

var (
	stagedPath  = regexp.MustCompile(`(?:\.\./|/)?(?:staged-\d+-/)?staged-(\d+)-`)
	duplicateID = regexp.MustCompile(`already registered id: (\w+)\.[^/]*/(.*)\.[^.]*$`)
	unmatchedID = regexp.MustCompile(`no (?:resource matches strategic merge patch "|matches for Id )(\w+)\.[^/]*/([^"; ]*)\.[^.]`)
	// kustomize quotes a whole patch, with our marker in it, in some errors.
	quotedPatch = regexp.MustCompile(`(?s)\[patch: ".*"\]`)
)

// parseFailure is the only code here that reads a message: kustomize's errors are formatted text, with no types.
// If its wording changes, the build still fails, and only the place in our error is less exact.
func (b *build) parseFailure(err error) buildFailure {
	message := err.Error()
	find := func(pattern *regexp.Regexp) *resourceID {
		match := pattern.FindStringSubmatch(message)
		if match == nil {
			return nil
		}
		return &resourceID{match[1], match[2]}
	}
	failure := buildFailure{duplicate: find(duplicateID), unmatched: find(unmatchedID)}
	message = stagedPath.ReplaceAllStringFunc(message, func(name string) string {
		i, ok := index(stagedPath.FindStringSubmatch(name)[1], len(b.names))
		if !ok {
			return name
		}
		failure.stagedIn = append(failure.stagedIn, i)
		return b.display(b.names[i])
	})
	innermost := strings.LastIndex(message, "': ")
	if strings.HasPrefix(message, "accumulating") && innermost >= 0 {
		message = message[innermost+3:]
	}
	failure.cause = strings.Join(strings.Fields(quotedPatch.ReplaceAllString(message, "")), " ")
	return failure
}

// explain puts a kustomize error at the file that caused it.
func (b *build) explain(err error, top *folder) {
	failure := b.parseFailure(err)
	same := slices.DeleteFunc(slices.Clone(b.resources), func(o origin) bool { return !o.is(failure.duplicate) })
	if len(same) > 1 {
		b.problem(same[1].file, same[1].node.Line, "the name %q is already used at %s:%d; "+
			"rename one of the two, or make this one a patch", failure.duplicate.name, b.display(same[0].file), same[0].node.Line)
		return
	}
	for _, p := range b.patches {
		if p.is(failure.unmatched) {
			b.problem(p.file, p.node.Line, "the patch matches nothing; check its apiVersion, kind and metadata.name against the base")
			return
		}
	}
	file := top.file
	for _, i := range failure.stagedIn {
		if f := b.folders[b.names[i]]; f != nil {
			file = f.file
		}
	}
	b.problem(file, 1, "kustomize: %.600s", failure.cause)
}

func (o origin) is(id *resourceID) bool {
	return id != nil && *id == resourceID{yamldoc.Scalar(o.node, "kind"), yamldoc.Scalar(o.node, "metadata", "name")}
}
