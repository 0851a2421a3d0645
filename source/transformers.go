package source

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

// transformer is the fields of kustomize's built-in transformers that read files or hold patches.
// The JSON names are kustomize's, and like kustomize it matches them in any case.
type transformer struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Metadata   types.ObjectMeta `json:"metadata"`

	Path         string                      `json:"path,omitempty"`
	Patch        string                      `json:"patch,omitempty"`
	JSONOp       string                      `json:"jsonOp,omitempty"`
	Target       *types.Selector             `json:"target,omitempty"`
	Options      *types.PatchArgs            `json:"options,omitempty"`
	Paths        []types.PatchStrategicMerge `json:"paths,omitempty"`
	Patches      string                      `json:"patches,omitempty"`
	Replacements []types.ReplacementField    `json:"replacements,omitempty"`
}

var (
	// These read no file, so they are staged as they are.
	selfContainedTransformers = []string{
		"AnnotationsTransformer", "HashTransformer", "ImageTagTransformer", "LabelTransformer", "NamespaceTransformer",
		"PrefixSuffixTransformer", "PrefixTransformer", "ReplicaCountTransformer", "SuffixTransformer",
	}
	// These are staged as the fields of a kustomization that do the same.
	readingTransformers = []string{
		"PatchJson6902Transformer", "PatchStrategicMergeTransformer", "PatchTransformer", "ReplacementTransformer",
	}
)

// stageTransformers takes each entry of transformers: a configuration, a file of them, or a folder that only lists such files.
func (b *build) stageTransformers(f *folder, entries []string) (staged []string) {
	for _, entry := range entries {
		if strings.ContainsAny(entry, "\n{") {
			staged = append(staged, b.stageTransformerFile(f, f.file, f.offsetOf(entry), []byte(entry))...)
			continue
		}
		actual, isDir, ok := b.follow(f, entry)
		if !ok {
			continue
		}
		files := []string{actual}
		if isDir {
			files = b.transformerFiles(f, entry, actual)
		}
		for _, file := range files {
			data, _ := b.read(file) // It notes its own problem.
			staged = append(staged, b.stageTransformerFile(f, file, 0, data)...)
		}
	}
	return staged
}

func (b *build) transformerFiles(f *folder, entry, dir string) (files []string) {
	refuse := func() {
		b.problem(f.file, f.find(entry).Line, "%q: a folder of transformers is supported only with a kustomization that "+
			"does nothing but list their files under resources; list the files here instead", entry)
	}
	found := b.kustomizations(dir)
	if len(found) != 1 {
		refuse()
		return nil
	}
	list := &folder{dir: dir, file: found[0]}
	k := b.readKustomization(list)
	if k == nil {
		return nil
	}
	for key := range yamldoc.Pairs(list.root) {
		if !slices.Contains([]string{"apiVersion", "kind", "resources"}, key.Value) {
			refuse()
			return nil
		}
	}
	for _, reference := range k.Resources {
		actual, isDir, ok := b.follow(list, reference)
		if isDir {
			refuse()
			return nil
		}
		if ok {
			files = append(files, actual)
		}
	}
	return files
}

// stageTransformerFile stages the configurations in data, which starts after line offset of file.
func (b *build) stageTransformerFile(f *folder, file string, offset int, data []byte) (staged []string) {
	for _, d := range b.parse(file, offset, data) {
		kind := yamldoc.Scalar(d, "kind")
		text := b.encode(file, quoteScalars(d, "", isNumberOrBool))
		var t transformer
		err := sigsyaml.Unmarshal(text, &t)
		switch {
		case yamldoc.Scalar(d, "apiVersion") != "builtin" || yamldoc.Get(d, "metadata", "annotations") != nil:
			b.problem(file, d.Line+offset, "this transformer is not supported: plugins and functions are never run; "+
				"use one with apiVersion: builtin and no annotations, or commit the rendered output")
		case slices.Contains(selfContainedTransformers, kind):
			// Each of its values may go to each of its fields, in each document.
			fields := len(cmp.Or(yamldoc.Get(d, "fieldSpecs"), &yaml.Node{}).Content)
			f.bytes += len(text) * max(fields, 1) * f.documents
			staged = append(staged, b.stage(f, file, "", text))
			if kind == "NamespaceTransformer" {
				b.noteNamespace(file, offset, yamldoc.Get(d, "metadata", "namespace"))
			}
		case !slices.Contains(readingTransformers, kind):
			b.problem(file, d.Line+offset, "the transformer %q is not supported; %s", kind,
				hint.Choose(kind, slices.Concat(readingTransformers, selfContainedTransformers)))
		case err != nil:
			b.problem(file, d.Line+offset, "the %s is malformed; check that lists are written as lists", kind)
		default:
			staged = append(staged, b.stageReadingTransformer(f, file, shiftLines(d, offset), t))
		}
	}
	return staged
}

func (b *build) stageReadingTransformer(f *folder, file string, d *yaml.Node, t transformer) string {
	// Its paths are relative to the kustomization, and its problems belong in its own file.
	in := &folder{dir: f.dir, file: file, staged: f.staged, root: d, documents: f.documents}
	defer func() { f.bytes += in.bytes }()
	out := transformer{APIVersion: t.APIVersion, Kind: t.Kind, Metadata: t.Metadata, Target: t.Target, Options: t.Options}
	var k types.Kustomization
	switch t.Kind {
	case "ReplacementTransformer":
		k.Replacements = t.Replacements
		b.stageReplacements(in, &k)
		out.Replacements = k.Replacements
	case "PatchStrategicMergeTransformer":
		if t.Patches != "" {
			t.Paths = append(t.Paths, types.PatchStrategicMerge(t.Patches))
		}
		k.PatchesStrategicMerge = t.Paths //nolint:staticcheck // The field only carries them to stagePatches.
		b.stagePatches(in, &k)
		out.Paths = t.Paths
	default:
		p := types.Patch{Path: t.Path, Patch: t.Patch + t.JSONOp, Target: t.Target}
		b.stagePatch(in, &p)
		out.Path = p.Path
	}
	name := b.stagedName(file)
	stageJSON(b, b.staged, in, name, out)
	out.Replacements = markingText(out.Replacements)
	stageJSON(b, b.stagedMarking, in, name, out)
	return name
}
