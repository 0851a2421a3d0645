package forge

import (
	"context"
	"net/http"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

type gitLab struct {
	client  *gitlab.Client
	project string
	number  int64
}

func openGitLab(_ context.Context, p Repo, number int64, httpClient *http.Client) (client, error) {
	api, err := gitlab.NewClient(p.token, gitlab.WithBaseURL(p.URL), gitlab.WithHTTPClient(httpClient))
	return gitLab{api, p.Repository, number}, err
}

func (g gitLab) self(ctx context.Context) (string, error) {
	user, _, err := g.client.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil {
		return "", err
	}
	return user.Username, nil
}

func (g gitLab) page(ctx context.Context, number int) (comments []comment, next int, err error) {
	list, response, err := g.client.Notes.ListMergeRequestNotes(g.project, g.number,
		&gitlab.ListMergeRequestNotesOptions{ListOptions: gitlab.ListOptions{Page: int64(number), PerPage: 100}}, gitlab.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	for _, n := range list {
		comments = append(comments, comment{n.ID, n.Author.Username, n.Body})
	}
	return comments, int(response.NextPage), nil
}

func (g gitLab) create(ctx context.Context, body string) error {
	_, _, err := g.client.Notes.CreateMergeRequestNote(g.project, g.number,
		&gitlab.CreateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	return err
}

func (g gitLab) edit(ctx context.Context, id int64, body string) error {
	_, _, err := g.client.Notes.UpdateMergeRequestNote(g.project, g.number, id,
		&gitlab.UpdateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	return err
}

func (g gitLab) setStatus(ctx context.Context, name, commit string, s Status) error {
	state := map[State]gitlab.BuildStateValue{Pending: gitlab.Pending, Success: gitlab.Success, Failure: gitlab.Failed}[s.State]
	options := &gitlab.SetCommitStatusOptions{Name: &name, State: state, Description: &s.Description}
	if s.Ref != "" {
		options.Ref = &s.Ref // Else GitLab takes any branch that has the commit.
	}
	_, response, err := g.client.Commits.SetCommitStatus(g.project, commit, options, gitlab.WithContext(ctx))
	if s.State == Pending && response != nil && response.StatusCode == http.StatusBadRequest {
		return nil // GitLab does not let a status go from pending to pending.
	}
	return err
}
