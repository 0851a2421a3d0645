// Package scaffold writes a new policy repository.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	_ "github.com/metadrift/metadrift" // fills in shipped.Files
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/shipped"
)

//go:embed starter
var starter embed.FS

const library = "policies/library"

// Libraries returns the names that --library takes.
func Libraries() (names []string) {
	entries, _ := shipped.Files.ReadDir(library) // It is embedded.
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

var workflows = map[string][2]string{
	"github": {"examples/ci/github.yaml", ".github/workflows/metadrift.yaml"},
	"gitea":  {"examples/ci/gitea.yaml", ".gitea/workflows/metadrift.yaml"},
	"gitlab": {"examples/ci/gitlab.yaml", ".gitlab-ci.yml"},
}

// Write creates the repository's files in dir, and returns their names. It writes nothing if any of them exists.
func Write(dir, ci string, libraries []string) ([]string, error) {
	files := map[string][]byte{}
	add := func(from fs.FS, root, to string) error {
		return fs.WalkDir(from, root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[to+strings.TrimPrefix(name, root)], err = fs.ReadFile(from, name)
			}
			return err
		})
	}
	errs := []error{add(starter, "starter/base", "base"), add(starter, "starter/clusters", "clusters"),
		add(shipped.Files, "policies/policy.schema.json", ".schema/policy.schema.json")}
	if workflow, ok := workflows[ci]; ok {
		errs = append(errs, add(shipped.Files, workflow[0], workflow[1]))
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(libraries))) {
		if !slices.Contains(Libraries(), name) {
			return nil, fmt.Errorf("the library has no %q; %s", name, hint.Choose(name, Libraries()))
		}
		errs = append(errs, add(shipped.Files, path.Join(library, name), "library/"+name))
		files["base/kustomization.yaml"] = fmt.Appendf(files["base/kustomization.yaml"], "  - ../library/%s\n", name)
	}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			errs = append(errs, fmt.Errorf("%s exists, so nothing was written; give an empty folder", filepath.Join(dir, name)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, name := range names {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, files[name], 0o666)); err != nil {
			return nil, err
		}
	}
	return names, nil
}
