package forge

import (
	"context"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"
)

// giteaClient holds the context that it was opened with.
type giteaClient struct {
	client      *gitea.Client
	owner, repo string
	number      int64
}

func openGitea(ctx context.Context, p Repo, number int64, httpClient *http.Client) (client, error) {
	g := giteaClient{number: number}
	g.owner, g.repo, _ = strings.Cut(p.Repository, "/")
	var err error
	g.client, err = gitea.NewClient(p.URL, gitea.SetContext(ctx), gitea.SetHTTPClient(httpClient),
		gitea.SetToken(p.token), gitea.SetGiteaVersion(""))
	return g, err
}

func (g giteaClient) self(context.Context) (string, error) {
	user, _, err := g.client.GetMyUserInfo()
	if err != nil {
		return "", err
	}
	return user.UserName, nil
}

func (g giteaClient) page(_ context.Context, number int) (comments []comment, next int, err error) {
	options := gitea.ListIssueCommentOptions{ListOptions: gitea.ListOptions{Page: number, PageSize: 50}}
	list, response, err := g.client.ListIssueComments(g.owner, g.repo, g.number, options)
	if err != nil {
		return nil, 0, err
	}
	for _, c := range list {
		if c.Poster != nil {
			comments = append(comments, comment{c.ID, c.Poster.UserName, c.Body})
		}
	}
	return comments, response.NextPage, nil
}

func (g giteaClient) create(_ context.Context, body string) error {
	_, _, err := g.client.CreateIssueComment(g.owner, g.repo, g.number, gitea.CreateIssueCommentOption{Body: body})
	return err
}

func (g giteaClient) edit(_ context.Context, id int64, body string) error {
	_, _, err := g.client.EditIssueComment(g.owner, g.repo, id, gitea.EditIssueCommentOption{Body: body})
	return err
}

func (g giteaClient) setStatus(_ context.Context, name, commit string, s Status) error {
	_, _, err := g.client.CreateStatus(g.owner, g.repo, commit,
		gitea.CreateStatusOption{Context: name, State: gitea.StatusState(s.State), Description: s.Description})
	return err
}
