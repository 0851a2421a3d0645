package gitrepo

import (
	"context"
	"errors"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
)

// local reads a repository in place. go-git's own file:// transport would run the git program.
type local struct {
	repo *git.Repository
	// askGit reads an object that is not where go-git looks.
	askGit func(plumbing.Hash) (plumbing.EncodedObject, error)
}

func openLocal(dir string, timeout time.Duration) (connection, error) {
	repo, _, err := openRepository(dir)
	// Objects are read after Fetch has returned, so each has a time limit of its own.
	return local{repo, func(hash plumbing.Hash) (plumbing.EncodedObject, error) {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		return askGit(ctx, dir, hash)
	}}, err
}

func (l local) refs() (refs, error) {
	out := refs{hashes: map[string]plumbing.Hash{}, revision: func(name string) (plumbing.Hash, bool) {
		// A CI checkout often has the base branch only as origin/NAME.
		for _, candidate := range []string{name, "origin/" + name} {
			if hash, err := l.repo.ResolveRevision(plumbing.Revision(candidate)); err == nil {
				return *hash, true
			}
		}
		return plumbing.ZeroHash, false
	}}
	if head, err := l.repo.Head(); err == nil {
		out.head = head.Hash()
		out.headName = head.Name().Short()
	}
	all, err := l.repo.References()
	if err != nil {
		return out, err
	}
	return out, all.ForEach(func(ref *plumbing.Reference) error {
		if ref.Type() == plumbing.HashReference {
			out.hashes[ref.Name().String()] = ref.Hash()
		}
		return nil
	})
}

func (l local) fetch(target, bool) (objects, error) { return l, nil }

func (l local) object(hash plumbing.Hash) (plumbing.EncodedObject, error) {
	if size, err := l.repo.Storer.EncodedObjectSize(hash); err == nil && size > maxObjectBytes {
		return nil, ErrTooLarge
	}
	object, err := l.repo.Storer.EncodedObject(plumbing.AnyObject, hash)
	switch {
	case errors.Is(err, plumbing.ErrObjectNotFound):
		return l.askGit(hash)
	case err == nil && object.Size() > maxObjectBytes: // A borrowed object's size is not known beforehand.
		return nil, ErrTooLarge
	}
	return object, err
}

func (l local) commits() (hashes []plumbing.Hash, err error) {
	all, err := l.repo.Storer.IterEncodedObjects(plumbing.CommitObject)
	if err != nil {
		return nil, err
	}
	err = all.ForEach(func(o plumbing.EncodedObject) error {
		hashes = append(hashes, o.Hash())
		return nil
	})
	return hashes, err
}

func (local) Close() error { return nil }
