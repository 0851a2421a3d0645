package revision

import (
	"context"
	"path"
	"strings"

	"github.com/metadrift/metadrift/internal/gitrepo"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/source"
)

// String tells this source from any other, by its location, ref and path. The daemon's state stores it.
func (l *Loader) String() string {
	id := l.Location()
	if l.origin.Ref != "" {
		id += " --ref " + l.origin.Ref
	}
	if l.origin.Path != "" {
		id += " --path " + l.origin.Path
	}
	return id
}

// Follows reports whether a saved revision came from this source, however either was spelt.
// newest, which may be "", is the id of the source's newest revision. It tells which branch a remote's HEAD is.
func (l *Loader) Follows(saved *state.Saved, newest string) bool {
	rest, folder, _ := strings.Cut(saved.Source, " --path ")
	location, ref, _ := strings.Cut(rest, " --ref ")
	plain := func(location, folder string) [2]string {
		return [2]string{strings.TrimSuffix(strings.TrimSuffix(location, "/"), ".git"), path.Clean("/" + folder)}
	}
	branch := RefOf(saved.ID)
	return plain(location, folder) == plain(l.Location(), l.origin.Path) &&
		(ref == l.origin.Ref || branch != "" && (branch == strings.TrimPrefix(l.origin.Ref, "refs/heads/") || branch == RefOf(newest)))
}

// RefOf returns the branch or tag in a revision's id, or "".
func RefOf(id string) string {
	if ref, _, found := strings.Cut(id, "@sha1:"); found {
		return ref
	}
	return ""
}

// committedAs returns the commit of the checkout that a folder lies in, if the folder says just what that commit does.
// Otherwise undo of the commit would take back the writes of edits that it never had.
func (l *Loader) committedAs(ctx context.Context, revision *Revision) string {
	if l.origin.Ref != "" || gitrepo.IsURL(l.origin.Location) {
		return ""
	}
	options := l.origin.Options
	if options.Ref = gitrepo.CheckedOut(l.origin.Location); options.Ref == "" {
		return ""
	}
	s, err := source.New(l.origin.Location, options)
	if err != nil {
		return ""
	}
	read, err := s.Load(ctx)
	if err != nil {
		return ""
	}
	if committed, err := compile(read.ID, documentsOf(read), nil, false); err != nil || !committed.SaysTheSame(revision) {
		return ""
	}
	return options.Ref
}
