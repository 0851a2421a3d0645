// Package gitrepo reads one commit's files from a Git repository, with no git program.
//
// It keeps no clone. Each fetch is a fresh one of depth 1 into a temporary file,
// because pulling into a shallow clone, or after a force-push, is what go-git
// cannot do.
package gitrepo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Options are source.GitOptions, which says what they mean. The compiler keeps the two alike, as one is converted to the other.
type Options struct {
	Username        string
	PasswordFile    string
	BearerTokenFile string
	CAFile          string
	CertFile        string
	KeyFile         string
	Proxy           string
	AllowPlainHTTP  bool

	GitHubAppID             string
	GitHubAppInstallationID string
	GitHubAppKeyFile        string
	GitHubAPIURL            string

	SSHKeyFile     string
	KnownHostsFile string

	VerifyKeysFile string
	MaxBytes       int64
	Timeout        time.Duration
}

// ErrUnchanged is Fetch's answer when the ref still has the caller's Stamp.
var ErrUnchanged = errors.New("unchanged")

// RefusedError is a commit that was fetched and may not be used. Fetching it again would not help.
type RefusedError struct {
	ID, Stamp string
	Reason    error
}

func (e *RefusedError) Error() string { return e.Reason.Error() }

// Repo is a repository. It is not safe for concurrent use.
type Repo struct {
	location
	opts Options
	app  appToken
	// noFilter is set for a server that cannot leave large files out of a fetch.
	noFilter bool
}

// New checks a Git URL and the options that go with it. It does not connect.
func New(rawURL string, opts Options) (*Repo, error) {
	l, err := parseLocation(rawURL)
	if err != nil {
		return nil, err
	}
	r := &Repo{location: l, opts: opts, noFilter: l.isAzureDevOps()}
	return r, r.checkOptions()
}

// Local returns the repository whose work tree or bare folder is dir.
func Local(dir string, opts Options) *Repo {
	return &Repo{location: location{scheme: "file", path: dir, display: dir}, opts: opts}
}

// String returns the URL without its credentials.
func (r *Repo) String() string { return r.display }

// Commit is a fetched commit. Close frees its disk space.
type Commit struct {
	*Tree
	io.Closer
	ID    string // main@sha1:...
	Stamp string // differs whenever fetching could give another result
}

// objects is a store of Git objects: a local repository, or a fetched pack.
type objects interface {
	// object returns ErrTooLarge rather than load more than maxObjectBytes.
	object(plumbing.Hash) (plumbing.EncodedObject, error)
	commits() ([]plumbing.Hash, error)
	io.Closer
}

// connection is an open repository.
type connection interface {
	refs() (refs, error)
	// fetch returns a store that holds the target. It may be called once.
	// With filter, the store may lack the files that are too large to read.
	fetch(t target, filter bool) (objects, error)
	io.Closer
}

// Fetch gets the commit that ref names. If stamp is still current, it costs one ref listing and returns ErrUnchanged.
func (r *Repo) Fetch(ctx context.Context, ref, stamp string) (*Commit, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.opts.Timeout,
		fmt.Errorf("no complete answer within %s; check the server, or raise --git-timeout", r.opts.Timeout))
	defer cancel()
	secrets := &secrets{}
	secrets.add(r.password)
	commit, err := r.fetch(ctx, ref, stamp, secrets)
	if errors.As(err, new(filteredError)) && ctx.Err() == nil {
		// A server offers filters without saying which. Azure DevOps, for one, lacks blob:limit.
		r.noFilter = true
		commit, err = r.fetch(ctx, ref, stamp, secrets)
		r.noFilter = err == nil
	}
	var refused *RefusedError
	switch {
	case err == nil, errors.Is(err, ErrUnchanged), errors.As(err, &refused):
		return commit, err
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return nil, fmt.Errorf("%s: %s", r.display, secrets.scrub(err.Error()))
}

func (r *Repo) fetch(ctx context.Context, ref, known string, secrets *secrets) (*Commit, error) {
	keys, err := readKeyring(r.opts.VerifyKeysFile)
	if err != nil {
		return nil, err
	}
	conn, err := r.connect(ctx, secrets)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	refs, err := conn.refs()
	if err != nil {
		return nil, err
	}
	t, err := refs.resolve(ref)
	if err != nil {
		return nil, err
	}
	stamp := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, t, keys.digest())))
	if stamp == known {
		return nil, ErrUnchanged
	}
	store, err := conn.fetch(t, !r.noFilter)
	if err != nil {
		return nil, err
	}
	commit, err := open(store, t, keys, stamp)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return commit, nil
}

func (r *Repo) connect(ctx context.Context, secrets *secrets) (connection, error) {
	switch r.scheme {
	case "file":
		return openLocal(r.path, r.opts.Timeout)
	case "ssh":
		return r.connectSSH(ctx, secrets)
	}
	return r.connectHTTP(ctx, secrets)
}

// open peels any tags, checks signatures, and opens the commit's tree.
func open(store objects, t target, keys *keyring, stamp string) (*Commit, error) {
	hash := t.hash
	if t.prefix != "" {
		var err error
		hash, err = expand(store, t.prefix)
		if err != nil {
			return nil, err
		}
	}
	var outermost *object.Tag
	for {
		encoded, err := store.object(hash)
		if err != nil {
			return nil, fmt.Errorf("commit %s: %w; check --ref", hash, err)
		}
		if encoded.Type() == plumbing.TagObject {
			tag := &object.Tag{}
			if err := tag.Decode(encoded); err != nil {
				return nil, err
			}
			hash = tag.Target
			if outermost == nil {
				outermost = tag
			}
			continue
		}
		commit := &object.Commit{}
		if err := commit.Decode(encoded); err != nil {
			return nil, fmt.Errorf("%s is a %s, not a commit; check --ref", hash, encoded.Type())
		}
		id := "sha1:" + hash.String()
		if t.name != "" {
			id = t.name + "@" + id
		}
		if err := keys.verify(commit, outermost, t.name); err != nil {
			return nil, &RefusedError{ID: id, Stamp: stamp, Reason: fmt.Errorf("%s: %w", id, err)}
		}
		return &Commit{Tree: &Tree{store: store, root: commit.TreeHash}, Closer: store, ID: id, Stamp: stamp}, nil
	}
}
