package source

import (
	"regexp"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

var (
	madeUp      = regexp.MustCompile(`(?:\.\./|/)?(?:staged-\d+-/)?staged-(\d+)-`)
	duplicateID = regexp.MustCompile(`already registered id: (\w+)\.[^/]*/(.*)\.[^.]*$`)
	unmatchedID = regexp.MustCompile(`no (?:resource matches strategic merge patch "|matches for Id )(\w+)\.[^/]*/([^"; ]*)\.[^.]`)
	// kustomize quotes a whole patch, with our marker in it, in some errors.
	quotedPatch = regexp.MustCompile(`(?s)\[patch: ".*"\]`)
)

// explain puts a kustomize error at the file that caused it, as far as its text tells.
func (b *build) explain(err error, top *folder) {
	message := err.Error()
	duplicate := duplicateID.FindStringSubmatch(message)
	twins := slices.DeleteFunc(slices.Clone(b.resources), func(o origin) bool { return !o.is(duplicate) })
	if len(twins) > 1 {
		b.problem(twins[1].file, twins[1].node.Line, "the name %q is already used at %s:%d; "+
			"rename one of the two, or make this one a patch",
			yamldoc.Scalar(twins[0].node, "metadata", "name"), b.display(twins[0].file), twins[0].node.Line)
		return
	}
	unmatched := unmatchedID.FindStringSubmatch(message)
	for _, p := range b.patches {
		if p.is(unmatched) {
			b.problem(p.file, p.node.Line, "the patch matches nothing; check its apiVersion, kind and metadata.name against the base")
			return
		}
	}
	file := top.file
	message = madeUp.ReplaceAllStringFunc(message, func(name string) string {
		i, ok := index(madeUp.FindStringSubmatch(name)[1], len(b.names))
		if !ok {
			return name
		}
		if f := b.folders[b.names[i]]; f != nil {
			file = f.file
		}
		return b.display(b.names[i])
	})
	// The outer parts only retrace the way down through the bases.
	if i := strings.LastIndex(message, "': "); strings.HasPrefix(message, "accumulating") && i >= 0 {
		message = message[i+3:]
	}
	b.problem(file, 1, "kustomize: %.600s", strings.Join(strings.Fields(quotedPatch.ReplaceAllString(message, "")), " "))
}

// is reports whether o has the kind and the name that duplicateID or unmatchedID found, if it found any.
func (o origin) is(match []string) bool {
	return match != nil && yamldoc.Scalar(o.node, "kind") == match[1] && yamldoc.Scalar(o.node, "metadata", "name") == match[2]
}
