package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/metadrift/metadrift/internal/gitrepo"
)

// The default limits on one fetch.
const (
	DefaultGitMaxBytes = 2 << 30
	DefaultGitTimeout  = 5 * time.Minute
)

// Options choose what to read from a location. The zero value is valid.
type Options struct {
	// Ref is a branch, tag, commit or "semver:RANGE"; by default a remote's HEAD.
	// With a local folder it reads that commit instead of the work tree.
	Ref string
	// Path is a folder or file inside the location.
	Path string
	Git  GitOptions
}

// GitOptions say how to reach a repository. The files are read again for every Load, so they can be rotated.
type GitOptions struct {
	Username        string
	PasswordFile    string // a password or token; for SSH, the key's passphrase
	BearerTokenFile string
	CAFile          string
	CertFile        string
	KeyFile         string
	Proxy           string // by default from HTTPS_PROXY, HTTP_PROXY and, for SSH, ALL_PROXY
	AllowPlainHTTP  bool   // credentials may go over http://

	GitHubAppID             string
	GitHubAppInstallationID string
	GitHubAppKeyFile        string
	GitHubAPIURL            string // by default it follows from the repository's host

	SSHKeyFile     string // by default the agent is asked
	KnownHostsFile string // by default the user's and the system's

	VerifyKeysFile string // PGP and SSH public keys, one of which must have signed the commit or its tag
	MaxBytes       int64
	Timeout        time.Duration
}

// Document is YAML or JSON that may hold policies.
type Document struct {
	File string
	Data []byte
	// Locate, if set, traces a line that kustomize generated back to the file that it came from.
	Locate func(line int) (file string, sourceLine int)
}

// Revision is one state of a source. Callers must not change it.
type Revision struct {
	// ID is "main@sha1:..." for Git, and "sha256:..." of the files read otherwise.
	ID        string
	Documents []Document
	Warnings  []Problem
	// SingleFile says that the source is one file, which may be only part of the policies.
	SingleFile bool
}

// Problem is a fault, or a warning, with its place and its fix. Line is 0 if it concerns a whole file.
type Problem struct {
	File    string
	Line    int
	Message string
}

// String returns "file:line: message".
func (p Problem) String() string {
	if p.Line == 0 {
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// InvalidError is a revision that was reached and cannot be used, as opposed to a source that is down.
type InvalidError struct {
	Revision string
	Problems []Problem
}

// Error gives one line a problem.
func (e *InvalidError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// ErrPathNotFound is wrapped by the error for a folder or file that the source lacks.
var ErrPathNotFound = errors.New("no such file or folder")

// Source is a place that policies come from. It is safe for concurrent use.
type Source struct {
	location string
	opts     Options
	repo     *gitrepo.Repo // nil for a work tree
	inRepo   string        // the path within repo

	mu       sync.Mutex
	stamp    string
	revision *Revision
	err      error
}

// New returns the source at a local path or a Git URL.
func New(location string, opts Options) (*Source, error) {
	opts.Git.MaxBytes = cmp.Or(opts.Git.MaxBytes, DefaultGitMaxBytes)
	opts.Git.Timeout = cmp.Or(opts.Git.Timeout, DefaultGitTimeout)
	opts.Path = path.Clean(strings.TrimLeft(filepath.ToSlash(opts.Path), "/"))
	s := &Source{location: cmp.Or(location, "."), opts: opts, inRepo: opts.Path}
	if escapes(opts.Path) {
		return nil, fmt.Errorf("--path %s leads out of the source; give a folder inside it", opts.Path)
	}
	err := gitrepo.CheckRef(opts.Ref)
	switch {
	case err != nil:
	case gitrepo.IsURL(location):
		s.repo, err = gitrepo.New(location, gitrepo.Options(opts.Git))
	case opts.Ref != "":
		err = s.useEnclosingRepo()
	case opts.Git.VerifyKeysFile != "":
		err = errors.New("--verify-keys checks commits, and a folder's files are not one; give a Git URL, or --ref HEAD")
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// String returns the location, without any credentials that were typed into it.
func (s *Source) String() string {
	if gitrepo.IsURL(s.location) {
		return s.repo.String()
	}
	return withoutUserinfo(s.location)
}

// withoutUserinfo covers a URL whose scheme was forgotten, and which is therefore taken for a path.
func withoutUserinfo(location string) string {
	if at := strings.LastIndex(location, "@"); at >= 0 && (strings.Contains(location[:at], ":") || !strings.Contains(location[:at], "/")) {
		return "***" + location[at:]
	}
	return location
}

// Load returns the current revision. A Git ref that has not moved costs one ref listing, and gives the last answer again.
// A failure to fetch or read is never an [InvalidError], and the next Load tries again.
func (s *Source) Load(ctx context.Context) (*Revision, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.repo == nil {
		return s.loadDisk(ctx)
	}
	commit, err := s.repo.Fetch(ctx, s.opts.Ref, s.stamp)
	var refused *gitrepo.RefusedError
	switch {
	case errors.Is(err, gitrepo.ErrUnchanged):
	case errors.As(err, &refused):
		s.stamp, s.revision = refused.Stamp, nil
		s.err = &InvalidError{refused.ID, []Problem{{File: s.String(), Message: refused.Error()}}}
	case err != nil:
		return nil, err
	default:
		defer commit.Close()
		return s.loadCommit(commit)
	}
	return s.revision, s.err
}

// loadCommit keeps its answer for as long as the ref does not move, unless the commit could not be read.
func (s *Source) loadCommit(commit *gitrepo.Commit) (*Revision, error) {
	f := &files{tree: treeReader{tree: commit.Tree}, display: func(name string) string { return name }}
	revision, err := f.load(s.inRepo, commit.ID)
	var unread *readError
	switch {
	case errors.As(err, &unread):
		return nil, fmt.Errorf("%s at %s: %w", s, commit.ID, err)
	case errors.Is(err, ErrPathNotFound):
		err = fmt.Errorf("%s at %s: %s: %w; check --path", s, commit.ID, s.inRepo, ErrPathNotFound)
	}
	s.stamp, s.revision, s.err = commit.Stamp, revision, err
	return revision, err
}
