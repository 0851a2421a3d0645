package dump

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
)

const buildItYourself = "build it yourself, as in kubectl kustomize FOLDER | metadrift diff --objects -"

func isKustomization(file string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(file))
}

func hasKustomization(folder string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		_, err := os.Stat(filepath.Join(folder, name))
		return err == nil
	})
}

// readKustomization adds the objects that a folder builds.
func (d *Dump) readKustomization(folder string) (documents int, err error) {
	files := &localFiles{FileSystem: filesys.MakeFsOnDisk()}
	built, err := files.build(folder)
	switch {
	case files.refusal != nil:
		return 0, files.refusal
	case err != nil: // Its message may quote a Secret.
		return 0, fmt.Errorf("%s: kustomize cannot build it; kubectl kustomize says why", folder)
	}
	return d.readStream(folder+" as built", bytes.NewReader(built), false)
}

// localFiles shows kustomize no kustomization that would have it run a program or use the network.
type localFiles struct {
	filesys.FileSystem
	refusal error
}

func (l *localFiles) build(folder string) (built []byte, err error) {
	defer openapi.ResetOpenAPI() // The policies' builds share it.
	defer func() {
		if recover() != nil {
			err = errors.New("kustomize panicked")
		}
	}()
	absolute, err := filepath.Abs(folder) // A relative path could pass for a URL.
	if err != nil {
		return nil, err
	}
	objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(l, absolute)
	if err != nil {
		return nil, err
	}
	return objects.AsYaml()
}

var remote = regexp.MustCompile(`(?i)^(git::|github\.com[:/]|[a-z][a-z0-9+.-]*://|[^/\s]+@[^/\s]+[:/])`)

// ReadFile implements filesys.FileSystem.
func (l *localFiles) ReadFile(path string) ([]byte, error) {
	data, err := l.FileSystem.ReadFile(path)
	var k types.Kustomization
	if err != nil || !isKustomization(path) {
		return data, err
	}
	if err := k.Unmarshal(data); err != nil {
		return nil, err
	}
	k.FixKustomization()
	switch {
	case len(k.Generators)+len(k.Transformers)+len(k.Validators)+len(k.HelmCharts)+len(k.HelmChartInflationGenerator) > 0:
		l.refusal = fmt.Errorf("%s: it has plugins or charts, which are not run; %s", path, buildItYourself)
	case slices.ContainsFunc(pathsIn(k), remote.MatchString):
		l.refusal = fmt.Errorf("%s: it names a URL, which is not fetched; %s", path, buildItYourself)
	}
	return data, l.refusal
}

func pathsIn(k types.Kustomization) []string {
	paths := slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations, []string{k.OpenAPI["path"]})
	for _, p := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Deprecated fields are still built.
		paths = append(paths, p.Path)
	}
	for _, p := range k.PatchesStrategicMerge { //nolint:staticcheck // As above.
		paths = append(paths, string(p))
	}
	for _, r := range k.Replacements {
		paths = append(paths, r.Path)
	}
	generated := func(sources types.KvPairSources) {
		paths = append(paths, sources.EnvSources...)
		for _, source := range sources.FileSources { // PATH, or KEY=PATH
			_, path, _ := strings.Cut(source, "=")
			paths = append(paths, source, path)
		}
	}
	for _, g := range k.ConfigMapGenerator {
		generated(g.KvPairSources)
	}
	for _, g := range k.SecretGenerator {
		generated(g.KvPairSources)
	}
	return paths
}
