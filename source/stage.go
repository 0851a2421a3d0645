package source

import (
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

const (
	maxKustomizeDocuments = 5000
	maxKustomizeDepth     = 32
	schemaSuffix          = "schema"
)

// folder is a staged kustomization.
type folder struct {
	dir, file string // real paths
	staged    string
	root      *yaml.Node
	scalars   map[string]*yaml.Node // root's, by their text
	complete  bool
	// What building it amounts to, with a base counted each time that it is used.
	documents, bytes int
}

func (b *build) stageFolder(dir string, depth int) *folder {
	if f := b.folders[dir]; f != nil {
		if !f.complete {
			b.problem(f.file, 1, "this kustomization includes itself; break the loop in resources or components")
		}
		return f
	}
	found := b.kustomizations(dir)
	f := &folder{dir: dir, file: found[0], staged: "/" + b.stagedName(dir), documents: 1}
	b.folders[dir] = f
	defer func() { f.complete = true }()
	switch {
	case len(found) > 1:
		b.problem(found[1], 0, "the folder also has %s; keep one of the two", path.Base(f.file))
	case depth > maxKustomizeDepth:
		b.problem(f.file, 0, "bases are nested more than %d deep; flatten them", maxKustomizeDepth)
	default:
		if k := b.readKustomization(f); k != nil {
			b.stageReferences(f, k, depth)
			b.stageKustomization(f, k)
			b.noteNamespace(f.file, 0, yamldoc.Get(f.root, "namespace"))
		}
	}
	return f
}

func (b *build) stageKustomization(f *folder, k *types.Kustomization) {
	if len(k.Resources) == 0 && yamldoc.Get(f.root, "resources") != nil {
		k.MetaData = &types.ObjectMeta{Name: "empty"} // "resources: []" would be written as nothing, which kustomize refuses.
	}
	stageJSON(b, b.staged, f, "kustomization.yaml", k)
	k.Replacements = markingText(k.Replacements)
	stageJSON(b, b.stagedMarking, f, "kustomization.yaml", k)
}

func stageJSON[T *types.Kustomization | transformer](b *build, files map[string][]byte, f *folder, name string, value T) {
	data, err := json.Marshal(value)
	if err != nil {
		b.problem(f.file, 1, "it cannot be written as JSON, which kustomize needs; put its keys and values in quotes")
	}
	files[f.staged+"/"+name] = data
}

// parse returns the documents of data, which starts after line offset of file.
func (b *build) parse(file string, offset int, data []byte) []*yaml.Node {
	documents, err := b.parser.Parse(data)
	var faults []*yamldoc.Error
	var fault *yamldoc.Error
	if errors.As(err, &fault) {
		faults = append(faults, fault)
	}
	for _, d := range documents {
		faults = append(faults, yamldoc.Faults(d)...)
	}
	for _, fault := range faults {
		b.problem(file, fault.Line+offset, "%s", fault.Message)
	}
	if len(faults) > 0 {
		return nil
	}
	return documents
}

func (b *build) stageReferences(f *folder, k *types.Kustomization, depth int) {
	for _, list := range [][]string{k.Resources, k.Bases, k.Components} { //nolint:staticcheck // People still write the deprecated fields.
		for i := range list {
			list[i] = b.stageResource(f, list[i], depth)
		}
	}
	b.stagePatches(f, k)
	b.stageReplacements(f, k)
	k.Transformers = b.stageTransformers(f, k.Transformers)
	b.crossReferences = b.crossReferences || len(k.Configurations) > 0
	b.renames = b.renames || k.NamePrefix+k.NameSuffix != "" || len(k.Transformers)+len(k.Replacements) > 0
	for i := range k.Configurations {
		k.Configurations[i] = b.stageYAML(f, k.Configurations[i])
	}
	if schema, ok := k.OpenAPI["path"]; ok {
		k.OpenAPI["path"] = b.stageRaw(f, schema, schemaSuffix)
	} else {
		k.OpenAPI = nil // A version alone would only change the global state.
	}
	for i := range k.ConfigMapGenerator {
		b.stageGenerator(f, &k.ConfigMapGenerator[i].KvPairSources)
	}
	for i := range k.SecretGenerator {
		b.stageGenerator(f, &k.SecretGenerator[i].KvPairSources)
	}
	if len(b.problems) == 0 && (f.documents > maxKustomizeDocuments+len(b.folders) || f.bytes > yamldoc.MaxTotalBytes) {
		b.problem(f.file, 1, "with its bases and patches it comes to more than %d documents or %d MiB; include less, or use a plain folder",
			maxKustomizeDocuments, yamldoc.MaxTotalBytes>>20)
	}
}

func (b *build) stageGenerator(f *folder, sources *types.KvPairSources) {
	f.documents++
	for i, source := range sources.FileSources {
		key, reference, named := strings.Cut(source, "=")
		if !named {
			key = path.Base(source)
			reference = source
		}
		sources.FileSources[i] = key + "=" + b.stageRaw(f, reference, "")
	}
	for i := range sources.EnvSources {
		sources.EnvSources[i] = b.stageRaw(f, sources.EnvSources[i], "")
	}
	if sources.EnvSource != "" {
		sources.EnvSource = b.stageRaw(f, sources.EnvSource, "")
	}
}

var remoteReference = regexp.MustCompile(`(?i)://|^git::|^[\w.-]+@[\w.-]+[:/]|^(github\.com|gitlab\.com|bitbucket\.org)[:/]|\?(ref|version)=`)

// follow resolves a path that a kustomization names.
func (b *build) follow(f *folder, reference string) (actual string, isDir, ok bool) {
	line := f.find(reference).Line
	switch {
	case remoteReference.MatchString(reference):
		// It is not quoted, because a URL can hold a token.
		b.problem(f.file, line, "remote references are not fetched, since a reviewed commit must say all that it does; "+
			"copy the files into this repository")
		return "", false, false
	case path.IsAbs(reference) || reference == "":
		b.problem(f.file, line, "%s must be relative to this folder", f.describePath(reference))
		return "", false, false
	}
	actual, mode, err := b.resolve(f.dir + "/" + strings.ReplaceAll(reference, `\`, "/"))
	if err != nil {
		b.problem(f.file, line, "%s: %s", f.describePath(reference), describe(err))
	}
	return actual, mode.IsDir(), err == nil
}

var plainPath = regexp.MustCompile(`^[\w./ -]*$`)

// describePath quotes a path, unless it may be a secret or a whole document that was written in a path's place.
func (f *folder) describePath(reference string) string {
	mayBeSecret := !plainPath.MatchString(reference)
	for _, field := range generatorFields {
		if generators := yamldoc.Get(f.root, field); generators != nil {
			visit(generators, nil, func(_ []string, _, n *yaml.Node) {
				mayBeSecret = mayBeSecret || n.Value == reference || strings.HasSuffix(n.Value, "="+reference)
			})
		}
	}
	if mayBeSecret {
		return "this path"
	}
	return strconv.Quote(reference)
}

func (b *build) readReference(f *folder, reference string) (actual string, data []byte) {
	actual, _, ok := b.follow(f, reference)
	if ok {
		data, _ = b.read(actual) // It notes its own problem.
	}
	return actual, data
}

func (b *build) stage(f *folder, actual, suffix string, data []byte) string {
	name := b.stagedName(actual) + suffix
	b.staged[f.staged+"/"+name] = data
	f.bytes += len(data)
	return name
}

func (b *build) stageRaw(f *folder, reference, suffix string) string {
	actual, data := b.readReference(f, reference)
	if text, err := yamldoc.Text(data); err == nil {
		data = text
	}
	if suffix == schemaSuffix {
		b.parse(actual, 0, data) // for its limits
	}
	return b.stage(f, actual, suffix, data)
}

func (b *build) stageYAML(f *folder, reference string) string {
	actual, data := b.readReference(f, reference)
	return b.stage(f, actual, "", b.encode(actual, b.parse(actual, 0, data)...))
}

func (b *build) encode(actual string, documents ...*yaml.Node) []byte {
	data, err := yamldoc.Encode(documents...)
	if err != nil {
		b.problem(actual, 1, "it cannot be written out again for kustomize; delete its tags, and put its values in quotes")
	}
	return data
}

func (b *build) stageResource(f *folder, reference string, depth int) string {
	actual, isDir, ok := b.follow(f, reference)
	switch {
	case !ok:
		return ""
	case !isDir:
		return b.stageDocuments(f, actual)
	case len(b.kustomizations(actual)) == 0:
		if _, err := b.tree.List(actual); err != nil {
			b.problem(f.file, f.find(reference).Line, "%q: %s", reference, describe(err))
		} else {
			b.problem(f.file, f.find(reference).Line, "the folder %q has no kustomization.yaml; add one, or list its files", reference)
		}
		return ""
	}
	base := b.stageFolder(actual, depth+1)
	f.documents += base.documents
	f.bytes += base.bytes
	return ".." + base.staged
}

// offsetOf returns the line after which a text that is written inline starts.
func (f *folder) offsetOf(text string) int {
	entry := f.find(text)
	if entry.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return entry.Line
	}
	return entry.Line - 1
}

// find returns the scalar of the kustomization that is this text, or key=text, or else its root.
func (f *folder) find(text string) *yaml.Node {
	if f.scalars == nil {
		f.scalars = map[string]*yaml.Node{}
		visit(f.root, nil, func(_ []string, _, n *yaml.Node) {
			for _, form := range []string{n.Value, n.Value[strings.Index(n.Value, "=")+1:]} {
				if f.scalars[form] == nil && n.Kind == yaml.ScalarNode {
					f.scalars[form] = n
				}
			}
		})
	}
	if n := f.scalars[text]; n != nil {
		return n
	}
	return f.root
}
