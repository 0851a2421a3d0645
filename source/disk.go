package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/metadrift/metadrift/internal/gitrepo"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

// disk is the files below a root: the enclosing Git work tree, so that a
// checkout loads as its commit would, or else the whole file system.
type disk struct {
	root string
	// leftOut is what a sparse checkout lacks. To take it for deleted would orphan its policies' keys.
	leftOut []string
}

func (d disk) path(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

func (d disk) Type(name string) (fs.FileMode, error) {
	info, err := os.Lstat(d.path(name))
	switch {
	case errors.Is(err, fs.ErrNotExist) && d.isLeftOut(name):
		return 0, sparseError(name)
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.EINVAL):
		return 0, fs.ErrNotExist // No file can have this name, which is what a commit would answer too.
	case err != nil:
		return 0, err
	}
	return info.Mode().Type(), nil
}

func (d disk) isLeftOut(name string) bool {
	return slices.ContainsFunc(d.leftOut, func(other string) bool {
		return other == name || strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/")
	})
}

func sparseError(name string) error {
	if yamldoc.HasExtension(name) {
		name = path.Dir(name)
	}
	return fmt.Errorf("the sparse checkout leaves it out; add %s to it, as with git sparse-checkout add", name)
}

var submodulePath = regexp.MustCompile(`(?m)^\s*path\s*=\s*(.*?)\s*$`)

func (d disk) List(name string) ([]string, error) {
	entries, err := os.ReadDir(d.path(name))
	if err == nil && len(entries) == 0 {
		modules, err := os.ReadFile(d.path(".gitmodules"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, m := range submodulePath.FindAllSubmatch(modules, -1) {
			if string(m[1]) == name {
				return nil, gitrepo.ErrSubmodule
			}
		}
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	for _, other := range d.leftOut {
		rest, inside := strings.CutPrefix(other, strings.TrimPrefix(name+"/", "./"))
		child, _, deeper := strings.Cut(rest, "/")
		if inside && (deeper || path.Ext(child) == "" || yamldoc.HasExtension(child)) {
			names = append(names, child) // Whoever reads it is told why it cannot.
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (d disk) Open(name string) (io.ReadCloser, error) { return os.Open(d.path(name)) }

func (d disk) ReadLink(name string) (string, error) {
	target, err := os.Readlink(d.path(name))
	if err == nil && filepath.IsAbs(target) {
		target, err = filepath.Rel(filepath.Dir(d.path(name)), target)
	}
	return filepath.ToSlash(target), err
}

// locate splits a path into the root that it lies in, and the rest.
func locate(location string) (root, rest string, inRepo bool, err error) {
	absolute, err := filepath.Abs(location)
	if err != nil {
		return "", "", false, err
	}
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		absolute = resolved
	}
	for root = absolute; ; root = filepath.Dir(root) {
		if _, err := os.Lstat(filepath.Join(root, ".git")); err == nil || root == filepath.Dir(root) {
			inRepo = err == nil
			rest, err = filepath.Rel(root, absolute)
			return root, filepath.ToSlash(rest), inRepo, err
		}
	}
}

func (s *Source) useEnclosingRepo() error {
	root, rest, inRepo, err := locate(s.location)
	if _, err := os.Stat(filepath.Join(s.location, "HEAD")); err == nil { // a bare repository
		root, rest, inRepo = s.location, ".", true
	}
	if err != nil {
		return err
	}
	if !inRepo {
		return fmt.Errorf("%s is not in a Git repository, so it has no %q; give a Git URL, or run this in a checkout", s, s.opts.Ref)
	}
	s.repo = gitrepo.Local(root, gitrepo.Options(s.opts.Git))
	s.inRepo = path.Join(rest, s.opts.Path)
	return nil
}

func (s *Source) loadDisk(ctx context.Context) (*Revision, error) {
	info, err := os.Stat(filepath.Join(s.location, s.opts.Path))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w; give a folder, a file or a Git URL", filepath.Join(s.String(), s.opts.Path), ErrPathNotFound)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", filepath.Join(s.String(), s.opts.Path), errors.Unwrap(err))
	case info.Mode()&fs.ModeNamedPipe != 0:
		return s.loadPipe()
	}
	root, rest, inRepo, err := locate(s.location)
	if err != nil {
		return nil, err
	}
	tree := disk{root: root}
	if inRepo {
		if tree.leftOut, err = gitrepo.LeftOut(ctx, root); err != nil {
			return nil, fmt.Errorf("%s: %w", root, err)
		}
	}
	f := &files{tree: treeReader{tree: tree}, display: func(name string) string {
		relative, err := filepath.Rel(filepath.FromSlash(rest), filepath.FromSlash(name))
		if err != nil {
			return name
		}
		return filepath.Join(s.location, relative)
	}}
	return f.load(path.Join(rest, s.opts.Path), "")
}

// loadPipe serves /dev/stdin and <(command), which can be read only once.
func (s *Source) loadPipe() (*Revision, error) {
	if s.revision != nil || s.err != nil {
		return s.revision, s.err
	}
	pipe, err := os.Open(s.location)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	data, err := io.ReadAll(io.LimitReader(pipe, yamldoc.MaxFileBytes+1))
	if err != nil {
		s.err = err // Another try would take the rest of the stream for the whole.
		return nil, err
	}
	f := &files{}
	f.addToDigest(s.location, data)
	s.revision = &Revision{ID: f.digest(), Documents: []Document{{File: s.location, Data: data}}, SingleFile: true}
	return s.revision, nil
}
