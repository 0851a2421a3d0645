package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/metadrift/metadrift/internal/gitrepo"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
)

// maxDescription is GitHub's limit.
const maxDescription = 140

// State is a commit status's, as GitHub and Gitea name it.
type State string

// The states.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
)

// Status is what is shown beside a commit.
type Status struct {
	State       State
	Description string
	// Ref is the branch or tag that the commit was taken from, or "".
	Ref string
}

// ForSource fills in what was not given from the source's URL, and checks the result. It does not connect.
// Git's own token is used only if the forge's API is on the host that the token goes to anyway.
func (r Repo) ForSource(location, gitTokenFile string, allowPlainHTTP bool) (Repo, error) {
	site, path := gitrepo.Site(location)
	_, host, _ := strings.Cut(site, "://")
	switch {
	case r.Forge != "auto":
	case strings.Contains(host, "github") || strings.HasSuffix(host, ".ghe.com"):
		r.Forge = "github"
	case strings.Contains(host, "gitlab"):
		r.Forge = "gitlab"
	case strings.Contains(host, "gitea") || host == "codeberg.org":
		r.Forge = "gitea"
	default:
		return r, errors.New("--commit-status cannot tell the forge from the source's URL; pass --forge github, gitea or gitlab")
	}
	api := map[string]string{"github": gitrepo.GitHubAPI(site), "gitlab": site + "/api/v4", "gitea": site}[r.Forge]
	r.URL, r.Repository = cmp.Or(r.URL, api), cmp.Or(r.Repository, path)
	if r.Forge == "gitea" {
		r.URL = giteaServer(r.URL)
	}
	r.token = os.Getenv(r.tokenVariable())
	given, _ := url.Parse(r.URL) // check reports one that does not parse.
	sameHost := site != "" && (r.URL == api || given != nil && given.Host == host)
	if r.token == "" && sameHost && strings.HasPrefix(strings.ToLower(location), "http") {
		r.TokenFile = cmp.Or(r.TokenFile, gitTokenFile)
	}
	return r, r.check("--commit-status", allowPlainHTTP)
}

// CheckToken returns an error if there is no token to be had now.
func (r Repo) CheckToken(flag string) error {
	_, err := r.withToken(flag)
	return err
}

// SetStatus sets the status of this name on a commit.
func (r Repo) SetStatus(ctx context.Context, name, commit string, s Status) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	r, err := r.withToken("--commit-status")
	if err != nil {
		return err
	}
	start, ellipsis := hint.Start(report.Line(s.Description), maxDescription-len("..."))
	s.Description = start + ellipsis
	client, err := r.open(ctx, 0)
	if err == nil {
		err = client.setStatus(ctx, name, commit, s)
	}
	if err != nil {
		return fmt.Errorf("%s: %s; check that the token may set commit statuses", r.Repository, r.redact(err))
	}
	return nil
}
