package source

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

func looksLikeKustomization(name string) bool {
	return isKustomization(name) || strings.EqualFold(name, "kustomization.yaml") || strings.EqualFold(name, "kustomization.yml")
}

// kustomizations returns the kustomization files in a folder.
func (f *files) kustomizations(dir string) []string {
	var found []string
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, err := f.tree.Type(path.Join(dir, name)); err == nil {
			found = append(found, path.Join(dir, name))
		}
	}
	return found
}

// build is one kustomize build. Every file that it needs is first checked and
// staged under a name that we make up, so kustomize never sees a path from the
// source, and so none that it could take for a URL.
type build struct {
	*files
	parser yamldoc.Parser

	folders map[string]*folder // by real path
	staged  map[string][]byte
	names   []string // the real path behind each made-up name

	resources []origin // indexed by the value of originField
	patches   []*patch // indexed by the number after patchField
	copies    []fieldCopy

	resourceFiles   map[string][2]int // staged file -> its span of resources
	patchedByName   []string          // the names in patches that have no target
	crossReferences bool              // one resource may take a value from another
}

// kustomize builds the folder dir.
func (f *files) kustomize(dir string) []Document {
	b := &build{files: f, folders: map[string]*folder{}, staged: map[string][]byte{}, resourceFiles: map[string][2]int{}}
	top := b.stageFolder(dir, 0)
	if b.checkCopies(); len(f.problems) > 0 {
		return nil
	}
	output, err := b.run(top)
	if err != nil {
		b.explain(err, top)
		return nil
	}
	return b.documents(output, top)
}

// madeUpName registers a real path, and returns the name that kustomize will know it by.
func (b *build) madeUpName(actual string) string {
	b.names = append(b.names, actual)
	return fmt.Sprintf("staged-%d-", len(b.names)-1)
}

// Builds share kustomize's global OpenAPI state.
var kustomizeLock sync.Mutex

func runKustomize(staged map[string][]byte, dir string) (output []*yaml.Node, err error) {
	kustomizeLock.Lock()
	defer kustomizeLock.Unlock()
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("it stopped on this input: %v", r)
		}
	}()
	memory := filesys.MakeFsInMemory()
	for name, data := range staged {
		if err := memory.WriteFile(name, data); err != nil {
			return nil, err
		}
		if strings.HasSuffix(name, schemaSuffix) {
			defer openapi.ResetOpenAPI()
		}
	}
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(memory, dir)
	if err != nil {
		return nil, err
	}
	for _, r := range resources.Resources() {
		output = append(output, r.YNode())
	}
	return output, nil
}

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
	named := func(m []string) func(origin) bool {
		return func(o origin) bool {
			return m != nil && yamldoc.Scalar(o.node, "kind") == m[1] && yamldoc.Scalar(o.node, "metadata", "name") == m[2]
		}
	}
	if twins := slices.DeleteFunc(slices.Clone(b.resources), not(named(duplicateID.FindStringSubmatch(message)))); len(twins) > 1 {
		b.problem(twins[1].file, twins[1].node.Line, "the name %q is already used at %s:%d; rename one of the two, or make this one a patch",
			yamldoc.Scalar(twins[0].node, "metadata", "name"), b.display(twins[0].file), twins[0].node.Line)
		return
	}
	for _, p := range b.patches {
		if named(unmatchedID.FindStringSubmatch(message))(p.origin) {
			b.problem(p.file, p.node.Line, "the patch matches nothing; check its apiVersion, kind and metadata.name against the base")
			return
		}
	}
	file := top.file
	message = madeUp.ReplaceAllStringFunc(message, func(name string) string {
		var i int
		if _, err := fmt.Sscan(madeUp.FindStringSubmatch(name)[1], &i); err != nil || i >= len(b.names) {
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

func not[T any](f func(T) bool) func(T) bool { return func(v T) bool { return !f(v) } }
