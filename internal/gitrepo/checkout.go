package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// openRepository opens a work tree or a bare repository. git.PlainOpen will not do: it refuses the extensions
// that sparse and partial checkouts turn on, though they change nothing that we read, and it cannot follow
// a clone that borrows its objects from a mirror.
func openRepository(dir string) (repo *git.Repository, gitDir string, err error) {
	gitDir = dir
	if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
		gitDir = followPointer(filepath.Join(dir, ".git"), "gitdir:") // In a linked work tree or a submodule it is a file.
	}
	if _, err := os.Stat(filepath.Join(gitDir, "HEAD")); err != nil {
		return nil, "", errors.New("there is no Git repository here; give its top folder, and use --path for a folder inside it")
	}
	common := gitDir
	if _, err := os.Stat(filepath.Join(gitDir, "commondir")); err == nil {
		common = followPointer(filepath.Join(gitDir, "commondir"), "")
	}
	root, err := filepath.Abs(common)
	if err != nil {
		return nil, "", err
	}
	storage := filesystem.NewStorageWithOptions(
		dotgit.NewRepositoryFilesystem(osfs.New(gitDir), osfs.New(common)), cache.NewObjectLRUDefault(),
		filesystem.Options{AlternatesFS: osfs.New(filepath.VolumeName(root) + string(filepath.Separator))})
	config, err := storage.Config()
	if err != nil {
		return nil, "", fmt.Errorf("its configuration: %w", err)
	}
	switch extensions := config.Raw.Section("extensions"); {
	case extensions.Option("objectFormat") == "sha256":
		return nil, "", errors.New("the repository uses SHA-256, which is not supported; keep the policies in one that uses SHA-1")
	case extensions.Option("refStorage") == "reftable":
		return nil, "", errors.New("the repository keeps its refs in a reftable, which is not supported; run git refs migrate --ref-format=files")
	}
	return &git.Repository{Storer: storage}, gitDir, nil
}

// followPointer returns the path that a file holds after a prefix, or the file's own path if it cannot be read.
func followPointer(file, prefix string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return file
	}
	target := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(filepath.Dir(file), target)
}

// askGit has the git program read an object that we cannot find. In a partial clone git fetches it,
// with the checkout's own credentials.
func askGit(ctx context.Context, dir string, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	run := func(option string) ([]byte, error) {
		cmd := exec.CommandContext(ctx, "git", "-C", dir, "cat-file", option)
		cmd.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1")
		cmd.Stdin = strings.NewReader(hash.String() + "\n")
		return cmd.Output()
	}
	// git's own message is left out, since it can name a URL with a token in it.
	missing := errors.New("this clone lacks it, and git could not fetch it; clone without --filter and with enough history " +
		"(fetch-depth: 0, GIT_DEPTH: 0), or run git fetch --refetch --no-filter origin")
	header, err := run("--batch-check=%(objecttype) %(objectsize)")
	var kind string
	var size int
	if _, unparsed := fmt.Sscan(string(header), &kind, &size); err != nil || unparsed != nil {
		return nil, missing
	}
	if size > maxObjectBytes {
		return nil, ErrTooLarge
	}
	out, err := run("--batch=%(objecttype)")
	_, content, _ := bytes.Cut(out, []byte("\n"))
	objectType, unknown := plumbing.ParseObjectType(kind)
	if err != nil || unknown != nil || len(content) < size {
		return nil, missing
	}
	object := &plumbing.MemoryObject{}
	object.SetType(objectType)
	_, err = object.Write(content[:size])
	return object, err
}

// LeftOut returns the files and folders that a sparse checkout has left out of a work tree.
func LeftOut(ctx context.Context, dir string) ([]string, error) {
	repo, gitDir, err := openRepository(dir)
	if err != nil {
		return nil, nil //nolint:nilerr // A folder's files can be read whatever its .git is.
	}
	if _, err := os.Stat(filepath.Join(gitDir, "info", "sparse-checkout")); err != nil {
		return nil, nil //nolint:nilerr // It has never been sparse.
	}
	var names []string
	if index, err := repo.Storer.Index(); err == nil {
		for _, entry := range index.Entries {
			if entry.SkipWorktree {
				names = append(names, strings.TrimSuffix(entry.Name, "/"))
			}
		}
		return names, nil
	}
	// go-git cannot read a sparse or split index.
	out, err := exec.CommandContext(ctx, "git", "-C", dir, "ls-files", "--sparse", "-t", "-z").Output()
	if err != nil {
		return nil, errors.New("this is a sparse checkout, and it is not known what that leaves out; " +
			"install git, or run git sparse-checkout disable")
	}
	for line := range strings.SplitSeq(string(out), "\x00") {
		if name, skipped := strings.CutPrefix(line, "S "); skipped {
			names = append(names, strings.TrimSuffix(name, "/"))
		}
	}
	return names, nil
}

// CheckedOut returns the commit of the checkout that a file or folder lies in, or "" if there is none that can be read.
func CheckedOut(path string) string {
	dir, err := filepath.Abs(path)
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, ".git")); missing != nil {
			continue
		}
		repo, _, err := openRepository(dir)
		if err != nil {
			return ""
		}
		head, err := repo.Head()
		if err != nil {
			return ""
		}
		return head.Hash().String()
	}
	return ""
}
