package forge

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func tokenFile(t *testing.T, token string) string {
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte(token+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// The mocks follow each forge's REST reference for creating a commit status.
func TestCommitStatuses(t *testing.T) {
	setEnv(t)
	for _, test := range []struct{ forge, repository, route, header, want string }{
		{"github", "o/r", "/api/v3/repos/o/r/statuses/abc", "Authorization: Bearer s3cret", "pending pending failure success"},
		{"gitea", "o/r", "/api/v1/repos/o/r/statuses/abc", "Authorization: token s3cret", "pending pending failure success"},
		{"gitlab", "o/sub/r", "/api/v4/projects/o%2Fsub%2Fr/statuses/abc", "Private-Token: s3cret", "pending failed success"},
	} {
		var states []string
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var body struct{ State, Context, Name, Description, Ref string }
			err := json.NewDecoder(r.Body).Decode(&body)
			switch name, value, _ := strings.Cut(test.header, ": "); {
			case r.Header.Get(name) != value:
				http.Error(w, `{"message": "bad token `+r.Header.Get(name)+`"}`, http.StatusUnauthorized)
			case err != nil || r.Method+r.URL.EscapedPath() != "POST"+test.route || body.Context+body.Name != "metadrift/prod" || len(body.Description) > 140:
				http.Error(w, `{"message": "Validation Failed"}`, http.StatusUnprocessableEntity)
			case test.forge == "github" && strings.Contains(body.Description, "🐛"), test.forge == "gitlab" && body.Ref != "main":
				http.Error(w, `{"message": "description doesn't accept 4-byte Unicode, or the ref is wrong"}`, http.StatusUnprocessableEntity)
			case test.forge == "gitlab" && body.State == "pending" && len(states) > 0:
				http.Error(w, `{"message": "Cannot transition status via :enqueue from :pending"}`, http.StatusBadRequest)
			default:
				states = append(states, body.State)
				w.WriteHeader(http.StatusCreated)
				fmt.Fprint(w, `{"id": 1}`)
			}
		}))
		defer server.Close()
		repo, err := Repo{Forge: test.forge}.ForSource(server.URL+"/"+test.repository+".git", tokenFile(t, "s3cret"), false)
		for _, state := range []State{Pending, Pending, Failure, Success} {
			if err == nil {
				err = repo.SetStatus(t.Context(), "metadrift/prod", "abc", Status{state, "🐛" + strings.Repeat("é", 200), "main"})
			}
		}
		if got := strings.Join(states, " "); err != nil || got != test.want {
			t.Errorf("%s: got %s, %v", test.forge, got, err)
		}
		repo.TokenFile = tokenFile(t, "wr0ng")
		if err := repo.SetStatus(t.Context(), "metadrift/prod", "abc", Status{}); err == nil || strings.Contains(err.Error(), "wr0ng") {
			t.Errorf("%s: got %v", test.forge, err)
		}
	}
}

func TestTheRepositoryFollowsFromTheSourceAndGitsTokenGoesNowhereElse(t *testing.T) {
	setEnv(t)
	for _, test := range []struct {
		given          Repo
		location, want string
	}{
		{Repo{Forge: "auto"}, "https://github.com/o/r.git", "github https://api.github.com o/r git-token"},
		{Repo{Forge: "auto"}, "git@github.com:o/r.git", "github https://api.github.com o/r "},
		{Repo{Forge: "auto"}, "ssh://git@ssh.github.com:443/o/r.git", "github https://api.github.com o/r "},
		{Repo{Forge: "auto"}, "https://acme.ghe.com/o/r.git", "github https://api.acme.ghe.com o/r git-token"},
		{Repo{Forge: "auto"}, "acme@acme.ghe.com:o/r.git", "github https://api.acme.ghe.com o/r "},
		{Repo{Forge: "auto"}, "https://github.example.com/o/r.git", "github https://github.example.com/api/v3 o/r git-token"},
		{Repo{Forge: "auto"}, "ssh://git@altssh.gitlab.com:443/a/b", "gitlab https://gitlab.com/api/v4 a/b "},
		{Repo{Forge: "auto"}, "ssh://git@gitlab.example.com:2222/a/b/c", "gitlab https://gitlab.example.com/api/v4 a/b/c "},
		{Repo{Forge: "gitea"}, "https://git.example.com/o/r", "gitea https://git.example.com o/r git-token"},
		{Repo{Forge: "gitea", URL: "https://other.example.com/api/v1"}, "https://git.example.com/o/r", "gitea https://other.example.com o/r "},
		{Repo{Forge: "auto"}, "https://git.example.com/o/r", "pass --forge"},
		{Repo{Forge: "gitea"}, "http://git.example.com/o/r", "plain HTTP"},
		{Repo{Forge: "gitea"}, "file:///o/r", "pass --forge-url"},
	} {
		r, err := test.given.ForSource(test.location, "git-token", false)
		if got := strings.Join([]string{r.Forge, r.URL, r.Repository, r.TokenFile}, " "); err == nil && got != test.want || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %q, %v", test.location, got, err)
		}
	}
}

func TestHookSignatures(t *testing.T) {
	sign := func(secret, body string) string {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(body))
		return fmt.Sprintf("%x", mac.Sum(nil))
	}
	for header, valid := range map[string]bool{
		"X-Hub-Signature-256: sha256=" + sign("s", "{}"):     true,
		"X-Gitea-Signature: " + sign("s", "{}"):              true,
		"X-Gitlab-Token: s":                                  true,
		"X-Hub-Signature-256: sha256=" + sign("other", "{}"): false,
		"X-Gitea-Signature: " + sign("s", "{ }"):             false,
		"X-Gitea-Signature: " + sign("s", "{}")[:62]:         false,
		"X-Gitea-Signature: s":                               false,
		"X-Gitlab-Token: ss":                                 false,
		"X-Gitlab-Token: ":                                   false,
	} {
		name, value, _ := strings.Cut(header, ": ")
		if err := VerifyHook(http.Header{name: {value}}, strings.NewReader("{}"), "s"); (err == nil) != valid {
			t.Errorf("%s: got %v", header, err)
		}
	}
}

func TestGitLabsSigningToken(t *testing.T) {
	sign := func(key, text string) string {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(text))
		return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	for signature, valid := range map[string]bool{
		sign("key", "id.1700000000.{}"):                                         true,
		sign("old", "id.1700000000.{}") + " " + sign("key", "id.1700000000.{}"): true,
		sign("other", "id.1700000000.{}"):                                       false,
		sign("key", "id.1700000001.{}"):                                         false,
		sign("key", "{}"):                                                       false,
	} {
		header := http.Header{"Webhook-Id": {"id"}, "Webhook-Timestamp": {"1700000000"}, "Webhook-Signature": {signature}}
		if err := VerifyHook(header, strings.NewReader("{}"), "whsec_"+base64.StdEncoding.EncodeToString([]byte("key"))); (err == nil) != valid {
			t.Errorf("%s: got %v", signature, err)
		}
	}
}
