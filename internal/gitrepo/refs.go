package gitrepo

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/metadrift/metadrift/internal/hint"
)

const (
	branches = "refs/heads/"
	tags     = "refs/tags/"
)

var errEmpty = errors.New("the repository has no commits; push your policies to it")

// refs is a repository's ref listing.
type refs struct {
	hashes   map[string]plumbing.Hash // by full name
	head     plumbing.Hash
	headName string
	// revision, in a local repository, resolves what else git would: origin/main, HEAD~1.
	revision func(string) (plumbing.Hash, bool)
}

// target is what to fetch: a hash, or else the commit that starts with prefix.
type target struct {
	name   string
	hash   plumbing.Hash
	prefix string
}

var commitHash = regexp.MustCompile(`^[0-9a-fA-F]{7,40}$`)

// CheckRef reports whether ref is well formed.
func CheckRef(ref string) error {
	_, err := semverRange(ref)
	return err
}

func semverRange(ref string) (*semver.Constraints, error) {
	text, ok := strings.CutPrefix(ref, "semver:")
	if !ok {
		return nil, nil
	}
	c, err := semver.NewConstraint(text)
	if err != nil {
		return nil, fmt.Errorf(`--ref: %q is not a semver range; write one such as "semver:1.x" or "semver:>=1.2 <2"`, text)
	}
	return c, nil
}

func (r refs) resolve(ref string) (target, error) {
	constraints, err := semverRange(ref)
	branch, isBranch := r.hashes[branches+ref]
	tag, isTag := r.hashes[tags+ref]
	full, isFull := r.hashes[ref]
	switch {
	case err != nil:
		return target{}, err
	case len(r.hashes) == 0 && r.head.IsZero():
		return target{}, errEmpty
	case constraints != nil:
		return r.highest(constraints)
	case (ref == "" || ref == "HEAD") && r.head.IsZero():
		return target{}, fmt.Errorf("its default branch does not exist; pass --ref: %s", r.suggest(""))
	case ref == "" || ref == "HEAD":
		return target{name: r.headName, hash: r.head}, nil
	case len(ref) == 40 && commitHash.MatchString(ref): // Before branches, so that no branch can stand in for a commit.
		return target{hash: plumbing.NewHash(ref)}, nil
	case isFull:
		return target{name: shortName(ref), hash: full}, nil
	case isBranch && isTag:
		return target{}, fmt.Errorf("%q is both a branch and a tag; pass --ref %s or --ref %s", ref, branches+ref, tags+ref)
	case isBranch:
		return target{name: ref, hash: branch}, nil
	case isTag:
		return target{name: ref, hash: tag}, nil
	case commitHash.MatchString(ref):
		return target{prefix: strings.ToLower(ref)}, nil
	}
	if r.revision != nil {
		if hash, ok := r.revision(ref); ok {
			return target{name: ref, hash: hash}, nil
		}
	}
	if r.revision != nil && strings.ContainsAny(ref, "^~") { // No branch's name has these.
		return target{}, fmt.Errorf("its history has no commit %q", ref)
	}
	return target{}, fmt.Errorf("it has no branch or tag %q; %s", ref, r.suggest(ref))
}

func shortName(full string) string {
	if name, ok := strings.CutPrefix(full, branches); ok {
		return name
	}
	return strings.TrimPrefix(full, tags)
}

func (r refs) suggest(ref string) string {
	var names []string
	for _, full := range slices.Sorted(maps.Keys(r.hashes)) {
		if name := shortName(full); name != full {
			names = append(names, name)
		}
	}
	switch {
	case len(names) == 0:
		return "push a branch"
	case hint.Closest(ref, names) == "":
		names = names[:min(len(names), 5)]
	}
	return hint.Choose(ref, names)
}

func (r refs) highest(c *semver.Constraints) (target, error) {
	var best target
	var bestVersion *semver.Version
	for _, full := range slices.Sorted(maps.Keys(r.hashes)) {
		name, isTag := strings.CutPrefix(full, tags)
		// Without a dot, a date such as 20260817 would pass for a very high version.
		v, err := semver.NewVersion(name)
		if isTag && err == nil && strings.Contains(name, ".") && c.Check(v) && (bestVersion == nil || !v.LessThan(bestVersion)) {
			best = target{name: name, hash: r.hashes[full]}
			bestVersion = v
		}
	}
	if bestVersion == nil {
		return best, fmt.Errorf("no tag is in the range %q; push one such as v1.0.0, or widen the range", c)
	}
	return best, nil
}

// expand completes an abbreviated commit hash.
func expand(store objects, prefix string) (plumbing.Hash, error) {
	commits, err := store.commits()
	if err != nil {
		return plumbing.ZeroHash, fmt.Errorf("listing commits: %w", err)
	}
	matches := slices.DeleteFunc(slices.Clone(commits), func(h plumbing.Hash) bool { return !strings.HasPrefix(h.String(), prefix) })
	switch len(matches) {
	case 0:
		return plumbing.ZeroHash, fmt.Errorf("it has no branch, tag or commit %q; check --ref", prefix)
	case 1:
		return matches[0], nil
	}
	return plumbing.ZeroHash, fmt.Errorf("several commits start with %s; give the whole hash", prefix)
}
