package source

import (
	"fmt"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// build is one kustomize build. Every file that it needs is first checked and
// staged under a name that we make up, so kustomize never sees a path from the
// source, and so none that it could take for a URL.
type build struct {
	*files
	parser yamldoc.Parser

	folders map[string]*folder // by real path
	staged  map[string][]byte
	// stagedMarking has the other form of some staged files, for keepText.
	stagedMarking map[string][]byte
	names         []string // the real path behind each staged name

	resources  []origin // indexed by the value of originField
	patches    []*patch // indexed by the number after patchField
	copies     []fieldCopy
	namespaces []namespaceStamp

	resourceFiles   map[string][2]int // staged file -> its span of resources
	patchedByName   []string          // the names in patches that have no target
	renames         bool              // a resource may have another name than its file gives it
	crossReferences bool              // one resource may take a value from another
}

// kustomize builds the folder dir.
func (f *files) kustomize(dir string) []Document {
	b := &build{files: f, folders: map[string]*folder{}, resourceFiles: map[string][2]int{}}
	b.staged, b.stagedMarking = map[string][]byte{}, map[string][]byte{}
	top := b.stageFolder(dir, 0)
	b.checkCopies()
	if len(f.problems) > 0 {
		return nil
	}
	output, err := b.run(top)
	if err != nil {
		b.explain(err, top)
		return nil
	}
	b.warnOfUnlisted()
	return b.documents(b.keepText(output, top), top)
}

// stagedName registers a real path, and returns the name that kustomize will know it by.
func (b *build) stagedName(actual string) string {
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
