package forge

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// Repo is a repository on a forge.
type Repo struct {
	Forge      string // github, gitea or gitlab
	URL        string // of the API; for Gitea, of the server
	Repository string // owner/name, or GitLab's project id
	TokenFile  string

	token string
}

// client is one forge's API, for a repository and one of its pull requests.
type client interface {
	// self returns the login that the token comments under.
	self(ctx context.Context) (string, error)
	// page returns some comments and the number of the next page, or 0.
	page(ctx context.Context, number int) ([]comment, int, error)
	create(ctx context.Context, body string) error
	edit(ctx context.Context, id int64, body string) error
	setStatus(ctx context.Context, name, commit string, s Status) error
}

var forges = map[string]func(ctx context.Context, r Repo, pullRequest int64, c *http.Client) (client, error){
	"github": openGitHub,
	"gitea":  openGitea,
	"gitlab": openGitLab,
}

func (r Repo) open(ctx context.Context, pullRequest int64) (client, error) {
	// The token goes to the forge and to nowhere that it redirects to.
	return forges[r.Forge](ctx, r, pullRequest, &http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme || len(via) > 5 {
			return errors.New("it redirects elsewhere")
		}
		return nil
	}})
}

func (r Repo) tokenVariable() string { return strings.ToUpper(r.Forge) + "_TOKEN" }

// withToken reads the token's file afresh. flag is what needs it.
func (r Repo) withToken(flag string) (Repo, error) {
	if r.TokenFile != "" {
		r.token, _ = ReadSecret(flag, r.TokenFile) // The error below has the fix.
	}
	if r.token == "" {
		return r, fmt.Errorf("%s needs a token; set %s, or pass a readable --forge-token-file", flag, r.tokenVariable())
	}
	return r, nil
}

func (r Repo) redact(err error) string {
	return fmt.Sprintf("%.500s", strings.ReplaceAll(err.Error(), r.token, "***"))
}

func (r Repo) check(flag string, allowPlainHTTP bool) error {
	switch u, err := url.Parse(r.URL); {
	case err != nil || u.Host == "" || u.User != nil:
		return fmt.Errorf("%s needs the forge's address, without credentials; pass --forge-url", flag)
	case u.Scheme != "https" && !allowPlainHTTP && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback():
		return errors.New("refusing to send the forge's token over plain HTTP; use https://, or pass --git-allow-plain-http")
	case r.Repository == "" || r.Forge != "gitlab" && strings.Count(r.Repository, "/") != 1:
		return fmt.Errorf("%s needs the repository; pass --repository OWNER/NAME", flag)
	}
	return nil
}

func giteaServer(address string) string {
	return strings.TrimSuffix(strings.TrimSuffix(address, "/"), "/api/v1")
}
