package source

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"
	kyamlutils "sigs.k8s.io/kustomize/kyaml/utils"
	sigsyaml "sigs.k8s.io/yaml"
)

const maxFieldCopies = 1000

// fieldCopy is one field that a replacement writes, and the one that it reads.
type fieldCopy struct {
	file     string
	line     int
	from, to []string // from is nil for a sourceValue
	splices  bool
}

// stageReplacements puts each replacement inline, so that all can be checked alike.
func (b *build) stageReplacements(f *folder, k *types.Kustomization) {
	var inline []types.ReplacementField
	for _, r := range k.Replacements {
		if r.Path == "" {
			inline = append(inline, r)
			continue
		}
		actual, data := b.readReference(f, r.Path)
		for _, d := range b.parse(actual, 0, data) {
			if d.Kind != yaml.SequenceNode {
				d = &yaml.Node{Kind: yaml.SequenceNode, Line: d.Line, Content: []*yaml.Node{d}}
			}
			var list []types.Replacement
			if !b.decode(actual, d, func(text []byte) error { return sigsyaml.UnmarshalStrict(text, &list) }) {
				continue
			}
			for _, r := range list {
				inline = append(inline, types.ReplacementField{Replacement: r})
			}
		}
	}
	k.Replacements = inline
	b.crossReferences = b.crossReferences || len(inline) > 0
	split := func(fieldPath string) []string {
		return kyamlutils.SmarterPathSplitter(cmp.Or(fieldPath, types.DefaultReplacementFieldPath), ".")
	}
	for _, r := range inline {
		for _, target := range r.Targets {
			if target == nil {
				continue
			}
			var from []string
			if r.Source != nil {
				from = split(r.Source.FieldPath)
			}
			if len(target.FieldPaths) == 0 {
				target.FieldPaths = []string{types.DefaultReplacementFieldPath}
			}
			for _, to := range target.FieldPaths {
				line := f.find(to).Line
				splices := target.Options != nil && target.Options.Delimiter != ""
				b.copies = append(b.copies, fieldCopy{f.file, line, from, split(to), splices})
			}
		}
	}
}

// checkCopies refuses replacements that feed on each other's results: a few dozen could double a document without end.
func (b *build) checkCopies() {
	if len(b.copies) > maxFieldCopies {
		b.problem(b.copies[0].file, 1, "replacements write more than %d fields; use vars and --var instead", maxFieldCopies)
		return
	}
	for _, writer := range b.copies {
		if !writer.splices && slices.Equal(writer.from, writer.to) {
			continue // The same field of another document: nothing grows.
		}
		for _, reader := range b.copies {
			if reader.from != nil && overlap(writer.to, reader.from) {
				b.problem(reader.file, reader.line, "a replacement reads %q, which a replacement also writes; have each read the original value",
					strings.Join(reader.from, "."))
				return
			}
		}
	}
}

// overlap reports whether one field path may lie within the other.
func overlap(a, b []string) bool {
	selects := func(part string) bool {
		return part == "" || strings.ContainsAny(part, "*=") || listIndex.MatchString(part)
	}
	for i := range min(len(a), len(b)) {
		x, y := strings.TrimSpace(a[i]), strings.TrimSpace(b[i])
		if selects(x) || selects(y) {
			return true
		}
		if x != y {
			return false
		}
	}
	return true
}
