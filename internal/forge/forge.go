// Package forge keeps one comment up to date on a pull request, on GitHub, Gitea or GitLab.
package forge

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const maxPages = 1000

type comment struct {
	id           int64
	author, body string
}

// thread is the comments of one pull request.
type thread interface {
	// self returns the login that the token comments under.
	self(ctx context.Context) (string, error)
	// page returns some comments and the number of the next page, or 0.
	page(ctx context.Context, number int) ([]comment, int, error)
	create(ctx context.Context, body string) error
	edit(ctx context.Context, id int64, body string) error
}

var forges = map[string]func(context.Context, PullRequest, *http.Client) (thread, error){
	"github": openGitHub,
	"gitea":  openGitea,
	"gitlab": openGitLab,
}

// Comment posts body, or puts it in place of what we posted earlier under the same key.
func (p PullRequest) Comment(ctx context.Context, key, body string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if err := p.comment(ctx, fmt.Sprintf("<!-- metadrift:%.12x -->", sha256.Sum256([]byte(key))), body); err != nil {
		return fmt.Errorf("commenting on %s #%d: %.500s; check that the token may write to pull requests",
			p.Repository, p.Number, strings.ReplaceAll(err.Error(), p.token, "***"))
	}
	return nil
}

func (p PullRequest) comment(ctx context.Context, marker, body string) error {
	// The token goes to the forge and to nowhere that it redirects to.
	client := &http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme || len(via) > 5 {
			return errors.New("it redirects elsewhere")
		}
		return nil
	}}
	t, err := forges[p.Forge](ctx, p, client)
	if err != nil {
		return err
	}
	self := p.Author
	if self == "" {
		self, err = t.self(ctx)
		if err != nil {
			return err
		}
	}
	body = marker + "\n" + strings.TrimSpace(body)
	for number, pages := 1, 0; number != 0; pages++ {
		var comments []comment
		comments, number, err = t.page(ctx, number)
		if err != nil || pages == maxPages {
			return errors.Join(errors.New("cannot list the comments"), err)
		}
		for _, c := range comments {
			// Anyone can copy the marker, so the author counts too.
			if c.author == self && strings.HasPrefix(c.body, marker) {
				if c.body == body {
					return nil
				}
				return t.edit(ctx, c.id, body)
			}
		}
	}
	return t.create(ctx, body)
}
