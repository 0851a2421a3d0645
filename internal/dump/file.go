package dump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

const howToDump = "give the output of kubectl get -o yaml --show-managed-fields"

// Read reads what kubectl get printed, from files and folders. The file "-" is stdin. It calls progress after each object.
// It builds a folder that has a kustomization, and gives the namespace, unless that is "", to the manifests that need one.
func Read(paths []string, namespace string, stdin io.Reader, progress func()) (*Dump, error) {
	d := New("the dump " + strings.Join(paths, ", "))
	d.fromFiles, d.namespace, d.progress = true, namespace, progress
	for _, path := range paths {
		skipped := len(d.skipped)
		documents, err := d.readPath(path, stdin)
		if err == nil && documents == 0 && len(d.skipped) > skipped {
			err = d.skipped[skipped].why
		} else if err == nil && documents == 0 {
			err = fmt.Errorf("%s: it is empty; check that the command which made it succeeded", path)
		}
		if err != nil {
			return nil, fmt.Errorf("--objects %w", err)
		}
	}
	return d, nil
}

func (d *Dump) readPath(path string, stdin io.Reader) (documents int, err error) {
	if path == "-" {
		return d.readStream(path, stdin, false)
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if isKustomization(path) {
		return d.readKustomization(filepath.Dir(path))
	}
	if !info.IsDir() {
		return d.readFile(path, false)
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		file := filepath.Join(path, name)
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		var n int
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", file, errors.Unwrap(err))
		case hidden && entry.IsDir():
			return fs.SkipDir
		case name == "Chart.yaml":
			err = fmt.Errorf("%s: it is a chart; pipe in the output of helm template, with --objects -", path)
		case entry.IsDir() && hasKustomization(file):
			n, err = d.readKustomization(file)
			err = cmp.Or(err, fs.SkipDir)
		case hidden || entry.IsDir():
		case yamldoc.HasExtension(name):
			n, err = d.readFile(file, true)
		case entry.Type() == fs.ModeSymlink && isFolder(file):
			err = fmt.Errorf("%s: it is a link to a folder, which is not followed; give that folder in --objects too", file)
		default:
			d.passedOver = append(d.passedOver, file)
		}
		documents += n
		return err
	})
	return documents, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (d *Dump) readFile(file string, maySkip bool) (documents int, err error) {
	f, err := os.Open(file)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", file, errors.Unwrap(err))
	}
	defer f.Close()
	return d.readStream(file, f, maySkip)
}
