package gitrepo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// ErrSubmodule is a path that belongs to another repository.
var ErrSubmodule = errors.New("it is a Git submodule, whose files are not here")

// Tree is a commit's files. Paths are clean, slash-separated and relative, with no symlinks on the way.
type Tree struct {
	store   objects
	root    plumbing.Hash
	folders map[plumbing.Hash]map[string]object.TreeEntry
}

func (t *Tree) entry(name string) (object.TreeEntry, error) {
	if name == "." {
		return object.TreeEntry{Mode: filemode.Dir, Hash: t.root}, nil
	}
	siblings, err := t.folder(path.Dir(name))
	if err != nil {
		return object.TreeEntry{}, err
	}
	e, ok := siblings[path.Base(name)]
	switch {
	case !ok:
		return e, fs.ErrNotExist
	case e.Mode == filemode.Submodule:
		return e, ErrSubmodule
	}
	return e, nil
}

func (t *Tree) folder(name string) (map[string]object.TreeEntry, error) {
	e, err := t.entry(name)
	if err != nil {
		return nil, err
	}
	if e.Mode != filemode.Dir {
		return nil, fs.ErrNotExist
	}
	if entries, ok := t.folders[e.Hash]; ok {
		return entries, nil
	}
	encoded, err := t.store.object(e.Hash)
	if err != nil {
		return nil, storeError(e.Hash, err)
	}
	var tree object.Tree
	if err := tree.Decode(encoded); err != nil {
		return nil, storeError(e.Hash, err)
	}
	entries := make(map[string]object.TreeEntry, len(tree.Entries))
	for _, child := range tree.Entries {
		entries[child.Name] = child
	}
	if t.folders == nil {
		t.folders = map[plumbing.Hash]map[string]object.TreeEntry{}
	}
	t.folders[e.Hash] = entries
	return entries, nil
}

// Type returns fs.ModeDir, fs.ModeSymlink, or 0 for a file.
func (t *Tree) Type(name string) (fs.FileMode, error) {
	e, err := t.entry(name)
	return map[filemode.FileMode]fs.FileMode{filemode.Dir: fs.ModeDir, filemode.Symlink: fs.ModeSymlink}[e.Mode], err
}

// List returns the sorted names in a folder.
func (t *Tree) List(name string) ([]string, error) {
	entries, err := t.folder(name)
	return slices.Sorted(maps.Keys(entries)), err
}

// Open opens a file.
func (t *Tree) Open(name string) (io.ReadCloser, error) {
	e, err := t.entry(name)
	if err != nil {
		return nil, err
	}
	encoded, err := t.store.object(e.Hash)
	if p, fetched := t.store.(*pack); fetched && p.lacksLargeFiles && errors.Is(err, plumbing.ErrObjectNotFound) {
		return nil, ErrTooLarge
	}
	if err != nil {
		return nil, storeError(e.Hash, err)
	}
	content, err := encoded.Reader()
	if err != nil {
		return nil, storeError(e.Hash, err)
	}
	return content, nil
}

// storeError does not wrap its cause: a file that is missing under .git must not pass for one that the commit lacks.
func storeError(hash plumbing.Hash, err error) error {
	if errors.Is(err, ErrTooLarge) {
		return err
	}
	return fmt.Errorf("object %s: %s", hash, err.Error())
}

// ReadLink returns a symlink's target.
func (t *Tree) ReadLink(name string) (string, error) {
	r, err := t.Open(name)
	if err != nil {
		return "", err
	}
	defer r.Close()
	target, err := io.ReadAll(io.LimitReader(r, 4096))
	return string(target), err
}
