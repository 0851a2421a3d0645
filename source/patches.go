package source

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// patch is one strategic merge document, or one list of JSON patch operations.
type patch struct {
	origin
	entry   Problem // where the kustomization names it
	dir     string  // that kustomization's folder
	target  *types.Selector
	deletes bool // it deletes a whole document, and its marker with it
	// bareKeys have no value, and so delete as null does.
	bareKeys []bareKey
}

type bareKey struct {
	path []string
	line int
}

// operations returns those of a JSON patch, and nothing for a strategic merge patch.
func (p *patch) operations() []*yaml.Node {
	if p.node.Kind != yaml.SequenceNode {
		return nil
	}
	return p.node.Content
}

func (p *patch) renames() bool {
	return slices.ContainsFunc(p.operations(), func(operation *yaml.Node) bool { return nested(pointer(operation), []string{"metadata", "name"}) })
}

//nolint:staticcheck // People still write the deprecated fields.
func (b *build) stagePatches(f *folder, k *types.Kustomization) {
	for i, entry := range k.PatchesStrategicMerge {
		p := types.Patch{Path: string(entry)}
		if strings.ContainsAny(p.Path, "\n{") {
			p = types.Patch{Patch: p.Path}
		}
		b.stagePatch(f, &p)
		k.PatchesStrategicMerge[i] = types.PatchStrategicMerge(p.Path)
	}
	for _, list := range [][]types.Patch{k.Patches, k.PatchesJson6902} {
		for i := range list {
			b.stagePatch(f, &list[i])
		}
	}
}

var plainName = regexp.MustCompile(`^[\w.-]+$`)

func (b *build) stagePatch(f *folder, p *types.Patch) {
	file := f.file
	data := []byte(p.Patch)
	offset := 0
	entry := f.find(p.Patch + p.Path)
	switch {
	case (p.Path == "") == (p.Patch == ""):
		b.problem(f.file, entry.Line, "a patch needs either path or patch; give exactly one")
		return
	case p.Path != "":
		file, data = b.readReference(f, p.Path)
	default:
		offset = f.offsetOf(p.Patch)
	}
	documents := b.parse(file, offset, data)
	for i, d := range documents {
		bare := bareKeys(d, offset)
		d = shiftLines(quoteScalars(d, "", nil), offset)
		marker := patchField + strconv.Itoa(len(b.patches))
		staged := &patch{
			origin:   origin{file: file, node: d},
			entry:    Problem{File: f.file, Line: entry.Line},
			dir:      f.dir,
			target:   p.Target,
			bareKeys: bare,
			deletes:  yamldoc.Scalar(d, "$patch") == "delete",
		}
		if d.Kind == yaml.SequenceNode {
			b.markOperations(staged, marker)
		} else {
			addField(d, marker, "applied")
		}
		b.renames = b.renames || p.Options != nil && p.Options.AllowNameChange || staged.renames()
		if p.Target == nil {
			b.patchedByName = append(b.patchedByName, yamldoc.Scalar(d, "metadata", "name"))
		}
		b.patches = append(b.patches, staged)
		documents[i] = d
	}
	data = b.encode(file, documents...)
	if p.Target != nil && !plainName.MatchString(p.Target.Name) {
		f.bytes += len(data) * f.documents // It may be copied into each of them.
	}
	p.Path = b.stage(f, file, "", data)
	p.Patch = ""
}

// shiftLines returns a copy of a tree that was written inline, with the lines of the file that holds it.
func shiftLines(n *yaml.Node, offset int) *yaml.Node {
	shifted := *n
	shifted.Line += offset
	shifted.Content = nil
	for _, child := range n.Content {
		shifted.Content = append(shifted.Content, shiftLines(child, offset))
	}
	return &shifted
}

func bareKeys(d *yaml.Node, offset int) (keys []bareKey) {
	visit(d, nil, func(at []string, key, value *yaml.Node) {
		if key != nil && at[0] == "spec" && yamldoc.IsNull(value) && value.Value == "" {
			keys = append(keys, bareKey{slices.Clone(at), key.Line + offset})
		}
	})
	return keys
}

func (b *build) markOperations(p *patch, marker string) {
	for _, operation := range p.node.Content {
		if value := yamldoc.Get(operation, "value"); value != nil {
			protectNulls(value, pointer(operation))
		}
		if yamldoc.Scalar(operation, "op") == "copy" {
			b.problem(p.file, operation.Line, "op: copy is not supported, because a few of them can double a document without end; "+
				"use op: add with the value")
		}
	}
	mark := &yaml.Node{Kind: yaml.MappingNode}
	addField(mark, "op", "add")
	addField(mark, "path", "/"+marker)
	addField(mark, "value", "applied")
	p.node.Content = append(p.node.Content, mark)
}

var listIndex = regexp.MustCompile(`^(\d+|-)$`)

// pointer returns the keys in a JSON patch operation's path, without the list indexes.
func pointer(operation *yaml.Node) []string {
	var keys []string
	for i, part := range strings.Split(strings.TrimPrefix(yamldoc.Scalar(operation, "path"), "/"), "/") {
		if i < 3 || !listIndex.MatchString(part) {
			keys = append(keys, strings.NewReplacer("~1", "/", "~0", "~").Replace(part))
		}
	}
	return slices.Clip(keys)
}
