package source

import (
	"errors"
	"io"
	"io/fs"

	"github.com/metadrift/metadrift/internal/gitrepo"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

// tree is a work tree or a commit. Paths are clean, slash-separated and relative, with no symlinks on the way.
type tree interface {
	Type(name string) (fs.FileMode, error)
	List(name string) ([]string, error)
	Open(name string) (io.ReadCloser, error)
	ReadLink(name string) (string, error)
}

// treeReader reads a tree, and keeps the first error that says nothing about the tree's content, such as a failing disk.
// Every read goes through it, so no caller can take such an error for a missing file or an invalid revision.
type treeReader struct {
	tree       tree
	failure    error
	failedPath string
}

func (r *treeReader) record(name string, err error) error {
	aboutContent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, gitrepo.ErrSubmodule) || errors.Is(err, gitrepo.ErrTooLarge)
	if err != nil && !aboutContent && r.failure == nil {
		r.failure, r.failedPath = err, name
	}
	return err
}

func (r *treeReader) Type(name string) (fs.FileMode, error) {
	mode, err := r.tree.Type(name)
	return mode, r.record(name, err)
}

func (r *treeReader) List(name string) ([]string, error) {
	names, err := r.tree.List(name)
	return names, r.record(name, err)
}

func (r *treeReader) ReadLink(name string) (string, error) {
	target, err := r.tree.ReadLink(name)
	return target, r.record(name, err)
}

// ReadFile returns gitrepo.ErrTooLarge for a file that is over the limit.
func (r *treeReader) ReadFile(name string) ([]byte, error) {
	file, err := r.tree.Open(name)
	if err != nil {
		return nil, r.record(name, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, yamldoc.MaxFileBytes+1))
	if len(data) > yamldoc.MaxFileBytes {
		return nil, gitrepo.ErrTooLarge
	}
	return data, r.record(name, err)
}
