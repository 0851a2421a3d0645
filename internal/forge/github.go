package forge

import (
	"context"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/google/go-github/v93/github"
)

type gitHub struct {
	client      *github.Client
	owner, repo string
	number      int
}

func openGitHub(_ context.Context, p Repo, number int64, httpClient *http.Client) (client, error) {
	g := gitHub{number: int(number)}
	g.owner, g.repo, _ = strings.Cut(p.Repository, "/")
	var err error
	g.client, err = github.NewClient(github.WithHTTPClient(httpClient), github.WithAuthToken(p.token),
		github.WithURLs(new(strings.TrimSuffix(p.URL, "/")+"/"), nil))
	return g, err
}

func (g gitHub) self(ctx context.Context) (string, error) {
	user, response, err := g.client.Users.Get(ctx, "")
	if response != nil && response.StatusCode == http.StatusForbidden {
		return "github-actions[bot]", nil // A workflow's token may not ask who it is.
	}
	return user.GetLogin(), err
}

func (g gitHub) page(ctx context.Context, number int) (comments []comment, next int, err error) {
	options := &github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: number, PerPage: 100}}
	list, response, err := g.client.Issues.ListComments(ctx, g.owner, g.repo, g.number, options)
	if err != nil {
		return nil, 0, err
	}
	for _, c := range list {
		comments = append(comments, comment{c.GetID(), c.GetUser().GetLogin(), c.GetBody()})
	}
	return comments, response.NextPage, nil
}

func (g gitHub) create(ctx context.Context, body string) error {
	_, _, err := g.client.Issues.CreateComment(ctx, g.owner, g.repo, g.number, github.IssueCommentRequest{Body: body})
	return err
}

func (g gitHub) edit(ctx context.Context, id int64, body string) error {
	_, _, err := g.client.Issues.UpdateComment(ctx, g.owner, g.repo, id, github.IssueCommentRequest{Body: body})
	return err
}

func (g gitHub) setStatus(ctx context.Context, name, commit string, s Status) error {
	_, _, err := g.client.Repositories.CreateStatus(ctx, g.owner, g.repo, commit,
		github.RepoStatus{Context: new(withoutEmoji(name)), State: new(string(s.State)), Description: new(withoutEmoji(s.Description))})
	return err
}

// withoutEmoji replaces the characters that take four bytes, which GitHub refuses in a status.
func withoutEmoji(s string) string {
	return strings.Map(func(r rune) rune {
		if utf8.RuneLen(r) == 4 {
			return utf8.RuneError
		}
		return r
	}, s)
}
